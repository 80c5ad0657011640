"""The lasso and the linear SVM: liblinear along a path of penalties."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.base import ArrayScorer
from ehrkit.plugins.models.baselines.options import TuningOptions
from ehrkit.plugins.models.baselines.tuning import Tuning, auroc, descend

_LASSO_PATH = 1.6 ** np.arange(1, 23)
"""Multiples of the C at which the first feature enters."""
_SVM_PATH = 10.0 ** np.arange(-2, 3.1, 0.5)


@dataclass(frozen=True, eq=False)
class Linear(ArrayScorer):
    weights: np.ndarray
    bias: np.ndarray

    @property
    def importance(self) -> np.ndarray:
        return self.weights

    def score(self, matrix: Any) -> np.ndarray:
        return matrix @ self.weights + self.bias


def fit_lasso(problem: Problem, options: TuningOptions) -> Linear:
    """L1 logistic regression, with the C that has the lowest held-out log loss."""
    tuning = Tuning.of(problem, options)
    sample = tuning.sample
    if tuning.folds:
        slopes = sample.matrix.T @ (sample.positive - sample.positive.mean())
        path = _LASSO_PATH / max(np.abs(slopes).max(), 1)
        c = _best_c(tuning, lasso, path, _log_loss)
        # The best penalty on the summed loss grows with the root of the number of examples.
        c *= np.sqrt(len(sample) / len(problem))
    else:
        c = 2 / np.sqrt(len(problem) * problem.positive.var())
    return _fitted(lasso(c, problem.seed), problem, {"C": float(c), "Tuned": tuning.summary})


def fit_linear_svm(problem: Problem, options: TuningOptions) -> Linear:
    """An L2 SVM, with the C that has the highest held-out AUROC.

    AUROC ignores scale, so classes whose scores must be comparable go by their loss instead.
    """
    tuning = Tuning.of(problem, options)
    loss = _squared_hinge if problem.has_rivals else _negative_auroc
    c = _best_c(tuning, linear_svm, _SVM_PATH, loss) if tuning.folds else 1.0
    return _fitted(linear_svm(c, problem.seed), problem, {"C": c, "Tuned": tuning.summary})


def lasso(c: float, seed: int) -> LogisticRegression:
    # liblinear penalises the intercept too; a large scale makes that negligible.
    return LogisticRegression(
        C=c, l1_ratio=1, solver="liblinear", intercept_scaling=100, tol=1e-4, random_state=seed
    )


def linear_svm(c: float, seed: int) -> LinearSVC:
    return LinearSVC(C=c, dual=False, intercept_scaling=3, tol=1e-3, random_state=seed)


def _log_loss(positive: np.ndarray, scores: np.ndarray) -> float:
    return np.logaddexp(0, np.where(positive, -scores, scores)).sum()


def _squared_hinge(positive: np.ndarray, scores: np.ndarray) -> float:
    return np.square(np.maximum(1 - np.where(positive, scores, -scores), 0)).sum()


def _negative_auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    return -auroc(positive, scores)


def _best_c(
    tuning: Tuning,
    make: Callable[[float, int], Any],
    path: np.ndarray,
    loss: Callable[[np.ndarray, np.ndarray], float],
) -> float:
    splits = list(tuning.splits())

    def held_out_loss(c: float) -> float:
        total = 0.0
        for train, held in splits:
            scores = _fitted(make(c, train.seed), train, {}).score(held.matrix)
            total += loss(held.positive, scores)
        return total

    return float(descend(path, held_out_loss, patience=3)[0])


def _fitted(estimator: Any, problem: Problem, chosen: dict[str, Any]) -> Linear:
    with warnings.catch_warnings():
        # It happens at the flexible end of the path, where the held-out loss is the judge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        estimator.fit(problem.matrix, problem.positive)
    return Linear(chosen, estimator.coef_[0], estimator.intercept_[0])
