"""What the CPU's time loops for `recurrence` share. Each has its backward pass written out.

Rows come in packed order: every sequence's first step, longest sequence first, then every second
step, and so on. `sizes[t]` sequences reach step `t`, and they are the first rows of step `t - 1`.
Steps are taken in blocks that fit the processor's cache. All that does not depend on the previous
step is done for a whole block at once.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ehrkit.core.networks.products import BLOCK_ROWS
from ehrkit.core.text.ragged import offsets_of, slices_within

sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
tanh_backward = torch.ops.aten.tanh_backward.grad_input
_MINUS_ONE = torch.tensor(-1.0)


class Block(NamedTuple):
    steps: range
    sizes: list[int]
    rows: slice
    first: int
    """How many of its rows begin a sequence."""
    previous: Tensor
    """For each of the others, the packed row before it."""

    def by_step(self, *tensors: Tensor) -> Iterator[tuple]:
        """Each step's number, and its rows of these tensors, in views unknown to autograd."""
        parts = (tensor.unsafe_split_with_sizes(self.sizes) for tensor in tensors)
        return zip(self.steps, *parts, strict=True)


def blocks_of(sizes: list[int]) -> list[Block]:
    counts, blocks = np.array(sizes), []
    starts = offsets_of(counts).tolist()
    previous = np.arange(sizes[0], starts[-1]) - np.repeat(counts[:-1], counts[1:])
    for steps in slices_within(counts, BLOCK_ROWS):
        start, stop = starts[steps.start], starts[steps.stop]
        first = 0 if start else sizes[0]
        before = torch.from_numpy(previous[start + first - sizes[0] : stop - sizes[0]])
        numbers = range(steps.start, steps.stop)
        blocks.append(Block(numbers, sizes[steps], slice(start, stop), first, before))
    return blocks


def continuing(steps: Sequence[Tensor], sizes: list[int]) -> list[Tensor]:
    """For each step but the last, its rows whose sequences go on."""
    pairs = zip(steps, pairwise(sizes), strict=False)
    return [rows if size == later else rows[:later] for rows, (size, later) in pairs]


@contextmanager
def without_gc() -> Iterator[None]:
    """A scan's thousands of brief views would set off full garbage collections, of 0.1 s each."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def flush_subnormals(step: int, gradient: Tensor) -> None:
    """A gradient fades over a long history, and many CPUs are very slow on subnormal numbers."""
    if step % 8 == 7:
        torch.ops.aten.hardshrink.out(gradient, 1e-20, out=gradient)


def tanh_from(sigmoid: Tensor, out: Tensor) -> Tensor:
    """tanh(x) from sigmoid(2 * x). Torch's own tanh takes several times as long."""
    return torch.add(_MINUS_ONE, sigmoid, alpha=2, out=out)
