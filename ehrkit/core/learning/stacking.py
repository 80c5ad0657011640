"""Stacked generalisation: members are weighed by their out-of-fold scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.solvers import Line
from ehrkit.core.learning.validation import CrossValidation
from ehrkit.core.models.redaction import redact

_PRIOR_TOTAL, _PRIOR_PRECISION = 0.5, 20.0
"""A normal prior on the standard deviation of the score that each member adds: an equal part of
that total. Where the folds cannot tell which is right, as in a tiny cohort, all count the same."""
_LEAST_SPREAD = 0.02
"""As a share of the outcome's. It keeps a member that learned nothing from being magnified."""


class Stack(Learner):
    """A regression on its members' scores, by the problem's loss and with no negative weight."""

    saved = ("weights", "bias")

    def __init__(
        self, members: Mapping[str, Learner], options: TuningOptions | None = None
    ) -> None:
        super().__init__(options)
        self.members, self.parts = members, list(members.values())
        self.shared_settings = [*zip(*(part.shared_settings for part in self.parts), strict=False)]

    def weighed(self) -> Iterator[tuple[Learner, float]]:
        """Each member that counts, with its weight."""
        return (each for each in zip(self.parts, self.weights, strict=True) if each[1])

    def can_learn(self, problem: Problem) -> bool:
        return bool(self.members and len(problem) and problem.folds(2))

    def fit(self, problem: Problem) -> Self:
        self.learn(problem, CrossValidation(problem, problem.folds(self.options.folds)))
        return self

    def shared_setting(self, problems: Sequence[Problem]) -> list[Any]:
        return [member.shared_setting(problems) for member in self.parts]

    def fit_with(self, problem: Problem, setting: Sequence[Any]) -> Self:
        """There are no out-of-fold scores, so the members are averaged."""
        for member, own in zip(self.parts, setting, strict=True):
            member.fit_with(problem, own)
        self.weights, self.bias = np.full(len(self.parts), 1 / len(self.parts)), np.float64(0)
        spreads = (member.score(problem.matrix).std() / len(self.parts) for member in self.parts)
        self.chosen = dict(zip(self.members, map(float, spreads), strict=True))
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        for member in self.parts:
            member.learn(problem, cv)
        scores = np.column_stack([member.out_of_fold for member in self.parts])
        sample = replace(cv.problem, matrix=scores)
        self.weights, self.bias = _regression(sample)
        # The weights too must not have seen the patients whose scores calibrate the stack.
        self.out_of_fold = np.zeros(len(sample))
        for held in cv.folds:
            line = _regression(replace(sample, weights=sample.weights * ~held))
            self.out_of_fold[held] = line.score(scores[held])
        self.chosen = dict(zip(self.members, (self.weights * scores.std(0)).tolist(), strict=True))

    def score(self, matrix: Any) -> np.ndarray:
        each = (weight * member.score(matrix) for member, weight in self.weighed())
        return sum(each, np.full(matrix.shape[0], self.bias))

    def contributions(self, matrix: Any) -> sparse.csr_array:
        each = (weight * member.contributions(matrix) for member, weight in self.weighed())
        return sum(each, sparse.csr_array(matrix.shape))

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        for member in self.parts:
            redact(member, kept, matrix, patients)


def _regression(problem: Problem) -> Line:
    """On the members' scores, which are the problem's matrix."""
    from scipy import optimize

    scores = problem.matrix
    spreads = scores.std(axis=0).clip(min=_LEAST_SPREAD * problem.response.std())
    standard = (scores - scores.mean(axis=0)) / spreads

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        stacked = values[0] + standard @ values[1:]
        excess = values[1:] - _PRIOR_TOTAL / len(spreads)
        errors, _ = problem.derivatives(stacked)
        gradient = np.append(errors.sum(), errors @ standard + _PRIOR_PRECISION * excess)
        return problem.log_loss(stacked) + _PRIOR_PRECISION * (excess @ excess) / 2, gradient

    bounds = [(None, None), *[(0, None)] * len(spreads)]
    best = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights = best[1:] / spreads
    return Line(weights, best[0] - scores.mean(axis=0) @ weights)
