"""Examples as sequences of tokens of bounded length. A token is one time step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ehrkit.core.features.series_arrays import Series
from ehrkit.core.text.ragged import offsets_of, ranges

_MOST_SHARERS = 128
"""Examples in one sequence. Each may add a branch, and attention grows with their square."""
_POOLED_PER_TOKEN = 16
"""About how many pooled steps take the memory of one token."""


@dataclass(frozen=True, eq=False)
class Tokens:
    """A batch. As in `Steps`, its rows are the sequences' steps, end to end, and then branches."""

    sums: np.ndarray
    """(rows, tests): the sum of the step's standardised values."""
    counts: np.ndarray
    """(rows, tests): their number."""
    codes: sparse.csr_array
    """(rows, codes): 1 where the step has the code."""
    notes: np.ndarray
    """(rows, topics): the mean of the vectors of the step's notes, or 0."""
    times: np.ndarray
    """When each row ends, in steps since the example's first."""
    demographics: np.ndarray
    lengths: np.ndarray
    parents: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def sequences(self) -> np.ndarray:
        """The sequence of each row."""
        own = np.arange(len(self.lengths)).repeat(self.lengths)
        return np.append(own, own[self.parents])

    @cached_property
    def depths(self) -> np.ndarray:
        """How many rows lead to each."""
        own = ranges(np.zeros_like(self.lengths), self.lengths)
        return np.append(own, own[self.parents] + 1)


@dataclass(frozen=True, eq=False)
class Timelines:
    """A `Series` whose columns are tests, codes and notes. `take` gives `Tokens`.

    A long history keeps its latest steps, from half of `most_steps` up to all, and the earlier ones
    are pooled into its first token. The cut moves half a window at a time, so that neighbouring
    cutoffs still share a sequence.
    """

    series: Series
    patients: np.ndarray
    tests: int
    note_vectors: np.ndarray
    step_days: float
    most_steps: int

    def __len__(self) -> int:
        return len(self.series)

    def shared(self) -> Self:
        return replace(self, series=self.series.shared())

    def apart(self) -> Self:
        return replace(self, series=self.series.apart())

    def windows(self) -> Self:
        """For self-supervision: an example for each window of each history, so all are read."""
        series, half = self.series, self.most_steps // 2
        windows = np.maximum(series.count // half, 1)
        own = np.arange(len(self)).repeat(windows)
        ends = (ranges(np.zeros_like(windows), windows) + 2) * half - 1
        count = np.minimum(ends, series.count[own])
        tail = np.where(count == series.count[own], series.tail[own], -1)
        cut = {"head": series.head[own], "first": series.first[own], "count": count, "tail": tail}
        series = replace(series, **cut, is_shared=False)
        return replace(self, series=series, patients=self.patients[own])

    def code_counts(self) -> np.ndarray:
        """For each code, the steps that have it."""
        sums = self.series.sums
        return np.bincount(sums.indices, minlength=sums.shape[1])[self.tests : self._first_note]

    @property
    def _first_note(self) -> int:
        return self.series.sums.shape[1] - len(self.note_vectors)

    @cached_property
    def _pooled(self) -> np.ndarray:
        """For each example, how many steps join its head."""
        half = self.most_steps // 2
        return np.maximum(self.series.count // half - 1, 0) * half

    @cached_property
    def _sequences(self) -> np.ndarray:
        is_new = np.diff(self._pooled, prepend=-1) != 0
        is_new[self.series.bounds[:-1]] = True
        return _capped(is_new).cumsum()

    @cached_property
    def bounds(self) -> np.ndarray:
        """A cutoff within a history's first step is a sequence of one token. Those go into batches
        with the rest of their stay, or most of a batch would be such scraps.
        """
        is_new = np.diff(self._sequences, prepend=0) != 0
        if self.series.is_shared:
            is_new[1:] &= (self.series.count[:-1] > 0) | (np.diff(self.patients) != 0)
        return np.append(np.flatnonzero(_capped(is_new)), len(self))

    @property
    def lengths(self) -> np.ndarray:
        """The tokens that each example adds to a batch, with an allowance for pooled steps."""
        count = self.series.count - self._pooled
        starts = np.diff(self._sequences, prepend=0) != 0
        added = np.diff(count, prepend=0).clip(min=0)
        added[starts] = 1 + count[starts] + self._pooled[starts] // _POOLED_PER_TOKEN
        return added + (self.series.tail >= 0)

    def take(self, rows: np.ndarray | Sequence[int]) -> Tokens:
        """The examples at these ascending positions."""
        rows, series = np.asarray(rows, np.int64), self.series
        is_start = np.diff(self._sequences[rows], prepend=0) != 0
        starts, sequence = np.flatnonzero(is_start), is_start.cumsum() - 1
        count, tail = series.count[rows], series.tail[rows]
        head, first, pooled = (x[rows[starts]] for x in (series.head, series.first, self._pooled))
        spans = 1 + np.maximum.reduceat(count, starts)
        steps = ranges(first - 1, spans)
        steps[offsets_of(spans)[:-1]] = head
        branches, lengths = tail >= 0, spans - pooled
        steps, offsets = np.append(steps, tail[branches]), offsets_of(lengths)
        ends = (offsets[:-1] - pooled)[sequence] + count
        parents = ends[branches]
        ends[branches] = offsets[-1] + np.arange(len(parents))

        sizes = np.ones(offsets[-1] + len(parents), np.int64)
        sizes[offsets[:-1]] += pooled
        edges = offsets_of(sizes)
        last = steps[edges[1:] - 1]
        began = series.days[np.append(head.repeat(lengths), head[sequence[branches]])]
        times = ((series.days[last] - began) / self.step_days).astype(np.float32)
        contents = self._contents(series.sums[steps], edges)
        return Tokens(*contents, times, series.demographics[last], lengths, parents, ends)

    def _contents(
        self, steps: sparse.csr_array, edges: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, sparse.csr_array, np.ndarray]:
        """The sums, counts, codes and notes of the tokens that these runs of steps form."""
        shape = len(edges) - 1, steps.shape[1]
        tokens = sparse.csr_array((steps.data, steps.indices, steps.indptr[edges]), shape)
        tokens.sum_duplicates()
        values, first_note = tokens[:, : self.tests].toarray(), self._first_note
        codes, notes = tokens[:, self.tests : first_note], tokens[:, first_note:]
        codes.data, notes.data = (np.ones(each.nnz, np.float32) for each in (codes, notes))
        means = notes @ self.note_vectors / np.diff(notes.indptr).clip(min=1)[:, None]
        return values.real, values.imag, codes, means.astype(np.float32)


def _capped(is_new: np.ndarray) -> np.ndarray:
    """With further starts, so that no run is longer than `_MOST_SHARERS`."""
    rows = np.arange(len(is_new))
    return (rows - np.maximum.accumulate(rows * is_new)) % _MOST_SHARERS == 0
