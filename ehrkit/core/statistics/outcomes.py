"""One target's predictions beside what happened."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap, ratio
from ehrkit.core.statistics.estimates import Estimate, Scale


def effective_size(weights: np.ndarray) -> float:
    """Kish's: the number of equally weighted examples that would give a mean as precisely."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0


@dataclass(frozen=True)
class Outcomes:
    """A row for each labelled example, once for each split that holds it."""

    example: np.ndarray
    patient: np.ndarray
    split: np.ndarray
    label: np.ndarray
    score: np.ndarray
    """Of shape (rows, score columns), as are `probability` and `truth`."""
    probability: np.ndarray
    truth: np.ndarray
    """What each score column should have predicted."""
    weight: np.ndarray
    """How many examples the row stands for: more than 1 where others like it were censored."""
    threshold: np.ndarray
    """The decision threshold of the row's split; NaN where it has none."""

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def by_split(self) -> list[Self]:
        return [self.take(self.split == split) for split in np.unique(self.split)]

    def mean(self, values: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
        """The rounds of the weighted mean of one value per row."""
        return ratio(*bootstrap.sums(np.stack([values * self.weight, self.weight]), self.patient))

    def influence(self, values: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
        """How far each patient moves that mean."""
        shares = self.weight / (self.weight.sum() or 1)
        return np.bincount(self.patient, shares * (values - shares @ values), bootstrap.patients)

    def mean_loss(self, losses: np.ndarray, scale: Scale, bootstrap: Bootstrap) -> Estimate:
        effect = bootstrap.design_effect(self.influence(losses, bootstrap))
        rounds = self.mean(losses, bootstrap)
        return Estimate(rounds, self.count_patients(), scale, design_effect=effect)

    def count_patients(self, rows: np.ndarray | slice = slice(None)) -> int:
        return int(np.count_nonzero(np.bincount(self.patient[rows])))

    def count_rarer(self, events: np.ndarray) -> float:
        """The patients that a ranking rests on: nearly those of the rarer outcome."""
        positive, negative = self.count_patients(events), self.count_patients(~events)
        return positive * negative / max(positive + negative, 1)
