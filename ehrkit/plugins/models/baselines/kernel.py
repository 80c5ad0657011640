"""The SVM with an RBF kernel: exact on small cohorts, approximate on large ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.base import ArrayScorer
from ehrkit.plugins.models.baselines.options import SvmOptions
from ehrkit.plugins.models.baselines.tuning import Tuning, auroc, descend, held_out_masks

_WIDTHS = (0.25, 1.0, 4.0)
"""Gamma, in units of one over the mean squared distance between two examples."""
_CS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_ROWS_AT_ONCE = 512
_HINGE_ROUNDING = 0.5


@dataclass(frozen=True, eq=False)
class KernelMachine(ArrayScorer):
    """A weighted sum of kernel values at some basis examples, plus a linear term."""

    basis_data: np.ndarray
    basis_indices: np.ndarray
    basis_indptr: np.ndarray
    basis_weights: np.ndarray
    linear_weights: np.ndarray
    bias: np.ndarray

    def score(self, matrix: Any) -> np.ndarray:
        basis = sparse.csr_array(
            (self.basis_data, self.basis_indices, self.basis_indptr),
            shape=(len(self.basis_weights), len(self.linear_weights)),
        )
        scores = matrix @ self.linear_weights + self.bias
        for rows in gen_batches(len(scores), _ROWS_AT_ONCE):
            scores[rows] += rbf(matrix[rows], basis, self.chosen["gamma"]) @ self.basis_weights
        return scores


def rbf(matrix: Any, basis: Any, gamma: float, dtype: type = np.float64) -> np.ndarray:
    """The kernel between the rows of two sparse matrices, with no temporary of its own size."""
    basis = basis.astype(float)
    across, lengths = basis.T.tocsr(), row_norms(basis, squared=True)
    kernel: np.ndarray = np.empty((matrix.shape[0], basis.shape[0]), dtype)
    for rows in gen_batches(len(kernel), _ROWS_AT_ONCE):
        block = matrix[rows].astype(float)
        exponent = safe_sparse_dot(block * (2 * gamma), across, dense_output=True)
        exponent -= gamma * lengths
        exponent -= gamma * row_norms(block, squared=True)[:, None]
        kernel[rows] = np.exp(exponent, out=exponent)
    return kernel


def fit_kernel_svm(problem: Problem, options: SvmOptions) -> KernelMachine:
    tuning = Tuning.of(problem, options)
    matrix = problem.matrix.astype(float)
    variance = matrix.power(2).mean(axis=0).sum() - np.square(matrix.mean(axis=0)).sum()
    unit = 1 / max(2 * float(variance), 1e-3)
    width, c = _tune(tuning, unit) if tuning.folds else (1.0, 1.0)
    gamma = width * unit
    if len(problem) <= options.exact_up_to:
        basis, *weights = _solve_exactly(problem, gamma, c)
        kernel = "exact"
    else:
        approximation = Approximation(problem, gamma, options.landmarks)
        if tuning.folds:
            # A C that suits the tuning sample can overfit a cohort forty times its size.
            c = approximation.best_c(held_out_masks(problem, options.folds)[0])
        basis, weights = approximation.basis, [*approximation.solve(c, np.ones(len(problem), bool))]
        kernel = f"approximated through {basis.shape[0]:,} examples"
    chosen = {"C": c, "gamma": gamma, "Kernel": kernel, "Tuned": tuning.summary}
    return KernelMachine(chosen, basis.data, basis.indices, basis.indptr, *weights)


def _svc(c: float, kernel: np.ndarray, positive: np.ndarray, tolerance: float = 1e-3) -> SVC:
    # Unweighted, the best SVM for a rare outcome says no to everyone and ranks by accident.
    machine = SVC(C=c, kernel="precomputed", class_weight="balanced", tol=tolerance)
    return machine.fit(kernel, positive)


def _tune(tuning: Tuning, unit: float) -> tuple[float, float]:
    """The width and C with the highest mean held-out AUROC."""
    sample = tuning.sample
    widest = rbf(sample.matrix, sample.matrix, _WIDTHS[0] * unit)
    best = {width: _tune_c(tuning, widest ** (width / _WIDTHS[0]), width) for width in _WIDTHS}
    width = min(best, key=lambda width: best[width][1])
    return width, best[width][0]


def _tune_c(tuning: Tuning, kernel: np.ndarray, width: float) -> tuple[float, float]:
    positive = tuning.sample.positive

    def loss(c: float) -> float:
        total = 0.0
        for held in tuning.folds:
            rest = np.flatnonzero(~held)
            machine = _svc(c, kernel[rest].take(rest, axis=1), positive[rest], tolerance=1e-2)
            scores = kernel[held].take(rest[machine.support_], axis=1) @ machine.dual_coef_[0]
            total -= auroc(positive[held], scores)
        return total

    # A wide kernel is nearly linear, and there only the product of C and gamma matters.
    return descend([c / min(width, 1) for c in _CS], loss)


def _solve_exactly(problem: Problem, gamma: float, c: float) -> tuple[Any, ...]:
    matrix = problem.matrix
    machine = _svc(c, rbf(matrix, matrix, gamma), problem.positive)
    no_linear_term = np.zeros(matrix.shape[1])
    return matrix[machine.support_], machine.dual_coef_[0], no_linear_term, machine.intercept_[0]


class Approximation:
    """Nystroem's approximation, with the kernel's first-order term added in full.

    A thousand landmarks cannot span ten thousand codes, so alone they would blur the rarer ones.
    liblinear would need four times the memory, so L-BFGS minimises a slightly rounded hinge.
    """

    def __init__(self, problem: Problem, gamma: float, landmarks: int) -> None:
        self.matrix, self.positive = problem.matrix, problem.positive
        drawn = np.random.default_rng(problem.seed).permutation(len(problem))[:landmarks]
        self.basis = self.matrix[np.sort(drawn)]
        among = rbf(self.basis, self.basis, gamma)
        values, vectors = np.linalg.eigh(among)
        self.whiten = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
        self.kernel = rbf(self.matrix, self.basis, gamma, np.float32)
        self.slope = np.sqrt(2 * gamma * among.mean())
        # Each solution starts from the one before.
        self.point = np.zeros(self.whiten.shape[1] + self.matrix.shape[1] + 1)

    def best_c(self, held: np.ndarray) -> float:
        """The C with the highest AUROC on the examples held out."""

        def loss(c: float) -> float:
            on_basis, on_columns, _ = self.solve(c, ~held)
            return -auroc(self.positive[held], self._scores(on_basis, on_columns)[held])

        return descend((0.03, *_CS), loss, patience=1)[0]

    def solve(self, c: float, used: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights of the basis and of the columns, and the bias, learned under a mask."""
        signs = np.where(self.positive, 1.0, -1.0)
        costs = c * used * compute_sample_weight("balanced", self.positive)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            # Centring the scores frees the bias from the weights, which saves many iterations.
            scores = self._scores(*self._weights(point))
            shortfall = 1 + _HINGE_ROUNDING / 2 - signs * (scores - scores.mean() + point[-1])
            steepness = np.clip(shortfall / _HINGE_ROUNDING, 0, 1)
            loss = costs @ (steepness * (shortfall - steepness * _HINGE_ROUNDING / 2))
            slopes = -signs * costs * steepness
            pull = (slopes - slopes.mean()).astype("f4")
            on_basis, on_columns = pull @ self.kernel @ self.whiten, pull @ self.matrix * self.slope
            gradient = np.concatenate([on_basis, on_columns]) + point[:-1]
            return loss + point[:-1] @ point[:-1] / 2, np.append(gradient, slopes.sum())

        limits = {"maxiter": 200, "ftol": 1e-6}
        found = optimize.minimize(
            objective, self.point, jac=True, method="L-BFGS-B", options=limits
        )
        self.point = found.x
        weights = self._weights(self.point)
        return *weights, self.point[-1] - self._scores(*weights).mean()

    def _weights(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_basis, on_columns = np.split(point[:-1], [self.whiten.shape[1]])
        return self.whiten @ on_basis, self.slope * on_columns

    def _scores(self, on_basis: np.ndarray, on_columns: np.ndarray) -> np.ndarray:
        scores = self.kernel @ on_basis.astype("f4") + self.matrix @ on_columns.astype("f4")
        return scores.astype(float)
