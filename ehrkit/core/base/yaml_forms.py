"""Checking a YAML file against pydantic classes, so that a mistake is told by its line."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.yaml_files import LineError, parse

Whole = TypeVar("Whole", bound=BaseModel)
_CAUSES = {
    "dict_type": "this takes `name: value` pairs",
    "string_type": "this takes a single value",
}


class Mistake(ValueError):
    """`path` leads from the part that is being checked to the place of the mistake."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause)
        self.path = path


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence, without its full stop, that offers what the user may have meant."""
    spellings = {one.lower(): one for one in valid}
    if close := get_close_matches(word.lower()[:100], spellings, n=1):
        return f"Did you mean {spellings[close[0]]}?"
    return f"Choose from: {', '.join(list(spellings.values())[:20])}"


class Form(BaseModel):
    """A mapping of the file. A key that it lacks is answered with the nearest that it has."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        given = cls.in_full(given)
        if not isinstance(given, dict):
            raise Mistake(f"this takes `key: value` pairs, whose keys are {', '.join(keys)}")
        for key in given:
            if key not in keys:
                word, colon, _ = key.partition(":")
                hint = "Put a space after the colon" if colon and word in keys else None
                raise Mistake(f"there is no key {key[:40]!r}. {hint or nearest(key, keys)}", key)
        return given

    @classmethod
    def in_full(cls, given: Any) -> Any:
        """The mapping that a short form stands for."""
        return given

    def given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) not in (None, ())]

    def one_of(self, *names: str) -> str:
        given = self.given(*names)
        if len(given) != 1:
            raise Mistake(f"give exactly one of {', '.join(names)}", *given[1:2])
        return given[0]

    def refuse(self, reason: str, *names: str) -> None:
        for name in self.given(*names):
            raise Mistake(f"{name} cannot be used {reason}", name)


def text(given: Any) -> str:
    if isinstance(given, list | tuple | dict):
        raise Mistake("this takes a single value")
    if given == "":
        raise Mistake("its value is missing")
    return str(given)


def scalar(check: Callable[[str], Any], schema: dict[str, Any]) -> tuple[Any, ...]:
    """The annotations of a field whose text `check` turns into its value."""
    return BeforeValidator(lambda given: check(text(given))), WithJsonSchema(schema)


def word(*words: str) -> tuple[Any, ...]:
    def check(given: str) -> str:
        if given.lower() not in words:
            raise Mistake(f"{given[:40]!r} is not understood. {nearest(given, words)}")
        return given.lower()

    return scalar(check, {"enum": list(words)})


def several(item: Any, may_be_empty: bool = False) -> Any:
    """A list of such items, or one alone."""

    def as_list(given: Any) -> Any:
        if given in ("", []) and not may_be_empty:
            raise Mistake("its value is missing")
        return given if isinstance(given, list | tuple) else [given] * (given != "")

    either = list[item] | item | None if may_be_empty else list[item] | item
    return BeforeValidator(as_list, json_schema_input_type=either)


def or_short(form: type[Form], short: Any) -> Any:
    """For the schema: the `in_full` of this form takes something besides a mapping."""
    return BeforeValidator(lambda given: given, json_schema_input_type=form | short)


def read_form(
    text: str, file: Path, form: type[Whole], finish: Callable[[Whole], Whole] = lambda whole: whole
) -> Whole:
    """The file's content, or an error about its first mistake. `finish` may raise a `Mistake`."""
    try:
        root = parse(text)
        return finish(form.model_validate(root.plain()))
    except LineError as error:
        line, cause = error.line, str(error)
    except (ValidationError, Mistake) as error:
        mistake = error if isinstance(error, Mistake) else _mistake(error.errors())
        line, cause = root.line_of(mistake.path), str(mistake)
        key = next((step for step in reversed(mistake.path) if isinstance(step, str)), "")
        if not cause.startswith((key, "there is no")):
            cause = f"in {key[:40]}, {cause}"
    raise EhrkitError(f"{file}, line {line}: {cause}{'.' * (not cause.endswith(('?', '.')))}")


def _mistake(problems: list[Any]) -> Mistake:
    problem: Mapping[str, Any] = problems[0]
    place = problem["loc"]
    if problem["type"] == "missing":
        return Mistake(f"the key {place[-1]} is missing", *place[:-1])
    if problem["type"] != "value_error":
        return Mistake(
            _CAUSES.get(problem["type"], problem["msg"].replace("Input", "this")), *place
        )
    error = problem["ctx"]["error"]
    return Mistake(str(error), *place, *getattr(error, "path", ()))
