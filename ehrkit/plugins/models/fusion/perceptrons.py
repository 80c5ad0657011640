"""A bag of small networks, a few for each fold. Scoring them needs no torch."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse, special

from ehrkit.learners import CrossValidation, Learner, Problem
from ehrkit.plugins.models.fusion.options import FusionOptions

_PATH_POINTS = 8


class Perceptrons(Learner):
    """The mean of networks with two hidden layers, on centred inputs."""

    saved = ("first", "first_bias", "second", "second_bias", "last", "last_bias")
    first: np.ndarray
    """(inputs, networks, units). In the other arrays the networks come first."""
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    last: np.ndarray
    last_bias: np.ndarray

    def __init__(self, training: FusionOptions, scratch: Path | None = None) -> None:
        super().__init__()
        self.training, self.scratch = training, scratch

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        from ehrkit.plugins.models.fusion.network import trained_layers

        assert self.scratch
        sample, folds = cv.problem, []
        self.out_of_fold = np.zeros(len(sample))
        for number, held in enumerate(cv.folds):
            layers = trained_layers(sample, held, number, self.training, self.scratch)
            vars(self).update(zip(self.saved, layers, strict=True))
            if sample.kind == "survival":
                # Cox's likelihood leaves the level free, and folds must agree on it.
                self.last_bias -= self.score(sample.matrix).mean()
            self.out_of_fold[held] = self.score(sample.matrix[held])
            folds.append(layers)
        for name, each in zip(self.saved, zip(*folds, strict=True), strict=True):
            setattr(self, name, np.concatenate(each, axis=int(name == "first")))

    def _projected(self, inputs: np.ndarray) -> np.ndarray:
        """(networks, examples, units)."""
        flat = inputs @ self.first.reshape(len(self.first), self.first_bias.size)
        return flat.reshape(len(inputs), *self.first.shape[1:]).transpose(1, 0, 2)

    def _sums(self, projected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of both hidden layers, before their activation."""
        first = projected + self.first_bias
        return first, _silu(first) @ self.second + self.second_bias

    def vectors(self, inputs: np.ndarray) -> np.ndarray:
        """The last hidden layer of the first network."""
        return _silu(self._sums(self._projected(inputs))[1][0])

    def score(self, matrix: Any) -> np.ndarray:
        _, second = self._sums(self._projected(matrix))
        return (_silu(second) @ self.last + self.last_bias).mean(axis=0)[:, 0]

    def contributions(self, matrix: Any) -> sparse.csr_array:
        """Integrated gradients (Sundararajan et al. 2017), from the mean of every input."""
        projected = self._projected(matrix)
        slopes = np.zeros_like(projected)
        for point, weight in zip(*np.polynomial.legendre.leggauss(_PATH_POINTS), strict=True):
            first, second = self._sums(projected * np.float32((point + 1) / 2))
            slopes += weight / 2 * (_slope(second) * self.last.mT) @ self.second.mT * _slope(first)
        gradient = np.tensordot(slopes, self.first, ([0, 2], [1, 2])) / len(slopes)
        return sparse.csr_array(matrix * gradient)

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        self.first = self.first[kept]


def _silu(values: np.ndarray) -> np.ndarray:
    return values * (np.tanh(values / 2) + 1) / 2


def _slope(values: np.ndarray) -> np.ndarray:
    gate = special.expit(values)
    return gate * (1 + values * (1 - gate))
