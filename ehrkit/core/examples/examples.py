"""What a model is handed: some of a snapshot's examples, with their labels only when it fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ehrkit.core.examples.snapshot import Snapshot

OLDEST_AGE = 90
"""De-identified sources hide ages over 89, some behind a birth date 300 years back."""


def age_at(time: pl.Expr) -> pl.Expr:
    """Age in years, from the column `birth_date`. Ages over 89 count as 90."""
    years = (time - pl.col("birth_date")).dt.total_days() / 365.25
    return years.clip(0, OLDEST_AGE)


@dataclass(frozen=True, eq=False)
class Examples:
    """Every table has the column `row`, an example's position here, and comes sorted by it."""

    snapshot: Snapshot
    ids: np.ndarray
    """The snapshot's `example_id`s, ascending."""
    known_labels: np.ndarray | None = None
    known_weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> np.ndarray:
        """Class indices of shape (examples, targets), with `MISSING` where there is none."""
        if self.known_labels is None:
            raise RuntimeError("Examples that are being scored carry no labels.")
        return self.known_labels

    @property
    def weights(self) -> np.ndarray:
        """How much each example counts in a loss: 1, or more where others like it were censored."""
        return np.ones(len(self)) if self.known_weights is None else self.known_weights

    def take(self, rows: np.ndarray | Sequence[int]) -> "Examples":
        """The examples at these positions, or under this mask, kept in their present order."""
        kept = np.unique(np.arange(len(self))[rows])
        labels = None if self.known_labels is None else self.known_labels[kept]
        weights = None if self.known_weights is None else self.known_weights[kept]
        return Examples(self.snapshot, self.ids[kept], labels, weights)

    def unlabelled(self) -> "Examples":
        return Examples(self.snapshot, self.ids)

    @cached_property
    def table(self) -> pl.DataFrame:
        """`row`, `patient` (a number for grouping), `cutoff`, `sex`, `birth_date`, `age`."""
        return self._scan("examples").with_columns(age=age_at(pl.col("cutoff"))).collect()

    def visits(self) -> pl.LazyFrame:
        """`row`, `start_time`, `end_time` (null while the visit goes on), `kind`."""
        return self._scan("visits")

    def events(self) -> pl.LazyFrame:
        """`row`, `time`, `known_at`, `kind`, `system`, `code`, `value`, `unit`."""
        return self._scan("events")

    def notes(self) -> pl.LazyFrame:
        """`row`, `note`, `time`, `known_at`, `category`. One note may serve several examples."""
        return self._scan("notes")

    def texts(self) -> pl.LazyFrame:
        """`note` and `text`, once for each note of these examples."""
        texts = self.snapshot.scan("texts")
        return texts.join(self.notes(), on="note", how="semi", maintain_order="left")

    def descriptions(self) -> pl.LazyFrame:
        """`system`, `code`, `description`: the source's dictionary."""
        return self.snapshot.scan("codes")

    def _scan(self, table: str) -> pl.LazyFrame:
        rows = pl.LazyFrame({"example_id": self.ids}).with_columns(row=pl.int_range(len(self)))
        # The range lets Parquet skip the row groups of other examples.
        in_range = pl.col("example_id").is_between(*self.ids[[0, -1]]) if len(self) else False
        scan = self.snapshot.scan(table).filter(in_range)
        joined = scan.join(rows, on="example_id", maintain_order="left")
        return joined.select("row", pl.exclude("row", "example_id"))
