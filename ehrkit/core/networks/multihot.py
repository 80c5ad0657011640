"""Sparse multi-hot vectors times a weight matrix."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ehrkit.core.networks.network import as_tensors
from ehrkit.core.text.ragged import Ragged, offsets_of


class MultiHot:
    """A matrix of zeros and ones whose row `i` has the features `ids[offsets[i] : offsets[i + 1]]`.

    Its columns are only the features that occur, `distinct`, so `self @ embedding(self.distinct)`
    sums the vectors of each row's features.
    """

    def __init__(self, ids: np.ndarray, offsets: np.ndarray, device: torch.device) -> None:
        self.ids, columns = np.unique(ids, return_inverse=True)
        """`distinct`, as a numpy array."""
        self.distinct = as_tensors(self.ids.astype(np.int64), device)
        self._rows = Ragged(columns, np.asarray(offsets, np.int64))

    def __matmul__(self, vectors: Tensor) -> Tensor:
        if not len(vectors):  # No row has a feature, and `embedding_bag` needs a table.
            return vectors.sum(0).repeat(len(self._rows.offsets) - 1, 1)
        return _Sums.apply(vectors, self._rows)


class _Sums(torch.autograd.Function):
    """Each list's sum of vectors. The gradient is the same sum over the transposed lists, which
    is several times as quick as torch's own."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, lists: Ragged) -> Tensor:
        ctx.lists, ctx.count = lists, len(vectors)
        members, starts = (
            as_tensors(a, vectors.device) for a in (lists.values, lists.offsets[:-1])
        )
        return F.embedding_bag(members, vectors.detach().contiguous(), starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        members = ctx.lists.values
        # Numpy sorts 16-bit integers by radix.
        order = np.argsort(members.astype(np.min_scalar_type(ctx.count)), kind="stable")
        offsets = offsets_of(np.bincount(members, minlength=ctx.count))
        return _Sums.apply(gradient, Ragged(ctx.lists.owners[order], offsets)), None
