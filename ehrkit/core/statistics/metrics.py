"""How well one split's scores of classes rank, and how good its probabilities are."""

import numpy as np
from scipy.special import logit

from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.decisions import decision_metrics
from ehrkit.core.statistics.estimates import LOSS, Estimate, Metrics, mean_of
from ehrkit.core.statistics.logistic import fit_logistic, short_of_certain
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.ranking import ranking_metrics


def class_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    metrics = headline_metrics(outcomes, bootstrap)
    if outcomes.score.shape[1] == 1:
        metrics |= _calibration_metrics(outcomes, bootstrap)
    return metrics | decision_metrics(outcomes, bootstrap)


def headline_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    """AUROC, AUPRC and Brier score. Of three or more classes, each is ranked against the rest."""
    classes = [
        ranking_metrics(score, events, outcomes.patient, outcomes.weight, bootstrap)
        for score, events in zip(outcomes.score.T, outcomes.truth.T, strict=True)
    ]
    errors = ((outcomes.probability - outcomes.truth) ** 2).sum(axis=1)
    # Among several classes an error counts twice, as a missed class and as a false one.
    scale = LOSS._replace(high=2.0) if len(classes) > 1 else LOSS
    return mean_of(classes) | {"brier": outcomes.mean_loss(errors, scale, bootstrap)}


def _calibration_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    """A binary target's calibration slope, and its intercept with the slope held at 1.

    Each round takes one Newton step from the plain fit: the one-step bootstrap.
    """
    log_odds, events = logit(short_of_certain(outcomes.probability[:, 0])), outcomes.truth[:, 0]
    metrics = dict.fromkeys(
        ("calibration_slope", "calibration_intercept"), Estimate(bootstrap.undefined)
    )
    if events.all() or not events.any():
        return metrics
    ones, positive, negative = np.ones_like(log_odds), log_odds[events], log_odds[~events]
    fits = {"calibration_intercept": fit_logistic(ones[None], events, outcomes.weight, log_odds)}
    # Unless the outcomes overlap, the best slope is infinite.
    if positive.min() < negative.max() and negative.min() < positive.max():
        columns = np.stack([log_odds - log_odds.mean(), ones])
        fits["calibration_slope"] = fit_logistic(columns, events, outcomes.weight)
    influences = np.stack([influence[0] for _, influence in fits.values()])
    rarer = min(outcomes.count_patients(events), outcomes.count_patients(~events))
    for name, moved in zip(fits, bootstrap.sums(influences, outcomes.patient), strict=True):
        metrics[name] = Estimate(fits[name][0][0] + moved - moved[0], rarer)
    return metrics
