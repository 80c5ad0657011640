"""How far back the examples' records reach. A model takes a short extract for a healthy past."""

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.reports.wording import spell_days

_QUANTILES = (0.5, 0.75)
_FAR = 4
_CHANCE = 1e-4

Reach = list[tuple[float, float]]
"""Lengths in days, each with the share of the examples whose records reach back further."""


def usual_reach(examples: Examples) -> Reach:
    """For a quarter of the median history, and a quarter of the upper quartile."""
    days = _history_days(examples)
    if not len(days):
        return []
    lengths = np.unique((np.quantile(days, _QUANTILES) / _FAR).round(2))
    return [(float(length), float((days > length).mean())) for length in lengths if length > 0]


def shortfall(examples: Examples, trained: Reach) -> str:
    """A sentence if far fewer of these histories are long, beyond chance; else nothing."""
    days = _history_days(examples) if trained else np.zeros(0)
    for length, share in trained if len(days) else ():
        found = (days > length).mean()
        # Chernoff's bound on so low a share, if the examples were like those of training.
        chance = np.exp(-len(days) * _divergence(found, min(share, 0.99)))
        if found < share / _FAR and chance < _CHANCE:
            return (
                f"The histories here are far shorter than in training: {found:.0%} span over "
                f"{spell_days(length)}, against {share:.0%} in training."
            )
    return ""


def _divergence(found: float, expected: float) -> float:
    """Kullback-Leibler, between two shares."""
    shares = ((found, expected), (1 - found, 1 - expected))
    return sum(ours * np.log(ours / theirs) for ours, theirs in shares if ours)


def _history_days(examples: Examples) -> np.ndarray:
    """From each example's earliest input to its latest. Where the cutoff falls plays no part."""
    days = (pl.col("until") - pl.col("since")).dt.total_seconds() / 86_400
    return examples.extent().select(days.fill_null(0)).to_series().to_numpy()
