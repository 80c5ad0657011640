"""Thresholds that give away no patient's own value, by top-coding and rounding."""

import numpy as np
from numpy.typing import ArrayLike

from ehrkit.core.base.sections import MIN_PATIENTS

_HALVINGS = 48
_GRID_OFFSET = 1 / np.pi
"""In steps of the grid. No measured value falls on a grid so shifted."""


def blurred(cuts: ArrayLike, values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Move each cut, which parts the values above it from the rest, to a place that tells nothing.

    Beside a value that enough patients have, it parts the same values as before. Elsewhere it goes
    to the finest grid on which enough patients share its step. With too few patients it is NaN.
    """
    cuts, values = np.asarray(cuts, float), values.astype(float)
    # One value stands for each patient; in a sparse column, zero says least.
    order = np.argsort(values == 0, kind="stable")
    values = values[order]
    _, firsts, owners = np.unique(patients[order], return_index=True, return_inverse=True)
    if len(firsts) < MIN_PATIENTS:
        return np.full(cuts.shape, np.nan)
    lowest, highest = _inner_range(values, owners)
    cuts = cuts.clip(lowest, highest)

    levels, level = np.unique(values, return_inverse=True)
    holders = np.bincount(np.unique(level * len(firsts) + owners) // len(firsts))
    below, above = _neighbours(cuts, levels)
    floor, ceiling = _neighbours(cuts, levels[holders >= MIN_PATIENTS])
    is_common_below = (below == floor) & np.isfinite(floor)
    is_common_above = (above == ceiling) & np.isfinite(ceiling)
    just_under = np.nextafter(ceiling, -np.inf)

    moved = _on_grid(cuts, np.sort(values[firsts]), np.abs(values).max()).clip(floor, just_under)
    moved = np.where(is_common_below, floor, np.where(is_common_above, just_under, moved))
    between = is_common_below & is_common_above & (cuts > floor)
    moved[between] = (floor[between] + ceiling[between]) / 2
    return moved


def _inner_range(values: np.ndarray, owners: np.ndarray) -> list[float]:
    """Beyond it lie the values of too few patients."""
    lowest, highest = np.full((2, owners.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lowest, owners, values)
    np.maximum.at(highest, owners, values)
    low, high = np.sort(lowest)[MIN_PATIENTS - 1], np.sort(highest)[-MIN_PATIENTS]
    return sorted([np.nextafter(low, -np.inf), high])


def _neighbours(cuts: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded, places = np.r_[-np.inf, levels, np.inf], levels.searchsorted(cuts, "right")
    return padded[places], padded[places + 1]


def _on_grid(cuts: np.ndarray, ascending: np.ndarray, largest: float) -> np.ndarray:
    moved = np.zeros(cuts.shape)
    # The widest step holds every value.
    for step in 2.0 ** (np.ceil(np.log2(4 * largest or 1)) - np.arange(_HALVINGS)):
        start = (np.floor(cuts / step - _GRID_OFFSET) + _GRID_OFFSET) * step
        crowded = ascending.searchsorted(start + step) - ascending.searchsorted(start)
        nearest = start + step * (cuts - start > step / 2)
        moved = np.where(crowded >= MIN_PATIENTS, nearest, moved)
    return moved
