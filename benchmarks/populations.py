"""Populations of patients to draw cohorts from, so that the truth about a model can be known."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from ehrkit.core.targets import AnyTarget, RegressionTarget, SurvivalTarget, Target

SIMULATED = 20_000
NUMBER = RegressionTarget("label")
TIME = SurvivalTarget("label", 180.0, competing=True)


@dataclass(frozen=True)
class Population:
    name: str
    inputs: np.ndarray
    """A row for each example, standardised."""
    labels: np.ndarray
    patient: np.ndarray
    """Ascending from 0."""
    cohort_size: int
    target: AnyTarget = field(default=Target("label"))
    uncensored: np.ndarray | None = None
    """Of times to an event, the labels had nobody been lost."""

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
    inputs, (died,) = _support("hospdead")
    yield Population("SUPPORT", inputs, died == 1, np.arange(len(died)), 600)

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


def numbers() -> Iterator[Population]:
    random, each = np.random.default_rng(0), np.arange(SIMULATED)
    values = random.normal(size=(SIMULATED, 12))
    labels = values @ random.normal(0, 0.25, 12) + random.normal(size=SIMULATED)
    yield Population("Normal", values, labels, each, 400, NUMBER)
    yield Population("Log-normal", values, np.exp(labels / 2), each, 600, NUMBER)
    inputs, (stay,) = _support("slos")
    yield Population("SUPPORT stay", inputs, stay, np.arange(len(stay)), 1500, NUMBER)


def times() -> Iterator[Population]:
    random = np.random.default_rng(0)

    def lost_at_random(name: str, inputs: np.ndarray, labels: np.ndarray) -> Population:
        labels = np.column_stack(TIME.times_and_causes(labels))
        lost = np.ceil(random.exponential(360, (len(labels), 1)))
        seen = np.where(lost < labels[:, :1], lost * [1, 0], labels)
        return Population(name, inputs, seen, np.arange(len(seen)), 600, TIME, labels)

    values = random.normal(size=(SIMULATED, 12))
    days = random.exponential([500, 1000] * np.exp(values @ random.normal(0, 0.25, (12, 2))))
    labels = np.column_stack([days.min(axis=1), 1 + days.argmin(axis=1)])
    yield lost_at_random("Competing deaths", values, labels)
    inputs, labels = _support("d.time", "death")
    yield lost_at_random("SUPPORT survival", inputs, labels.T)


def _support(*outcomes: str) -> tuple[np.ndarray, np.ndarray]:
    file = Path(os.environ["EHRKIT_TEST_DATA"]) / "support/support2.csv.gz"
    table = pl.read_csv(file, infer_schema=False)
    values = table.select(pl.all().str.strip_chars().cast(float, strict=False))
    names = "age num.co scoma hday meanbp wblc hrt resp temp pafi alb bili crea sod ph adlsc"
    inputs = values.select(names.split()).fill_null(strategy="mean")
    inputs = inputs.hstack(table.select("dzclass").to_dummies())
    return _standardised(inputs.to_numpy()), values.select(outcomes).to_numpy().T


def _standardised(inputs: np.ndarray) -> np.ndarray:
    return (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
