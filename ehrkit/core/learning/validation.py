"""Choosing a hyperparameter by cross-validation within the training patients."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ehrkit.core.learning.problem import Problem


def log_loss(problem: Problem, scores: np.ndarray) -> float:
    return problem.log_loss(scores)


def rank_loss(problem: Problem, scores: np.ndarray) -> float:
    return problem.rank_loss(scores)


class Candidate(NamedTuple):
    setting: Any
    loss: float
    out_of_fold: Any = None
    """Each example's score from the fold that did not train on it."""


def best_of(candidates: Iterable[Candidate], patience: int = 2) -> Candidate:
    """The one with the lowest loss. The search stops early once `patience` in a row are worse.

    Give them lazily, from simple to flexible: the latter cost most, and ties go to the former.
    """
    tried: list[Candidate] = []
    for candidate in candidates:
        tried.append(candidate)
        best = min(tried, key=lambda each: each.loss)
        if all(recent.loss > best.loss for recent in tried[-patience:]):
            break
    return best


@dataclass(frozen=True, eq=False)
class CrossValidation:
    problem: Problem
    folds: list[np.ndarray]
    """Masks of the examples held out. There are none if tuning is off or cannot be done."""
    matrix_for: Callable[[np.ndarray], Any] | None = None
    """Each fold's own matrix, given the mask of its training examples."""

    def splits(self) -> Iterator[tuple[Problem, Problem]]:
        """For each fold: what to fit on, and what to score."""
        for held in self.folds:
            matrix = self.matrix_for(~held) if self.matrix_for else self.problem.matrix
            problem = replace(self.problem, matrix=matrix)
            yield problem.take(~held), problem.take(held)

    def search(
        self,
        settings: Iterable[Any],
        path: Callable[[Problem, Any], Iterable[np.ndarray]],
        loss: Callable[[Problem, np.ndarray], float] = log_loss,
        patience: int = 2,
    ) -> Candidate:
        """The best setting. `path(train, matrix)` gives the matrix's scores under each in turn."""
        folds = [(held, iter(path(train, held.matrix))) for train, held in self.splits()]

        def judged(setting: Any) -> Candidate:
            out_of_fold, total = np.zeros(len(self.problem)), 0.0
            for rows, (held, scores) in zip(self.folds, folds, strict=True):
                out_of_fold[rows] = next(scores)
                total += loss(held, out_of_fold[rows])
            return Candidate(setting, total, out_of_fold)

        return best_of(map(judged, settings), patience)
