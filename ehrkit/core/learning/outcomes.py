"""How targets of any kind become problems with one outcome each, and their scores a model's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ehrkit.core.examples.examples import Examples
from ehrkit.core.learning.partial_likelihood import TimeProblem
from ehrkit.core.learning.problem import NumberProblem, Problem
from ehrkit.core.targets import Targets


def outcome_names(targets: Targets) -> list[str]:
    """An outcome is a label, a class against the rest, a number, or a cause of failure."""
    if targets.kind != "survival":
        return targets.column_names
    target: Any = targets.items[0]
    return [target.name, f"death without {target.name}"][: target.causes]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A matrix of training examples, as a `Problem` for each of the `outcome_names`."""

    matrix: Any
    train: Examples
    targets: Targets
    seed: int = 0

    def __len__(self) -> int:
        return len(self._one_vs_rest)

    def __getitem__(self, number: int) -> Problem:
        """Of the examples that have this label. A number is standardised."""
        # scikit-learn and LightGBM take no larger seeds.
        rest = self._patients, self.train.weights, self.seed % 2**31, self._one_vs_rest[number]
        if self.targets.kind == "survival":
            days, causes = self.train.labels.T
            return TimeProblem(self.matrix, causes == number + 1, *rest, days=days)
        values = self._values[:, number]
        if self.targets.kind == "regression":
            standard = (values - self._means[number]) / self.scales[number]
            return NumberProblem(self.matrix, standard, *rest).take(self.known(number))
        return Problem(self.matrix, values == 1, *rest).take(self.known(number))

    def known(self, number: int) -> np.ndarray:
        """A mask of the examples of that problem."""
        if self.targets.kind == "survival":
            return np.ones(len(self.train), bool)
        return ~np.isnan(self._values[:, number])

    def evenly_spread(self, count: int) -> np.ndarray:
        """The numbers of so many outcomes, from the commonest to the rarest."""
        order = np.argsort(-np.nansum(self._values, axis=0), kind="stable")
        return order[np.unique(np.linspace(0, len(order) - 1, count).round().astype(int))]

    @cached_property
    def scales(self) -> np.ndarray:
        """For each of the model's score columns, what a learner's score is multiplied by."""
        return self.targets.spread(self.train.labels, self.train.weights)

    def offsets(self, scores: Any) -> np.ndarray:
        """What is then added: a number's mean, or a baseline hazard for the training `scores()`."""
        if self.targets.kind == "survival":
            target: Any = self.targets.items[0]
            causes: Any = zip(map(self.__getitem__, range(len(self))), scores().T, strict=True)
            return np.concatenate([cause.baseline(own, target.edges) for cause, own in causes])
        return self._means if self.targets.kind == "regression" else np.zeros(len(self))

    @cached_property
    def _means(self) -> np.ndarray:
        return self.targets.prior(self.train.labels, self.train.weights)

    @cached_property
    def _values(self) -> np.ndarray:
        return np.asfortranarray(self.targets.outcomes(self.train.labels))

    @cached_property
    def _patients(self) -> np.ndarray:
        return self.train.table["patient"].to_numpy()

    @cached_property
    def _one_vs_rest(self) -> list[bool]:
        if self.targets.kind == "survival":
            return [False] * len(outcome_names(self.targets))
        return [target.width > 1 for target in self.targets for _ in range(target.width)]
