"""The laws that the invented patients obey, and the exact risks that follow from them.

Every factor named here is written into the record by the time at which it starts to matter. The
risks therefore use nothing that a model could not read.
"""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

YEAR = 365
DEPRESSION_WINDOWS = {"2w": 14, "3m": 91, "6m": 182, "1y": YEAR}
MORTALITY_WINDOWS = {"30d": 30, "1y": YEAR}

# Log odds of dying during the first stay. All of these show in its first 24 hours.
HOSPITAL_DEATH = {
    "baseline": -4.2,
    "decades_over_65": 0.3,
    "shocked": 1.4,
    "obtunded": 1.6,
    "breathless": 1.0,
    "on_vasopressor": 0.9,
    "kidney_injury": 0.8,
    "lactate_rising": 0.7,
}

# Log hazard ratios of dying after the first discharge.
LATER_DEATH = {
    "baseline": 0.0,
    "decades_over_65": 0.25,
    "frail": 2.3,
    "obtunded": 1.4,
    "breathless": 0.7,
    "metastatic": 1.5,
    "cirrhosis": 0.4,
    "CHF": 0.6,
    "kidney_injury": 0.8,
    "pain_escalating": 0.5,
}
# The baseline's cumulative hazard, linear between these days after discharge.
HAZARD_DAYS = (0, 30, YEAR, 41 * YEAR)
CUMULATIVE_HAZARD = (0.0, 0.012, 0.032, 0.332)

# Log odds that a visit records new depression, given the state of the visit before it.
ONSET = {
    "baseline": -6.2,
    "female": 0.4,
    "sleepless": 1.6,
    "sedated": 1.1,
    "pain_escalating": 1.3,
    "inflamed": 1.2,
    "isolated": 1.6,
    "withdrawn": 1.7,
}
PASSING_STATES = tuple(name for name in ONSET if name not in ("baseline", "female"))
# Each passing state starts rare, and now and then is drawn afresh at its long-run share.
FIRST_SHARE, LONG_RUN_SHARE, REDRAW = 0.12, 0.32, 0.12

MOST_VISITS = 60
_MOST_VISITS_A_YEAR = 24  # More have a chance below one in a million.


def log_risk(weights: Mapping[str, float], people: pl.DataFrame) -> Floats:
    terms = [pl.col(name) * weight for name, weight in weights.items() if name != "baseline"]
    return people.select(pl.sum_horizontal(terms) + weights["baseline"]).to_series().to_numpy()


def chance(weights: Mapping[str, float], people: pl.DataFrame) -> Floats:
    return 1 / (1 + np.exp(-log_risk(weights, people)))


def baseline_hazard(days: NDArray | int) -> Floats:
    return np.asarray(np.interp(days, HAZARD_DAYS, CUMULATIVE_HAZARD))


def gap_chances() -> Floats:
    """The chance of each number of days between two discharges: seven weeks on average."""
    days = np.arange(YEAR + 1.0)
    shape = np.clip(days - 4, 0, None) ** 0.3 * np.exp(-days / 42) * (days <= 150)
    return shape / shape.sum()


def return_chance(number: NDArray, has_condition: NDArray) -> Floats:
    """The chance that a living patient comes back after the visit of this number, from 0."""
    after_first = np.where(has_condition, 0.96, 0.08)
    stages = [number == 0, number < 11, number < MOST_VISITS - 1]
    return np.select(stages, [after_first, 1.0, 0.86], 0.0)


def onset_risks(visits: pl.DataFrame) -> dict[str, Floats]:
    """For each window, the chance that depression is first recorded within it after each visit.

    Onset at the k-th visit from now needs four independent things: the patient keeps returning,
    that visit is the first to record depression, it falls on a day inside the window, and the
    patient is alive on that day.
    """
    ahead = np.arange(_MOST_VISITS_A_YEAR)
    number, has_condition = (
        visits[name].to_numpy()[:, None] for name in ("number", "has_condition")
    )
    returns = np.cumprod(return_chance(number + ahead, has_condition), axis=1)
    bits = visits.select("female", *PASSING_STATES).to_numpy()
    state = bits @ (1 << np.arange(bits.shape[1])[::-1])
    by_day = (returns * _first_onset_chances()[state]) @ _visit_day_chances()

    today = visits["day"].to_numpy()[:, None]
    hazard = baseline_hazard(today + np.arange(YEAR + 1)) - baseline_hazard(today)
    by_day *= np.exp(-visits["hazard_ratio"].to_numpy()[:, None] * hazard)
    return {name: by_day[:, : days + 1].sum(axis=1) for name, days in DEPRESSION_WINDOWS.items()}


def _first_onset_chances() -> Floats:
    """[state, k]: the chance that visit k + 1 from now is the first to record depression."""
    names = ["female", *PASSING_STATES]
    states = np.indices([2] * len(names)).reshape(len(names), -1)
    onset = chance(ONSET, pl.DataFrame(dict(zip(names, states, strict=True))))
    drift = (1 - REDRAW) * np.eye(2) + REDRAW * np.array([1 - LONG_RUN_SHARE, LONG_RUN_SHARE])
    transition = reduce(np.kron, [np.eye(2), *[drift] * len(PASSING_STATES)])
    chances = [onset]
    while len(chances) < _MOST_VISITS_A_YEAR:
        chances.append((1 - onset) * (transition @ chances[-1]))
    return np.stack(chances, axis=1)


def _visit_day_chances() -> Floats:
    """[k, day]: the chance that visit k + 1 from now ends on that day."""
    chances = [gap_chances()]
    while len(chances) < _MOST_VISITS_A_YEAR:
        chances.append(np.convolve(chances[-1], chances[0])[: YEAR + 1])
    return np.stack(chances)
