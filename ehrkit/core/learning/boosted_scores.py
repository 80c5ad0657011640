"""Scoring many rows of a dense matrix, a split at a time in place of a row at a time.

A vector comparison has no branch to mispredict, so this is several times quicker than LightGBM's
own walk down each tree. The sums are the same to the last bit.
"""

from functools import cache

import numpy as np

from ehrkit.core.learning.pruning import LEAF, Trees

_ROWS = 2**15
_ZERO = np.float32(1e-35)
"""LightGBM takes what is this small, and NaN, for 0."""


class SplitBySplit:
    def __init__(self, trees: Trees, values: np.ndarray) -> None:
        """`values` has one for each node."""
        # The greatest float32 at or below a threshold parts float32 values as it does.
        largest = np.finfo(np.float32).max
        nearest = trees.threshold.clip(-largest, largest).astype(np.float32)
        with np.errstate(over="ignore"):
            below = np.nextafter(nearest, np.float32(-np.inf))
        self.threshold = np.where(nearest > trees.threshold, below, nearest)
        self.zero_side = np.where(trees.zero_side < 0, trees.threshold < 0, trees.zero_side)
        self.feature = trees.feature
        dtype = np.min_scalar_type(np.diff(trees.roots, append=len(values)).max() // 2)
        self.trees = [_listed(trees.children, root, values, dtype) for root in trees.roots]

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """The sum over the trees, for a float32 matrix in column order."""
        starts = range(0, len(matrix), _ROWS)
        return np.concatenate([self._sums(matrix[start : start + _ROWS].T) for start in starts])

    def _sums(self, columns: np.ndarray) -> np.ndarray:
        @cache
        def is_present(feature: int) -> np.ndarray:
            return np.abs(columns[feature]) > _ZERO

        @cache
        def everywhere(leaf: np.unsignedinteger) -> np.ndarray:
            return np.full(len(total), leaf)

        total, added = np.zeros((2, columns.shape[1]))
        places = np.empty(len(total), np.intp)
        for steps, leaves in self.trees:
            reached: list = []
            for node in steps:
                if isinstance(node, np.unsignedinteger):
                    reached.append(everywhere(node))
                    continue
                feature, threshold = self.feature[node], self.threshold[node]
                above = columns[feature] > threshold
                if self.zero_side[node]:
                    np.greater_equal(above, is_present(feature), out=above)
                elif threshold < _ZERO:
                    above &= is_present(feature)
                # Leaves are numbered from left to right, so any on the right is the greater.
                right = above.view(np.uint8) * reached.pop()
                reached.append(np.maximum(right, reached.pop(), out=right))
            places[:] = reached.pop()
            total += leaves.take(places, mode="wrap", out=added)
        return total


def _listed(
    children: np.ndarray, root: int, values: np.ndarray, dtype: np.dtype
) -> tuple[list, np.ndarray]:
    """A tree with each split after its branches and each leaf as its number; the leaves' values."""
    nodes, waiting = [], [int(root)]
    while waiting:
        nodes.append(node := waiting.pop())
        waiting += [] if children[node, 0] == LEAF else children[node].tolist()
    nodes.reverse()
    leaves = [node for node in nodes if children[node, 0] == LEAF]
    numbers = np.arange(len(leaves), dtype=dtype)
    numbered = dict(zip(leaves, numbers, strict=True))
    return [numbered.get(node, node) for node in nodes], values[leaves]
