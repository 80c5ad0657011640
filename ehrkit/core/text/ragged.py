"""Lists of lists as one flat array and its offsets, with no padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each list starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every `range(start, start + length)`, joined."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(len(indices))
    return indices


def slices_within(sizes: np.ndarray, budget: int) -> Iterator[slice]:
    """Runs of items whose sizes add up to at most `budget`. A larger item is a run of its own."""
    offsets, start = offsets_of(sizes), 0
    while start < len(sizes):
        fitting = int(np.searchsorted(offsets, offsets[start] + budget, side="right")) - 1
        stop = max(fitting, start + 1)
        yield slice(start, stop)
        start = stop


class Ragged(NamedTuple):
    """List `i` is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """For each value, the list that it is in."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    def lengths_of(self, rows: np.ndarray) -> np.ndarray:
        return self.offsets[rows + 1] - self.offsets[rows]

    def take(self, rows: np.ndarray) -> "Ragged":
        lengths = self.lengths_of(rows)
        return Ragged(self.values[ranges(self.offsets[rows], lengths)], offsets_of(lengths))

    def keep(self, wanted: np.ndarray) -> "Ragged":
        """The same lists, with only the values under a mask."""
        return Ragged(self.values[wanted], offsets_of(wanted)[self.offsets])
