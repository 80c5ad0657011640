"""Cross-validation within the training patients."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.options import TuningOptions

Candidate = TypeVar("Candidate")

_FEWEST_SAMPLED = 200
"""A sample keeps at least this many patients of a rare class, or all of them."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """A sample of a problem, and for each fold a mask of the examples that it holds out."""

    sample: Problem
    folds: list[np.ndarray]
    """Empty if tuning is off, or a class has a single patient."""

    @classmethod
    def of(cls, problem: Problem, options: TuningOptions) -> "Tuning":
        if not options.tune:
            return cls(problem, [])
        sample = sample_of(problem, options.tuning_examples)
        return cls(sample, held_out_masks(sample, options.folds))

    def splits(self) -> Iterable[tuple[Problem, Problem]]:
        """For each fold: what to fit on, and what to score."""
        return ((self.sample.take(~held), self.sample.take(held)) for held in self.folds)

    @property
    def summary(self) -> str:
        return f"{len(self.folds)} folds of {len(self.sample):,} examples" if self.folds else "no"


def held_out_masks(problem: Problem, folds: int) -> list[np.ndarray]:
    """Folds that keep a patient's examples together, and each hold both classes."""
    owners, strata, order = _line_up(problem)
    folds = min(folds, (strata < 2).sum(), (strata > 0).sum())
    if folds < 2:
        return []
    fold = np.argsort(order) % folds
    return [fold[owners] == number for number in range(folds)]


def sample_of(problem: Problem, examples: int) -> Problem:
    """Whole patients, with about this many examples between them."""
    owners, strata, order = _line_up(problem)
    share = examples / len(problem)
    fewest = min(_FEWEST_SAMPLED, max(int(share * len(strata) / 4), 2))
    kept = np.zeros(len(strata), bool)
    for stratum in range(3):
        members = order[strata[order] == stratum]
        kept[members[: max(round(share * len(members)), fewest)]] = True
    return problem.take(kept[owners])


def _line_up(problem: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each example's patient; each patient's stratum; the patients, shuffled within strata.

    The strata are all negative (0), mixed (1) and all positive (2). In that order the patients
    who have a given class stand together, so dealing them out gives every fold its share.
    """
    _, owners, examples = np.unique(problem.patients, return_inverse=True, return_counts=True)
    positives = np.bincount(owners, problem.positive)
    strata = (positives > 0).astype(int) + (positives == examples)
    shuffled = np.random.default_rng(problem.seed).permutation(len(strata))
    return owners, strata, np.lexsort((shuffled, strata))


def descend(
    candidates: Iterable[Candidate], loss: Callable[[Candidate], float], patience: int = 2
) -> tuple[Candidate, float]:
    """The best candidate and its loss, trying them in order until some in a row are worse.

    Candidates run from simple to flexible: the latter cost most, and ties go to the former.
    """
    tried: list[tuple[Candidate, float]] = []
    for candidate in candidates:
        tried.append((candidate, loss(candidate)))
        best = min(tried, key=lambda pair: pair[1])
        if all(recent > best[1] for _, recent in tried[-patience:]):
            break
    return best


def auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    """Without scikit-learn's checks of its inputs, which would outweigh a small fit."""
    negatives = np.sort(scores[~positive])
    beaten = sum(np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float(np.mean(beaten) / (2 * len(negatives)))
