"""Ratios and scores that clinicians work out from several tests, in the tests' standard units.

A score adds the points of those of its tests that the patient has. None knows of treatment, so
each is only the part that measurements give.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ehrkit.core.vocabulary.analytes import analytes

# fmt: off
_LOINC = {
    "heart rate": "8867-4", "respiratory rate": "9279-1", "systolic": "8480-6",
    "diastolic": "8462-4", "mean pressure": "8478-0", "temperature": "8310-5",
    "saturation": "2708-6", "FiO2": "3150-0", "PaO2": "2703-7", "GCS": "9269-2",
    "weight": "29463-7", "height": "8302-2", "sodium": "2951-2", "potassium": "2823-3",
    "chloride": "2075-0", "bicarbonate": "1963-8", "urea": "3094-0", "creatinine": "2160-0",
    "bilirubin": "1975-2", "platelets": "777-3", "white cells": "6690-2",
    "neutrophils": "770-8", "lymphocytes": "736-9",
}
# fmt: on

_FORMULAS: dict[str, tuple[tuple[str, ...], Callable[..., np.ndarray]]] = {
    "shock index": (("heart rate", "systolic"), np.divide),
    "pulse pressure": (("systolic", "diastolic"), np.subtract),
    "PaO2/FiO2": (("PaO2", "FiO2"), lambda tension, percent: 100 * tension / percent),
    "SpO2/FiO2": (("saturation", "FiO2"), lambda saturation, percent: 100 * saturation / percent),
    "urea/creatinine": (("urea", "creatinine"), np.divide),
    "neutrophil/lymphocyte ratio": (("neutrophils", "lymphocytes"), np.divide),
    "anion gap": (("sodium", "chloride", "bicarbonate"), lambda na, cl, hco3: na - cl - hco3),
    "body mass index": (("weight", "height"), lambda kg, cm: kg / (cm / 100) ** 2),
}

# For each test: the edges of its bands, and each band's points. A value on an edge is in the band
# above it, so "over 90" is written as 90.01.
_SCORES: dict[str, dict[str, tuple[tuple[float, ...], tuple[int, ...]]]] = {
    # Vincent et al. 1996
    "SOFA": {
        "PaO2/FiO2": ((100, 200, 300, 400), (4, 3, 2, 1, 0)),
        "platelets": ((20, 50, 100, 150), (4, 3, 2, 1, 0)),
        "bilirubin": ((1.2, 2, 6, 12), (0, 1, 2, 3, 4)),
        "mean pressure": ((70,), (1, 0)),
        "GCS": ((6, 10, 13, 15), (4, 3, 2, 1, 0)),
        "creatinine": ((1.2, 2, 3.5, 5), (0, 1, 2, 3, 4)),
    },
    # Royal College of Physicians 2012
    "NEWS": {
        "respiratory rate": ((9, 12, 21, 25), (3, 1, 0, 2, 3)),
        "saturation": ((92, 94, 96), (3, 2, 1, 0)),
        "FiO2": ((21.01,), (0, 2)),
        "temperature": ((35.01, 36.01, 38.01, 39.01), (3, 1, 0, 1, 2)),
        "systolic": ((91, 101, 111, 220), (3, 2, 1, 0, 3)),
        "heart rate": ((41, 51, 91, 111, 131), (3, 1, 0, 1, 2, 3)),
        "GCS": ((15,), (3, 0)),
    },
    # Bone et al. 1992
    "SIRS": {
        "temperature": ((36, 38.01), (1, 0, 1)),
        "heart rate": ((90.01,), (0, 1)),
        "respiratory rate": ((20.01,), (0, 1)),
        "white cells": ((4, 12.01), (1, 0, 1)),
    },
    # Le Gall et al. 1993
    "SAPS II": {
        "age": ((40, 60, 70, 75, 80), (0, 7, 12, 15, 16, 18)),
        "heart rate": ((40, 70, 120, 160), (11, 2, 0, 4, 7)),
        "systolic": ((70, 100, 200), (13, 5, 0, 2)),
        "temperature": ((39,), (0, 3)),
        "PaO2/FiO2": ((100, 200), (11, 9, 6)),
        "urea": ((28, 84), (0, 6, 10)),
        "white cells": ((1, 20), (12, 0, 3)),
        "potassium": ((3, 5), (3, 0, 3)),
        "sodium": ((125, 145), (5, 0, 1)),
        "bicarbonate": ((15, 20), (6, 3, 0)),
        "bilirubin": ((4, 6), (0, 4, 9)),
        "GCS": ((6, 9, 11, 14), (26, 13, 7, 5, 0)),
    },
}
_NEARLY = 1 - 5e-5
"""Running means are rounded, so that of a steady GCS of 15 may be 14.99999."""


def concept_of(system: str, code: str, unit: str) -> str | None:
    """The name under which `derived` reads this test, if it does so in this unit."""
    name = next((name for name, loinc in _LOINC.items() if loinc == code), None)
    return name if name and system == "LOINC" and unit == analytes().by_loinc[code].unit else None


def derived(values: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """All that these tests allow, by name, with NaN for missing. A score needs half its tests."""
    values = dict(values)
    for name, (inputs, formula) in _FORMULAS.items():
        if values.keys() >= {*inputs}:
            with np.errstate(all="ignore"):
                result = formula(*(values[each] for each in inputs))
            values[name] = np.where(np.isfinite(result), result, np.nan)
            yield name, values[name]
    for name, parts in _SCORES.items():
        if 2 * len(present := [test for test in parts if test in values]) >= len(parts):
            points = sum(_points(values[test], *parts[test]) for test in present)
            is_blank = np.all([np.isnan(values[test]) for test in present], axis=0)
            yield f"partial {name} score", np.where(is_blank, np.nan, points)


def _points(values: np.ndarray, edges: tuple[float, ...], points: tuple[int, ...]) -> np.ndarray:
    total = ~np.isnan(values) * np.int8(points[0])
    for edge, step in zip(edges, np.diff(points).astype(np.int8), strict=True):
        total += (values >= edge * _NEARLY) * step
    return total
