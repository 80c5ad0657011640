"""The random forest: grown by scikit-learn, kept and applied as arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils import gen_batches

from ehrkit import current_resources
from ehrkit.learners import Candidate, CrossValidation, Learner, Problem, Trees, best_of, rank_loss

_SMALLEST_SPLITS = (512, 256, 128, 64, 32, 16, 8)
_BREADTHS = (1, 3, 9)
"""Features tried at each split, as multiples of the root of their number."""
_MOST_DRAWN = 30_000
"""Examples drawn for one tree. It bounds the forest's size and time on a large cohort."""
_ROWS_AT_ONCE = 128
_LEAF = -1


class Forest(Learner):
    """The nodes of all trees lie end to end. Tuned for the highest held-out AUROC."""

    saved = ("roots", "children", "feature", "threshold", "probability", "impurity_decrease")

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        columns = problem.matrix.shape[1]
        # Every value of a dense column must be sorted, so trying them all would be slow.
        most = columns if sparse.issparse(problem.matrix) else max(columns / 3, 1)
        multiples = [self.options.breadth] if self.options.breadth else _BREADTHS
        breadths = sorted({round(np.clip(n * np.sqrt(columns), 1, most)) for n in multiples})
        features, smallest = breadths[0], self.options.smallest_split or _SMALLEST_SPLITS[-2]
        if cv.folds:
            searches = (self._best_split(cv, each) for each in breadths)
            (features, smallest), _, self.out_of_fold = best_of(searches, patience=1)
        self.chosen = {"Features per split": features, "Smallest split": smallest}

        forest = grow(problem, self.options.trees, features, smallest)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        moved = children + np.repeat(self.roots, sizes)[:, None]
        self.children = np.where(children == _LEAF, _LEAF, moved).astype(np.int32)
        self.feature = np.concatenate([tree.feature for tree in trees]).astype(np.int32)
        self.threshold = np.concatenate([tree.threshold for tree in trees])
        self.probability = np.concatenate([tree.value[:, 0, -1] for tree in trees])
        self.impurity_decrease = forest.feature_importances_

    def _best_split(self, cv: CrossValidation, features: int) -> Candidate:
        """A tree that stops early is the top of a deeper one, so one forest a fold serves all."""
        # The deepest nodes cost most, and in a large sample they only add noise.
        sizes = [size for size in _SMALLEST_SPLITS if size >= min(len(cv.problem) / 250, 32)]
        sizes = [self.options.smallest_split] if self.options.smallest_split else sizes

        def path(train: Problem, held: Any) -> Iterator[np.ndarray]:
            forest = grow(train, max(self.options.trees // 10, 1), features, min(sizes))
            reached = [*zip(forest.estimators_, forest.apply(held).T, strict=True)]
            for size in sizes:
                yield np.mean([pruned(each.tree_, size)[leaf] for each, leaf in reached], axis=0)

        settings = [(features, size) for size in sizes]
        return cv.search(settings, path, rank_loss, patience=len(sizes))

    @property
    def importance(self) -> np.ndarray:
        return self.impurity_decrease

    def score(self, matrix: Any) -> np.ndarray:
        batches = (matrix[rows] for rows in gen_batches(matrix.shape[0], _ROWS_AT_ONCE))
        dense = (batch.toarray() if sparse.issparse(batch) else batch for batch in batches)
        return self._from_votes(np.concatenate([self._votes(batch) for batch in dense]))

    def _from_votes(self, votes: np.ndarray) -> np.ndarray:
        # Half a vote each way keeps unanimous examples from having extreme log-odds.
        return special.logit((votes + 0.5) / (len(self.roots) + 1))

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        as_numbers = np.full(len(self.feature), -1)
        trees = Trees(self.roots, self.children, self.feature, self.threshold, as_numbers)
        trees, former = trees.redacted(kept, matrix, patients)
        self.roots, self.children, self.feature, self.threshold, _ = trees
        self.probability = self.probability[former]
        self.impurity_decrease = self.impurity_decrease[kept]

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


class RegressionForest(Forest):
    """`probability` holds each node's mean. Tuned for the lowest held-out squared error."""

    def _from_votes(self, votes: np.ndarray) -> np.ndarray:
        return votes / len(self.roots)


def grow(problem: Problem, trees: int, features: int, smallest: int) -> Any:
    is_number = problem.kind == "regression"
    forest = (RandomForestRegressor if is_number else RandomForestClassifier)(
        trees,
        criterion="squared_error" if is_number else "entropy",
        max_features=features,
        min_samples_split=smallest,
        min_samples_leaf=2,
        max_samples=min(len(problem), _MOST_DRAWN),
        n_jobs=current_resources().thread_count,
        random_state=problem.seed,
    )
    # Drawing each tree's examples by weight is slower, so equal weights are left out.
    weights = problem.weights if np.ptp(problem.weights) else None
    return forest.fit(problem.matrix, problem.outcome, weights)


def pruned(tree: Any, smallest: int) -> np.ndarray:
    """What each node would predict had no node of fewer examples than this been split."""
    stop = np.arange(tree.node_count)
    undone = np.flatnonzero((tree.n_node_samples < smallest) & (tree.children_left != _LEAF))
    stop[tree.children_left[undone]] = stop[tree.children_right[undone]] = undone
    while not np.array_equal(stop, stop[stop]):
        stop = stop[stop]
    return tree.value[stop, 0, -1]
