"""Giving a learner only some of the columns: fixed ones, or those that pass a screen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.tfidf import tf_idf
from ehrkit.core.learning.validation import CrossValidation
from ehrkit.core.models.redaction import redact

_SCREEN_FLOOR = 5.0
"""Added to a score's variance, so that a column that two or three patients have does not pass."""


class OnColumns(Learner):
    """The learner reads these `columns`, each times its `scale`. A CSC matrix is the quickest.

    Given a `pivot`, the scale is an IDF and the learner reads `tf_idf`.
    """

    saved = ("columns",)

    def __init__(
        self, learner: Learner, columns: np.ndarray, scale: np.ndarray, pivot: float | None = None
    ) -> None:
        super().__init__(learner.options)
        self.learner, self.columns, self.scale, self.pivot = learner, columns, scale, pivot
        self.parts = [learner]

    def read(self, matrix: Any, columns: np.ndarray) -> sparse.csr_array:
        values, scale = sparse.csr_array(matrix[:, columns]), self.scale[columns]
        if self.pivot is not None:
            return tf_idf(values, scale, self.pivot)
        values.data *= scale[values.indices]
        return values

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        whole, sample = (
            replace(each, matrix=self.read(each.matrix, self.columns))
            for each in (problem, cv.problem)
        )
        self.learner.learn(whole, replace(cv, problem=sample))
        self.out_of_fold = self.learner.out_of_fold

    def score(self, matrix: Any) -> np.ndarray:
        return self.learner.score(self.read(matrix, self.columns))

    @property
    def importance(self) -> np.ndarray:
        importance = np.zeros(len(self.scale))
        importance[self.columns] = self.learner.importance
        return importance

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        stay = np.flatnonzero(np.isin(self.columns, kept))
        self.columns, self.scale = kept.searchsorted(self.columns[stay]), self.scale[kept]
        redact(self.learner, stay, self.read(matrix, self.columns), patients)


class Screened(OnColumns):
    """Univariate screening by score test, anew in each fold. A larger `scale` passes sooner.

    As many columns pass as there are cases, from `fewest` to ten times that, and those `always`.
    """

    def __init__(self, learner: Learner, scale: np.ndarray, fewest: int, always: Any = ()) -> None:
        super().__init__(learner, np.zeros(0, int), scale)
        self.fewest, self.always = fewest, np.array(always, int)
        self.shared_settings = learner.shared_settings

    def _screen(self, problem: Problem) -> Callable[[Problem], np.ndarray]:
        _, variances = mean_variance_axis(problem.matrix, axis=0)
        count = np.clip(problem.cases, self.fewest, 10 * self.fewest)

        def passing(seen: Problem) -> np.ndarray:
            residuals = seen.residuals.astype(np.float32)
            errors = np.sqrt(variances * (residuals @ residuals) + _SCREEN_FLOOR)
            z = self.scale * np.abs(residuals @ seen.matrix) / errors
            return np.union1d(np.argsort(-z, kind="stable")[:count], self.always)

        return passing

    def fit_with(self, problem: Problem, setting: Any) -> Self:
        self.columns = self._screen(problem)(problem)
        narrow = replace(problem, matrix=self.read(problem.matrix, self.columns))
        self.chosen = self.learner.fit_with(narrow, setting).chosen
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        passing = self._screen(problem)

        def matrix_for(training: np.ndarray) -> sparse.csr_array:
            seen = replace(cv.problem, weights=cv.problem.weights * training)
            return self.read(seen.matrix, passing(seen))

        self.columns = passing(problem)
        super().learn(problem, replace(cv, matrix_for=matrix_for))
