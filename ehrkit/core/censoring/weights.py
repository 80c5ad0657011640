"""Inverse-probability-of-censoring weights (Robins and Rotnitzky) for a cohort's labels."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.censoring.kaplan_meier import FollowUp, Strata, still_followed
from ehrkit.core.cohorts.cohort import Cohort
from ehrkit.core.examples.snapshot import Snapshot
from ehrkit.core.statistics.outcomes import effective_size

log = logging.getLogger(__name__)

CAP = 50
"""The most examples that one may stand for."""
FEWEST_LOSSES = 50
"""Fewer cannot show who is lost."""
LEAST_LOSS = 0.01
"""Whoever they are, a smaller share cannot move a risk by a percentage point."""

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
    positive = cohort.targets.positive(cohort.labels)
    follow_up = FollowUp(
        days=rows["followed_days"].fill_null(0).to_numpy(),
        lost=np.arange(rows.height) >= cohort.examples,
        patient=rows["source_id"].rank("dense").to_numpy().astype(int) - 1,
        positive=np.pad(positive, (0, cohort.censored.height)),
    )
    training = np.ones(rows.height, bool) if training is None else training
    window = _window(follow_up.days[: cohort.examples], positive)
    method, followed = _fit(follow_up, training, window, inputs)
    test_method = None
    if test is not None and _lost_differently(follow_up, _capped(*followed), training, test):
        test_method, followed_in_test = _fit(follow_up, test, window, inputs)
        followed[:, test] = followed_in_test[:, test]
    values = _capped(*followed)[: cohort.examples]
    summary = {
        "method": method,
        "test_method": test_method,
        "labelled": cohort.examples,
        "censored": cohort.censored.height,
        "effective_size": effective_size(values),
        "largest_weight": float(values.max()),
        "cap": CAP,
        "capped_share": float((followed[1] < 1 / CAP).mean()),
        "prevalence": float(np.average(positive, weights=values))
        if cohort.targets.has_positives
        else None,
    }
    return values, summary


def prevalence(cohort: Cohort, inputs: Inputs) -> float:
    """The share of examples that would have the outcome if none were lost to follow-up."""
    return censoring_weights(cohort, inputs)[1]["prevalence"]


def _window(settled: np.ndarray, positive: np.ndarray) -> float:
    """The usual length of the window. A death ends one early, and months differ in length."""
    return float(
        np.quantile(settled if positive.all() else settled[~positive], 0.9, method="lower")
    )


def _fit(
    follow_up: FollowUp, training: np.ndarray, window: float, inputs: Inputs
) -> tuple[str, np.ndarray]:
    """The method, and the probabilities of being followed until settled and to the window's end."""
    strata, losses = None, (follow_up.lost & training).sum()
    if losses >= max(FEWEST_LOSSES, LEAST_LOSS * training.sum()):
        from ehrkit.core.censoring.hazard import hazard_strata

        log.info(f"Learning who is lost to follow-up, from {losses:,} censored examples.")
        strata = hazard_strata(follow_up, training, inputs())
    # The estimate is undefined beyond the last label that was settled.
    last = follow_up.days[training & ~follow_up.lost].max(initial=0)
    days = np.stack([follow_up.days, np.full_like(follow_up.days, window)]).clip(max=last)
    followed = still_followed(follow_up, training, strata or Strata.single(len(training)), days)
    return "hazard" if strata else "kaplan-meier", followed


def _capped(until_settled: np.ndarray, until_end: np.ndarray) -> np.ndarray:
    """Inverse probabilities, scaled down alike for early and late labels where they could pass CAP.

    Cutting off the largest weights alone would take weight from the negatives only, since they are
    settled last, and so inflate the risk again. Examples like whom nobody is followed to the end
    get next to no weight.
    """
    return np.minimum(np.minimum(CAP * until_end, 1) / until_settled.clip(1e-4), CAP)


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
