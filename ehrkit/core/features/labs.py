"""Measurements as features: each value is binned into quintiles, per standard test."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.blurring import blurred
from ehrkit.core.features.channels import DATED, UNDESCRIBED, Channel
from ehrkit.core.features.dictionary import CODE
from ehrkit.core.features.format1 import AsWritten
from ehrkit.core.features.histories import Histories
from ehrkit.core.features.results import LabResults
from ehrkit.core.features.standards import FILE, TEST, Standards
from ehrkit.core.models.model import Coverage, FitContext

BINS = 5
_EDGES = [f"edge_{number}" for number in range(1, BINS)]


def spell_test() -> pl.Expr:
    bracketed = pl.format("({})", "unit")
    # A spreadsheet's heading may end with its unit already.
    is_unsaid = (pl.col("unit") != "") & ~pl.col("code").str.ends_with(bracketed)
    unit = pl.when(is_unsaid).then(bracketed)
    return pl.concat_str(*CODE, unit, separator=" ", ignore_nulls=True)


class LabBins(Channel):
    """Each test has a feature per bin, and one for no number. Those of `worded` come after."""

    bins: pl.DataFrame
    """Per feature: the test, its `description`, and `low`, the least training value of the bin."""

    def __init__(self) -> None:
        self.standards = Standards()
        self.worded = LabResults(self.standards)

    def measurements(self, examples: Examples, tests: pl.DataFrame | None = None) -> pl.LazyFrame:
        """Each possible measurement once, under its standard code and in its standard unit.

        With some of `tests`, only theirs, with the column `feature`.
        """
        wanted = None if tests is None else tests.select(*TEST, "feature")
        return self.standards.measurements(examples, wanted)

    def histories_of(self, tests: pl.DataFrame, examples: Examples) -> Histories:
        """The results of these tests, which have the column `feature`."""
        rows = self.measurements(examples, tests)
        return Histories.of(examples, "events", rows.select(*DATED, "value"))

    def common_values(self, train: Examples) -> dict[tuple, tuple[np.ndarray, np.ndarray]]:
        """For each test in which enough patients have a number: the values, and whose they are."""
        rows = self.measurements(train).drop_nulls("value").select(*TEST, "value", "patient")
        rows = rows.filter(pl.col("patient").n_unique().over(TEST) >= MIN_PATIENTS)
        return {
            test: (own["value"].to_numpy(), own["patient"].to_numpy())
            for test, own in rows.collect().partition_by(TEST, as_dict=True).items()
        }

    def fit(self, train: Examples, context: FitContext) -> None:
        self.load(context.cached("labs", BINS, partial(self._learn, train), learned_from=train))
        self.worded.fit(train, context)

    def _learn(self, train: Examples, folder: Path) -> None:
        counts = self.standards.learn(train)
        count = pl.col("len").cast(pl.Int64)
        # Equal values stay together, in the bin of their middle rank.
        share = (count.cum_sum() - count / 2) / count.sum()
        self.bins = (
            counts.sort(*TEST, "value")
            .with_columns(bin=(share * BINS).floor().over(*TEST, pl.col("value").is_null()))
            .group_by(*TEST, pl.when(pl.col("value").is_not_null()).then("bin"))
            .agg(low=pl.col("value").min())
            .join(self.standards.descriptions(train), on=CODE, how="left")
            .sort(*TEST, "low")
            .drop("bin")
        )
        self.save(folder)

    @cached_property
    def labels(self) -> pl.DataFrame:
        low = pl.col("low")
        rank, bins = low.cum_count().over(TEST), low.count().over(TEST)
        level = (
            pl.when(bins == BINS)
            .then(pl.format("quintile {}", rank))
            .otherwise(pl.format("bin {} of {}", rank, bins))
        )
        result = pl.when(low.is_null()).then(pl.lit("no number")).otherwise(level)
        name = pl.format("{}, {}", spell_test(), result).alias("name")
        return pl.concat([self.bins.select(name, "description"), self.worded.labels])

    def bin_units(self) -> pl.Series:
        """For each of `bins`, its cut points in words. A test's outer bins are open."""
        low = pl.col("low")
        edge = pl.when(low.cum_count().over(TEST) > 1).then(low.round_sig_figs(6))
        above, below = pl.format("at least {}", edge), pl.format("under {}", edge.shift(-1))
        bounds = pl.concat_str(above, below, separator=" and ", ignore_nulls=True)
        is_bounded = low.is_not_null() & (bounds != "")
        unit = pl.when(is_bounded).then(pl.format("1 if any value is {}", bounds))
        return self.bins.select(unit).to_series()

    @cached_property
    def tests(self) -> pl.DataFrame:
        """Each test with its `description`, numbered as a `feature`."""
        tests = self.bins.unique(TEST, maintain_order=True)
        return tests.select(*TEST, "description").with_row_index("feature")

    def redact(self, train: Examples) -> np.ndarray:
        kept = self.is_common(train)[: len(self.bins)]
        lows = self.bins["low"].to_numpy().copy()
        numbered = self.bins.with_row_index().drop_nulls("low")
        common = self.common_values(train)
        for test, bins in numbered.partition_by(TEST, as_dict=True).items():
            rows = bins["index"].to_numpy()
            kept[rows] = test in common
            if test in common:
                # A value on an edge belongs to the upper bin, hence the change of sign.
                values, patients = common[test]
                lows[rows] = [-np.inf, *-blurred(-lows[rows[1:]], -values, patients)]
        low = pl.Series(lows, nan_to_null=True)
        self.bins = self.bins.with_columns(UNDESCRIBED, low=low).filter(kept)
        for cached in ("labels", "tests"):
            vars(self).pop(cached, None)
        kept = np.append(kept, self.worded.redact(train))
        self.standards.redact(train)
        return kept

    def save(self, folder: Path) -> None:
        self.bins.write_parquet(folder / "bins.parquet")
        self.standards.save(folder)
        self.worded.save(folder)

    def load(self, folder: Path) -> None:
        self.bins = pl.read_parquet(folder / "bins.parquet", glob=False)
        if (folder / FILE).exists():
            self.standards.load(folder)
        else:
            self.standards = self.worded.standards = AsWritten()
        self.worded.load(folder)

    def coverage(self, examples: Examples) -> Coverage:
        """A measurement is known if both its test and any worded result are."""
        unknown = self.featured(examples).filter(pl.col("feature").is_null()).unique("position")
        total, lost = (
            rows.select(pl.len()).collect(engine="streaming").item()
            for rows in (self.measurements(examples), unknown)
        )
        return Coverage(total - lost, total)

    def featured(self, examples: Examples) -> pl.LazyFrame:
        worded = self.worded.featured(examples).with_columns(pl.col("feature") + len(self.bins))
        return pl.concat([self._binned(examples), worded], how="vertical_relaxed")

    def _binned(self, examples: Examples) -> pl.LazyFrame:
        low, feature, value = pl.col("low"), pl.col("feature"), pl.col("value")
        tests = (
            self.bins.with_row_index("feature")
            .group_by(TEST)
            .agg(
                low.drop_nulls(),
                first_bin=feature.filter(low.is_not_null()).first(),
                no_number=feature.filter(low.is_null()).first(),
            )
            .with_columns(
                low.list.get(number, null_on_oob=True).alias(edge)
                for number, edge in enumerate(_EDGES, start=1)
            )
            .drop("low")
        )
        level = pl.sum_horizontal(value >= pl.col(edge) for edge in _EDGES)
        binned = pl.when(value.is_null()).then("no_number").otherwise(pl.col("first_bin") + level)
        joined = self.standards.measurements(examples, tests, "left")
        return joined.with_columns(feature=binned).select(DATED)
