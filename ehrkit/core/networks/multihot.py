"""Sparse multi-hot vectors times a weight matrix."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ehrkit.core.networks.network import as_tensors


class MultiHot:
    """A matrix of zeros and ones whose row `i` has the features `ids[offsets[i] : offsets[i + 1]]`.

    Its columns are only the features that occur, `distinct`, so `self @ embedding(self.distinct)`
    sums the vectors of each row's features.
    """

    def __init__(self, ids: np.ndarray, offsets: np.ndarray, device: torch.device) -> None:
        self.ids, columns = np.unique(ids, return_inverse=True)
        """`distinct`, as a numpy array."""
        self.distinct, self._columns, self._offsets = (
            as_tensors(np.asarray(array, np.int64), device)
            for array in (self.ids, columns, offsets)
        )

    def __matmul__(self, vectors: Tensor) -> Tensor:
        if not len(vectors):  # No row has a feature, and `embedding_bag` needs a table.
            return vectors.sum(0).repeat(len(self._offsets) - 1, 1)
        return F.embedding_bag(self._columns, vectors, self._offsets[:-1], mode="sum")
