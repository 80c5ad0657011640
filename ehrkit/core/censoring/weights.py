"""Inverse-probability-of-censoring weights (Robins and Rotnitzky) for a cohort's labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.censoring.kaplan_meier import FollowUp, Strata, still_followed
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.examples.snapshot import Snapshot
from ehrkit.core.statistics.outcomes import effective_size

CAP = 50
"""The most examples that one may stand for."""

Inputs = Callable[[], Snapshot]
"""Gives the cohort's snapshot. It is called only if enough are censored to learn from inputs."""


def censoring_weights(
    cohort: Cohort,
    inputs: Inputs,
    training: np.ndarray | None = None,
    test: np.ndarray | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Each labelled example's weight, and the `censoring` of `metrics.json`.

    They are fitted on the `training` examples, or on all. A mask covers the labelled examples and
    then the censored ones.
    """
    rows = pl.concat([cohort.table, cohort.censored])
    follow_up = FollowUp(
        days=rows["followed_days"].to_numpy(),
        lost=np.arange(rows.height) >= cohort.examples,
        patient=rows["source_id"].rank("dense").to_numpy().astype(int) - 1,
    )
    training = np.ones(rows.height, bool) if training is None else training
    method, followed = _fit(follow_up, training, inputs)
    test_method = None
    if test is not None and _lost_differently(follow_up, _capped(*followed), training, test):
        test_method, followed_in_test = _fit(follow_up, test, inputs)
        followed[:, test] = followed_in_test[:, test]
    values = _capped(*followed)[: cohort.examples]
    positive = cohort.targets.positive(cohort.labels)
    summary = {
        "method": method,
        "test_method": test_method,
        "labelled": cohort.examples,
        "censored": cohort.censored.height,
        "effective_size": effective_size(values),
        "largest_weight": float(values.max()),
        "cap": CAP,
        "capped_share": float((followed[1] < 1 / CAP).mean()),
        "prevalence": float(np.average(positive, weights=values)),
    }
    return values, summary


def prevalence(cohort: Cohort, inputs: Inputs) -> float:
    """The share of examples that would have the outcome if none were lost to follow-up."""
    return censoring_weights(cohort, inputs)[1]["prevalence"]


def _fit(follow_up: FollowUp, training: np.ndarray, inputs: Inputs) -> tuple[str, np.ndarray]:
    """The method, and the probabilities of being followed until settled and to the window's end."""
    settled = follow_up.days
    days = np.stack([settled, np.full_like(settled, settled[~follow_up.lost].max())])
    return "kaplan-meier", still_followed(follow_up, training, Strata.single(len(settled)), days)


def _capped(until_settled: np.ndarray, until_end: np.ndarray) -> np.ndarray:
    """Inverse probabilities, scaled down alike for early and late labels where they could pass CAP.

    Cutting off the largest weights alone would take weight from the negatives only, since they are
    settled last, and so inflate the risk again.
    """
    return np.minimum(CAP * until_end, 1) / until_settled


def _lost_differently(
    follow_up: FollowUp, weights: np.ndarray, training: np.ndarray, test: np.ndarray
) -> bool:
    """Whether the training patients' weights fail to make up for the test patients who were lost.

    Test patients who are chosen by date, or by the user, need not be followed as the others are.
    """
    if not test.any():
        return False
    surplus = np.bincount(follow_up.patient, np.where(follow_up.lost, 0, weights) - 1)
    expected, found = (surplus[np.unique(follow_up.patient[rows])] for rows in (training, test))
    error = expected.std() * np.sqrt(1 / len(expected) + 1 / len(found))
    return bool(abs(found.mean() - expected.mean()) > 3 * error)
