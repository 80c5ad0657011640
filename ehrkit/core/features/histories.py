"""Summaries of what each example sees, as range queries on the timeline that examples share.

No row is copied for an example, and every answer is computed from the rows of its own range
alone. A difference of running sums would not do: its rounding depends on the rows before.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.examples.examples import Examples
from ehrkit.core.text.ragged import offsets_of, ranges

TIME = pl.min_horizontal("time", "known_at")
"""When a record counts as having happened. An order for a later time counts when it is written."""
_END = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Histories:
    """A history is the rows of one feature that one example sees; it has at least one.

    Each summary is an array with a value per history, in order of example and then of feature.
    """

    examples: Examples
    rows: pl.DataFrame
    """The timeline, sorted by feature. A `run` is one patient's rows of one feature."""
    example: np.ndarray
    """Per history: its example's row."""
    which: np.ndarray
    """Per history: its place in `start` and `stop`. Cutoffs with no new row between share it."""
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(
        cls, examples: Examples, table: str, rows: pl.LazyFrame, by: Sequence[str] = ("feature",)
    ) -> Self:
        """From some of `examples.timeline(table)`. The whole numbers `by` tell features apart."""
        ordered = sort_by_numbers(rows.collect(), *by, "position")
        ordered = ordered.with_columns(run=pl.struct(*by, "patient").rle_id())
        run, position = (ordered[name].cast(pl.Int64).to_numpy() for name in ("run", "position"))
        first, stop = examples.ranges(table)
        # A row ends the history of the examples that stop after it and not after the next of its
        # run. Sorted by their stops, these are neighbours.
        order = np.argsort(stop, kind="stable")
        earliest = np.minimum.accumulate(first[order][::-1])[::-1]
        low = stop[order].searchsorted(position, "right")
        high = np.where(np.diff(run, append=-1) == 0, np.roll(low, -1), _END)
        [ends] = np.nonzero(high > low)
        high = np.minimum(high[ends], earliest.searchsorted(position[ends], "right"))
        counts = (high - low[ends]).clip(min=0)
        example, last = order[ranges(low[ends], counts)], np.repeat(ends, counts)
        in_view = first[example] <= position[last]
        example, last = example[in_view], last[in_view]

        stride = stop.max(initial=0)
        start = (run * stride + position).searchsorted(run[last] * stride + first[example])
        is_new = (np.diff(start, prepend=-1) != 0) | (np.diff(last, prepend=-1) != 0)
        order = np.argsort(example.astype(np.min_scalar_type(len(examples))), kind="stable")
        which = is_new.cumsum()[order] - 1
        return cls(examples, ordered, example[order], which, start[is_new], last[is_new] + 1)

    def where(self, condition: pl.Expr) -> Self:
        """Of only the rows that meet a condition."""
        mask = self.column(condition.fill_null(False))
        start, stop = offsets_of(mask)[[self.start, self.stop]]
        remains = stop > start
        kept = remains[self.which]
        return replace(
            self,
            rows=self.rows.filter(mask),
            example=self.example[kept],
            which=remains.cumsum()[self.which[kept]] - 1,
            start=start[remains],
            stop=stop[remains],
        )

    def column(self, value: pl.Expr | str) -> np.ndarray:
        """A value per row of `rows`, with NaN or NaT for null."""
        return self.rows.select(value).to_series().to_numpy()

    def key(self, name: str) -> pl.Series:
        """Each history's value of a column that it was grouped by."""
        return self.rows[name].gather(self.start[self.which])

    def count(self) -> np.ndarray:
        return (self.stop - self.start)[self.which]

    def reduce(
        self, combine: Callable[..., np.ndarray], values: np.ndarray, then: Callable = np.asarray
    ) -> Any:
        """Fold a value per row with an associative function, such as `np.add` or `np.fmax`.

        It uses a sparse table, a level at a time: `values[i]` sums up `width` rows from row `i`.
        """
        result, at, left = values[self.start], self.start + 1, self.stop - self.start - 1
        for level in range(int(left.max(initial=0)).bit_length()):
            width = 1 << level
            if level:
                values = combine(values[: -width // 2], values[width // 2 :])
            [used] = np.nonzero(left & width)
            result[used] = combine(result[used], values[at[used]])
            at[used] += width
        return then(result)[self.which]

    def nth(self, by: Sequence[pl.Expr], places: Callable[[np.ndarray], list]) -> np.ndarray:
        """(places, histories): the rows at some places of each history, were it sorted `by` these.

        `places` turns the histories' lengths into a list of arrays. Nulls come first.
        """
        order = self._order(by)
        wanted = np.array(places(self.stop - self.start))
        bounds = offsets_of(np.bincount(run := self.column("run")))
        begin = bounds[run[self.start]]
        if (self.stop - self.start < bounds[run[self.start] + 1] - begin).any():
            ranks = np.empty(len(order), np.int32)
            ranks[order] = np.arange(len(order)) - bounds[run]
            wanted = _select(ranks, self.start, self.stop, wanted)
        return order[begin + wanted][:, self.which]

    def count_distinct(self, value: pl.Expr) -> np.ndarray:
        """The rows of each history, less those that repeat the value of an earlier one in it."""
        order = self._order([value])
        same = self.rows.select(pl.struct("run", value).gather(order).rle_id()).to_series()
        repeats = np.diff(same) == 0
        earlier, later = order[:-1][repeats], order[1:][repeats]
        firsts = offsets_of(np.bincount(later, minlength=len(order)) == 0)
        # A repeat counts after all in a history that starts between it and the row before.
        by_start = np.argsort(self.start, kind="stable")
        low, high = self.start[by_start].searchsorted([earlier, later], "right")
        cut = by_start[ranges(low, high - low)]
        extra = np.bincount(cut[self.stop[cut] > later.repeat(high - low)], minlength=len(by_start))
        return (firsts[self.stop] - firsts[self.start] + extra)[self.which]

    def _order(self, by: Sequence[pl.Expr]) -> np.ndarray:
        """The rows with each run sorted. Complex numbers sort by their real part first."""
        order, pairs = np.arange(len(self.rows)), self.column("run").astype(complex)
        for key in reversed(by):
            pairs.imag = self.column(key.cast(pl.Float64).fill_null(-np.inf))[order]
            order = order[pairs.argsort(kind="stable")]
        return order

    def latest(self) -> np.ndarray:
        return self.reduce(np.fmax, self.column(TIME))

    def ages(self, times: np.ndarray) -> np.ndarray:
        """The days from a time per history to its example's cutoff."""
        return days_before(self.examples, self.example, times)

    def matrix(self, values: np.ndarray, width: int) -> sparse.csr_array:
        """(examples, features), from a value per history. NaN counts as absent."""
        offsets = offsets_of(np.bincount(self.example, minlength=len(self.examples)))
        features = self.key("feature").to_numpy().astype(np.int32)
        parts = np.nan_to_num(values.astype(np.float32)), features, offsets.astype(np.int32)
        return sparse.csr_array(parts, shape=(len(self.examples), width))


def sort_by_numbers(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """As `table.sort`, for whole numbers. NumPy's radix sort of small ones is far quicker."""
    order = np.arange(len(table))
    for name in reversed(columns):
        key = pl.col(name).cast(pl.Int64)
        keys = table.select((key - key.min() + 1).fill_null(0)).to_series().to_numpy()
        order = order[
            keys.astype(np.min_scalar_type(keys.max(initial=0)))[order].argsort(kind="stable")
        ]
    return table[order]


def days_before(examples: Examples, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """From each time to the cutoff of its row, to the second; NaN if either has no date."""
    seconds = (examples.table["cutoff"].to_numpy()[rows] - times) / np.timedelta64(1, "s")
    return np.floor(seconds).clip(min=0) / 86_400


def _select(ranks: np.ndarray, start: np.ndarray, stop: np.ndarray, k: np.ndarray) -> np.ndarray:
    """The kth smallest of `ranks[start:stop]`, found a bit at a time as in a wavelet matrix."""
    found = np.zeros_like(k)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_zero = ranks & (1 << bit) == 0
        zeros = offsets_of(is_zero)
        low, high = zeros[start], zeros[stop]
        is_one = k >= high - low
        found, k = 2 * found + is_one, k - is_one * (high - low)
        start = np.where(is_one, zeros[-1] + start - low, low)
        stop = np.where(is_one, zeros[-1] + stop - high, high)
        ranks = np.concatenate([ranks[is_zero], ranks[~is_zero]])
    return found
