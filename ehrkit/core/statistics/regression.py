"""Predictions of a number: their recalibration and their errors."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from ehrkit.core.statistics.bootstrap import Bootstrap, ratio
from ehrkit.core.statistics.estimates import ERROR, EXPLAINED, Estimate, Metrics
from ehrkit.core.statistics.outcomes import Outcomes

_FEWEST_TO_RECALIBRATE = 30
"""In patients. Fewer cannot show the variance of their errors."""


def beyond_noise(deviance: float, freedom: int = 1) -> float:
    """The share of a correction to apply: none unless it is significant at 5%, then ever more.

    This is the non-negative garrote. Few validation patients would otherwise only add noise.
    """
    limit = chdtri(freedom, 0.05)
    return float(1 - limit / deviance) if deviance > limit else 0.0


def fit_line(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """The line from scores to labels: the identity, unless these patients refute it."""
    if len(np.unique(patients)) < _FEWEST_TO_RECALIBRATE:
        return {"method": "none", "slope": 1.0, "intercept": 0.0}
    shares = weights / weights.sum()
    centre, errors = shares @ scores, labels - scores
    centred, shift = scores - centre, shares @ errors
    variance = shares @ centred**2 if np.ptp(scores) else np.inf
    tilt = shares @ (centred * errors) / variance
    residuals = errors - shift - tilt * centred

    def kept(change: float, influence: np.ndarray) -> float:
        """By a sandwich variance: errors are unequal, and alike within a patient."""
        influence = np.bincount(patients, influence)
        return change * beyond_noise(change**2 / max(float(influence @ influence), 1e-100))

    tilt = max(kept(tilt, shares * residuals * centred / variance), -1.0)
    shift = kept(shift, shares * residuals)
    return {
        "method": "linear" if tilt or shift else "none",
        "slope": float(1 + tilt),
        "intercept": float(shift - tilt * centre),
    }


def error_metrics(outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
    """MAE, RMSE and R squared, and the slope of the labels on the predictions."""
    # Measured from the first row, so that large values cost no digits and a constant is exactly 0.
    predicted, label = outcomes.probability[:, 0], outcomes.label
    errors, x, y = predicted - label, predicted - predicted[:1], label - label[:1]
    terms = np.stack([np.ones(len(x)), abs(errors), errors**2, x, y, x * x, x * y, y * y])
    total, *sums = bootstrap.sums(terms * outcomes.weight, outcomes.patient)
    absolute, squared, x, y, xx, xy, yy = ratio(np.stack(sums), total)
    patients, influence = outcomes.count_patients(), outcomes.influence(errors**2, bootstrap)
    moments = (influence**2).sum(), (influence**3).sum()
    return {
        "mae": Estimate(absolute, patients, ERROR),
        "rmse": Estimate(np.sqrt(squared), patients, ERROR, square_moments=moments),
        "r2": Estimate(1 - ratio(squared, _variance(y, yy)), patients, EXPLAINED),
        "calibration_slope": Estimate(ratio(xy - x * y, _variance(x, xx)), patients),
    }


def _variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Zero where it is only rounding error, as in a round that drew one patient."""
    return np.where(square - mean**2 > 1e-12 * square, square - mean**2, 0)
