"""Practice spreadsheets: the invented admissions of two hospitals, with a row for each stay."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

_FIRST_DAY = np.datetime64("2021-01-01")
_DAYS = 4 * 365
_NORTH_SHARE = 0.6
_UMOL_PER_MG_DL = 88.4
# ICD-10-CM codes, with the share of patients who have each. All have hypertension.
_CONDITIONS = {"I50.9": 0.65, "N18.30": 0.3, "J44.9": 0.25, "E11.9": 0.35, "I48.91": 0.3, "I10": 1}
# The second hospital words its headings differently, as a real one would.
_SOUTH_HEADINGS = {
    "MRN": "Patient no",
    "Admitted": "Date in",
    "Discharged": "Date out",
    "Lives alone": "Living alone",
    "Creatinine (mg/dL)": "Creat (umol/L)",
    "Sodium (mmol/L)": "Na (mmol/L)",
    "Haemoglobin (g/dL)": "Hb (g/dL)",
}


def write_spreadsheets(folder: Path, patients: int, seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    in_north = round(patients * _NORTH_SHARE)
    north = _admissions(random, np.arange(in_north) + 100_001, usual_log_odds=-2.4)
    # Readmission is commoner here, so that external validation has something to find.
    south = _admissions(random, np.arange(in_north, patients) + 100_001, usual_log_odds=-1.9)
    south = south.with_columns((pl.col("Creatinine (mg/dL)") * _UMOL_PER_MG_DL).round().cast(int))
    north.write_csv(folder / "north.csv")
    south.rename(_SOUTH_HEADINGS).write_csv(folder / "south.csv", date_format="%d/%m/%Y")
    return {"stays_in_north": north.height, "stays_in_south": south.height}


def _admissions(
    random: np.random.Generator, ids: np.ndarray, usual_log_odds: float
) -> pl.DataFrame:
    """Each round draws one more stay for every patient, and keeps those of the ones who return."""
    size = len(ids)
    sex = random.choice(["F", "M"], size)
    age = random.normal(72, 12, size).clip(20, 97)
    born = _FIRST_DAY - (age * 365.25).astype(int)
    alone = random.random(size) < 0.3
    has = {code: random.random(size) < share for code, share in _CONDITIONS.items()}
    listed = [
        pl.when(pl.lit(pl.Series(present))).then(pl.lit(code)) for code, present in has.items()
    ]
    diagnoses = pl.select(pl.concat_str(listed, separator="; ", ignore_nulls=True)).to_series()

    admitted = random.integers(0, _DAYS - 60, size)
    returning: np.ndarray = np.ones(size, bool)
    death: np.ndarray = np.full(size, np.datetime64("NaT"), "datetime64[D]")
    rounds: list[pl.DataFrame] = []
    while not rounds or returning.any():
        creatinine = random.lognormal(0.5 * has["N18.30"], 0.3, size).round(2)
        sodium = random.normal(138, 4, size).round()
        haemoglobin = random.normal(12.5, 1.7, size).round(1)
        pressure = random.normal(125, 18, size).round()
        severity = (
            1.4 * np.log(creatinine)
            - 0.13 * (sodium - 138)
            - 0.2 * (haemoglobin - 12.5)
            - 0.025 * (pressure - 125)
            + 0.02 * (age - 72)
            + 0.6 * has["J44.9"]
        )
        discharged = admitted + 1 + random.poisson(4 * np.exp(0.2 * severity))
        returning &= discharged <= _DAYS
        died = random.random(size) < expit(severity - 4)
        soon = ~died & (random.random(size) < expit(usual_log_odds + severity + 0.6 * alone))
        stay = {
            "MRN": ids,
            "Sex": sex,
            "Born": born,
            "Admitted": _FIRST_DAY + admitted,
            "Discharged": _FIRST_DAY + discharged,
            "Lives alone": np.where(alone, "yes", "no"),
            "Creatinine (mg/dL)": creatinine,
            "Sodium (mmol/L)": sodium.astype(int),
            "Haemoglobin (g/dL)": pl.Series(haemoglobin).set(
                pl.Series(random.random(size) < 0.1), None
            ),
            "Discharge SBP (mmHg)": pressure.astype(int),
            "Diagnoses": diagnoses,
            "Died in hospital": np.where(died, "yes", "no"),
            "Days in hospital": discharged - admitted,
        }
        rounds.append(pl.DataFrame(stay).filter(returning))

        later = 31 + random.exponential(300, size).astype(int)
        admitted = discharged + np.where(soon, random.integers(2, 31, size), later)
        dies_at_home = ~soon & (random.random(size) < expit(severity - 2.2))
        last_day = np.where(died, discharged, admitted)
        dead = returning & (died | dies_at_home) & (last_day <= _DAYS)
        death[dead] = _FIRST_DAY + last_day[dead]
        returning &= ~dead & (soon | (random.random(size) < 0.35))

    deaths = pl.DataFrame({"MRN": ids, "Date of death": death})
    return pl.concat(rounds).join(deaths, on="MRN").sort("Admitted", "MRN")
