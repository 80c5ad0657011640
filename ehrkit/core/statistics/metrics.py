"""How well the scores of classes rank, and how good their probabilities are."""

import numpy as np
from scipy.special import logit

from ehrkit.core.statistics import decisions
from ehrkit.core.statistics.bootstrap import Bootstrap, Estimate, Metrics, mean_of
from ehrkit.core.statistics.logistic import fit_logistic, short_of_certain
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.ranking import areas


def class_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    metrics, tallies = headline_metrics(outcomes, bootstrap), decisions.tally(outcomes, bootstrap)
    if len(tallies) == 2:
        at_threshold = decisions.tally(outcomes, bootstrap, at_threshold=True)
        metrics |= _calibration_metrics(outcomes, bootstrap)
        metrics |= decisions.binary_metrics(tallies)
        metrics |= decisions.binary_metrics(at_threshold, "_at_threshold")
    return metrics | decisions.f1_metrics(tallies)


def headline_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    """AUROC, AUPRC and Brier score: within each split, then averaged over the splits.

    Each class of a multi-class target is ranked against the rest, and the classes are averaged.
    """
    splits, classes = outcomes.by_split(), []
    for column, events in enumerate(outcomes.truth.T):
        ranked = [
            areas(
                rows.score[:, column], rows.truth[:, column], rows.patient, rows.weight, bootstrap
            )
            for rows in splits
        ]
        ranked = [both for both in ranked if np.isfinite(both[0, 0])]
        auroc, auprc = np.mean(ranked, axis=0) if ranked else [bootstrap.undefined] * 2
        having = outcomes.count_patients(events)
        auprc = _corrected(auprc, min(having, events.sum() / max(len(splits), 1)))
        classes.append(
            {
                # A patient's share of pairs won varies less than a yes or no, so counts double.
                "auroc": Estimate.bounded(auroc, 2 * outcomes.count_rarer(events)),
                "auprc": Estimate.bounded(auprc, having),
            }
        )
    briers = [_brier(split, bootstrap) for split in splits] or [bootstrap.undefined]
    brier = Estimate.bounded(np.mean(briers, axis=0), outcomes.count_patients())
    return mean_of(classes) | {"brier": brier}


def _calibration_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    """A binary target's calibration slope, and its intercept with the slope held at 1."""
    log_odds, events = logit(short_of_certain(outcomes.probability[:, 0])), outcomes.truth[:, 0]
    ones = np.ones_like(log_odds)

    def coefficient(columns: list[np.ndarray], offset: np.ndarray | float) -> Estimate:
        fitted, influence = fit_logistic(np.stack(columns), events, outcomes.weight, offset)
        moved = bootstrap.sums(influence[0], outcomes.patient)
        return Estimate(fitted[0] + moved - moved[0])

    slope = intercept = Estimate(bootstrap.undefined)
    if events.any() and not events.all():
        intercept = coefficient([ones], log_odds)
        positive, negative = log_odds[events], log_odds[~events]
        # Unless the outcomes overlap, the best slope is infinite.
        if positive.min() < negative.max() and negative.min() < positive.max():
            slope = coefficient([log_odds - log_odds.mean(), ones], 0.0)
    return {"calibration_slope": slope, "calibration_intercept": intercept}


def _corrected(auprc: np.ndarray, events_per_split: float) -> np.ndarray:
    """With few events, the rounds of average precision lie too high and too close together.

    The value exceeds the truth by about twice as much as the rounds exceed the value. That factor
    and the widening were set by simulation (`benchmarks.coverage`); both fade as events grow.
    """
    value, rounds = auprc[0], auprc[1:]
    if not len(rounds):
        return auprc
    # In ratios, since a low average precision can rise far more easily than it can fall.
    centre = value * (value / rounds.mean()) ** 2
    widening = 1 + 1.3 / np.sqrt(max(events_per_split, 1))
    return np.append(value, np.minimum(centre * (rounds / rounds.mean()) ** widening, 1))


def _brier(outcomes: Outcomes, bootstrap: Bootstrap) -> np.ndarray:
    errors = ((outcomes.probability - outcomes.truth) ** 2).sum(axis=1)
    if outcomes.truth.shape[1] > 1:
        errors /= 2  # Every error counts twice, as a missed class and as a false one.
    return outcomes.mean(errors, bootstrap)
