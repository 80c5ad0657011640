"""Invented stays in the challenges' formats. Illness raises the pulse and lowers the pressure."""

from pathlib import Path
from typing import Any

import numpy as np

# Each variable's name in 2012 and in 2019, mean, spread, shift in illness, and chance in an hour.
_VARIABLES = (
    ("HR", "HR", 85, 10, 12, 0.9),
    ("MAP", "MAP", 80, 8, -8, 0.8),
    ("Temp", "Temp", 37, 0.4, 0.5, 0.3),
    ("Lactate", "Lactate", 2.5, 0.4, 1, 0.05),
)
_WARNING_HOURS = 10


def write_2012(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    # The bare seed would give the numbers that a split draws, and so test the healthiest stays.
    random = np.random.default_rng([seed, 2012, 1])
    illness = random.random(patients)
    died = random.random(patients) < illness**3
    for first, name in enumerate("ab"):
        (folder / f"set-{name}").mkdir()
        outcomes = ["RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death"]
        for patient in range(first, patients, 2):
            stay, days = 100_000 + patient, random.integers(3, 30)
            age, gender, unit = random.integers((18, 0, 1), (91, 2, 5))
            lines = ["Time,Parameter,Value", f"00:00,RecordID,{stay}", f"00:00,Age,{age}"]
            lines += [f"00:00,Gender,{gender}", "00:00,Height,-1", f"00:00,ICUType,{unit}"]
            values = _course(random, np.full(48, illness[patient]))
            for hour, column in np.argwhere(np.isfinite(values)):
                lines.append(f"{hour:02}:30,{_VARIABLES[column][0]},{values[hour, column]}")
            _write(folder / f"set-{name}" / f"{stay}.txt", lines)
            saps, survival = round(5 + 20 * illness[patient]), days if died[patient] else -1
            outcomes.append(f"{stay},{saps},-1,{days},{survival},{int(died[patient])}")
        _write(folder / f"Outcomes-{name}.txt", outcomes)
    return {"patients": patients, "deaths": int(died.sum())}


def write_2019(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    random = np.random.default_rng([seed, 2019, 1])
    septic = random.random(patients) < 0.25
    header = "|".join(variable[1] for variable in _VARIABLES) + "|Age|Gender|ICULOS|SepsisLabel"
    for first, name in enumerate("AB"):
        (folder / f"training_set{name}").mkdir()
        for patient in range(first, patients, 2):
            age, gender, length = random.integers((18, 0, 12), (90, 2, 48))
            hours = np.arange(1, length + 1)
            labels = septic[patient] & (hours > length - _WARNING_HOURS)
            lines = [header]
            for hour, label, row in zip(hours, labels, _course(random, labels), strict=True):
                cells = "|".join(map(str, row)).replace("nan", "NaN")
                lines.append(f"{cells}|{age}|{gender}|{hour}|{int(label)}")
            stay = 100_000 * first + patient + 1
            _write(folder / f"training_set{name}" / f"p{stay:06}.psv", lines)
    return {"patients": patients, "septic": int(septic.sum())}


def _course(random: np.random.Generator, illness: np.ndarray) -> np.ndarray:
    """A row for each hour of `illness` and a column for each variable. NaN where not measured."""
    mean, spread, shift, chance = np.array([variable[2:] for variable in _VARIABLES]).T
    usual = random.normal(mean, spread / 2)
    values = random.normal(usual + np.outer(illness, shift), spread).round(1)
    return np.where(random.random(values.shape) < chance, values, np.nan)


def _write(file: Path, lines: list[str]) -> None:
    file.write_text("\n".join(lines) + "\n")
