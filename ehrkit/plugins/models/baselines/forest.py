"""The random forest: grown by scikit-learn, kept and applied as arrays."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import gen_batches

from ehrkit import current_resources
from ehrkit.features import Problem, log_odds
from ehrkit.plugins.models.baselines.base import ArrayScorer
from ehrkit.plugins.models.baselines.options import ForestOptions
from ehrkit.plugins.models.baselines.tuning import Tuning, auroc, descend

_SMALLEST_SPLITS = (512, 256, 128, 64, 32, 16, 8)
_BREADTHS = (1, 3, 9)
"""Features tried at each split, as multiples of the root of their number."""
_MOST_DRAWN = 30_000
"""Examples drawn for one tree. It bounds the forest's size and time on a large cohort."""
_ROWS_AT_ONCE = 128
_LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest(ArrayScorer):
    """The nodes of all trees, end to end."""

    roots: np.ndarray
    children: np.ndarray
    """(nodes, 2): where to go if the feature is at most, or above, the threshold."""
    feature: np.ndarray
    threshold: np.ndarray
    probability: np.ndarray
    impurity_decrease: np.ndarray
    """Per column of the matrix."""

    @classmethod
    def of(cls, forest: RandomForestClassifier, chosen: dict[str, Any]) -> "Forest":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        moved = np.where(children == _LEAF, _LEAF, children + np.repeat(roots, sizes)[:, None])
        return cls(
            chosen,
            roots,
            moved.astype(np.int32),
            np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.value[:, 0, 1] for tree in trees]),
            forest.feature_importances_,
        )

    @property
    def importance(self) -> np.ndarray:
        return self.impurity_decrease

    def score(self, matrix: Any) -> np.ndarray:
        batches = (matrix[rows] for rows in gen_batches(matrix.shape[0], _ROWS_AT_ONCE))
        dense = (batch.toarray() if sparse.issparse(batch) else batch for batch in batches)
        # Half a vote each way keeps unanimous examples from having extreme log-odds.
        votes = np.concatenate([self._votes(batch) for batch in dense])
        return log_odds((votes + 0.5) / (len(self.roots) + 1))

    def _votes(self, batch: np.ndarray) -> np.ndarray:
        """Walk every example down every tree at once, a level at a time."""
        values, children = batch.ravel(), self.children.ravel()
        reached = np.repeat(self.roots, len(batch))
        walking = np.flatnonzero(children[2 * reached] != _LEAF)
        nodes, starts = reached[walking], walking % len(batch) * batch.shape[1]
        while len(walking):
            above = values.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
            reached[walking] = nodes = children.take(2 * nodes + above)
            inner = np.flatnonzero(self.feature.take(nodes) >= 0)
            walking, nodes, starts = walking.take(inner), nodes.take(inner), starts.take(inner)
        rows = np.arange(len(reached)) % len(batch)
        return np.bincount(rows, self.probability[reached])


def fit_forest(problem: Problem, options: ForestOptions) -> Forest:
    tuning = Tuning.of(problem, options)
    columns = problem.matrix.shape[1]
    # Every value of a dense column must be sorted, so trying them all would be slow.
    most = columns if sparse.issparse(problem.matrix) else max(columns / 3, 1)
    candidates = sorted({round(min(breadth * np.sqrt(columns), most)) for breadth in _BREADTHS})
    tried, smallest_split = candidates[0], _SMALLEST_SPLITS[-2]
    if tuning.folds:
        trees = max(options.trees // 10, 1)
        splits: dict[int, int] = {}

        def loss(features: int) -> float:
            splits[features], area = _best_split(tuning, features, trees)
            return -area

        tried, _ = descend(candidates, loss, patience=1)
        smallest_split = splits[tried]
    chosen = {
        "Features per split": tried,
        "Smallest split": smallest_split,
        "Tuned": tuning.summary,
    }
    return Forest.of(grow(problem, options.trees, tried, smallest_split), chosen)


def grow(problem: Problem, trees: int, features: int, smallest: int) -> RandomForestClassifier:
    forest = RandomForestClassifier(
        trees,
        criterion="entropy",
        max_features=features,
        min_samples_split=smallest,
        min_samples_leaf=2,
        max_samples=min(len(problem), _MOST_DRAWN),
        n_jobs=current_resources().thread_count,
        random_state=problem.seed,
    )
    return forest.fit(problem.matrix, problem.positive)


def _best_split(tuning: Tuning, features: int, trees: int) -> tuple[int, float]:
    """The smallest split with the highest held-out AUROC, and that AUROC.

    A tree that stops early is the top of one that does not, so one forest a fold serves for all.
    """
    areas: dict[int, float] = defaultdict(float)
    # The deepest nodes cost most, and in a large sample they only add noise.
    candidates = [size for size in _SMALLEST_SPLITS if size >= min(len(tuning.sample) / 250, 32)]
    for train, held in tuning.splits():
        forest = grow(train, trees, features, min(candidates))
        leaves = forest.apply(held.matrix).T
        for smallest in candidates:
            votes = sum(
                pruned_probabilities(estimator.tree_, smallest)[leaf]
                for estimator, leaf in zip(forest.estimators_, leaves, strict=True)
            )
            areas[smallest] += auroc(held.positive, np.asarray(votes)) / len(tuning.folds)
    return max(areas.items(), key=lambda item: item[1])


def pruned_probabilities(tree: Any, smallest: int) -> np.ndarray:
    """What each node would predict had no node of fewer examples than this been split."""
    stop = np.arange(tree.node_count)
    undone = np.flatnonzero((tree.n_node_samples < smallest) & (tree.children_left != _LEAF))
    stop[tree.children_left[undone]] = stop[tree.children_right[undone]] = undone
    while not np.array_equal(stop, stop[stop]):
        stop = stop[stop]
    return tree.value[stop, 0, 1]
