"""How well one split's risks foretell the time to an event, under right censoring.

A cause is 0 where follow-up ended, 1 for the event, and 2 for a competing death.
"""

import numpy as np
from scipy.special import ndtri

from ehrkit.core.statistics.bootstrap import Bootstrap, ratio
from ehrkit.core.statistics.concordance import concordance
from ehrkit.core.statistics.estimates import LOSS, SCORE, Estimate, Metrics, Scale
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.ranking import ranking_metrics


def c_index(outcomes: Outcomes, bootstrap: Bootstrap) -> Estimate:
    """Harrell's. Those who died without the event are known never to have it, as in Wolbers'."""
    days, cause = outcomes.label.T
    days, events = np.where(cause == 2, np.inf, days), cause == 1
    rounds = concordance(
        outcomes.score[:, 0], days, events, outcomes.patient, outcomes.weight, bootstrap
    )
    return Estimate(rounds, outcomes.count_patients(events), SCORE)


def survival_metrics(outcomes: Outcomes, times: np.ndarray, bootstrap: Bootstrap) -> Metrics:
    """`outcomes.probability` holds the risks at `times`, of which the last is the horizon.

    Those whose state at a time is known stand for the censored, by Graf's weights. These come from
    the scored patients, and are the same in every round.
    """
    days, cause = outcomes.label.T
    # Whoever was followed to the horizon is known to be free of the event there.
    days = np.where((cause == 0) & (days >= times[-1]), np.inf, days)
    steps, followed = _still_followed(days, cause, outcomes.weight)
    # An event is seen even if others are censored that day, so it takes the curve's left limit.
    at_times, before_end = (
        followed[np.searchsorted(steps, *where)] for where in ((times, "right"), (days, "left"))
    )
    ended = (days[:, None] <= times) & (cause > 0)[:, None]
    # NaN once everybody has been censored, which leaves each metric undefined from then on.
    at_times = np.where(at_times > 0, at_times, np.nan)
    stands_for = np.where(ended, 1 / before_end[:, None], (days[:, None] > times) / at_times)
    cases, risk = ended & (cause == 1)[:, None], outcomes.probability[:, -1]
    errors = stands_for * (outcomes.probability - cases) ** 2
    integrated = np.trapezoid(errors, times) / (times[-1] - times[0])

    known = (stands_for[:, -1] > 0) & (at_times[-1] > 0)
    weights = (outcomes.weight * stands_for[:, -1])[known]
    ranked = ranking_metrics(
        risk[known], cases[known, -1], outcomes.patient[known], weights, bootstrap
    )
    observed = outcomes.mean(cases[:, -1] / before_end * np.sign(at_times[-1]), bootstrap)
    having = outcomes.count_patients(cases[:, -1])
    return {
        "c_index": c_index(outcomes, bootstrap),
        "integrated_brier": outcomes.mean_loss(integrated, LOSS, bootstrap),
        "auroc_at_horizon": ranked["auroc"],
        "brier_at_horizon": outcomes.mean_loss(errors[:, -1], LOSS, bootstrap),
        "observed_to_expected": Estimate(
            ratio(observed, outcomes.mean(risk, bootstrap)), having, Scale(0.0, np.inf)
        ),
    }


def aalen_johansen(
    days: np.ndarray, cause: np.ndarray, at: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The event's cumulative incidence by the days `at`, and the ends of its 95% interval.

    Without competing deaths it is one minus Kaplan-Meier, with Greenwood's variance. The interval
    is on the log-log scale. All three are NaN once the last example has been censored.
    """
    steps, at_risk, (censored, events, deaths) = _life_table(days, cause, weights)
    ended = events + deaths
    free = np.append(1, (1 - ended / at_risk).cumprod())[:-1]
    risk = (free * events / at_risk).cumsum()
    # The delta method, with each square of (risk now - risk then) multiplied out.
    greenwood = np.nan_to_num(ratio(ended, at_risk * (censored + np.append(at_risk[1:], 0))))
    cross, own = free * events / at_risk**2, free**2 * events * (at_risk - events) / at_risk**3
    variance = (
        risk**2 * greenwood.cumsum()
        - 2 * risk * (greenwood * risk + cross).cumsum()
        + (greenwood * risk**2 + 2 * cross * risk + own).cumsum()
    )
    place = np.searchsorted(steps, at, "right")
    risk, variance = np.append(0, risk)[place].clip(0, 1), np.append(0, variance)[place].clip(0)
    if not len(steps) or censored[-1]:
        risk = np.where(np.asarray(at) > steps.max(initial=-1), np.nan, risk)
    inside = np.where((risk > 0) & (risk < 1 - 1e-12), 1 - risk, 0.5)
    power = np.exp(ndtri(0.975) * np.sqrt(variance) / (inside * -np.log(inside)))
    return risk, 1 - (1 - risk) ** (1 / power), 1 - (1 - risk) ** power


def _life_table(
    days: np.ndarray, cause: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct days; the weight at risk on each; and, by cause, the weight that leaves."""
    steps, step = np.unique(days, return_inverse=True)
    leaving = np.bincount(3 * step + cause.astype(int), weights, 3 * len(steps)).reshape(-1, 3).T
    return steps, leaving.sum(axis=0)[::-1].cumsum()[::-1], leaving


def _still_followed(
    days: np.ndarray, cause: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reverse Kaplan-Meier, from 1 and then after each distinct day. Events precede censoring."""
    steps, at_risk, (censored, _, _) = _life_table(days, cause, weights)
    staying = np.append(at_risk[1:], 0)[: len(steps)]
    return steps, np.append(1, np.nan_to_num(ratio(staying, staying + censored), nan=1).cumprod())
