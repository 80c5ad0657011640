"""The bootstrap over patients, and the intervals that come from it.

It is the Bayesian bootstrap: a round gives each patient an exponential weight in place of a
count, so no round loses a rare class. A statistic comes as an array whose last axis holds its
plain value, then its value in each round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

ROUNDS = 1000
WEIGHTS_AT_ONCE = 2**18
SMALLEST_POOL = 2**17


class Bootstrap:
    """Gives a patient the same weights wherever they occur: in any split, target or group."""

    def __init__(self, patients: int, seed: int, rounds: int = ROUNDS) -> None:
        random = np.random.default_rng(seed % 2**64)
        size = max(patients, SMALLEST_POOL)
        # Each patient reads one pool from a start of their own. A round's weights are then
        # independent draws, yet no patients-by-rounds matrix is ever drawn or held.
        pool = random.standard_exponential(size + rounds)
        self._windows = np.lib.stride_tricks.sliding_window_view(pool, rounds)
        self._starts = random.choice(size, patients, replace=False)
        self.rounds = rounds
        self.undefined = np.full(1 + rounds, np.nan)

    def evaluate(
        self, statistic: Callable[[np.ndarray], np.ndarray], patients: np.ndarray
    ) -> np.ndarray:
        """`statistic` gets weights of shape (rows, some rounds), for rows of these patients."""
        starts = self._starts[patients]
        step = max(8, WEIGHTS_AT_ONCE // max(len(patients), 1))
        parts = [statistic(np.ones((len(patients), 1)))]
        for first in range(0, self.rounds, step):
            parts.append(statistic(self._windows[starts, first : first + step]))
        return np.concatenate(parts, axis=-1)

    def sums(self, values: np.ndarray, patients: np.ndarray) -> np.ndarray:
        """The weighted sums of `values`, whose last axis runs over rows of these patients."""
        totals = np.zeros((*values.shape[:-1], 1 + self.rounds))
        totals[..., 0] = values.sum(axis=-1)
        step = WEIGHTS_AT_ONCE // max(self.rounds, 1)
        for first in range(0, len(patients), step):
            rows = slice(first, first + step)
            totals[..., 1:] += values[..., rows] @ self._windows[self._starts[patients[rows]]]
        return totals


@dataclass(frozen=True)
class Estimate:
    """A statistic with its rounds. It is NaN throughout where it is undefined."""

    values: np.ndarray
    unseen_patient: np.ndarray | float = 0.0
    """How far one more patient, unlike any in the sample, moves each round."""

    @classmethod
    def bounded(
        cls, values: np.ndarray, patients: float, low: float = 0.0, high: float = 1.0
    ) -> Self:
        """An average over so many patients, each of whom scores between `low` and `high`.

        Reweighting five patients who were all ranked rightly never shows a mistake. So one unseen
        patient joins, at the worst score in half of the rounds and at the best in the others.
        For a proportion this gives the mid-P binomial interval; its effect fades as 1 / patients.
        """
        rounds = np.arange(len(values) - 1)
        share = 1 - ((rounds + 0.5) / max(len(rounds), 1)) ** (1 / max(patients, 1))
        return cls(values, share * (np.where(rounds % 2, high, low) - values[1:]))

    @classmethod
    def mean(cls, estimates: Sequence[Self]) -> Self:
        """The mean of those that are defined. Unseen patients add up as independent errors do."""
        defined = [estimate for estimate in estimates if estimate.is_defined]
        if not defined:
            return estimates[0]
        squares = sum(each.unseen_patient * np.abs(each.unseen_patient) for each in defined)
        shift = np.sign(squares) * np.sqrt(np.abs(squares)) / len(defined)
        return cls(np.mean([each.values for each in defined], axis=0), shift)

    def __sub__(self, other: Self) -> Self:
        """The paired difference, of two estimates from one bootstrap."""
        return type(self)(self.values - other.values)

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.values[0]))

    @property
    def value(self) -> float | None:
        return float(self.values[0]) if self.is_defined else None

    @property
    def draws(self) -> np.ndarray:
        return self.values[1:] + self.unseen_patient

    def interval(self) -> dict[str, float | None]:
        """`value`, and the `low` and `high` ends of its 95% interval."""
        if self.value is None:
            return {"value": None, "low": None, "high": None}
        low, high = np.quantile(self.draws, [0.025, 0.975], method="weibull").tolist()
        return {"value": self.value, "low": min(low, self.value), "high": max(high, self.value)}


Metrics = dict[str, Estimate]


def mean_of(several: Sequence[Metrics]) -> Metrics:
    """Each metric's mean, over the targets, classes or splits for which it is defined."""
    names = dict.fromkeys(name for metrics in several for name in metrics)
    return {name: Estimate.mean([each[name] for each in several if name in each]) for name in names}


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
