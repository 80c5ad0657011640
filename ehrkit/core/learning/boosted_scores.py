"""Scoring many rows of a dense matrix, a split at a time in place of a row at a time.

Each split is put to all rows at once, and the answers are kept as bits. That has no branch to
mispredict, so it is several times quicker than LightGBM's own walk down each tree. The sums are
the same to the last bit.
"""

from typing import NamedTuple

import numpy as np

from ehrkit.core.learning.pruning import LEAF, Trees

_ROWS, _MOST_BYTES = 2**16, 2**25
"""Rows are taken so many at a time, or fewer if their answers would take more memory than this."""
_ZERO = np.float32(1e-35)
"""LightGBM takes what is this small, and NaN, for 0."""


class _Tree(NamedTuple):
    splits: list[tuple[int, int, int, int]]
    """From the root down: a node, its question, and its children. Nodes count from the root."""
    leaves_with_bit: list[np.ndarray]
    """For each bit of a leaf's number, from the highest: the nodes of the leaves that have it."""
    values: np.ndarray
    """By a leaf's number."""


class SplitBySplit:
    def __init__(self, trees: Trees, values: np.ndarray) -> None:
        """`values` has one for each node."""
        # The greatest float32 at or below a threshold parts float32 values as it does.
        largest = np.finfo(np.float32).max
        nearest = trees.threshold.clip(-largest, largest).astype(np.float32)
        with np.errstate(over="ignore"):
            below = np.nextafter(nearest, np.float32(-np.inf))
        threshold = np.where(nearest > trees.threshold, below, nearest)
        zero_side = np.where(trees.zero_side < 0, trees.threshold < 0, trees.zero_side)
        is_split = trees.children[:, 0] != LEAF
        asked = np.column_stack([trees.feature, zero_side, threshold])[is_split]
        question = np.zeros(len(values), int)
        questions, question[is_split] = np.unique(asked, axis=0, return_inverse=True)
        features, firsts = np.unique(questions[:, 0].astype(int), return_index=True)
        self._questions = len(questions)
        self._by_feature = [
            (feature, own[:, 2:].astype(np.float32), int((own[:, 1] == 0).sum()))
            for feature, own in zip(features, np.split(questions, firsts)[1:], strict=True)
        ]
        """Its thresholds, and for how many of the first of them a zero goes left."""
        self._trees = [
            _tree(trees.children[nodes] - nodes[0], is_split[nodes], question[nodes], values[nodes])
            for nodes in np.split(np.arange(len(values)), trees.roots[1:])
        ]

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        """The sum over the trees, for a float32 matrix in column order."""
        most = np.clip(8 * _MOST_BYTES // max(self._questions, 1), 2**12, _ROWS)
        parts = np.array_split(matrix, -(-len(matrix) // most))
        return np.concatenate([self._sums(part.T) for part in parts])

    def _answers(self, columns: np.ndarray) -> list[np.ndarray]:
        """For each question, the bits of the rows that go right."""
        answers: list[np.ndarray] = []
        for feature, thresholds, left in self._by_feature:
            above = np.packbits(columns[feature] > thresholds, axis=1)
            is_present = np.packbits(np.abs(columns[feature]) > _ZERO)
            above[:left] &= is_present
            above[left:] |= ~is_present
            answers.extend(above)
        return answers

    def _sums(self, columns: np.ndarray) -> np.ndarray:
        rows, answers = columns.shape[1], self._answers(columns)
        nodes = 2 * max(len(tree.values) for tree in self._trees)
        reached = np.full((nodes, -(-rows // 8)), 255, np.uint8)
        reach, (total, added), places = list(reached), np.zeros((2, rows)), np.empty(rows, np.intp)
        for splits, leaves_with_bit, values in self._trees:
            for node, question, left, right in splits:
                np.bitwise_and(reach[node], answers[question], reach[right])
                np.bitwise_xor(reach[node], reach[right], reach[left])
            leaf = np.zeros(rows, np.min_scalar_type(len(values) - 1))
            for leaves in leaves_with_bit:
                leaf += leaf
                leaf += np.unpackbits(np.bitwise_or.reduce(reached[leaves]), count=rows)
            places[:] = leaf
            total += values.take(places, mode="wrap", out=added)
        return total


def _tree(
    children: np.ndarray, is_split: np.ndarray, question: np.ndarray, values: np.ndarray
) -> _Tree:
    """LightGBM numbers a split after the one that leads to it."""
    [splits], [leaves] = np.nonzero(is_split), np.nonzero(~is_split)
    steps = np.column_stack([splits, question[splits], children[splits]]).tolist()
    bits = reversed(range((len(leaves) - 1).bit_length()))
    with_bit = [leaves[np.arange(len(leaves)) >> bit & 1 == 1] for bit in bits]
    return _Tree([*map(tuple, steps)], with_bit, values[leaves])
