"""ROC, precision-recall, calibration and decision curves, on grids that suit a plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import SCORE, Estimate
from ehrkit.core.statistics.outcomes import Outcomes

GRID = np.linspace(0, 1, 101)
PATIENTS_PER_BIN = 20
MOST_BINS = 10
THRESHOLD_RANGES = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 1.0])


def curves(outcomes: Outcomes, names: Sequence[str], bootstrap: Bootstrap) -> dict[str, Any]:
    """By their names, the curves of the score columns for which some split has both outcomes."""
    found, splits = {}, outcomes.by_split()
    for column, name in enumerate(names):
        events, probability = outcomes.truth[:, column], outcomes.probability[:, column]
        ranked = [
            _ranking_curves(rows.score[:, column], rows.truth[:, column], rows.weight)
            for rows in splits
            if 0 < rows.truth[:, column].mean() < 1
        ]
        if ranked:
            sensitivity, precision = np.mean(ranked, axis=0)
            found[name] = {
                "prevalence": float(np.average(events, weights=outcomes.weight)),
                "roc": _listed(false_positive_rate=GRID, sensitivity=sensitivity),
                "precision_recall": _listed(recall=GRID, precision=precision),
                "calibration": _calibration_bins(outcomes, probability, events, bootstrap),
                "net_benefit": _net_benefit(probability, events, outcomes.weight),
            }
    return found


def _ranking_curves(
    score: np.ndarray, events: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sensitivity at each false positive rate of the grid, and precision at each recall."""
    _, level = np.unique(-score, return_inverse=True)
    true, false = (np.bincount(level, weights * side).cumsum() for side in (events, ~events))
    recall = true / true[-1]
    sensitivity = np.interp(GRID, np.append(0, false / false[-1]), np.append(0, recall))
    first_reaching = np.searchsorted(recall, (GRID - 1e-12).clip(1e-15))
    return sensitivity, (true / (true + false))[first_reaching]


def _calibration_bins(
    outcomes: Outcomes, probability: np.ndarray, events: np.ndarray, bootstrap: Bootstrap
) -> list[dict[str, float | None]]:
    """Bins of about equal size: the mean `predicted`, and the observed rate with its interval."""
    count = np.clip(outcomes.count_patients() // PATIENTS_PER_BIN, 1, MOST_BINS)
    placed = np.searchsorted(np.quantile(probability, np.arange(1, count) / count), probability)
    bins = []
    for index in np.unique(placed):
        rows = placed == index
        inside = outcomes.take(rows)
        observed = Estimate(inside.mean(events[rows], bootstrap), inside.count_patients(), SCORE)
        predicted = float(np.average(probability[rows], weights=inside.weight))
        bins.append({"predicted": predicted, **observed.interval()})
    return bins


def _net_benefit(
    probability: np.ndarray, events: np.ndarray, weights: np.ndarray
) -> dict[str, list[float]]:
    """Over the thresholds at which the model still singles somebody out."""
    prevalence = np.average(events, weights=weights)
    reach = min(max(np.quantile(probability, 0.99), 2 * prevalence), 1)
    thresholds = GRID[1:-1] * THRESHOLD_RANGES[np.searchsorted(THRESHOLD_RANGES, reach)]
    reached = np.searchsorted(thresholds, probability, side="right")
    true, false = (
        np.bincount(reached, weights * side, len(thresholds) + 1)[:0:-1].cumsum()[::-1]
        / weights.sum()
        for side in (events, ~events)
    )
    odds = thresholds / (1 - thresholds)
    treat_all = prevalence - (1 - prevalence) * odds
    return _listed(threshold=thresholds, model=true - false * odds, treat_all=treat_all)


def _listed(**arrays: np.ndarray) -> dict[str, list[float]]:
    return {name: array.round(6).tolist() for name, array in arrays.items()}
