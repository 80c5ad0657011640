"""Populations of patients to draw cohorts from, so that the truth about a model can be known."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

SIMULATED = 20_000


@dataclass(frozen=True)
class Population:
    name: str
    inputs: np.ndarray
    """A row for each example, standardised."""
    labels: np.ndarray
    patient: np.ndarray
    """Ascending from 0."""
    cohort_size: int

    def draw(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a cohort of patients, drawn with replacement, and each row's patient."""
        sizes = np.bincount(self.patient)
        drawn = random.integers(len(sizes), size=self.cohort_size)
        patient = np.repeat(np.arange(self.cohort_size), sizes[drawn])
        place = np.arange(len(patient)) - np.searchsorted(patient, patient)
        return (sizes.cumsum() - sizes)[drawn][patient] + place, patient


def simulated() -> Iterator[Population]:
    random, each = np.random.default_rng(0), np.arange(SIMULATED)

    def outcomes(log_odds: np.ndarray) -> np.ndarray:
        return random.random(len(log_odds)) < expit(log_odds)

    values = random.normal(size=(SIMULATED, 20))
    labels = outcomes(values @ random.normal(0, 0.35, 20) - 1)
    yield Population("Lab values", values, labels, each, 400)

    codes = random.random((SIMULATED, 30)) < np.geomspace(0.4, 0.03, 30)
    labels = outcomes(codes @ random.exponential(0.5, 30) - 5.8)
    yield Population("Codes", _standardised(codes), labels, each, 1500)

    patient = np.repeat(each[:8000], random.integers(1, 7, 8000))
    values = random.normal(size=(8000, 12))[patient] + random.normal(0, 0.5, (len(patient), 12))
    frailty = random.normal(0, 1.5, 8000)[patient]
    labels = outcomes(values @ random.normal(0, 0.45, 12) + frailty - 1.5)
    yield Population("Repeated visits", _standardised(values), labels, patient, 300)


def real() -> Iterator[Population]:
    """From the folder that EHRKIT_TEST_DATA names."""
    folder = Path(os.environ["EHRKIT_TEST_DATA"])
    table = pl.read_csv(folder / "support/support2.csv.gz", infer_schema=False)
    names = "age num.co scoma hday meanbp wblc hrt resp temp pafi alb bili crea sod ph adlsc"
    inputs = table.select(pl.col(names.split()).str.strip_chars().cast(float, strict=False))
    inputs = inputs.fill_null(strategy="mean").hstack(table.select("dzclass").to_dummies())
    labels = (table["hospdead"].str.strip_chars() == "1").to_numpy()
    yield Population(
        "SUPPORT", _standardised(inputs.to_numpy()), labels, np.arange(len(table)), 600
    )

    table = pl.read_csv(folder / "diabetes130/diabetic_data.csv.gz", infer_schema=False)
    table = table.sort("patient_nbr", "encounter_id")
    inputs = table.select(
        pl.col("^num.*$", "time_in_hospital").cast(float).log1p(),
        pl.col("age").rank("dense"),
        pl.col("discharge_disposition_id") == "1",
        pl.col("diabetesMed") == "Yes",
    )
    labels = (table["readmitted"] == "<30").to_numpy()
    patient = table["patient_nbr"].rank("dense").to_numpy().astype(int) - 1
    yield Population("Diabetes 130", _standardised(inputs.to_numpy()), labels, patient, 1500)


def _standardised(inputs: np.ndarray) -> np.ndarray:
    return (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
