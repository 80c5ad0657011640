"""The SVM with an RBF kernel: exact on small cohorts, approximate on large ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR
from sklearn.utils import gen_batches

from ehrkit.learners import Candidate, CrossValidation, Learner, Problem, best_of, rank_loss

_WIDTHS = (0.25, 1.0, 4.0)
"""Gamma, in units of one over the mean squared distance between two examples."""
_CS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_ROWS_AT_ONCE = 2_000
_HUBER = 0.5
"""The width over which the hinge is rounded, since L-BFGS needs a smooth loss."""
_TUBE = 0.1
"""The error in a number that costs nothing, in standard deviations."""


class KernelSvm(Learner):
    """A weighted sum of kernel values at some basis examples, plus a linear term."""

    saved = (
        "basis_data",
        "basis_indices",
        "basis_indptr",
        "basis_weights",
        "linear_weights",
        "bias",
    )

    def score(self, matrix: Any) -> np.ndarray:
        basis = sparse.csr_array(
            (self.basis_data.astype(float), self.basis_indices, self.basis_indptr),
            shape=(len(self.basis_weights), len(self.linear_weights)),
        )
        scores = matrix @ self.linear_weights + self.bias
        for rows in gen_batches(len(scores), _ROWS_AT_ONCE):
            kernel = rbf_kernel(matrix[rows], basis, self.chosen["gamma"])
            scores[rows] += kernel @ self.basis_weights
        return scores

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        matrix = problem.matrix.astype(float)
        variance = matrix.power(2).mean(axis=0).sum() - np.square(matrix.mean(axis=0)).sum()
        unit = 1 / max(2 * float(variance), 1e-3)
        cost, gamma = self.options.cost, self.options.gamma
        width, c = gamma or 1.0, cost or 1.0
        if cv.folds:
            widths = [gamma] if gamma else _WIDTHS
            width, c = best_of(_best_c(cv, width, unit, cost) for width in widths).setting
        self.chosen = {"C": c, "gamma": width * unit, "Kernel": "exact"}
        if len(problem) <= self.options.exact_up_to:
            machine = _svc(replace(problem, matrix=rbf_kernel(matrix, gamma=width * unit)), c)
            basis, self.basis_weights = problem.matrix[machine.support_], machine.dual_coef_[0]
            self.linear_weights, self.bias = np.zeros(matrix.shape[1]), machine.intercept_[0]
        else:
            nystroem = Nystroem(problem, width * unit, self.options.landmarks)
            if cv.folds and not cost:
                # A C that suits the tuning sample can overfit a cohort forty times its size.
                c = nystroem.best_c(problem.folds(self.options.folds)[0])
            basis = nystroem.landmarks
            self.basis_weights, self.linear_weights, self.bias = nystroem.solve(c)
            self.chosen |= {"C": c, "Kernel": f"approximated through {basis.shape[0]:,} examples"}
        self.basis_data, self.basis_indices = basis.data, basis.indices
        self.basis_indptr = basis.indptr


class Nystroem:
    """Nystroem's approximation, with the kernel's first-order term added in full.

    A thousand landmarks cannot span ten thousand codes, so alone they would blur the rarer ones.
    scikit-learn cannot fit dense and sparse columns side by side: see benchmarks/learners.py.
    """

    def __init__(self, problem: Problem, gamma: float, landmarks: int) -> None:
        self.problem, matrix = problem, problem.matrix
        drawn = np.random.default_rng(problem.seed).permutation(len(problem))[:landmarks]
        self.landmarks = matrix[np.sort(drawn)]
        among = rbf_kernel(self.landmarks.astype(float), gamma=gamma)
        values, vectors = np.linalg.eigh(among)
        self.whiten = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
        self.slope = np.sqrt(2 * gamma * among.mean())
        self.kernel = np.empty((len(problem), len(among)), np.float32)
        for rows in gen_batches(len(problem), _ROWS_AT_ONCE):
            self.kernel[rows] = rbf_kernel(matrix[rows].astype(float), self.landmarks, gamma)
        # Each solution starts from the one before.
        self.point = np.zeros(self.whiten.shape[1] + matrix.shape[1] + 1)

    def best_c(self, held: np.ndarray) -> float:
        def judged(c: float) -> Candidate:
            self.solve(c * ~held)
            return Candidate(c, self.problem.take(held).rank_loss(self._scores(self.point)[held]))

        return best_of(map(judged, (0.03, *_CS)), patience=1).setting

    def solve(self, c: Any) -> tuple[np.ndarray, np.ndarray, float]:
        """The weights of the landmarks and of the columns, and the bias. C may vary by example."""
        costs = c * _balanced(self.problem)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            # Centring the scores frees the bias from the weights, which saves many iterations.
            scores = self._scores(point)
            signs, shortfall = _shortfall(self.problem, scores - scores.mean() + point[-1])
            steepness = np.clip(shortfall / _HUBER, 0, 1)
            loss = costs @ (steepness * (shortfall - steepness * _HUBER / 2))
            slopes = -signs * costs * steepness
            centred = (slopes - slopes.mean()).astype("f4")
            parts = centred @ self.kernel @ self.whiten, centred @ self.problem.matrix * self.slope
            gradient = np.append(np.concatenate(parts) + point[:-1], slopes.sum())
            return loss + point[:-1] @ point[:-1] / 2, gradient

        limits = {"maxiter": 200, "ftol": 1e-6}
        self.point = optimize.minimize(
            objective, self.point, jac=True, method="L-BFGS-B", options=limits
        ).x
        return *self._weights(self.point), self.point[-1] - self._scores(self.point).mean()

    def _weights(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_landmarks, on_columns = np.split(point[:-1], [self.whiten.shape[1]])
        return self.whiten @ on_landmarks, self.slope * on_columns

    def _scores(self, point: np.ndarray) -> np.ndarray:
        on_landmarks, on_columns = (each.astype("f4") for each in self._weights(point))
        return (self.kernel @ on_landmarks + self.problem.matrix @ on_columns).astype(float)


def _shortfall(problem: Problem, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which way each score should move, and how far, until it costs nothing."""
    if problem.kind == "regression":
        errors = problem.outcome - scores
        return np.sign(errors), np.abs(errors) - _TUBE
    signs = np.where(problem.outcome, 1.0, -1.0)
    return signs, 1 + _HUBER / 2 - signs * scores


def _balanced(problem: Problem) -> np.ndarray:
    """Both outcomes weigh the same, or the best SVM for a rare one would say no to everyone."""
    if problem.kind == "regression":
        return problem.weights
    totals = np.bincount(problem.outcome, problem.weights)
    return problem.weights * totals.mean() / totals[problem.outcome.astype(int)]


def _svc(problem: Problem, c: float, tolerance: float = 1e-3) -> Any:
    kind = partial(SVR, epsilon=_TUBE) if problem.kind == "regression" else SVC
    machine = kind(C=c, kernel="precomputed", tol=tolerance)
    return machine.fit(problem.matrix, problem.outcome, _balanced(problem))


def _best_c(cv: CrossValidation, width: float, unit: float, cost: float | None) -> Candidate:
    """The width, with the C that does best on the held-out folds."""
    kernel = rbf_kernel(cv.problem.matrix.astype(float), gamma=width * unit)
    # A wide kernel is nearly linear, and there only the product of C and gamma matters.
    settings = [(width, cost)] if cost else [(width, c / min(width, 1)) for c in _CS]
    is_number = cv.problem.kind == "regression"

    def path(train: Problem, held: np.ndarray) -> Iterator[np.ndarray]:
        for _, c in settings:
            machine = _svc(train, c, tolerance=1e-2)
            yield machine.predict(held) if is_number else machine.decision_function(held)

    precomputed = replace(cv, matrix_for=lambda training: kernel.compress(training, axis=1))
    return precomputed.search(settings, path, rank_loss)
