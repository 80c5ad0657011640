"""What a learner learns from, the losses that judge it, and its division by patient."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ehrkit.core.statistics.logistic import log_loss

_FEWEST_SAMPLED = 200
"""A sample keeps at least this many patients of a rare class, or all of them."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A row of inputs for each example, with its yes-or-no outcome, its patient and its weight."""

    matrix: Any
    outcome: np.ndarray
    patients: np.ndarray
    weights: np.ndarray
    seed: int = 0
    one_vs_rest: bool = False
    """Whether the score will be compared with those of the target's other classes."""

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: np.ndarray) -> Self:
        """The examples under a mask."""
        if rows.all():
            return self
        names = "matrix", "outcome", "patients", "weights"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @property
    def residuals(self) -> np.ndarray:
        """The weighted errors of predicting the prevalence for everyone."""
        return self.weights * (self.outcome - np.average(self.outcome, weights=self.weights))

    def log_loss(self, scores: np.ndarray) -> float:
        return log_loss(scores, self.outcome, self.weights)

    def rank_loss(self, scores: np.ndarray) -> float:
        """One minus AUROC, without scikit-learn's input checks, which outweigh a small fit."""
        _, ranks = np.unique(scores, return_inverse=True)
        yes, no = (np.bincount(ranks, self.weights * (self.outcome == side)) for side in (1, 0))
        return float(no @ (yes.cumsum() - yes / 2) / (yes.sum() * no.sum()))

    def folds(self, count: int) -> list[np.ndarray]:
        """Stratified group k-fold: for each fold, a mask of the examples that it holds out.

        Each fold has both outcomes, so there may be fewer than `count`, and then none at all.
        """
        owners, strata, order = self._shuffled_patients()
        count = min(count, (strata < 2).sum(), (strata > 0).sum())
        if count < 2:
            return []
        fold = np.argsort(order) % count
        return [fold[owners] == number for number in range(count)]

    def sample(self, examples: int) -> Self:
        """Whole patients, with about this many examples between them."""
        owners, strata, order = self._shuffled_patients()
        share = examples / len(self)
        fewest = min(_FEWEST_SAMPLED, max(int(share * len(strata) / 4), 2))
        kept = np.zeros(len(strata), bool)
        for stratum in range(3):
            members = order[strata[order] == stratum]
            kept[members[: max(round(share * len(members)), fewest)]] = True
        return self.take(kept[owners])

    def _shuffled_patients(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each example's patient; each patient's stratum; the patients, shuffled within strata.

        The strata are all negative (0), mixed (1) and all positive (2). In that order the patients
        who have a given outcome stand together, so dealing them out gives every fold its share.
        """
        _, owners, examples = np.unique(self.patients, return_inverse=True, return_counts=True)
        positives = np.bincount(owners, self.outcome)
        strata = (positives > 0).astype(int) + (positives == examples)
        shuffled = np.random.default_rng(self.seed).permutation(len(strata))
        return owners, strata, np.lexsort((shuffled, strata))
