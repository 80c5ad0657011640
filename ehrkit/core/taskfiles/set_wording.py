"""A task file's sets in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ehrkit.core.base.durations import spell_duration
from ehrkit.core.taskfiles.definition import Definition, EventSet
from ehrkit.core.vocabulary.analytes import analytes
from ehrkit.core.vocabulary.drugs import ingredients_of
from ehrkit.core.vocabulary.misses import DRUG_SYSTEMS
from ehrkit.core.vocabulary.notation import Code

_CODES_SHOWN = 12
_SYSTEMS = {
    "ICD9CM": "ICD-9-CM",
    "ICD9Proc": "ICD-9-CM procedure",
    "ICD10CM": "ICD-10-CM",
    "ICD10PCS": "ICD-10-PCS",
    "CPT4": "CPT",
    "SNOMED": "SNOMED CT",
}
_LIMITS = {"above": "above", "below": "below", "min": "of at least", "max": "of at most"}
_EVERY_RECORD = "Every record of a drug counts, whether it is an order or an administration."


def spoken(name: str) -> str:
    """A set's name, or the single code that stands in its place."""
    if ":" not in name:
        return name.replace("_", " ")
    with suppress(ValueError):
        return _named(Code.parse(name)) or name
    return name


def joined(phrases: Sequence[str], joint: str) -> str:
    *others, last = phrases
    return f"{', '.join(others)} {joint} {last}" if others else last


def listed(names: Sequence[str], joint: str) -> str:
    return joined([*map(spoken, names)], joint)


def definitions(definition: Definition) -> list[str]:
    sets = definition.sets
    systems = {Code.parse(entry).system for one in sets.values() for entry in one.codes}
    has_drugs = definition.grouping == "drug" or not systems.isdisjoint(DRUG_SYSTEMS)
    return [
        f'We define "{spoken(name)}" as {_set(one)}.'
        for name, one in sets.items()
        if ":" not in name and _set(one) != f"a record of {spoken(name)}"
    ] + [_EVERY_RECORD] * has_drugs


def test(one: EventSet) -> str:
    """What a set asks of its events, as a phrase that follows their name."""
    if one.any:
        return f"in {listed(one.any, 'or')}"
    unit = f" {one.unit}" if one.unit else ""
    limits = [f"{_LIMITS[key]} {getattr(one, key):g}{unit}" for key in one.given(*_LIMITS)]
    parts = [f"a value {' and '.join(limits)}"] * bool(limits)
    for key in one.given("rise", "fall"):
        change = getattr(one, key)
        parts.append(
            f"a {key} of at least {change}{unit * ('%' not in change)} "
            f"within {spell_duration(one.within or '')}"
        )
    if one.result:
        parts.append(f"the result {joined(one.result, 'or')}")
    return f"with {joined(parts, 'and')}" if parts else ""


def _set(one: EventSet) -> str:
    if one.any:
        return listed(one.any, "or")
    codes = list(map(Code.parse, one.codes))
    text = f"a record of {_codes([code for code in codes if not code.excluded])} {test(one)}"
    excluded = [code for code in codes if code.excluded]
    return text.strip() + (f", other than {_codes(excluded)}" if excluded else "")


def _codes(codes: Sequence[Code]) -> str:
    phrases, by_system = [], defaultdict(list)
    for code in codes[:_CODES_SHOWN]:
        if name := _named(code):
            phrases.append(name)
        else:
            by_system[code.system].append(_written(code))
    for system, own in by_system.items():
        phrases.append(f"{_SYSTEMS.get(system, system)} {joined(own, 'or')}")
    if (more := len(codes) - _CODES_SHOWN) > 0:
        phrases.append(f"{more:,} more")
    return ", or ".join(phrases) if len(phrases) > 1 and by_system else joined(phrases, "or")


def _named(code: Code) -> str:
    """What an entry means, where that is known without a source."""
    if code.system == "LOINC" and (analyte := analytes().by_loinc.get(code.code)):
        first, space, rest = analyte.name.partition(" ")
        name = f"{first.lower() if first[1:].islower() else first}{space}{rest}"
        return f"{name} (LOINC {_written(code)})"
    if code.system == "drug":
        if code.exact:
            return f'the product "{code.code}"'
        return code.code if ingredients_of(code.code) else f'a drug named "{code.code}"'
    phrases = {"title": 'a diagnosis described as "{}"', "column": "{}"}
    return phrases.get(code.system, "").format(code.code)


def _written(code: Code) -> str:
    """With the dot that ICD's diagnoses have in print."""
    text = code.code
    if code.system in ("ICD9CM", "ICD10CM"):
        width = 4 if code.system == "ICD9CM" and text[0] == "E" else 3
        text = " to ".join(f"{end[:width]}.{end[width:]}".rstrip(".") for end in text.split("-"))
    return text + " itself" * code.exact
