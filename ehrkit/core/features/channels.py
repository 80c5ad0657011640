"""What the multi-hot modalities have in common: they turn dated rows into numbered features."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import Coverage, FitContext

BLOCK = 5_000
"""Examples handled at a time, so that memory follows the result and not the events behind it."""


class Channel(Protocol):
    """One multi-hot modality."""

    @property
    def labels(self) -> pl.DataFrame:
        """`name` and `description`, a row per feature. There are none if training had none."""

    def fit(self, train: Examples, context: FitContext) -> None: ...

    def occurrences(self, examples: Examples, by_day: bool) -> pl.DataFrame:
        """`row`, `day`, `feature` (a row of `labels`) and `count`, in any order.

        Without `by_day`, an example's whole window is taken as one, and `day` is the latest.
        """

    def coverage(self, examples: Examples) -> Coverage: ...

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...


def day() -> pl.Expr:
    """The calendar day of an event or note. An order for a later time counts when it is written."""
    return pl.min_horizontal("time", "known_at").dt.date().alias("day")


def count_occurrences(rows: pl.LazyFrame, by_day: bool) -> pl.DataFrame:
    """`Channel.occurrences`, from one row per event with its `feature`."""
    count = pl.len().alias("count")
    if by_day:
        counted = rows.group_by("row", day(), "feature").agg(count)
    else:
        counted = rows.group_by("row", "feature").agg(day().max(), count)
    return counted.select("row", "day", "feature", "count").collect(engine="streaming")


def blocks(examples: Examples) -> Iterator[Examples]:
    """The examples in consecutive blocks; one empty block if there are none."""
    for start in range(0, max(len(examples), 1), BLOCK):
        yield examples.take(np.arange(start, min(start + BLOCK, len(examples))))


def coverage_of(counts: pl.DataFrame) -> Coverage:
    """Sum up a table of `len` occurrences, whose `feature` is null where they are unknown."""
    known = counts.filter(pl.col("feature").is_not_null())
    return Coverage(int(known["len"].sum()), int(counts["len"].sum()))
