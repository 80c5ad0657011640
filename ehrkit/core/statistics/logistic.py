"""Logistic regression on one or two columns, for fitting a calibration and for judging one."""

import numpy as np
from scipy import special

NEAREST_CERTAINTY = 1e-9


def short_of_certain(probability: np.ndarray) -> np.ndarray:
    return np.clip(probability, NEAREST_CERTAINTY, 1 - NEAREST_CERTAINTY)


def log_loss(log_odds: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> float:
    """A weighted sum. Unlike scikit-learn's, it takes outcomes between 0 and 1."""
    return float((weights @ (-special.log_expit(-log_odds) - outcome * log_odds)).sum())


def fit_logistic(
    columns: np.ndarray, outcome: np.ndarray, weights: np.ndarray, offset: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and each row's influence on them, for `columns` of shape (columns, rows).

    SciPy solves it, since scikit-learn takes neither an offset nor outcomes between 0 and 1.
    """
    from scipy.optimize import minimize

    shares = weights / weights.sum()

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        return columns * shares * (outcome - special.expit(coefficients @ columns + offset))

    def hessian(coefficients: np.ndarray) -> np.ndarray:
        fitted = short_of_certain(special.expit(coefficients @ columns + offset))
        return (columns * shares * fitted * (1 - fitted)) @ columns.T

    best = minimize(
        lambda coefficients: log_loss(coefficients @ columns + offset, outcome, shares),
        np.zeros(len(columns)),
        method="trust-exact",
        jac=lambda coefficients: -residuals(coefficients).sum(axis=1),
        hess=hessian,
        tol=1e-10,
    ).x
    return best, np.linalg.pinv(hessian(best)) @ residuals(best)
