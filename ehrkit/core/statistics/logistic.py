"""Logistic regression on one or two columns, for fitting a calibration and for judging one."""

import numpy as np
from scipy import special

NEAREST_CERTAINTY = 1e-9
_MOST_STEPS = 100


def short_of_certain(probability: np.ndarray) -> np.ndarray:
    return np.clip(probability, NEAREST_CERTAINTY, 1 - NEAREST_CERTAINTY)


def log_loss(log_odds: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> float:
    """A weighted sum. Unlike scikit-learn's, it takes outcomes between 0 and 1."""
    return float((weights @ (-special.log_expit(-log_odds) - outcome * log_odds)).sum())


def fit_logistic(
    columns: np.ndarray, outcome: np.ndarray, weights: np.ndarray, offset: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and each row's influence on them, for `columns` of shape (columns, rows).

    It is Newton's method with step halving. scikit-learn takes neither an offset nor outcomes
    between 0 and 1, and SciPy's overhead adds up over hundreds of targets.
    """
    shares = weights / weights.sum()

    def loss(coefficients: np.ndarray) -> float:
        return log_loss(coefficients @ columns + offset, outcome, shares)

    best = np.zeros(len(columns))
    least = loss(best)
    for _ in range(_MOST_STEPS):
        fitted = special.expit(best @ columns + offset)
        residuals, fitted = columns * shares * (outcome - fitted), short_of_certain(fitted)
        hessian = (columns * shares * fitted * (1 - fitted)) @ columns.T
        influence = np.linalg.pinv(hessian) @ residuals
        if np.abs(residuals.sum(axis=1)).max() < 1e-10:
            break
        step = influence.sum(axis=1)
        while (tried := loss(best + step)) > least + 1e-14:
            step /= 2
        best, least = best + step, tried
    return best, influence
