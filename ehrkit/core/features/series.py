"""Measurements as a time series: each step's values, their masks, and the time since the last."""

import json
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ehrkit.core.base.durations import spell_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.sections import MIN_PATIENTS, Section, Table
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import UNDESCRIBED
from ehrkit.core.features.demographics import Demographics
from ehrkit.core.features.dictionary import CODE
from ehrkit.core.features.labs import spell_test
from ehrkit.core.features.scales import STANDARDISED, learn_scales
from ehrkit.core.features.series_arrays import Series
from ehrkit.core.features.series_steps import cut_into_steps, usual_offset
from ehrkit.core.features.standards import TEST, Standards
from ehrkit.core.features.time_scale import USUAL_STEPS, days_of, sample_of, usual_step
from ehrkit.core.models.model import Coverage, FitContext


class SeriesFeatures:
    """The numbers of the commonest tests, step by step, with sex and age.

    A value falls in the step in which it became known, and steps follow the calendar. So neither a
    late result nor another cutoff can change a step that is over. Empty steps are left out.
    """

    tests: pl.DataFrame
    """Each test as a `feature`, with its `description`, `mean`, `spread` and `patients`."""
    time_step: str
    """As given, or else as the training examples suggest."""
    offset: int
    """The microseconds by which steps are shifted, so that they end at the usual cutoffs."""

    def __init__(
        self, time_step: str | None = None, most_tests: int = 100, demographics: bool = True
    ) -> None:
        self._wanted_step, self._most_tests, self._reads_people = (
            time_step,
            most_tests,
            demographics,
        )
        self.standards, self.demographics = Standards(), Demographics()

    @property
    def input_kinds(self) -> list[str]:
        return ["labs", *["demographics"] * self.demographics.present]

    @property
    def usual_days(self) -> float:
        """The length of `USUAL_STEPS` steps: a unit in which times are near 1."""
        return USUAL_STEPS * days_of(self.time_step)

    def fit(self, train: Examples, context: FitContext) -> Self:
        train = sample_of(train)
        self.tests, found = commonest_tests(self.standards, train, self._most_tests)
        if self.tests.is_empty():
            raise EhrkitError(
                f"No measurement has a number in {MIN_PATIENTS} training patients by their "
                "cutoffs, so there is no time series to read. Use more patients, a source with "
                "vital signs or lab results, or a model that reads codes, such as lightgbm."
            )
        self.time_step = self._wanted_step or usual_step(found, train)
        self.offset = usual_offset(train, self.time_step)
        self.demographics = Demographics.learn(train) if self._reads_people else Demographics()
        return self

    def transform(self, examples: Examples) -> Series:
        tests = self.tests.select(*TEST, "feature", "mean", "spread")
        rows = self.standards.measurements(examples, tests).drop_nulls("value")
        records = {"events": rows.with_columns(value=STANDARDISED)}
        return cut_into_steps(
            examples, records, len(tests), self.time_step, self.offset, self.demographics
        )

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        rows = self.standards.measurements(examples, self.tests.select(*TEST, "feature"), "left")
        counts = rows.drop_nulls("value").select(pl.col("feature").count(), pl.len())
        return {"labs": Coverage(*counts.collect(engine="streaming").row(0))}

    def sections(self, train: Examples) -> list[Section]:
        how = "as asked" if self._wanted_step else "to suit the training patients' histories"
        tests = self.tests.select(spell_test(), "description", "mean", "spread")
        return [
            Section(
                title="Time series",
                text=f"Measurements were averaged in steps of {spell_duration(self.time_step)}, "
                f"{how}, and standardised by these means and standard deviations.",
                blocks=[
                    Table(columns=["Test", "Name", "Mean", "SD"], rows=[*map(list, tests.rows())])
                ],
            )
        ]

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. Every test stays, since each is one that enough patients have."""
        self.standards.redact(train)
        self.demographics.redact(train)
        self.tests = self.tests.with_columns(UNDESCRIBED).drop("patients")
        return np.arange(len(self.tests))

    def save(self, folder: Path) -> None:
        folder = private_folder(folder / "series")
        self.tests.write_parquet(folder / "tests.parquet")
        (folder / "time.json").write_text(json.dumps([self.time_step, self.offset]))
        self.standards.save(folder)
        self.demographics.save(folder)

    def load(self, folder: Path) -> Self:
        folder = folder / "series"
        self.tests = pl.read_parquet(folder / "tests.parquet", glob=False)
        self.time_step, self.offset = json.loads((folder / "time.json").read_bytes())
        self.standards.load(folder)
        self.demographics = Demographics.load(folder)
        return self


def commonest_tests(
    standards: Standards, train: Examples, most: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Teach `standards`, and return `SeriesFeatures.tests` with all the values that were found."""
    standards.learn(train)
    tests = standards.rules.select(pl.col(f"to_{name}").alias(name) for name in TEST)
    tests = tests.unique().sort(TEST).with_row_index("feature")
    rows = standards.measurements(train, tests).drop_nulls("value")
    found = rows.select("feature", "patient", "position", "time", "known_at", "value").collect()
    found = found if found["position"].is_sorted() else found.sort("position")
    tests = (
        tests.join(learn_scales(found), on="feature")
        .sort("patients", "feature", descending=[True, False])
        .head(most)
        # A constant still says something by when it is recorded.
        .with_columns(pl.col("spread").replace(0, 1))
        .join(standards.descriptions(train), on=CODE, how="left", maintain_order="left")
    )
    return tests.drop("feature").with_row_index("feature"), found
