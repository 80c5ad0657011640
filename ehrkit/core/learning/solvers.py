"""Penalised linear fits by a problem's own loss.

Each minimises the summed loss plus a penalty over `c`, from the weights of an earlier fit.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from ehrkit.core.learning.problem import Problem

_NEWTON_STEPS, _HALVINGS = 25, 8
_FILLED, _MOST_DENSE = 0.3, 2_000
_SETTLED = 0.02
"""A step that gains less log-likelihood than this is the last."""


class Line(NamedTuple):
    weights: np.ndarray
    bias: Any

    def score(self, matrix: Any) -> np.ndarray:
        return matrix @ self.weights + self.bias


def l1_fit(problem: Problem, c: float, start: Line | None) -> Line:
    """As in glmnet: Newton steps, each a weighted least-squares lasso by coordinate descent.

    liblinear cannot start from an earlier fit, and took several times as long along a path.
    """
    from sklearn import linear_model

    matrix = sparse.csc_array(problem.matrix, dtype=float)
    rows, columns = matrix.shape
    # On a well-filled matrix, the descent is quickest from the products of its columns.
    if is_dense := columns < min(rows, _MOST_DENSE) and matrix.nnz > _FILLED * rows * columns:
        matrix = matrix.toarray("F")
    line = start or Line(np.zeros(matrix.shape[1]), 0.0)

    def objective(line: Line) -> float:
        return problem.log_loss(line.score(matrix)) + np.abs(line.weights).sum() / c

    best = objective(line)
    for _ in range(1 if problem.kind == "regression" else _NEWTON_STEPS):
        scores = line.score(matrix)
        slope, curvature = problem.derivatives(scores)
        # An example with next to no curvature would ask for an unbounded step.
        curvature = np.maximum(curvature, np.abs(slope) / 100).clip(min=1e-10)
        lasso = linear_model.Lasso(
            1 / (c * curvature.sum()), precompute=is_dense, warm_start=True, copy_X=is_dense
        )
        lasso.coef_ = line.weights.copy()
        lasso.fit(matrix, scores - slope / curvature, curvature)
        proposed = Line(lasso.coef_, lasso.intercept_)
        for _ in range(_HALVINGS):
            if (reached := objective(proposed)) <= best:
                break
            proposed = Line((proposed.weights + line.weights) / 2, (proposed.bias + line.bias) / 2)
        else:
            break
        line, gain, best = proposed, best - reached, reached
        if gain < _SETTLED:
            break
    return _centred(line, problem) if problem.kind == "survival" else line


def l2_cox_fit(problem: Problem, c: float, start: Line | None) -> Line:
    """By L-BFGS, on weights scaled by their curvature, so that rare columns settle as soon."""
    from scipy import optimize

    matrix = sparse.csr_array(problem.matrix, dtype=float)
    first = np.zeros(matrix.shape[1]) if start is None else start.weights
    _, curvature = problem.derivatives(matrix @ first)
    squares = curvature @ matrix.power(2)
    variation = squares - (curvature @ matrix) ** 2 / curvature.sum()
    # A column that is the same for all at risk keeps a weight of exactly zero.
    scale = (variation > 1e-9 * squares) / np.sqrt(variation.clip(min=1e-9) + 1 / c)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scale * point
        scores = matrix @ weights
        slope = problem.derivatives(scores)[0] @ matrix + weights / c
        return problem.log_loss(scores) + weights @ weights / (2 * c), scale * slope

    point = np.divide(first, scale, np.zeros_like(first), where=scale > 0)
    # In these units, a slope is about a weight's error in standard errors.
    limits = {"gtol": 1e-3, "ftol": 1e-11, "maxiter": 300}
    # The dense products are tiny, and on a busy machine their threads would triple the time.
    with threadpool_limits(1, "blas"):
        best = optimize.minimize(objective, point, jac=True, method="L-BFGS-B", options=limits).x
    return _centred(Line(scale * best, 0.0), problem)


def _centred(line: Line, problem: Problem) -> Line:
    """Hazard ratios against the average example, so that the scores of folds can be pooled."""
    mean = np.average(problem.matrix @ line.weights, weights=problem.weights)
    return Line(line.weights, -mean)
