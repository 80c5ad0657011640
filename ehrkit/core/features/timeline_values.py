"""Measurements for a timeline: the numbers of the commonest tests, and worded results."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.sections import Section, Table
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED, UNDESCRIBED, Channel
from ehrkit.core.features.labs import spell_test
from ehrkit.core.features.results import LabResults
from ehrkit.core.features.scales import STANDARDISED, learn_scales
from ehrkit.core.features.series import commonest_tests
from ehrkit.core.features.standards import TEST, Standards
from ehrkit.core.features.time_scale import sample_of
from ehrkit.core.models.model import Coverage, FitContext

_VALUE = pl.col("value")
_LOGARITHM = (_VALUE / pl.col("knee")).arcsinh()
"""Like a logarithm above the knee, but defined at zero and below."""
_TRANSFORMED = pl.coalesce(_LOGARITHM, _VALUE)
_LEAST_SKEW = 1.0


class Measurements(Channel):
    """Its first features are the `tests`, which have a value. Those of `worded` come after."""

    tests: pl.DataFrame
    """As `SeriesFeatures.tests`. A skewed test has a `knee`, and is standardised on a log scale."""

    def __init__(self, most_tests: int) -> None:
        self.most_tests, self.standards = most_tests, Standards()
        self.worded = LabResults(self.standards)

    def fit(self, train: Examples, context: FitContext) -> None:
        sample = sample_of(train)
        tests, _ = commonest_tests(self.standards, sample, self.most_tests)
        tests = tests.with_columns(knee=pl.when(pl.col("mean") > 0).then(pl.col("mean") / 10))
        rows = self._values(sample, tests).collect().sort("position")
        # A few mistyped values must not make a test look skewed.
        inner = rows.filter(STANDARDISED.abs() < 5)
        is_skewed = (_VALUE.skew() > _LEAST_SKEW) & (_LOGARITHM.skew().abs() < _VALUE.skew())
        skewed = inner.group_by("feature").agg(skewed=is_skewed).filter("skewed")
        logarithms = rows.join(skewed, on="feature", maintain_order="left")
        scales = learn_scales(logarithms.with_columns(value=_LOGARITHM)).filter(
            pl.col("spread") > 0
        )
        self.tests = (
            tests.update(scales, on="feature")
            .with_columns(
                pl.when(pl.col("feature").is_in(scales["feature"].implode())).then("knee")
            )
            .drop("patients")
            .sort("feature")
        )
        self.worded.fit(train, context)

    @cached_property
    def labels(self) -> pl.DataFrame:
        tests = self.tests.select(spell_test().alias("name"), "description")
        return pl.concat([tests, self.worded.labels])

    def _values(self, examples: Examples, tests: pl.DataFrame) -> pl.LazyFrame:
        tests = tests.select(*TEST, "feature", "mean", "spread", "knee")
        return self.standards.measurements(examples, tests).drop_nulls("value")

    def featured(self, examples: Examples) -> pl.LazyFrame:
        """With a `value`: standardised, or 1 for a worded result."""
        numbers = self._values(examples, self.tests).with_columns(value=_TRANSFORMED)
        parts = [numbers.select(*DATED, value=STANDARDISED)]
        if len(self.worded.labels):
            words = self.worded.featured(examples)
            parts.append(words.with_columns(pl.col("feature") + len(self.tests), value=1.0))
        return pl.concat(parts, how="vertical_relaxed")

    def coverage(self, examples: Examples) -> Coverage:
        rows = self.standards.measurements(examples, self.tests.select(*TEST, "feature"), "left")
        counts = rows.drop_nulls("value").select(pl.col("feature").count(), pl.len())
        known, total = counts.collect(engine="streaming").row(0)
        words = self.worded.coverage(examples)
        return Coverage(known + words.known, total + words.total)

    def sections(self) -> list[Section]:
        scale = pl.when(pl.col("knee").is_null()).then(pl.lit("linear")).otherwise(pl.lit("log"))
        rows = self.tests.select(spell_test(), "description", scale).rows()
        table = Table(columns=["Test", "Name", "Scale"], rows=[*map(list, rows)])
        text = "The values of these tests were standardised, the skewed ones on a log scale."
        return [Section(title="Measurements", text=text, blocks=[table])] if rows else []

    def redact(self, train: Examples) -> np.ndarray:
        """Every test is one that enough patients have. `undescribe` finishes the job."""
        self.standards.redact(train)
        kept = self.worded.redact(train) if len(self.worded.labels) else np.zeros(0, bool)
        vars(self).pop("labels", None)
        return np.append(np.ones(len(self.tests), bool), kept)

    def undescribe(self) -> None:
        self.tests = self.tests.with_columns(UNDESCRIBED)

    def save(self, folder: Path) -> None:
        self.tests.write_parquet(folder / "tests.parquet")
        self.standards.save(folder)
        self.worded.save(folder)

    def load(self, folder: Path) -> None:
        self.tests = pl.read_parquet(folder / "tests.parquet", glob=False)
        self.standards.load(folder)
        self.worded.load(folder)
