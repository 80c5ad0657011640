"""Lab results as numbers, for models that are linear in their columns."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.histories import Histories
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.standards import TEST

_FARTHEST = 8
"""In standard deviations. A mistyped value must not decide a score."""
_TAIL = 0.005
"""The share of values at each end that is drawn in before their mean and spread are taken."""
_FILE = "values.parquet"


class LatestValues(ColumnGroup):
    """Each test's latest number, standardised and 0 if there is none; and whether there is one."""

    scales: pl.DataFrame | None = None
    """The `mean` and `spread` of each test in which enough training patients have a number."""

    def fit(self, features: Features, train: Examples) -> None:
        if not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        found, latest = _latest(labs, labs.tests, train)
        patients = train.table["patient"].gather(found.example)
        value, mean, spread = pl.col("value"), pl.col("mean"), pl.col("spread")
        step = 10 ** (spread.log10().floor() - 1)
        inner = value.clip(value.quantile(_TAIL), value.quantile(1 - _TAIL))
        # Drawing in the ends would leave nothing of a rare flag.
        inner = pl.when(inner.min() < inner.max()).then(inner).otherwise(value)
        scales = (
            pl.select(found.key("feature"), patients, value=latest)
            .filter(pl.col("patient").n_unique().over("feature") >= MIN_PATIENTS)
            .filter((value.min() < value.max()).over("feature"))
            .with_columns(inner.over("feature"))
            .group_by("feature")
            .agg(mean=value.mean(), spread=value.std())
            # Rounded, so that a report can state them exactly, and they are nobody's own.
            .with_columns(mean=((mean / step).round() * step).round_sig_figs(12))
            .with_columns(spread.round_sig_figs(3))
        )
        tests = labs.tests.join(scales, on="feature", maintain_order="left")
        self.scales = tests.select(*TEST, "mean", "spread")

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if self.scales is None or not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        tests = labs.tests.join(self.scales, on=TEST, maintain_order="left")
        tests = tests.drop("feature").with_row_index("feature")
        found, latest = _latest(labs, tests, examples)
        mean, spread = tests.select("mean", "spread")[found.key("feature")].to_numpy().T
        standard = ((latest - mean) / spread).clip(-_FARTHEST, _FARTHEST)
        unit = pl.format(
            f"(value - {{}}) / {{}}, within ±{_FARTHEST}; 0 without a value", "mean", "spread"
        )
        labels = tests.select("description", name=spell_test(), unit=unit)
        yield Columns(labels, found.matrix(standard, len(tests))).suffixed("latest value")
        labels = labels.with_columns(unit=pl.lit("1 if there is a value"))
        yield Columns(labels, found.matrix(np.ones(len(latest)), len(tests))).suffixed("measured")

    def redact(self, features: Features, train: Examples) -> None:
        """Each mean and spread is that of enough patients already."""

    def save(self, folder: Path) -> None:
        if self.scales is not None:
            self.scales.write_parquet(folder / _FILE)

    def load(self, folder: Path) -> None:
        if (folder / _FILE).exists():
            self.scales = pl.read_parquet(folder / _FILE, glob=False)


def _latest(labs: LabBins, tests: pl.DataFrame, examples: Examples) -> tuple[Histories, np.ndarray]:
    found = labs.histories_of(tests, examples).where(pl.col("value").is_not_null())
    [latest] = found.nth([pl.col("time")], lambda n: [n - 1])
    return found, found.column("value")[latest].astype(float)
