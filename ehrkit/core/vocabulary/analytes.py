"""The common labs and vital signs, each under one LOINC code and in one unit."""

import csv
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from ehrkit.core.vocabulary.units import conversion, spelling

INSPIRED_OXYGEN = "3150-0"
"""Charts give it as 0.4 and as 40 in one column, whatever unit they state. Up to 1 is a share."""
_NO_UNIT = "none"
_RESPELLINGS = {"haem": "hem", "ised": "ized", "leuco": "leuko"}
_FILLER = frozenset(
    {"blood", "serum", "plasma", "ser", "plas", "whole", "in", "or", "of", "level", "value"}
)


@dataclass(frozen=True, eq=False)
class Analyte:
    loinc: str
    name: str
    unit: str
    lowest: float
    highest: float
    """Beyond these lies no result of a living patient. They are far wider than a normal range."""
    usual: tuple[float, float]
    """Where the median of any group of patients lies. It tells the units in use apart."""
    molar_mass: float | None
    valence: float | None
    other_units: dict[str, tuple[float, float]]
    """The scale and shift from units that mean something for this analyte alone."""

    @property
    def faint(self) -> float:
        """One value may lie below this. If most do, they are in another unit than is said."""
        return max(self.lowest, self.usual[0] / 2) if self.usual[0] > 0 else self.lowest

    def conversion_from(self, unit: str) -> tuple[float, float] | None:
        """The scale and shift to its own unit. No unit will do where only one is in use."""
        if (written := spelling(unit) or _NO_UNIT) in self.other_units:
            return self.other_units[written]
        return conversion(unit, self.unit, self.molar_mass, self.valence)


@dataclass(frozen=True)
class Analytes:
    by_loinc: dict[str, Analyte]
    """Also by the codes for another unit or method, or for whole blood in place of serum."""
    by_name: dict[str, list[Analyte]]
    """By `name_key`. The unit decides between several, as for neutrophils in % or per litre."""
    by_mimic_item: dict[str, tuple[Analyte, str]]
    """With the unit in which MIMIC records that item."""


@cache
def analytes() -> Analytes:
    known = Analytes({}, {}, {})
    table = files(__package__).joinpath("measurements.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(table.splitlines()):
        analyte = _analyte(row)
        known.by_loinc.update(dict.fromkeys([row["loinc"], *row["same_as"].split()], analyte))
        for key in {*map(name_key, [row["name"], *row["other_names"].split("|")])} - {""}:
            known.by_name.setdefault(key, []).append(analyte)
        for entry in row["mimic_items"].split():
            item, _, unit = entry.partition(":")
            known.by_mimic_item[item] = analyte, unit or analyte.unit
    return known


def concept_of(loinc: str) -> str:
    """The LOINC code under which this one meets its like; itself if it is not a common test."""
    analyte = analytes().by_loinc.get(loinc)
    return analyte.loinc if analyte else loinc


def name_key(name: str) -> str:
    """The words of a name, in any order. Blood goes without saying; any other specimen stays."""
    text = name.lower()
    for british, american in _RESPELLINGS.items():
        text = text.replace(british, american)
    words = re.findall(r"[^\W_]+", text)
    kept = set(words) - _FILLER
    # Alone, these could be of urine, or of the airway.
    return " ".join(sorted(words if kept in ({"ph"}, {"pressure"}) else kept))


def _analyte(row: dict[str, str]) -> Analyte:
    other_units = {}
    for entry in row["other_units"].split():
        unit, _, rule = entry.partition("=")
        scale, _, shift = rule.partition("+")
        other_units[unit] = float(scale or 1), float(shift or 0)
    lowest, highest = float(row["lowest"]), float(row["highest"])
    low, high = map(float, row["usual"].split("-")) if row["usual"] else (lowest, highest)
    molar_mass, valence = (
        float(row[key]) if row[key] else None for key in ("molar_mass", "valence")
    )
    return Analyte(
        row["loinc"],
        row["name"],
        row["unit"],
        lowest,
        highest,
        (low, high),
        molar_mass,
        valence,
        other_units,
    )
