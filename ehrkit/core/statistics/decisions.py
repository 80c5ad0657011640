"""Metrics of yes-or-no and of class decisions. Each name means what it means in scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap, ratio
from ehrkit.core.statistics.estimates import SCORE, Estimate, Metrics, mean_of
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
        return Estimate(ratio(self.hits, self.actual), self.actual_patients, SCORE)

    @property
    def precision(self) -> Estimate:
        return Estimate(ratio(self.hits, self.decided), self.decided_patients, SCORE)

    @property
    def f1(self) -> Estimate:
        f1 = ratio(2 * self.hits, self.actual + self.decided)
        return Estimate(f1, max(self.actual_patients, self.decided_patients), SCORE)

    def macro_terms(self, counted: np.ndarray) -> Metrics:
        """Its part in the macro averages, in the rounds `counted`. What is undefined scores 0."""
        parts = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {
            f"macro_{name}": replace(
                part, values=np.where(counted, np.nan_to_num(part.values), np.nan)
            )
            for name, part in parts.items()
        }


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


def decision_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    if outcomes.score.shape[1] > 1:
        averages = _f1_metrics(_tally(outcomes, bootstrap))
        return {"accuracy": averages["micro_f1"]} | averages
    tallies = _tally(outcomes, bootstrap, at_threshold=(False, True))
    metrics = {}
    for suffix, (negative, positive) in (("", tallies[:2]), ("_at_threshold", tallies[2:])):
        metrics[f"sensitivity{suffix}"] = positive.recall
        metrics[f"specificity{suffix}"] = negative.recall
        metrics[f"precision{suffix}"] = positive.precision
    averages = _f1_metrics(tallies[:2])
    return metrics | {"f1": tallies[1].f1, "accuracy": averages["micro_f1"]} | averages


def pooled_f1_metrics(
    targets: Sequence[tuple[Sequence[str], Outcomes]], bootstrap: Bootstrap
) -> Metrics:
    """The scores of several targets together, each given with the names of its classes."""
    tallies = [_tally(outcomes, bootstrap) for _, outcomes in targets]
    by_name: dict[str, Tally] = {}
    for (classes, _), counts in zip(targets, tallies, strict=True):
        for name, count in zip(classes, counts, strict=True):
            by_name[name] = by_name[name] + count if name in by_name else count
    # The overall scores of the i2b2 challenge, and of the HAN paper.
    metrics = {f"pooled_{name}": each for name, each in _f1_metrics([*by_name.values()]).items()}
    metrics["mean_macro_f1"] = Estimate.mean([_f1_metrics(each)["macro_f1"] for each in tallies])
    if any(len(classes) > 2 for classes, _ in targets):
        return metrics
    # Several yes-or-no labels: the negative classes count in no average.
    terms = [yes.macro_terms(no.actual + yes.actual > 0) for no, yes in tallies]
    first, *others = (yes for _, yes in tallies)
    return (
        metrics
        | mean_of(terms)
        | {
            "micro_f1": sum(others, first).f1,
            "accuracy": _subset_accuracy([outcomes for _, outcomes in targets], bootstrap),
        }
    )


def _tally(
    outcomes: Outcomes, bootstrap: Bootstrap, at_threshold: Sequence[bool] = (False,)
) -> list[Tally]:
    """The counts of each class, for each way of deciding."""
    has, given = np.hstack([np.stack(_decided(outcomes, way)) for way in at_threshold])
    sums = bootstrap.sums(np.stack([has & given, has, given]) * outcomes.weight, outcomes.patient)
    patients = (map(outcomes.count_patients, rows) for rows in (has, given))
    return [Tally(*counts) for counts in zip(*sums, *patients, strict=True)]


def _f1_metrics(tallies: Sequence[Tally]) -> Metrics:
    """Macro averages leave out a class that is neither true nor decided for anyone."""
    terms = [each.macro_terms(each.actual + each.decided > 0) for each in tallies]
    return mean_of(terms) | {"micro_f1": sum(tallies[1:], tallies[0]).f1}


def _subset_accuracy(targets: Sequence[Outcomes], bootstrap: Bootstrap) -> Estimate:
    """The share of examples whose known labels are all decided rightly."""
    example, patient, weight = (
        np.concatenate([getattr(rows, name) for rows in targets])
        for name in ("example", "patient", "weight")
    )
    wrong = np.concatenate([np.not_equal(*_decided(rows, False))[1] for rows in targets])
    _, first, position = np.unique(example, return_index=True, return_inverse=True)
    right, patient, weight = np.bincount(position, wrong) == 0, patient[first], weight[first]
    shares = ratio(*bootstrap.sums(np.stack([right * weight, weight]), patient))
    return Estimate(shares, len(np.unique(patient)), SCORE)
