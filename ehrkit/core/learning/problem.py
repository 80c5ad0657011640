"""What a learner learns from, the losses that judge it, and its division by patient."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from ehrkit.core.statistics.logistic import log_loss

_FEWEST_SAMPLED = 200
"""A sample keeps at least this many patients of a rare class, or all of them."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A row of inputs for each example, with its outcome, its patient and its weight.

    Here the outcome is yes or no, and scores are log-odds. A learner that goes by the methods, and
    not by `outcome` itself, also suits a `NumberProblem` and a `TimeProblem`.
    """

    matrix: Any
    outcome: np.ndarray
    patients: np.ndarray
    weights: np.ndarray
    seed: int = 0
    one_vs_rest: bool = False
    """Whether the score will be compared with those of the target's other classes."""

    kind: ClassVar[str] = "binary"
    per_example: ClassVar[tuple[str, ...]] = ("matrix", "outcome", "patients", "weights")

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: np.ndarray) -> Self:
        """The examples under a mask."""
        return self if rows.all() else self.at(rows)

    def at(self, rows: np.ndarray) -> Self:
        """The examples at these positions."""
        return replace(self, **{name: getattr(self, name)[rows] for name in self.per_example})

    def balanced(self) -> Self:
        """With the same total weight on yes as on no. Numbers and times have no classes."""
        if self.kind != "binary" or not self.cases:
            return self
        totals = np.bincount(self.outcome, self.weights)
        factors = (totals.mean() / totals)[self.outcome.astype(int)]
        return replace(self, weights=self.weights * factors)

    @property
    def cases(self) -> int:
        """How much there is to learn from: the examples of the rarer outcome."""
        return int(np.bincount(self.outcome, minlength=2).min())

    @property
    def constant(self) -> float:
        """The score for everyone, if there is nothing to learn from."""
        no, yes = np.bincount(self.outcome, self.weights, minlength=2) + 0.5
        return float(np.log(yes / no))

    @property
    def response(self) -> np.ndarray:
        """What least squares can learn from: a number per example, higher for a higher score."""
        return self.outcome

    @property
    def residuals(self) -> np.ndarray:
        """The weighted errors of predicting the same for everyone."""
        return self.weights * (self.response - np.average(self.response, weights=self.weights))

    def log_loss(self, scores: np.ndarray) -> float:
        """The negative log-likelihood, as a weighted sum."""
        return log_loss(scores, self.outcome, self.weights)

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope and the curvature of `log_loss` in each score."""
        risk = special.expit(scores)
        return self.weights * (risk - self.outcome), self.weights * risk * (1 - risk)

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
        strata = self._strata(np.bincount(owners, self.outcome), examples)
        shuffled = np.random.default_rng(self.seed).permutation(len(strata))
        return owners, strata, np.lexsort((shuffled, strata))

    def _strata(self, positives: np.ndarray, examples: np.ndarray) -> np.ndarray:
        return (positives > 0).astype(int) + (positives == examples)


class NumberProblem(Problem):
    """The outcome is a number with a mean of about 0 and a spread of about 1, and so is a score."""

    kind = "regression"

    @property
    def cases(self) -> int:
        """The examples that differ from the commonest value, or half of all if that is fewer."""
        commonest = np.unique(self.outcome, return_counts=True)[1].max(initial=0)
        return int(min(len(self) - commonest, len(self) // 2))

    @property
    def constant(self) -> float:
        return float(self.weights @ self.outcome / (self.weights.sum() or 1))

    def log_loss(self, scores: np.ndarray) -> float:
        return float(self.weights @ (scores - self.outcome) ** 2 / 2)

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.weights * (scores - self.outcome), self.weights

    def rank_loss(self, scores: np.ndarray) -> float:
        return self.log_loss(scores)

    def _strata(self, positives: np.ndarray, examples: np.ndarray) -> np.ndarray:
        return np.ones(len(examples), int)
