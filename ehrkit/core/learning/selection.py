"""Giving a learner only some of the columns: fixed ones, or those that pass a screen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.tfidf import tf_idf
from ehrkit.core.learning.validation import CrossValidation
from ehrkit.core.models.redaction import redact

_SCREEN_FLOOR = 5.0
"""Added to a score's variance, so that a column that two or three patients have does not pass."""
_PRIOR_EXAMPLES = 5.0
"""Added to both sides of a ratio of counts, so that a rare term's stays near 1."""


class OnColumns(Learner):
    """The learner reads these `columns`, each times its `scale`. A CSC matrix is the quickest.

    Given a `pivot`, the scale is an IDF and the learner reads `tf_idf`.
    """

    saved: ClassVar[tuple[str, ...]] = ("columns",)

    def __init__(
        self, learner: Learner, columns: np.ndarray, scale: np.ndarray, pivot: float | None = None
    ) -> None:
        super().__init__(learner.options)
        self.learner, self.columns, self.scale, self.pivot = learner, columns, scale, pivot
        self.parts = [learner]

    def read(self, matrix: Any, columns: np.ndarray, factors: Any = 1) -> Any:
        scale = self.scale[columns] * factors
        if isinstance(matrix, np.ndarray) and self.pivot is None and (scale == 1).all():
            return take_columns(matrix, columns)
        values = sparse.csr_array(matrix[:, columns])
        if self.pivot is not None:
            return tf_idf(values, scale, self.pivot)
        values.data *= scale[values.indices]
        return values

    def inputs(self, matrix: Any) -> Any:
        """What the fitted learner reads."""
        return self.read(matrix, self.columns)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        whole = sample = replace(problem, matrix=self.inputs(problem.matrix))
        if cv.problem is not problem:
            sample = replace(cv.problem, matrix=self.inputs(cv.problem.matrix))
        self.learner.learn(whole, replace(cv, problem=sample))
        self.out_of_fold = self.learner.out_of_fold

    def score(self, matrix: Any) -> np.ndarray:
        return self.learner.score(self.inputs(matrix))

    def contributions(self, matrix: Any) -> sparse.csr_array:
        own = self.learner.contributions(self.inputs(matrix))
        return sparse.csr_array((own.data, self.columns[own.indices], own.indptr), matrix.shape)

    @property
    def importance(self) -> np.ndarray:
        importance = np.zeros(len(self.scale))
        importance[self.columns] = self.learner.importance
        return importance

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        stay = np.flatnonzero(np.isin(self.columns, kept))
        self.columns, self.scale = kept.searchsorted(self.columns[stay]), self.scale[kept]
        redact(self.learner, stay, self.inputs(matrix), patients)


class NaiveBayesWeighted(OnColumns):
    """Counts of terms, weighted by how they tell the outcomes apart (Wang and Manning 2012).

    A term's factor is the root of the size of its log ratio of counts, found anew in each fold.
    """

    saved = ("columns", "factors")
    factors: np.ndarray

    def inputs(self, matrix: Any) -> Any:
        return self.read(matrix, self.columns, self.factors)

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        def matrix_for(training: np.ndarray) -> Any:
            seen = replace(cv.problem, weights=cv.problem.weights * training)
            return self.read(seen.matrix, self.columns, self._factors(seen))

        self.factors = self._factors(problem)
        super().learn(problem, replace(cv, matrix_for=matrix_for))

    def _factors(self, problem: Problem) -> np.ndarray:
        # For yes or no, these are each outcome's weights, scaled to the same total.
        sides = np.array([problem.residuals, -problem.residuals]).clip(min=0)
        sides *= np.count_nonzero(problem.weights) / (sides.sum(axis=1, keepdims=True) + 1e-12)
        present = sparse.csc_array(problem.matrix[:, self.columns])
        present.data = present.data.clip(max=1)
        above, below = sides @ present + _PRIOR_EXAMPLES
        return np.sqrt(np.abs(np.log(above / below))).astype(np.float32)

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        self.factors = self.factors[np.isin(self.columns, kept)]
        super().redact(kept, matrix, patients)


class Screened(OnColumns):
    """Univariate screening by score test, anew in each fold. A larger `scale` passes sooner.

    As many columns pass as there are cases, from `fewest` to ten times that, and those `always`.
    One whose scale is 0 never does.
    """

    def __init__(self, learner: Learner, scale: np.ndarray, fewest: int, always: Any = ()) -> None:
        super().__init__(learner, np.zeros(0, int), scale)
        self.fewest, self.always = fewest, np.array(always, int)
        self.shared_settings = learner.shared_settings

    def _screen(self, problem: Problem) -> Callable[[Problem], np.ndarray]:
        _, variances = column_moments(problem.matrix)
        candidates = np.setdiff1d(np.flatnonzero(self.scale), self.always)
        count = np.clip(problem.cases, self.fewest, 10 * self.fewest)

        def passing(seen: Problem) -> np.ndarray:
            residuals = seen.residuals.astype(np.float32)
            errors = np.sqrt(variances * (residuals @ residuals) + _SCREEN_FLOOR)
            z = self.scale * np.abs(residuals @ seen.matrix) / errors
            return np.union1d(
                candidates[np.argsort(-z[candidates], kind="stable")[:count]], self.always
            )

        return passing

    def fit_with(self, problem: Problem, setting: Any) -> Self:
        problem = self.weighted(problem)
        self.columns = self._screen(problem)(problem)
        narrow = replace(problem, matrix=self.inputs(problem.matrix))
        self.chosen = self.learner.fit_with(narrow, setting).chosen
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        passing = self._screen(problem)

        def matrix_for(training: np.ndarray) -> sparse.csr_array:
            seen = replace(cv.problem, weights=cv.problem.weights * training)
            return self.read(seen.matrix, passing(seen))

        self.columns = passing(problem)
        is_choice = len(self.columns) < np.count_nonzero(self.scale)
        super().learn(problem, replace(cv, matrix_for=matrix_for) if is_choice else cv)


def take_columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These ascending columns, in column order. Neighbours are not copied."""
    if len(columns) and columns[-1] - columns[0] + 1 == len(columns):
        return matrix[:, columns[0] : columns[-1] + 1]
    return matrix.T[columns].T


def column_moments(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance."""
    from sklearn.utils.sparsefuncs import mean_variance_axis

    if sparse.issparse(matrix):
        return mean_variance_axis(matrix, axis=0)
    moments = [(column.mean(dtype=float), column.var(dtype=float)) for column in matrix.T]
    return tuple(np.reshape(moments, (-1, 2)).T)
