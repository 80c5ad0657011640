"""Which analyte a source's test measures, and how its values become those of the standard unit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ehrkit.core.vocabulary.analytes import Analyte, analytes, name_key
from ehrkit.core.vocabulary.units import conversion, read_unit, spelling

PLACEHOLDERS = (0, -1, -9, -99, -999, -9999, 99, 888, 999, 8888, 9999, 99999, 999999, 9999999)
"""Written where a value is missing. However many there are, they tell nothing of the unit."""
_FEWEST_TO_DOUBT = 20
_SECOND_NUMBER = "/2"
_BLOOD_PRESSURE = {"85354-9", "55284-4", "35094-2", "18684-1", "bp", "nibp", "blood pressure"}
_SYSTOLIC, _DIASTOLIC, _UREA_NITROGEN = "8480-6", "8462-4", "3094-0"
_MEDS_ITEM = re.compile(r"LAB//(\d{5,6})//.*")
_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^(]*)[)\]]\s*")
_LONGEST_ABBREVIATION = 3


class Measure(NamedTuple):
    """A value in the analyte's unit is `value * scale + shift`."""

    analyte: Analyte
    scale: float | None
    """None if the test's unit is missing, or does not convert."""
    shift: float | None
    unit: str
    """The test's own unit, which may have stood in its name."""


def measure_of(
    system: str, code: str, unit: str | None, name: str | None, loinc: str | None
) -> Measure | None:
    """By the test's LOINC code, else by its MIMIC item, else by a name that leaves no doubt.

    `loinc` is a code that the source gives beside its own.
    """
    unit = unit or ""
    known = analytes()
    if stated := code if system == "LOINC" else loinc:
        analyte = known.by_loinc.get(_part_of_pressure(stated, code) or stated)
        # A source's LOINC code may be for a count where its item is a share, or the like.
        if analyte and (analyte.conversion_from(unit) or not _mimic_item(system, code)):
            return _measure(analyte, unit)
    if item := _mimic_item(system, code):
        if item not in known.by_mimic_item:
            return None
        analyte, its_unit = known.by_mimic_item[item]
        return _measure(analyte, unit if spelling(unit) else its_unit)
    return _by_name(name, code, unit) if name and not stated else None


def is_doubted(measure: Measure, values: int, odd: int) -> bool:
    """Whether so many of a test's values are impossible or faint that its name or unit must be
    wrong. Neither count includes placeholders.

    One with no unit may hold z-scores, of which only half are out of range.
    """
    share = 0.5 if spelling(measure.unit) else 0.25
    return values >= _FEWEST_TO_DOUBT and odd > share * values


def conversion_within(code: str, source: str, target: str) -> tuple[float, float] | None:
    """Between two units of one test. An empty one is that of its heading, as in `Stay (days)`."""
    stated = found[2] if (found := _BRACKETED.fullmatch(code)) else ""
    return conversion(source or stated, target or stated)


def _measure(analyte: Analyte, unit: str) -> Measure:
    scale, shift = analyte.conversion_from(unit) or (None, None)
    return Measure(analyte, scale, shift, unit)


def _mimic_item(system: str, code: str) -> str | None:
    """MIMIC's item ids survive its conversions to FHIR, OMOP and MEDS."""
    if system == "MEDS":
        return found[1] if (found := _MEDS_ITEM.fullmatch(code)) else None
    return code if "mimic" in system.lower() and code.isdigit() else None


def _part_of_pressure(test: str, code: str) -> str | None:
    """Ingest stores 120/80 as two events, of which the second has a code that ends in /2."""
    if test.removesuffix(_SECOND_NUMBER) in _BLOOD_PRESSURE:
        return _DIASTOLIC if code.endswith(_SECOND_NUMBER) else _SYSTOLIC
    return None


def _by_name(name: str, code: str, unit: str) -> Measure | None:
    if code.endswith(_SECOND_NUMBER):
        name = name.removesuffix(_SECOND_NUMBER).removesuffix(", second number")
    for words, stated in _readings(name):
        key = name_key(words)
        own_unit = unit if spelling(unit) else stated
        candidates = _named(key, code, own_unit)
        if spelling(stated):
            # The heading's unit tells which test it is, and the row's how to convert the value.
            meant = _named(key, code, stated)
            candidates = [one for one in candidates if one in meant and one.conversion_from(stated)]
        found = [_measure(analyte, own_unit) for analyte in candidates]
        if spelling(own_unit):
            found = [measure for measure in found if measure.scale]
        elif len(key) <= _LONGEST_ABBREVIATION:
            # Without a unit, K, HR or PT could be anything.
            found = [measure for measure in found if not measure.analyte.unit]
        if len(found) == 1:
            return found[0]
    return None


def _named(key: str, code: str, unit: str) -> list[Analyte]:
    known = analytes()
    if pressure := _part_of_pressure(key, code):
        return [known.by_loinc[pressure]]
    if code.endswith(_SECOND_NUMBER):
        return []
    # By mass, urea is twice its nitrogen, and laboratories call either of them urea.
    if key == "urea" and (read := read_unit(unit)) and read.dimension == "mol/L":
        return [known.by_loinc[_UREA_NITROGEN]]
    return known.by_name.get(key, [])


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """A name and any unit, for each way in which a heading may be meant."""
    yield name, ""
    if bracketed := _BRACKETED.fullmatch(name):
        words, inside = bracketed.groups()
        by_name = analytes().by_name
        if name_key(inside) in by_name and by_name[name_key(inside)] == by_name.get(
            name_key(words)
        ):
            yield words, ""  # ALT (SGPT)
        yield words, inside
        return
    if "," in name:
        words, _, last = name.rpartition(",")
        yield words, last
    words, *rest = re.split(r"[\s_]+", name.strip())
    for place in range(len(rest)):
        last = "/".join(rest[place:]).replace("/per/", "/")  # creatinine_mg_dl
        if read_unit(last):
            yield " ".join([words, *rest[:place]]), last
