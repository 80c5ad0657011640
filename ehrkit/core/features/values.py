"""Lab results as numbers, for models that are linear in their columns."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.histories import Histories
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.scales import FARTHEST, learn_scales
from ehrkit.core.features.standards import TEST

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
        scales = learn_scales(pl.select(found.key("feature"), patients, value=latest))
        scales = scales.filter(pl.col("spread") > 0)
        tests = labs.tests.join(scales, on="feature", maintain_order="left")
        self.scales = tests.select(*TEST, "mean", "spread")

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if self.scales is None or not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        tests = labs.tests.join(self.scales, on=TEST, maintain_order="left")
        tests = tests.drop("feature").with_row_index("feature")
        found, latest = _latest(labs, tests, examples)
        mean, spread = tests.select("mean", "spread")[found.key("feature")].to_numpy().T
        standard = ((latest - mean) / spread).clip(-FARTHEST, FARTHEST)
        unit = pl.format(
            f"(value - {{}}) / {{}}, within ±{FARTHEST}; 0 without a value", "mean", "spread"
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
