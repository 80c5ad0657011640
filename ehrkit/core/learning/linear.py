"""Penalised linear models, fitted along a path of penalties. Only fitting loads scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.solvers import Line, l1_fit, l2_cox_fit
from ehrkit.core.learning.validation import CrossValidation, log_loss, rank_loss

_LASSO_PATH = 1.6 ** np.arange(22)
_RIDGE_PATH, _UNTUNED_RIDGE_C = (0.1, 0.3, 1.0), 0.3
_SVM_PATH = 10.0 ** np.arange(-2, 3.1, 0.5)
_COX_PATH, _UNTUNED_COX_C = 10.0 ** np.arange(-4, 2.1, 0.5), 0.1


class Linear(Learner):
    """A subclass writes `learn`, and `estimator` or `solve`. C is the inverse of the penalty."""

    saved = ("weights", "bias")
    weights: np.ndarray
    bias: np.ndarray

    def __init__(self, options: TuningOptions | None = None, penalty: float | None = None) -> None:
        """A given `penalty` is 1 / C, and is not tuned."""
        super().__init__(options)
        self.fixed_c = None if penalty is None else 1 / penalty if penalty else np.inf

    def estimator(self, c: float, seed: int) -> Any:
        """Unfitted."""
        raise NotImplementedError

    def solve(self, problem: Problem, c: float, start: Line | None) -> Line:
        """`start` is the solution for the C before, if there is one."""
        estimator = self.estimator(c, problem.seed)
        estimator.fit(problem.matrix, problem.response, sample_weight=problem.weights)
        return Line(estimator.coef_.ravel(), np.squeeze(estimator.intercept_))

    @property
    def importance(self) -> np.ndarray:
        return self.weights

    def score(self, matrix: Any) -> np.ndarray:
        return matrix @ self.weights + self.bias

    def contributions(self, matrix: Any) -> sparse.csr_array:
        return sparse.csr_array(sparse.csr_array(matrix).multiply(self.weights))

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        self.weights = self.weights[kept]

    def _lines(self, problem: Problem, cs: Any) -> Iterator[Line]:
        from sklearn.exceptions import ConvergenceWarning

        line = None
        for c in cs:
            # It happens at the flexible end of the path, where the held-out loss is the judge.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                line = self.solve(problem, c, line)
            yield line

    def _fit_line(self, problem: Problem, c: float) -> None:
        [(self.weights, self.bias)] = self._lines(problem, [c])
        self.chosen["C"] = float(c)

    def _best_c(self, cv: CrossValidation, cs: Any, loss: Callable, patience: int) -> float:
        def path(train: Problem, held: Any) -> Iterator[np.ndarray]:
            return (line.score(held) for line in self._lines(train, cs))

        c, _, self.out_of_fold = cv.search(cs, path, loss, patience)
        return c


class Lasso(Linear):
    """L1 logistic, linear or Cox regression, with the C that has the lowest held-out log loss."""

    shared_settings = (0.8, 1.25, 2, 3.2, 5)
    """C times the length of the residuals, to which the noise in a column's slope is in ratio."""

    def solve(self, problem: Problem, c: float, start: Line | None) -> Line:
        return l1_fit(problem, c, start)

    def fit_with(self, problem: Problem, setting: float) -> Self:
        self._fit_line(problem, self.fixed_c or setting / _length(problem))
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        if self.fixed_c or not cv.folds:
            self.fit_with(problem, 2)
            return
        # The path starts where the first column enters, or else at a penalty that still keeps
        # out three standard errors of noise in a yes-or-no column.
        sample = cv.problem
        steepest = max(np.abs(sample.residuals @ sample.matrix).max(), 1)
        strongest = min(steepest / _LASSO_PATH[1], 1.5 * _length(sample))
        c = self._best_c(cv, _LASSO_PATH / strongest, log_loss, patience=2)
        # The best penalty on the summed loss grows with the root of the number of examples.
        c *= np.linalg.norm(sample.weights) / np.linalg.norm(problem.weights)
        self._fit_line(problem, c)


class Cox(Linear):
    """Cox regression with an L2 penalty: the given one, or that with the lowest held-out loss."""

    def solve(self, problem: Problem, c: float, start: Line | None) -> Line:
        return l2_cox_fit(problem, c, start)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        if not (c := self.fixed_c):
            c = self._best_c(cv, _COX_PATH, log_loss, patience=2) if cv.folds else _UNTUNED_COX_C
        self._fit_line(problem, c)
        self.chosen = {"Penalty": float(1 / c)}


class LinearSvm(Linear):
    """An L2 SVM for rows of about unit length, with the C that has the highest held-out AUROC.

    For a number it is least squares with the same penalty, and goes by the held-out error.
    """

    def estimator(self, c: float, seed: int) -> Any:
        from sklearn import svm

        return svm.LinearSVC(C=c, dual=False, intercept_scaling=3, tol=1e-3, random_state=seed)

    def solve(self, problem: Problem, c: float, start: Line | None) -> Line:
        if problem.kind == "binary":
            return super().solve(problem, c, start)
        return Ridge().solve(problem, 2 * c, start)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        # AUROC ignores scale, so classes whose scores must be comparable go by their loss.
        loss = _squared_hinge if problem.one_vs_rest else rank_loss
        if not (c := self.fixed_c):
            c = self._best_c(cv, _SVM_PATH, loss, patience=3) if cv.folds else 1.0
        self._fit_line(problem, c)


class Ridge(Linear):
    """Least squares with an L2 penalty, for rows of about unit length. Scores are no log-odds."""

    def estimator(self, c: float, seed: int) -> Any:
        from sklearn import linear_model

        return linear_model.Ridge(alpha=1 / c, solver="sparse_cg", tol=1e-2)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        c = self._best_c(cv, _RIDGE_PATH, rank_loss, patience=1) if cv.folds else _UNTUNED_RIDGE_C
        self._fit_line(problem, c)


def _length(problem: Problem) -> float:
    return float(np.linalg.norm(problem.residuals)) or 1.0


def _squared_hinge(problem: Problem, scores: np.ndarray) -> float:
    return problem.weights @ (1 - np.where(problem.outcome, scores, -scores)).clip(min=0) ** 2
