"""The learners that read whole records, weighed by how they do on held-out training patients."""

import json
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from scipy import optimize, sparse, special
from threadpoolctl import threadpool_limits

from ehrkit import MISSING, Examples, FitContext, Targets, current_resources, progress
from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.tuning import held_out_masks
from ehrkit.plugins.models.fusion import learners
from ehrkit.plugins.models.fusion.columns import Columns
from ehrkit.plugins.models.fusion.scaling import Scaling

FOLDS = 5
_EXAMPLES_FOR_SCALES, _EXAMPLES_FOR_SIZE = 10_000, 300
_PULL_TO_EQUAL, _EQUAL_SAY, _LEAST_SAY = 8.0, 0.1, 0.02
"""A member's say is the spread of the log-odds that it adds. Where the folds cannot tell which
member is right, as in a very small cohort, all have the same."""


class Committee:
    scaling: Scaling
    lasso: np.ndarray
    ridge: np.ndarray
    """Like `lasso`, of shape (columns, score columns), and already weighed."""
    bias: np.ndarray
    trees: dict[int, tuple[learners.Trees, float]]
    """By score column, with their weight."""
    says: list[dict[str, float]]
    """For each score column, by member. It is empty where the score is constant."""

    def __init__(self, columns: Columns, targets: Targets) -> None:
        self.columns, self.targets = columns, targets

    def fit(self, train: Examples, context: FitContext, max_entries: int) -> None:
        self.columns.fit(_sample(train, _EXAMPLES_FOR_SCALES, context.seed))
        few = _sample(train, _EXAMPLES_FOR_SIZE, context.seed)
        entries = sum(block.nnz for block in self.columns.blocks(few)) / len(few)
        sample = _sample(train, int(max_entries / max(entries, 1)), context.seed)
        if len(sample) < len(train):
            context.remark(
                f"To bound memory, the linear models and trees learned from {len(sample):,} of "
                f"{len(train):,} training examples, positives first (-o max_entries)."
            )
        patients = sample.table["patient"].to_numpy()
        matrix = sparse.vstack([*self.columns.blocks(sample)], format="csr")
        self.scaling = Scaling.learn(self.columns.describe(sample), matrix, patients)
        matrix = self.scaling.kept(matrix)
        groups = self.scaling.groups(matrix)

        self.lasso, self.ridge = np.zeros((2, matrix.shape[1], self.targets.width), np.float32)
        self.bias, self.trees, self.says = np.zeros(self.targets.width), {}, []
        with (
            threadpool_limits(current_resources().thread_count),
            progress("Fitting linear models and trees", self.targets.width) as advance,
        ):
            for column, (target, index) in enumerate(self._scored()):
                labels = sample.labels[:, target]
                # scikit-learn and LightGBM take no larger seeds.
                problem = Problem(matrix, labels == index, patients, context.seed % 2**31)
                self._fit_column(column, problem, groups, labels != MISSING)
                # This also undoes the sample's preference for positives.
                self.bias[column] += _log_odds(train.labels[:, target], index)
                advance()

    def _scored(self) -> Iterator[tuple[int, int]]:
        """The target and class of each score column."""
        return ((i, index) for i, each in enumerate(self.targets) for index in each.scored_classes)

    @property
    def names(self) -> list[str]:
        targets = [(self.targets.items[target], index) for target, index in self._scored()]
        return [each.name + f" = {each.classes[i]}" * (not each.is_binary) for each, i in targets]

    def _fit_column(
        self, column: int, problem: Problem, groups: dict[str, sparse.csr_array], known: np.ndarray
    ) -> None:
        problem = problem.take(known)
        folds = learners.Folds(problem, held_out_masks(problem, FOLDS) if len(problem) else [])
        if not folds.held or not problem.matrix.nnz:
            self.says.append({})
            return
        ridges = {
            group: learners.fit_ridge(values if known.all() else values[known], folds)
            for group, values in groups.items()
        }
        lassos = {}
        # Where time does not matter its columns are only noise, so one lasso goes without them.
        for name, timed in (("lasso without time", False), ("lasso", True)):
            shortlists = learners.Shortlists(problem.matrix, folds, self.scaling.favour(timed))
            lassos[name] = learners.fit_lasso(shortlists, folds)
        grown = learners.fit_trees(shortlists, self.scaling.commonest, folds)
        members = {f"ridge on {group}": ridge.held_out for group, ridge in ridges.items()}
        members |= {name: lasso.held_out for name, lasso in lassos.items()}
        members |= {"trees": grown[1]} if grown else {}
        weights, bias = _weigh(members, folds)

        self.bias[column] = bias - _log_odds(problem.positive, 1)
        for name, lasso in lassos.items():
            self.lasso[:, column] += weights[name] * lasso.weights
            self.bias[column] += weights[name] * lasso.bias
        for group, ridge in ridges.items():
            own = weights[f"ridge on {group}"] * ridge.weights
            self.ridge[self.scaling.span(group), column] = own
            self.bias[column] -= (groups[group] @ own)[known].mean()
        if grown:
            self.trees[column] = grown[0], weights["trees"]
        self.says.append({name: weights[name] * float(members[name].std()) for name in members})

    def predict(self, examples: Examples) -> np.ndarray:
        parts = [self._score(block) for block in self.columns.blocks(examples)]
        return np.vstack([np.zeros((0, self.targets.width)), *parts])

    def _score(self, matrix: sparse.csr_array) -> np.ndarray:
        matrix = self.scaling.kept(matrix)
        scores = self.bias + matrix @ self.lasso
        for group, values in self.scaling.groups(matrix).items():
            scores += values @ self.ridge[self.scaling.span(group)]
        for column, (trees, weight) in self.trees.items():
            scores[:, column] += weight * trees.score(matrix)
        return scores

    @property
    def effects(self) -> np.ndarray:
        """What a unit of each column adds to each score of a typical record, the trees aside."""
        return self.lasso + self.ridge * self.scaling.table["typical_scale"].to_numpy()[:, None]

    def save(self, folder: Path) -> None:
        self.columns.save(folder)
        self.scaling.table.write_parquet(folder / "columns.parquet")
        np.savez_compressed(folder / "linear", lasso=self.lasso, ridge=self.ridge, bias=self.bias)
        grown = [
            [column, trees.booster.model_to_string(), trees.columns.tolist(), weight]
            for column, (trees, weight) in self.trees.items()
        ]
        (folder / "committee.json").write_text(json.dumps({"says": self.says, "trees": grown}))

    def load(self, folder: Path) -> None:
        self.columns.load(folder)
        self.scaling = Scaling(pl.read_parquet(folder / "columns.parquet", glob=False))
        with np.load(folder / "linear.npz", allow_pickle=False) as arrays:
            self.lasso, self.ridge, self.bias = arrays["lasso"], arrays["ridge"], arrays["bias"]
        saved = json.loads((folder / "committee.json").read_bytes())
        self.says = saved["says"]
        self.trees = {
            column: (learners.Trees(lightgbm.Booster(model_str=text), np.array(columns)), weight)
            for column, text, columns, weight in saved["trees"]
        }


def _weigh(members: dict[str, np.ndarray], folds: learners.Folds) -> tuple[dict[str, float], float]:
    """Logistic regression on the members' held-out scores, with no negative weight."""
    scores = np.column_stack([*members.values()]).astype(float)
    # The floor keeps a member that has learned next to nothing from being magnified.
    scales = 1 / scores.std(axis=0).clip(min=0.02 * folds.outcome.std())
    standard = (scores - scores.mean(axis=0)) * scales

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, off = values[0] + standard @ values[1:], values[1:] - _EQUAL_SAY
        errors = special.expit(log_odds) - folds.outcome
        gradient = np.append(errors.sum(), errors @ standard + _PULL_TO_EQUAL * off)
        return folds.log_loss(log_odds) + _PULL_TO_EQUAL * (off @ off) / 2, gradient

    bounds = [(None, None), *((_LEAST_SAY * ("ridge" in name), None) for name in members)]
    best = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights = best[1:] * scales
    return dict(zip(members, weights.tolist(), strict=True)), best[0] - scores.mean(0) @ weights


def _log_odds(labels: np.ndarray, index: int) -> float:
    positives = (labels == index).sum()
    return float(np.log((positives + 0.5) / ((labels != MISSING).sum() - positives + 0.5)))


def _sample(examples: Examples, most: int, seed: int) -> Examples:
    """At random, but with examples that have a positive label filling up to half of the places."""
    if len(examples) <= most:
        return examples
    order = np.random.default_rng(seed).permutation(len(examples))
    positive = (examples.labels[order] > 0).any(axis=1)
    rank = np.where(positive, positive.cumsum(), (~positive).cumsum())
    return examples.take(order[np.argsort(rank, kind="stable")[: max(most, 2)]])
