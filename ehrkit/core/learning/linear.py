"""Penalised linear models, fitted by scikit-learn along a path of penalties."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation

_LASSO_PATH = 1.6 ** np.arange(22)
_RIDGE_C = 0.3
"""Rows of unit length need no other: tuning it added under 0.001 of AUROC in five cohorts."""
_SVM_PATH = 10.0 ** np.arange(-2, 3.1, 0.5)


class Linear(Learner):
    saved = ("weights", "bias")
    weights: np.ndarray
    bias: np.ndarray

    @abstractmethod
    def estimator(self, c: float, seed: int) -> Any:
        """Unfitted. C is the inverse of the penalty."""

    @property
    def importance(self) -> np.ndarray:
        return self.weights

    def score(self, matrix: Any) -> np.ndarray:
        return matrix @ self.weights + self.bias

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        self.weights = self.weights[kept]

    def _solve(self, problem: Problem, c: float) -> None:
        estimator = self.estimator(c, problem.seed)
        # It happens at the flexible end of the path, where the held-out loss is the judge.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(problem.matrix, problem.outcome, sample_weight=problem.weights)
        self.weights, self.bias = estimator.coef_.ravel(), np.squeeze(estimator.intercept_)
        self.chosen["C"] = float(c)

    def _best_c(self, cv: CrossValidation, cs: Any, loss: Callable, patience: int) -> float:
        def path(train: Problem, held: Any) -> Iterator[np.ndarray]:
            for c in cs:
                self._solve(train, c)
                yield self.score(held)

        c, _, self.out_of_fold = cv.search(cs, path, loss, patience)
        return c


class Lasso(Linear):
    """L1 logistic regression, with the C that has the lowest held-out log loss."""

    def __init__(self, options: TuningOptions | None = None, tolerance: float = 1e-4) -> None:
        super().__init__(options)
        self.tolerance = tolerance

    def estimator(self, c: float, seed: int) -> Any:
        # liblinear penalises the intercept too; a large scale makes that negligible.
        solver = {"solver": "liblinear", "intercept_scaling": 100, "tol": self.tolerance}
        return linear_model.LogisticRegression(C=c, l1_ratio=1, random_state=seed, **solver)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        sample = cv.problem
        if cv.folds:
            # The path starts where the first column enters, or else at a penalty that still keeps
            # out three standard errors of noise in a yes-or-no column.
            steepest = max(np.abs(sample.residuals @ sample.matrix).max(), 1)
            strongest = min(steepest / _LASSO_PATH[1], 1.5 * np.linalg.norm(sample.residuals))
            c = self._best_c(cv, _LASSO_PATH / strongest, Problem.log_loss, patience=2)
            # The best penalty on the summed loss grows with the root of the number of examples.
            c *= np.linalg.norm(sample.weights) / np.linalg.norm(problem.weights)
        else:
            c = 2 / np.linalg.norm(problem.residuals)
        self._solve(problem, c)


class LinearSvm(Linear):
    """An L2 SVM for rows of about unit length, with the C that has the highest held-out AUROC."""

    def estimator(self, c: float, seed: int) -> Any:
        return svm.LinearSVC(C=c, dual=False, intercept_scaling=3, tol=1e-3, random_state=seed)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        # AUROC ignores scale, so classes whose scores must be comparable go by their loss.
        loss = _squared_hinge if problem.one_vs_rest else Problem.rank_loss
        self._solve(problem, self._best_c(cv, _SVM_PATH, loss, patience=3) if cv.folds else 1.0)


class Ridge(Linear):
    """Least squares with an L2 penalty, for rows of about unit length. Scores are no log-odds."""

    def estimator(self, c: float, seed: int) -> Any:
        return linear_model.Ridge(alpha=1 / c, solver="sparse_cg", tol=1e-2)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        if cv.folds:  # Only for the out-of-fold scores.
            self._best_c(cv, [_RIDGE_C], Problem.rank_loss, patience=1)
        self._solve(problem, _RIDGE_C)


def _squared_hinge(problem: Problem, scores: np.ndarray) -> float:
    return problem.weights @ (1 - np.where(problem.outcome, scores, -scores)).clip(min=0) ** 2
