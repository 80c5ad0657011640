"""The bootstrap over patients.

A round draws each patient a Poisson number of times, with a mean of 1, and all their examples with
them. A statistic comes as an array whose last axis holds its plain value, then its value in each
round. It is NaN in a round that leaves it undefined, such as one that drew no positive.
"""

from collections.abc import Callable

import numpy as np

ROUNDS = 1000
WEIGHTS_AT_ONCE = 2**18
SMALLEST_POOL = 2**17


class Bootstrap:
    """Draws a patient equally often wherever they occur: in any run, split, target or group."""

    def __init__(self, patients: int, seed: int, rounds: int = ROUNDS) -> None:
        random = np.random.default_rng(seed % 2**64)
        size = max(patients, SMALLEST_POOL)
        # Each patient reads one pool from a start of their own. A round's counts are then
        # independent draws, yet no patients-by-rounds matrix is ever drawn or held.
        pool = random.poisson(1.0, size + rounds).astype(float)
        self._windows = np.lib.stride_tricks.sliding_window_view(pool, rounds)
        self._starts = random.choice(size, patients, replace=False)
        self.patients, self.rounds = patients, rounds
        self.undefined = np.full(1 + rounds, np.nan)

    def evaluate(
        self, statistic: Callable[[np.ndarray], np.ndarray], patients: np.ndarray
    ) -> np.ndarray:
        """`statistic` gets counts of shape (rows, some rounds), for rows of these patients."""
        starts = self._starts[patients]
        step = max(8, WEIGHTS_AT_ONCE // max(len(patients), 1))
        parts = [statistic(np.ones((len(patients), 1)))]
        with np.errstate(divide="ignore", invalid="ignore"):
            for first in range(0, self.rounds, step):
                parts.append(statistic(self._windows[starts, first : first + step]))
        return np.concatenate(parts, axis=-1)

    def sums(self, values: np.ndarray, patients: np.ndarray) -> np.ndarray:
        """The weighted sums of `values`, whose last axis runs over rows of these patients."""
        totals = np.zeros((*values.shape[:-1], 1 + self.rounds))
        totals[..., 0] = values.sum(axis=-1)
        [firsts] = np.nonzero(np.diff(patients, prepend=-1))
        if len(firsts) < len(patients):
            # A patient's rows are drawn together, so neighbours are added up beforehand.
            values = np.add.reduceat(values, firsts, axis=-1, dtype=float)
            patients = patients[firsts]
        step = WEIGHTS_AT_ONCE // max(self.rounds, 1)
        for first in range(0, len(patients), step):
            rows = slice(first, first + step)
            totals[..., 1:] += values[..., rows] @ self._windows[self._starts[patients[rows]]]
        return totals

    def design_effect(self, influence: np.ndarray) -> float:
        """A mean's variance over what the rounds show, from each patient's `influence` on it."""
        return 1.0


class StratifiedBootstrap(Bootstrap):
    """For test patients who were drawn from the cohort so as to have its share of each outcome.

    That is a two-phase sample. The shares vary only as the whole cohort's do, so the part of a
    mean's variance that lies between the strata is smaller than in the rounds (Cochran, 12.3).
    """

    def __init__(self, strata: np.ndarray, cohort_patients: int, seed: int) -> None:
        """`strata` has a number for each tested patient."""
        super().__init__(len(strata), seed)
        _, self._strata, self._sizes = np.unique(strata, return_inverse=True, return_counts=True)
        self._untested = 1 - len(strata) / max(cohort_patients, 1)

    def design_effect(self, influence: np.ndarray) -> float:
        if not (total := influence @ influence):
            return 1.0
        between = (np.bincount(self._strata, influence) ** 2 / self._sizes).sum()
        return float(1 - self._untested * between / total)


class StratumShifts(Bootstrap):
    """In place of random rounds, one for each stratum, which grows by one standard error.

    Splits that spread the outcomes evenly all share the cohort's luck in how common each outcome
    is. These rounds measure what that luck does to a metric: the first phase of a two-phase sample.
    """

    def __init__(self, strata: np.ndarray, cohort_patients: int) -> None:
        """`strata` has a number for each tested patient."""
        _, self._starts, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        self._windows = 1 + np.diag(np.sqrt(len(strata) / (sizes * cohort_patients)))
        self.patients, self.rounds = len(strata), len(sizes)
        self.undefined = np.full(1 + self.rounds, np.nan)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
