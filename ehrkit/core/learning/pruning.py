"""Trees that describe no small group of patients."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.features.blurring import blurred

LEAF = -1
_ZERO, _INFINITY = 1e-30, 1e299
"""LightGBM parts zero from all else by thresholds beyond these, which are no patient's."""


class Trees(NamedTuple):
    """The nodes of some trees, end to end. A value above its threshold goes to the second child."""

    roots: np.ndarray
    children: np.ndarray
    """(nodes, 2), with `LEAF` for none."""
    feature: np.ndarray
    threshold: np.ndarray
    zero_side: np.ndarray
    """The child, 0 or 1, to which a zero goes as a missing value; or -1 if it is a number."""

    def redacted(
        self, kept: np.ndarray, matrix: Any, patients: np.ndarray
    ) -> tuple["Trees", np.ndarray]:
        """As `Learner.redact`: the new trees, and the former number of each of their nodes.

        A branch that too few patients take is cut off, and they follow the other.
        """
        columns = sparse.csc_array(matrix)
        places = kept.searchsorted(self.feature).clip(max=len(kept) - 1)
        feature = np.where(kept[places] == self.feature, places, LEAF)
        feature[self.children[:, 0] == LEAF] = LEAF
        threshold = self.threshold.astype(float)
        learned = (feature != LEAF) & (abs(threshold) > _ZERO) & (abs(threshold) < _INFINITY)
        for column in np.unique(feature[learned]):
            nodes = learned & (feature == column)
            threshold[nodes] = blurred(threshold[nodes], _column(columns, column), patients)
        moved = self._replace(feature=feature, threshold=threshold)
        roots, former, children = moved._pruned(columns, patients)
        is_leaf = children[:, 0] == LEAF
        feature = np.where(is_leaf, LEAF, feature[former])
        threshold = np.where(is_leaf, 0, threshold[former])
        return Trees(roots, children, feature, threshold, self.zero_side[former]), former

    def _pruned(self, columns: sparse.csc_array, patients: np.ndarray) -> tuple[np.ndarray, ...]:
        former: list[int] = []
        roots, children = [], []
        for root in self.roots:
            roots.append(len(former))
            waiting = [(root, np.arange(len(patients)), [LEAF], 0)]
            while waiting:
                node, rows, parent, side = waiting.pop()
                branches = self._branches(node, rows, columns, patients)
                if len(branches) == 1:
                    waiting.append((*branches[0], parent, side))
                    continue
                parent[side] = len(former)
                former.append(node)
                children.append([LEAF, LEAF])
                waiting += [(*branch, children[-1], side) for side, branch in enumerate(branches)]
        return np.array(roots), np.array(former), np.array(children, np.int32)

    def _branches(
        self, node: int, rows: np.ndarray, columns: sparse.csc_array, patients: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        """The children that enough patients reach, each with its rows."""
        if self.children[node, 0] == LEAF:
            return []
        values = np.zeros(len(rows))
        if self.feature[node] != LEAF:
            values = _column(columns, self.feature[node])[rows]
        above = values > self.threshold[node]
        if self.zero_side[node] >= 0:
            above[values == 0] = self.zero_side[node]
        sides = zip(self.children[node], (rows[~above], rows[above]), strict=True)
        return [side for side in sides if len(np.unique(patients[side[1]])) >= MIN_PATIENTS]


def _column(columns: sparse.csc_array, column: int) -> np.ndarray:
    values, held = np.zeros(columns.shape[0]), slice(*columns.indptr[column : column + 2])
    values[columns.indices[held]] = columns.data[held]
    return values
