"""The values that a task file's keys take. Each arrives as text, and is checked here."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from ehrkit.core.base.durations import tidy_duration
from ehrkit.core.base.yaml_forms import Mistake, nearest, scalar, several, text, word

VISIT_KINDS = ("inpatient", "outpatient", "emergency", "icu", "other", "any")
_DURATION = {"type": "string", "pattern": "^[0-9]+ *(min|[hdwmyHDWMY])$"}
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
# An editor reads 250.00 as a number, and may read `no` as false.
_SCALAR = {"type": ["string", "number", "boolean"]}


def duration_or(*words: str) -> tuple[Any, ...]:
    def check(given: str) -> str:
        if given.lower() in words:
            return given.lower()
        if words and not given[0].isdigit():
            raise Mistake(f"{given[:40]!r} is no duration, such as 30d. {nearest(given, words)}")
        return tidy_duration(given[:40])

    return scalar(check, {"anyOf": [_DURATION, {"enum": list(words)}]} if words else _DURATION)


def _number(given: str) -> float:
    if not re.fullmatch(_NUMBER, given, re.ASCII) or len(given) > 30:
        raise Mistake(f"{given[:40]!r} is not a number. Write it like 1.5, and a unit under `unit`")
    return float(given)


def _count(given: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", given) or int(given) < 1:
        raise Mistake(f"{given[:40]!r} is not a whole number from 1")
    return int(given)


def _years(given: str) -> int:
    if not (years := re.fullmatch("([0-9]{1,3}) *y?", given)):
        raise Mistake(f"{given[:40]!r} is not an age in whole years, such as 18")
    return int(years[1])


def _change(given: str) -> str:
    amount = given.removesuffix("%").strip()
    if _number(amount) <= 0:
        raise Mistake("a change must be more than zero, as in 50% or 0.3")
    return amount + "%" * given.endswith("%")


def _sex(given: str) -> str:
    if given.lower() not in ("f", "m", "female", "male"):
        raise Mistake(f"{given[:40]!r} is not understood. {nearest(given, ['female', 'male'])}")
    return given[0].upper()


def _code(given: Any) -> str:
    # With a space after its colon, YAML reads `ICD10CM: I50` as a mapping.
    if isinstance(given, dict) and len(given) == 1:
        [(system, code)] = given.items()
        return f"{system}:{text(code)}"
    return text(given)


def _set_name(given: Any) -> str:
    if isinstance(given, list):
        raise Mistake("this takes one set. Name the list under `sets`, or use `any` or `all`")
    return text(given)


Text = Annotated[str, *scalar(str, _SCALAR)]
SetName = Annotated[str, BeforeValidator(_set_name), WithJsonSchema(_SCALAR)]
CodeEntry = Annotated[str, BeforeValidator(_code), WithJsonSchema(_SCALAR)]
Duration = Annotated[str, *duration_or()]
Number = Annotated[float, *scalar(_number, {"type": "number"})]
Count = Annotated[int, *scalar(_count, {"type": "integer", "minimum": 1})]
Years = Annotated[int, *scalar(_years, {"type": "integer", "minimum": 0})]
Change = Annotated[
    str, *scalar(_change, {"type": ["number", "string"], "pattern": "^[0-9.]+ *%?$"})
]
Sex = Annotated[str, *scalar(_sex, {"enum": ["F", "M", "female", "male"]})]
Clock = Annotated[str, *word("recorded", "happened")]
VisitKind = Annotated[str, *word(*VISIT_KINDS)]
VisitKinds = Annotated[tuple[VisitKind, ...], several(VisitKind)]
SetNames = Annotated[tuple[SetName, ...], several(SetName)]
