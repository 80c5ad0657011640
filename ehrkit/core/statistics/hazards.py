"""From log hazard ratios to risks: Breslow's baseline, and the cumulative incidence function.

A score is an example's log hazard ratio in one interval of time, which includes its end.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from ehrkit.core.statistics.regression import beyond_noise

_WIDEST = 30.0
"""The largest log hazard ratio. Beyond it, risks are 0 or 1 anyway."""
_STEPS = 200
"""Competing hazards are taken to keep their ratio within each of this many steps."""
_LEAST_SLOPE = 0.01
"""Recalibration keeps the order of the patients."""

Curve = dict[str, Any]


class Followed(NamedTuple):
    """Examples as one cause's hazard sees them."""

    scores: np.ndarray
    """Of shape (examples, intervals)."""
    days: np.ndarray
    struck: np.ndarray
    """Whether this cause ended the days."""
    ended: np.ndarray
    """Whether any cause did."""
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Followed":
        return Followed(*(array[rows] for array in self))


def fit_hazard(training: Followed, validation: Followed, edges: np.ndarray) -> Curve:
    """The training patients' baseline. Validation patients mend its slope and level, if need be."""
    training, validation = (
        rows.take(np.argsort(rows.days, kind="stable")) for rows in (training, validation)
    )
    slope = _slope(validation, edges)
    centres = np.median(training.scores, axis=0) if len(training.days) else np.zeros(len(edges) - 1)
    curve: Curve = {"slope": slope, "centres": centres.tolist()}
    days, steps = _breslow(training, _ratios(curve, training.scores), edges)
    curve |= {"days": days.tolist(), "cumulative": steps.cumsum().tolist()}
    levels = _levels(curve, validation, edges)
    method = "breslow" if slope == 1 and (levels == 1).all() else "recalibrated breslow"
    cumulative = (steps * levels[_interval(days, edges)]).cumsum()
    return curve | {"method": method, "cumulative": cumulative.tolist()}


def smoothed(curve: Curve, edges: np.ndarray) -> Curve:
    """The baseline as a line through a few fixed days, which shows nobody's own day of an event."""
    days = np.unique([*edges, *(edges[1:] + edges[:-1]) / 2])
    cumulative = np.append(0, _baseline(curve, days[1:]))
    return curve | {"days": days.tolist(), "cumulative": cumulative.tolist(), "smooth": True}


def cumulative_incidence(
    curves: list[Curve], scores: np.ndarray, edges: np.ndarray, days: np.ndarray
) -> np.ndarray:
    """The first cause's risk by each of `days`, of shape (examples, days)."""
    each = zip(curves, np.split(scores, len(curves), axis=1), strict=True)
    ratios = np.stack([_ratios(curve, own).T for curve, own in each], axis=1)
    ends = edges[1:]
    if len(curves) > 1 and len(every := np.sort([d for one in curves for d in one["days"]])):
        ends = np.union1d(ends, every[:: -(-len(every) // _STEPS)])

    def advance(risk: Any, log_free: Any, start: float, end: float) -> tuple[Any, Any]:
        steps = np.diff([_baseline(curve, np.array([start, end])) for curve in baselines])
        hazards = ratios[_interval(end, edges)] * steps
        total = hazards.sum(axis=0)
        share = np.divide(hazards[0], total, out=np.zeros_like(total), where=total > 0)
        return risk - np.exp(log_free) * np.expm1(-total) * share, log_free - total

    baselines = [
        one | {key: np.array(one[key]) for key in ("days", "cumulative")} for one in curves
    ]
    risks, state, start = np.empty((len(scores), len(days))), (0.0, 0.0), -1.0
    for end in ends:
        # The asked days branch off, so that a risk does not depend on what else is asked for.
        for column in np.flatnonzero((days > start) & (days <= end)):
            risks[:, column] = advance(*state, start, days[column])[0]
        state, start = advance(*state, start, end), end
    return risks.clip(0, 1)


def _interval(days: Any, edges: np.ndarray) -> Any:
    return np.searchsorted(edges[1:-1], days)


def _ratios(curve: Curve, scores: np.ndarray) -> np.ndarray:
    return np.exp((curve["slope"] * (scores - curve["centres"])).clip(-_WIDEST, _WIDEST))


def _baseline(curve: Curve, days: np.ndarray) -> np.ndarray:
    """The cumulative baseline hazard through these days."""
    if curve.get("smooth"):
        return np.interp(days, curve["days"], curve["cumulative"])
    return np.append(0, curve["cumulative"])[np.searchsorted(curve["days"], days, "right")]


def _at_risk(rows: Followed, values: np.ndarray, days: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each of `days`, the weighted sum of its interval's `values` over those still followed."""
    sums = (values * rows.weights[:, None])[::-1].cumsum(axis=0)[::-1]
    return sums[np.searchsorted(rows.days, days), _interval(days, edges)]


def _breslow(rows: Followed, ratios: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, ...]:
    """The days on which the baseline rises, and by how much.

    Tied examples leave the risk set one by one, as Efron has it. Otherwise durations in whole
    weeks or years would give risks that are too low.
    """
    ended = rows.take(rows.ended)
    days, day, tied = np.unique(ended.days, return_inverse=True, return_counts=True)
    own = ratios[rows.ended, _interval(ended.days, edges)]
    leaving = np.bincount(day, ended.weights * own, len(days)) / tied
    at_risk = _at_risk(rows, ratios, days, edges)
    # The mean of 1 / (at_risk - j * leaving) over the tied, in a closed form where that is exact.
    room = np.maximum(at_risk / leaving, tied)
    efron = (digamma(room + 1) - digamma(room + 1 - tied)) / (leaving * tied)
    inverse = np.where((tied > 1) & (room < 1e8), efron, 1 / at_risk)
    steps = np.bincount(day, ended.weights * ended.struck, len(days)) * inverse
    return days[steps > 0], steps[steps > 0]


def _slope(rows: Followed, edges: np.ndarray) -> float:
    """The coefficient of the scores in a Cox model of these patients; 1 unless they refute it."""
    from scipy.optimize import minimize_scalar

    if rows.struck.sum() < 2:
        return 1.0
    scores, events = rows.scores - np.median(rows.scores, axis=0), rows.take(rows.struck)
    if not (scale := scores.std()):
        return 1.0

    def deviance(slope: float) -> float:
        logs = (slope * scores).clip(-_WIDEST, _WIDEST)
        ratios, own = np.exp(logs), logs[rows.struck, _interval(events.days, edges)]
        _, day, tied = np.unique(events.days, return_inverse=True, return_counts=True)
        turn = (np.arange(len(day)) - (tied.cumsum() - tied)[day]) / tied[day]
        left = turn * np.bincount(day, events.weights * np.exp(own))[day]
        at_risk = _at_risk(rows, ratios, events.days, edges) - left
        return float(2 * events.weights @ (np.log(at_risk) - own))

    bounds = np.log([min(_LEAST_SLOPE / scale, 1), max(5 / scale, 1)])
    best = minimize_scalar(lambda log: deviance(np.exp(log)), bounds=bounds, method="bounded")
    return float(np.exp(best.x * beyond_noise(deviance(1) - best.fun)))


def _levels(curve: Curve, rows: Followed, edges: np.ndarray) -> np.ndarray:
    """For each interval, observed over expected events; 1 unless these patients refute it."""
    starts = _baseline(curve, np.append(-1, edges[1:-1]))
    met = (_baseline(curve, rows.days)[:, None] - starts).clip(
        0, _baseline(curve, edges[1:]) - starts
    )
    # As in a life table, those whose days end together were at risk for half of that step.
    own = _interval(rows.days, edges)
    step = _baseline(curve, rows.days) - _baseline(curve, np.nextafter(rows.days, -1))
    met[np.arange(len(own)), own] -= rows.ended * step / 2
    expected = rows.weights @ (met * _ratios(curve, rows.scores))
    observed = np.bincount(own, rows.weights * rows.struck, len(starts))
    level = _ratio_beyond_noise(observed.sum(keepdims=True), expected.sum(keepdims=True))
    return level * _ratio_beyond_noise(observed, level * expected)


def _ratio_beyond_noise(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    observed, expected = observed + 0.5, expected + 0.5
    deviance = 2 * (observed * np.log(observed / expected) - observed + expected).sum()
    return (observed / expected) ** beyond_noise(deviance, len(observed))
