"""Scores of the class that a model decides on: sensitivity, specificity, precision and F1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap, Estimate, Metrics, mean_of, ratio
from ehrkit.core.statistics.outcomes import Outcomes


@dataclass(frozen=True)
class Tally:
    """The rounds of one class's counts."""

    hits: np.ndarray
    actual: np.ndarray
    decided: np.ndarray
    actual_patients: int
    decided_patients: int

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    @property
    def recall(self) -> Estimate:
        return Estimate.bounded(ratio(self.hits, self.actual), self.actual_patients)

    @property
    def precision(self) -> Estimate:
        return Estimate.bounded(ratio(self.hits, self.decided), self.decided_patients)

    @property
    def f1(self) -> Estimate:
        f1 = ratio(2 * self.hits, self.actual + self.decided)
        return Estimate.bounded(f1, max(self.actual_patients, self.decided_patients))


def _decided(outcomes: Outcomes, at_threshold: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which class each row has, and which it is given, both of shape (classes, rows).

    Of two classes it is given the positive one from a risk of 0.5 up, or from its threshold; with
    no threshold, it has and is given none. Of more classes, it is given the best scored.
    """
    width = outcomes.score.shape[1]
    classes = np.arange(max(width, 2))[:, None]
    if width > 1:
        return outcomes.label == classes, outcomes.score.argmax(axis=1) == classes
    cut = outcomes.threshold if at_threshold else 0.5
    given, counted = outcomes.probability[:, 0] >= cut, np.isfinite(cut)
    return (outcomes.label == classes) & counted, (given == classes) & counted


def confusion(outcomes: Outcomes, at_threshold: bool = False) -> list[list[int]]:
    """Weighted counts, rounded: a row for each true class and a column for each decided one."""
    has, given = _decided(outcomes, at_threshold)
    return ((has * outcomes.weight) @ given.T).round().astype(int).tolist()


def confusions(outcomes: Outcomes) -> dict[str, Any]:
    """The confusion matrices, and the mean of the splits' thresholds."""
    cuts = outcomes.threshold[np.unique(outcomes.split, return_index=True)[1]]
    chosen = np.isfinite(cuts).any()
    return {
        "confusion": confusion(outcomes),
        "threshold": float(np.nanmean(cuts)) if chosen else None,
        "confusion_at_threshold": confusion(outcomes, at_threshold=True) if chosen else None,
    }


def tally(outcomes: Outcomes, bootstrap: Bootstrap, at_threshold: bool = False) -> list[Tally]:
    """The counts of each class."""
    has, given = _decided(outcomes, at_threshold)
    sums = bootstrap.sums(np.stack([has & given, has, given]) * outcomes.weight, outcomes.patient)
    patients = (map(outcomes.count_patients, rows) for rows in (has, given))
    return [Tally(*counts) for counts in zip(*sums, *patients, strict=True)]


def binary_metrics(tallies: list[Tally], suffix: str = "") -> Metrics:
    negative, positive = tallies
    return {
        f"sensitivity{suffix}": positive.recall,
        f"specificity{suffix}": negative.recall,
        f"precision{suffix}": positive.precision,
    }


def f1_metrics(tallies: Sequence[Tally]) -> Metrics:
    """Macro averages leave out a class that is neither true nor decided for anyone.

    A class that is only true, or only decided, scores 0 in all three.
    """
    classes = [
        {
            "macro_precision": each.precision if each.decided_patients else each.f1,
            "macro_recall": each.recall if each.actual_patients else each.f1,
            "macro_f1": each.f1,
        }
        for each in tallies
    ]
    return mean_of(classes) | {"micro_f1": sum(tallies[1:], tallies[0]).f1}


def pooled_f1_metrics(
    targets: Sequence[tuple[Sequence[str], Outcomes]], bootstrap: Bootstrap
) -> Metrics:
    """The overall score of the i2b2 challenge: targets are pooled by the names of their classes."""
    pooled: dict[str, Tally] = {}
    for classes, outcomes in targets:
        for name, counts in zip(classes, tally(outcomes, bootstrap), strict=True):
            pooled[name] = pooled[name] + counts if name in pooled else counts
    return {f"pooled_{name}": value for name, value in f1_metrics([*pooled.values()]).items()}
