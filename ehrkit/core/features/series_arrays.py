"""Examples as time series, in flat arrays. No step is copied for an example until it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ehrkit.core.text.ragged import offsets_of, ranges


@dataclass(frozen=True, eq=False)
class Steps:
    """A batch. Its rows are the sequences' steps, end to end, and then the branches.

    A branch is one further step from a sequence, up to a cutoff that ends no step of its own.
    """

    values: np.ndarray
    """(rows, tests): the step's mean, standardised; else the last such mean; else 0."""
    mask: np.ndarray
    """(rows, tests): 1 where the test was measured in the step."""
    since: np.ndarray
    """(rows, tests): days since the last earlier step with the test, or since the first step."""
    demographics: np.ndarray
    """(rows, 2): sex (1 female, -1 male) and standardised age. What is unknown or unused is 0."""
    lengths: np.ndarray
    """The steps of each sequence. Each has at least one."""
    parents: np.ndarray
    """For each branch, the row that it follows."""
    ends: np.ndarray
    """For each example, the row at its cutoff. It may use that row and those that lead to it."""

    def __len__(self) -> int:
        return len(self.ends)


@dataclass(frozen=True, eq=False)
class Series:
    """A table of steps, and which of them each example reads. `take` gives `Steps`.

    An example reads the step `head`, then `count` steps from `first`, then any step `tail`.
    Examples with the same head differ only in how far they read.
    """

    sums: sparse.csr_array
    """(steps, tests): the sum of the values, with their number as its imaginary part."""
    days: np.ndarray
    """Per step: when it ends."""
    demographics: np.ndarray
    head: np.ndarray
    first: np.ndarray
    count: np.ndarray
    tail: np.ndarray
    """-1 for none."""
    is_shared: bool = False

    def __len__(self) -> int:
        return len(self.head)

    @classmethod
    def joined(cls, parts: Sequence["Series"]) -> Self:
        """The examples of each part in turn."""
        starts = offsets_of(np.array([len(part.days) for part in parts]))
        moved = [
            (part.head + n, part.first + n, part.count, np.where(part.tail < 0, -1, part.tail + n))
            for part, n in zip(parts, starts, strict=False)
        ]
        head, first, count, tail = map(np.concatenate, zip(*moved, strict=True))
        return cls(
            sparse.vstack([part.sums for part in parts], format="csr"),
            np.concatenate([part.days for part in parts]),
            np.concatenate([part.demographics for part in parts]),
            *(head, first, count, tail),
        )

    def shared(self) -> Self:
        """With one sequence for a patient's examples. The core does this for a causal network."""
        return replace(self, is_shared=True)

    def apart(self) -> Self:
        return replace(self, is_shared=False)

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.append(self._starts(self.head), len(self))

    @property
    def lengths(self) -> np.ndarray:
        """The steps that each example adds to a batch."""
        added = np.diff(self.count, prepend=0).clip(min=0)
        added[self.bounds[:-1]] = 1 + self.count[self.bounds[:-1]]
        return added + (self.tail >= 0)

    def take(self, rows: np.ndarray | Sequence[int]) -> Steps:
        """The examples at these positions."""
        rows = np.asarray(rows, np.int64)
        head, first, count, tail = (x[rows] for x in (self.head, self.first, self.count, self.tail))
        starts = self._starts(head)
        lengths = 1 + np.maximum.reduceat(count, starts)
        offsets = offsets_of(lengths)
        steps = ranges(first[starts] - 1, lengths)
        steps[offsets[:-1]] = head[starts]
        sequence = starts.searchsorted(np.arange(len(rows)), "right") - 1
        ends, branches = offsets[sequence] + count, tail >= 0
        parents = ends[branches]
        ends[branches] = len(steps) + np.arange(len(parents))
        steps = np.append(steps, tail[branches])

        sums = self.sums[steps].toarray()
        mask, days = sums.imag > 0, self.days[steps]
        means = sums.real / np.maximum(sums.imag, 1)
        earlier = _last_measured(mask, offsets, parents)
        values = np.where(mask, means, np.take_along_axis(means, earlier, axis=0))
        since = (days[:, None] - days[earlier]).astype(np.float32)
        mask = mask.astype(np.float32)
        return Steps(values, mask, since, self.demographics[steps], lengths, parents, ends)

    def _starts(self, heads: np.ndarray) -> np.ndarray:
        return np.flatnonzero((np.diff(heads, prepend=-1) != 0) | (not self.is_shared))


def _last_measured(mask: np.ndarray, offsets: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """For each row and test, the last earlier row that has it, or else the sequence's first."""
    rows, firsts = np.arange(offsets[-1]), offsets[:-1]
    latest = rows[:, None] * mask[: len(rows)]
    latest[firsts] = firsts[:, None]
    np.maximum.accumulate(latest, axis=0, out=latest)
    previous = np.append(rows - 1, parents)
    previous[firsts] = firsts
    return latest[previous]
