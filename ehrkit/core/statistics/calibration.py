"""Platt scaling, isotonic regression and the choice of a decision threshold, for one class."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from ehrkit.core.statistics import format1
from ehrkit.core.statistics.logistic import fit_logistic, log_loss, short_of_certain
from ehrkit.core.statistics.outcomes import effective_size

ISOTONIC_EVENTS = 100
"""Isotonic regression overfits with fewer events, or non-events, than this."""
PLATT_EVENTS = 10
"""With fewer of either, the score at which yes becomes likelier than no cannot be placed well."""
CONVINCING_GAIN = 1.0
"""The log-likelihood that one more parameter must gain, by Akaike's criterion."""
FOLDS = 5
LEAST_SLOPE = 0.05
"""In log-odds per standard deviation. A few patients may suggest a falling curve by chance."""


@dataclass(frozen=True)
class Curve:
    """A rising map from one column of scores to probabilities."""

    method: str = "none"
    slope: float = 1.0
    intercept: float = 0.0
    step_scores: list[float] = field(default_factory=list)
    step_rates: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, scores: np.ndarray, events: np.ndarray, weights: np.ndarray) -> Self:
        if not len(scores):
            return cls()
        order = np.lexsort((weights, events, scores))
        scores, events, weights = scores[order], events[order], weights[order]
        # As counts, the weights must add up to the effective sample size.
        weights = weights * (effective_size(weights) / weights.sum())
        # Platt's outcomes, a little short of 0 and 1, keep a curve finite on separated classes.
        positives, negatives = weights @ events, weights @ ~events
        softened = np.where(events, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        curve = cls("sigmoid", *_platt(scores, softened, weights))
        rarer = min(events.sum(), (~events).sum())
        if rarer < PLATT_EVENTS:
            # The model's own boundary, a score of 0, stands unless these few patients refute it.
            size = np.abs(scores).mean() or 1.0
            (slope,), _ = fit_logistic(scores[None] / size, softened, weights)
            gain = log_loss(slope * scores / size, softened, weights)
            gain -= log_loss(curve.slope * scores + curve.intercept, softened, weights)
            stands = slope >= LEAST_SLOPE and gain < CONVINCING_GAIN
            return cls("temperature", float(slope / size)) if stands else curve
        if rarer >= ISOTONIC_EVENTS and cls._isotonic_is_better(scores, events, softened, weights):
            steps = cls._isotonic(scores, softened, weights)
            # A flat curve would lose the model's order altogether.
            return steps if np.ptp(steps.step_rates) else curve
        return curve

    @classmethod
    def _isotonic(cls, scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> Self:
        """As scikit-learn's `IsotonicRegression`, by the first and last score of each step."""
        from scipy.optimize import isotonic_regression

        levels, level = np.unique(scores, return_inverse=True)
        sizes = np.bincount(level, weights)
        fitted = isotonic_regression(np.bincount(level, weights * outcome) / sizes, weights=sizes)
        ends = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
        return cls("isotonic", 0.0, 0.0, levels[ends].tolist(), fitted.x[ends].tolist())

    @classmethod
    def _isotonic_is_better(
        cls, scores: np.ndarray, events: np.ndarray, outcome: np.ndarray, weights: np.ndarray
    ) -> bool:
        """By cross-validated log loss, beyond one standard error: the smooth curve wins a draw."""
        fold = np.random.default_rng(0).permutation(len(scores)) % FOLDS
        gains = np.empty(len(scores))
        for held in np.arange(FOLDS)[:, None] == fold:
            rest = scores[~held], outcome[~held], weights[~held]
            curves = cls._isotonic(*rest), cls("sigmoid", *_platt(*rest))
            risks = np.array([curve.apply(scores[held]) for curve in curves])
            steps, smooth = np.log(np.where(events[held], risks, 1 - risks))
            gains[held] = (steps - smooth) * weights[held]
        return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))

    def apply(self, scores: np.ndarray) -> np.ndarray:
        sigmoid = expit(self.slope * scores + self.intercept)
        if not self.step_scores:
            return short_of_certain(sigmoid)
        steps = np.interp(scores, self.step_scores, self.step_rates)
        return short_of_certain(format1.blended(steps, sigmoid) if self.slope else steps)


def probabilities(curves: list[dict[str, Any]], scores: np.ndarray) -> np.ndarray:
    """Each column of scores through its saved curve. Several classes are scaled to sum to 1."""
    columns = zip(curves, scores.astype(float).T, strict=True)
    risks = np.column_stack([Curve(**curve).apply(column) for curve, column in columns])
    return short_of_certain(risks / risks.sum(axis=1, keepdims=True)) if len(curves) > 1 else risks


def youden_threshold(risk: np.ndarray, events: np.ndarray, weights: np.ndarray) -> float | None:
    """The cut with the highest sum of sensitivity and specificity, if there is any to make."""
    levels, level = np.unique(risk, return_inverse=True)
    if len(levels) < 2 or events.all() or not events.any():
        return None
    missed, cleared = (np.bincount(level, weights * side).cumsum() for side in (events, ~events))
    best = (cleared / cleared[-1] - missed / missed[-1])[:-1].argmax()
    return float(levels[best : best + 2].mean())


def _platt(scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Slope and intercept."""
    centre, spread = scores.mean(), scores.std() if np.ptp(scores) else 1.0
    columns = np.stack([(scores - centre) / spread, np.ones_like(scores)])
    (slope, intercept), _ = fit_logistic(columns, outcome, weights)
    if slope < LEAST_SLOPE:
        slope, intercept = LEAST_SLOPE, logit(np.average(outcome, weights=weights))
    return float(slope / spread), float(intercept - slope * centre / spread)
