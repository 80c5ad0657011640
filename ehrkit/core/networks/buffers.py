"""A memory pool for large CPU tensors, so that each step reuses the memory of the last.

The allocator hands such blocks back to the operating system, which clears them page by page when
they are next touched. That would be a fifth of a training step on long notes.
"""

import math
import weakref
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from ehrkit.core.base.resources import current_resources

_SMALLEST_KEPT = 2**19
_LARGEST_KEPT_BY_GLIBC = 31 * 2**20
_AMPLE_MEMORY = 4_000_000_000
_pool: defaultdict[int, list[np.ndarray]] = defaultdict(list)


def memory_is_tight() -> bool:
    """Whether `--memory` leaves no room for what is kept only to save time."""
    return (current_resources().memory or _AMPLE_MEMORY) < _AMPLE_MEMORY


def buffer(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised tensor of the type of `like`."""
    size = math.prod(shape) * like.itemsize
    if size < _SMALLEST_KEPT or memory_is_tight():
        return like.new_empty(shape)
    capacity = 1 << (size - 1).bit_length()  # Pages that are never touched cost nothing.
    free = _pool[capacity]
    try:
        block = free.pop()
    except IndexError:
        block = np.empty(capacity + 64, np.uint8)  # Numpy, unlike torch, asks for huge pages.
    start = -block.ctypes.data % 64  # Vector instructions want whole cache lines.
    array = block[start : start + size]
    # Torch holds `array` until the last view of the tensor is gone.
    weakref.finalize(array, free.append, block)
    return torch.from_numpy(array).view(like.dtype).view(shape).detach()


def keep_freed_memory() -> None:
    """The same for autograd's tensors: glibc keeps blocks as large as the largest that it freed."""
    if not memory_is_tight():
        np.empty(_LARGEST_KEPT_BY_GLIBC, np.uint8)


def release_buffers() -> None:
    """Empty the pool, and let those in use be freed when their tensors are."""
    for capacity in list(_pool):
        _pool.pop(capacity, []).clear()
