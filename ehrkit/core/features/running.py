"""Running summaries of one test for many cutoffs, each in a time that no window's length affects.

As in `Histories`, an answer depends on the rows of its own range alone. Sums are differences of
running sums, but of whole numbers, which have no rounding to carry over from earlier rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.histories import TIME
from ehrkit.core.features.scales import FARTHEST
from ehrkit.core.text.ragged import offsets_of, ranges

_GRAIN = 2**16
"""Values are summed in whole parts of a standard deviation: so many to one."""
_UNDATED, _NO_CUTOFF = -(2**37), 2**38
"""In seconds since 1970: before any date, and after any."""
_ERA = 2**39
"""More seconds than lie between any two times, so that a patient and a time make one number."""
_LARGEST = 1e30


class _Bounds:
    """A number for each example, to be looked up among the sorted keys of each test's rows."""

    def __init__(self, bounds: np.ndarray) -> None:
        self.distinct, self.place = np.unique(bounds, return_inverse=True)

    def rows_before(self, keys: np.ndarray) -> np.ndarray:
        if len(self.distinct) < len(keys) // 2:
            return keys.searchsorted(self.distinct)[self.place]
        # The fewer are looked up among the more.
        passed = np.bincount(
            self.distinct.searchsorted(keys, "right"), minlength=len(self.distinct)
        )
        return passed.cumsum()[self.place]


class _Cutoffs:
    """What all tests need to know of some examples."""

    def __init__(self, examples: Examples) -> None:
        table = examples.table
        self.patients, self.patient = np.unique(table["patient"].to_numpy(), return_inverse=True)
        self.time = table["cutoff"].dt.epoch("s").fill_null(_NO_CUTOFF).to_numpy()
        self.dated = np.where(self.time < _NO_CUTOFF, self.time, np.nan)
        self.first, self.stop = map(_Bounds, examples.ranges("events"))
        self._edges: dict[int, tuple[np.ndarray, _Bounds]] = {}

    def edges(self, seconds: int) -> tuple[np.ndarray, _Bounds]:
        """The last moment before each look-back; and the first in it, with its patient."""
        if seconds not in self._edges:
            edge = (self.time - seconds).clip(min=_UNDATED)
            self._edges[seconds] = edge, _Bounds(self.patient * _ERA + edge + 1)
        return self._edges[seconds]


@dataclass(frozen=True, eq=False)
class Readings:
    """One test's numbers, by patient and then in the order in which they became known."""

    patient: np.ndarray
    time: np.ndarray
    """In seconds."""
    value: np.ndarray
    mean: float
    spread: float

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self, patient=self.patient[rows], time=self.time[rows], value=self.value[rows]
        )

    @cached_property
    def key(self) -> np.ndarray:
        return self.patient * _ERA + self.time

    @cached_property
    def in_order(self) -> bool:
        """False if a result became known after a later one."""
        return bool((self.key[1:] >= self.key[:-1]).all())

    @cached_property
    def sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the standardised values and of their squares. An overflow cancels in a difference."""
        standard = ((self.value.astype(float) - self.mean) / self.spread).clip(-FARTHEST, FARTHEST)
        whole = np.rint(standard * _GRAIN).astype(np.int64)
        return offsets_of(whole), offsets_of(whole * whole)


class Windows:
    """A range of one test's readings for each example. Neighbours with the same range share it.

    A summary has a value for each distinct range, and any value for an empty one.
    """

    def __init__(
        self, readings: Readings, cutoffs: _Cutoffs, start: np.ndarray, stop: np.ndarray
    ) -> None:
        self.readings, self._cutoffs, self._bounds = readings, cutoffs, (start, stop)
        is_new = np.ones(len(start), bool)
        is_new[1:] = (start[1:] != start[:-1]) | (stop[1:] != stop[:-1])
        [new] = np.nonzero(is_new)
        self.which = np.arange(len(new)).repeat(np.diff(new, append=len(start)))
        """Per example: the place of its range."""
        self.start, self.stop = start[new], stop[new]
        self.count = self.stop - self.start

    @classmethod
    def of_each(cls, examples: Examples, rows: pl.LazyFrame, tests: pl.DataFrame) -> Iterator[Self]:
        """For each of `tests`, what the examples see of the rows with its number as `feature`."""
        seconds = TIME.dt.epoch("s").fill_null(_UNDATED)
        value = pl.col("value").clip(-_LARGEST, _LARGEST).cast(pl.Float32)
        feature = pl.col("feature").cast(pl.UInt16)
        found = rows.select(feature, "patient", "position", seconds.alias("time"), value).collect()
        if not found["position"].is_sorted():
            found = found.sort("position")
        test, *columns = (column.to_numpy() for column in found)
        cutoffs, order = _Cutoffs(examples), np.argsort(test, kind="stable")
        edges = pairwise(offsets_of(np.bincount(test, minlength=len(tests))))
        for (low, high), scales in zip(edges, tests["mean", "spread"].rows(), strict=True):
            patient, position, time, values = (column[order[low:high]] for column in columns)
            # A last reading, which nobody sees, gives an empty range something to point at.
            patient = np.append(cutoffs.patients.searchsorted(patient), len(cutoffs.patients))
            readings = Readings(
                patient, np.append(time, 0), np.append(values, np.float32(0)), *scales
            )
            start, stop = cutoffs.first.rows_before(position), cutoffs.stop.rows_before(position)
            yield cls(readings, cutoffs, start, stop)

    def within(self, seconds: int) -> Self:
        """Of only the readings that were taken less than so long before each cutoff."""
        readings, (first, stop) = self.readings, self._bounds
        edge, bounds = self._cutoffs.edges(seconds)
        newest = readings.key if readings.in_order else np.maximum.accumulate(readings.key)
        start = np.minimum(np.maximum(bounds.rows_before(newest), first), stop)
        if not readings.in_order:
            # A result that came in late may lie among recent ones. Such windows are written out.
            oldest = fold_ranges(np.minimum, readings.time, start, stop)
            [mixed] = np.nonzero((oldest <= edge) & (start < stop))
            lengths, size, stop = (stop - start)[mixed], len(newest), stop.copy()
            listed = ranges(start[mixed], lengths)
            is_recent = readings.time[listed] > edge[mixed].repeat(lengths)
            ends = size + offsets_of(is_recent)[offsets_of(lengths)]
            start[mixed], stop[mixed] = ends[:-1], ends[1:]
            readings = readings.take(np.concatenate([np.arange(size), listed[is_recent], [-1]]))
        return type(self)(readings, self._cutoffs, start, stop)

    def extreme(self, choose: np.ufunc) -> np.ndarray:
        return fold_ranges(choose, self.readings.value, self.start, self.stop)

    def mean_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        """Of values that count as `FARTHEST` standard deviations at most."""
        readings, count = self.readings, self.count.astype(float).clip(min=1)
        total, squares = (
            (sums[self.stop] - sums[self.start]).astype(float) for sums in readings.sums
        )
        mean, unit = total / count, readings.spread / _GRAIN
        variance = (squares - total * mean).clip(min=0) / (count - 1).clip(min=1)
        return readings.mean + mean * unit, np.sqrt(variance) * unit

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of the first, the last but one and the last reading, by when they were taken."""
        start, stop = self.start, self.stop
        if self.readings.in_order:
            return start, np.maximum(stop - 2, start), stop - 1
        order = np.argsort(self.readings.key, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        first, last = (
            order[fold_ranges(way, rank, start, stop)] for way in (np.minimum, np.maximum)
        )
        before, after = (
            np.where(low < high, fold_ranges(np.maximum, rank, low, high), rank[first])
            for low, high in ((start, last), (np.minimum(last + 1, stop), stop))
        )
        return first, order[np.maximum(before, after)], last

    def hours_since(self, rows: np.ndarray) -> np.ndarray:
        """Per example: from a reading of its range to its cutoff. NaN without either date."""
        times = self.readings.time[rows]
        times = np.where((self.count > 0) & (times > _UNDATED), times, np.nan)
        return (self._cutoffs.dated - times[self.which]).astype(np.float32) / np.float32(3600)


def fold_ranges(
    choose: np.ufunc, values: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """For a function such as `np.minimum`, to which a repeat makes no difference.

    It uses a sparse table: two runs of a power of two cover any range. An empty one gives anything.
    """
    length = np.maximum(stop - start, 1)
    level = (length.astype(float).view(np.int64) >> 52) - 1023  # The exponent: log2, rounded down.
    table = np.empty((level.max(initial=0) + 1, len(values)), values.dtype)
    table[0] = values
    for number in range(1, len(table)):
        half, size = 1 << number - 1, len(values) + 1 - (1 << number)
        shorter = table[number - 1]
        choose(shorter[:size], shorter[half : half + size], out=table[number, :size])
    first, cells = level * len(values) + start, table.ravel()
    return choose(cells[first], cells[first + length - (1 << level)])
