"""Stacked generalisation: members are weighed by their out-of-fold scores."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import optimize, special

from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation
from ehrkit.core.models.redaction import redact

_PRIOR_MEAN, _PRIOR_PRECISION = 0.1, 20.0
"""A normal prior on the standard deviation of the log-odds that each member adds. Where the folds
cannot tell which member is right, as in a very small cohort, all count the same."""
_LEAST_SPREAD = 0.02
"""As a share of the outcome's. It keeps a member that learned nothing from being magnified."""


class Stack(Learner):
    """Logistic regression on its members' scores, with no negative weight."""

    saved = ("weights", "bias")

    def __init__(self, members: Mapping[str, Learner]) -> None:
        super().__init__()
        self.members, self.parts = members, list(members.values())

    def can_learn(self, problem: Problem) -> bool:
        return bool(self.members and len(problem) and problem.folds(2))

    def fit(self, problem: Problem) -> Self:
        self.learn(problem, CrossValidation(problem, problem.folds(self.options.folds)))
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        for member in self.parts:
            member.learn(problem, cv)
        sample = cv.problem
        scores = np.column_stack([member.out_of_fold for member in self.parts])
        spreads = scores.std(axis=0).clip(min=_LEAST_SPREAD * sample.outcome.std())
        standard = (scores - scores.mean(axis=0)) / spreads

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds, excess = values[0] + standard @ values[1:], values[1:] - _PRIOR_MEAN
            errors = sample.weights * (special.expit(log_odds) - sample.outcome)
            gradient = np.append(errors.sum(), errors @ standard + _PRIOR_PRECISION * excess)
            return sample.log_loss(log_odds) + _PRIOR_PRECISION * (excess @ excess) / 2, gradient

        bounds = [(None, None), *[(0, None)] * len(self.members)]
        best = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
        self.weights = best[1:] / spreads
        self.bias = best[0] - scores.mean(axis=0) @ self.weights
        self.out_of_fold = self.bias + scores @ self.weights
        self.chosen = dict(zip(self.members, (self.weights * scores.std(0)).tolist(), strict=True))

    def score(self, matrix: Any) -> np.ndarray:
        scores = np.column_stack([member.score(matrix) for member in self.parts])
        return self.bias + scores @ self.weights

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        for member in self.parts:
            redact(member, kept, matrix, patients)
