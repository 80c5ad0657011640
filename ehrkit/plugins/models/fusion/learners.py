"""Three ways to learn one yes-or-no question, each tuned and judged on held-out patients."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ehrkit import current_resources
from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.linear import lasso
from ehrkit.plugins.models.baselines.tuning import descend

_RIDGE, _RIDGE_STEPS = 3.0, 20
_LASSO_PATH = 1.5 ** np.arange(-1, 12)
_SHORTLIST = 500, 5_000
_TREE_SHARE = 5
"""Trees are offered the best fifth of a shortlist."""
_TREE_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.1,
    "feature_fraction": 0.5,
    "lambda_l2": 5.0,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_ROUNDS = 15, 25, 40, 65, 100, 160, 260, 420, 680
_FEWEST_FOR_TREES = 15


@dataclass(frozen=True, eq=False)
class Folds:
    """A problem, and for each fold a mask of the examples that it holds out."""

    problem: Problem
    held: list[np.ndarray]

    @cached_property
    def outcome(self) -> np.ndarray:
        return self.problem.positive.astype(np.float32)

    @cached_property
    def seen(self) -> np.ndarray:
        """(examples, folds): 1 where a fold trains on the example."""
        return np.ascontiguousarray(~np.transpose(self.held), np.float32)

    @cached_property
    def residuals(self) -> np.ndarray:
        """(examples, folds): the outcome less the fold's mean, and 0 where it is held out."""
        return (self.outcome[:, None] - self.outcome @ self.seen / self.seen.sum(0)) * self.seen

    @property
    def rarer(self) -> int:
        return int(np.bincount(self.problem.positive).min())

    def log_loss(self, scores: np.ndarray) -> float:
        return float((np.logaddexp(0, scores) - self.outcome * scores).sum())


class Linear(NamedTuple):
    weights: np.ndarray
    """The mean of the folds' weights."""
    held_out: np.ndarray
    """Each example's score from the fold that did not train on it."""
    bias: float = 0.0


def fit_ridge(matrix: sparse.csr_array, folds: Folds) -> Linear:
    """For many weak signs. Least squares by conjugate gradients, for all folds at once.

    Stopping early regularises as a larger penalty would, so one descent tries every strength.
    """
    seen = folds.seen
    means = matrix.T @ seen / seen.sum(0)
    weights, scores = np.zeros_like(means), np.zeros_like(seen)
    direction = gradient = matrix.T @ folds.residuals
    best, best_fit, waited = Linear(weights[:, 0], scores[:, 0]), -np.inf, 0
    for _ in range(_RIDGE_STEPS):
        change = matrix @ direction - (means * direction).sum(0)
        steepness = _squares(gradient)
        step = steepness / (_squares(change * seen) + _RIDGE * _squares(direction) + 1e-12)
        weights, scores = weights + step * direction, scores + step * change
        held_out = (scores * (1 - seen)).sum(1)
        fit = (held_out - held_out.mean()) @ folds.outcome / (held_out.std() + 1e-9)
        if fit > best_fit:
            best, best_fit, waited = Linear(weights.mean(1), held_out), fit, 0
        elif (waited := waited + 1) == 3:
            break
        gradient = gradient - step * (matrix.T @ (change * seen) + _RIDGE * direction)
        direction = gradient + _squares(gradient) / (steepness + 1e-12) * direction
    return best


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)


class Shortlists:
    """The columns that go most clearly with the outcome, ranked anew within each fold."""

    def __init__(self, matrix: sparse.csr_array, folds: Folds, favour: np.ndarray) -> None:
        squared = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
        spread = squared.T @ folds.seen - (matrix.T @ folds.seen) ** 2 / folds.seen.sum(0)
        # The constant keeps a column that two or three patients have from looking convincing.
        errors = np.sqrt(spread.clip(min=0) * folds.outcome.var() + 5)
        evidence = favour[:, None] * np.abs(matrix.T @ folds.residuals) / errors
        length = np.clip(folds.rarer, *_SHORTLIST)
        self.columns = [np.argsort(-each, kind="stable")[:length] for each in evidence.T]
        self.overall = np.argsort(-evidence.sum(1), kind="stable")[:length]
        self.matrix, self.favour = matrix, favour


def fit_lasso(shortlists: Shortlists, folds: Folds) -> Linear:
    """For a few strong signs."""
    problem, favour = folds.problem, shortlists.favour
    matrices = [(shortlists.matrix[:, own] * favour[own]).tocsr() for own in shortlists.columns]
    tried = {}

    def loss(c: float) -> float:
        weights, held_out = np.zeros(len(favour)), np.zeros(len(problem))
        biases = []
        for columns, matrix, held in zip(shortlists.columns, matrices, folds.held, strict=True):
            estimator = lasso(c, problem.seed).set_params(tol=1e-3)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                estimator.fit(matrix[~held], problem.positive[~held])
            weights[columns] += estimator.coef_[0] * favour[columns] / len(matrices)
            biases.append(estimator.intercept_[0])
            held_out[held] = matrix[held] @ estimator.coef_[0] + biases[-1]
        tried[c] = Linear(weights, held_out, float(np.mean(biases)))
        return folds.log_loss(held_out)

    path = _LASSO_PATH / np.sqrt(len(problem) * folds.outcome.var())
    return tried[descend(path, loss, patience=2)[0]]


class Trees(NamedTuple):
    booster: lightgbm.Booster
    columns: np.ndarray

    def score(self, matrix: sparse.csr_array) -> np.ndarray:
        return _raw_scores(self.booster, matrix[:, self.columns])


def fit_trees(
    shortlists: Shortlists, commonest: np.ndarray, folds: Folds
) -> tuple[Trees, np.ndarray] | None:
    """For thresholds and interactions. Returns the trees and held-out scores, if there are any.

    They get the `commonest` columns too: a partner in an interaction may show no effect alone.
    """
    if folds.rarer < _FEWEST_FOR_TREES:
        return None
    settings = _TREE_SETTINGS | {
        "num_leaves": round(np.clip(folds.rarer**0.35, 4, 32)),
        "min_data_in_leaf": int(np.clip(len(folds.problem) // 50, 5, 40)),
        "seed": folds.problem.seed,
        "num_threads": current_resources().thread_count,
    }

    def offered(shortlist: np.ndarray) -> np.ndarray:
        return np.union1d(shortlist[: len(shortlist) // _TREE_SHARE], commonest)

    def untrained(values: sparse.csr_array, outcome: np.ndarray) -> lightgbm.Booster:
        data = lightgbm.Dataset(sparse.csr_matrix(values), outcome, params=settings)
        return lightgbm.Booster(settings, data)

    growing = []
    for shortlist, held in zip(shortlists.columns, folds.held, strict=True):
        values = shortlists.matrix[:, offered(shortlist)]
        growing.append((untrained(values[~held], folds.outcome[~held]), values[held], held))
    held_out: dict[int, np.ndarray] = {}

    def loss(rounds: int) -> float:
        more, held_out[rounds] = rounds - max(held_out, default=0), np.zeros(len(folds.problem))
        for booster, values, held in growing:
            held_out[rounds][held] = _raw_scores(_grown(booster, more), values)
        return folds.log_loss(held_out[rounds])

    rounds, _ = descend(_ROUNDS, loss, patience=1)
    columns = offered(shortlists.overall)
    booster = untrained(shortlists.matrix[:, columns], folds.outcome)
    return Trees(_grown(booster, rounds), columns), held_out[rounds]


def _grown(booster: lightgbm.Booster, rounds: int) -> lightgbm.Booster:
    for _ in range(rounds):
        booster.update()
    return booster


def _raw_scores(booster: lightgbm.Booster, values: sparse.csr_array) -> np.ndarray:
    threads = current_resources().thread_count
    scores = booster.predict(sparse.csr_matrix(values), raw_score=True, num_threads=threads)
    return np.asarray(scores)
