"""What the multi-hot modalities have in common: they turn dated rows into numbered features."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.histories import TIME, Histories
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.models.redaction import unknown_contents
from ehrkit.core.text.ragged import slices_within

BLOCK, _BLOCK_ROWS = 5_000, 1_000_000
"""Examples, and rows of their timelines, handled at a time, so that memory follows the result."""
MICROSECOND = timedelta(microseconds=1)
DATED = ["patient", "position", "time", "known_at", "feature"]
"""The columns that `Channel.featured` needs to give."""
UNDESCRIBED = pl.lit(None, pl.String).alias("description")
"""For a shared copy: a source's description of a code may be the words of one patient's row."""


class Channel(ABC):
    """One multi-hot modality."""

    reads: ClassVar[str] = "events"
    """The timeline that it reads: `events` or `notes`."""

    @property
    @abstractmethod
    def labels(self) -> pl.DataFrame:
        """`name` and `description`, a row per feature. There are none if training had none."""

    @abstractmethod
    def fit(self, train: Examples, context: FitContext) -> None: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    def featured(self, examples: Examples) -> pl.LazyFrame:
        """Its rows of the timeline, with a `feature`: a row of `labels`, or null if unknown."""
        raise NotImplementedError

    def patients(self, train: Examples) -> np.ndarray:
        """How many of these patients have each feature."""
        held = self.featured(train).select("feature", "patient").drop_nulls().unique()
        features = held.collect(engine="streaming")["feature"].cast(pl.Int64).to_numpy()
        return np.bincount(features, minlength=len(self.labels))

    def is_common(self, train: Examples) -> np.ndarray:
        return self.patients(train) >= MIN_PATIENTS

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. It returns a mask of the features that stay.

        They keep their names in `labels` until `Features.relabel`, so that columns can follow.
        """
        raise unknown_contents(self)

    def histories(self, examples: Examples) -> Histories:
        return Histories.of(examples, self.reads, self.featured(examples).drop_nulls("feature"))

    def occurrences(self, examples: Examples, step: timedelta | None) -> pl.DataFrame:
        """Each distinct `row`, `step` and `feature`. With no step, the window is taken as one."""
        rows = self.featured(examples).drop_nulls("feature")
        rows = rows.select("patient", "position", "feature", step=step_of(TIME, step))
        by = ["step", "feature"] if step else ["feature"]
        found = Histories.of(examples, self.reads, rows, by)
        return pl.select(found.key("step"), found.key("feature"), row=found.example)

    def coverage(self, examples: Examples) -> Coverage:
        counts = self.featured(examples).select(pl.col("feature").count(), pl.len())
        return Coverage(*counts.collect(engine="streaming").row(0))


def step_of(time: pl.Expr, step: timedelta | None) -> pl.Expr:
    """The number of the time step. Steps count from 1970, so that all cutoffs share them."""
    return time.dt.epoch("us") // (step // MICROSECOND) if step else pl.lit(None, pl.Int64)


def time_to_cutoff(step: timedelta) -> pl.Expr:
    """Days, in whole steps, from the column `step` to that of `cutoff`; 0 if either is null."""
    steps = (step_of(pl.col("cutoff"), step) - pl.col("step")).clip(lower_bound=0)
    return steps.fill_null(0) * (step / timedelta(days=1))


def blocks(
    examples: Examples, shares: np.ndarray | float = 0, most: int | None = None
) -> Iterator[Examples]:
    """The examples in consecutive blocks; one empty block if there are none.

    `shares` is how much of a block each example fills, where that is more than usual, and `most`
    how many examples it may hold in place of `BLOCK`.
    """
    first, stop = np.add(examples.ranges("events"), examples.ranges("notes"))
    new_rows = np.minimum(stop - first, np.abs(np.diff(stop, prepend=0)))
    sizes = np.maximum(new_rows, _BLOCK_ROWS * np.maximum(shares, 1 / (most or BLOCK))).astype(
        np.int64
    )
    for rows in [*slices_within(sizes, _BLOCK_ROWS)] or [slice(0)]:
        yield examples.take(rows)
