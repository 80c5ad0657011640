"""The base of models that fit one yes-or-no classifier on a matrix for each score column."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ehrkit.core.base.progress import progress
from ehrkit.core.base.resources import current_resources
from ehrkit.core.models.model import Coverage, FitContext, Model
from ehrkit.core.targets import MISSING

if TYPE_CHECKING:
    import numpy as np

    from ehrkit.core.base.sections import Section
    from ehrkit.core.examples.examples import Examples
    from ehrkit.core.models.model import Featuriser


@dataclass(frozen=True, eq=False)
class Problem:
    """The training examples that have a label for one target: is it this class, or another?"""

    matrix: Any
    positive: np.ndarray
    patients: np.ndarray
    seed: int
    has_rivals: bool = False
    """Whether the score will be compared with those of the target's other classes."""

    def __len__(self) -> int:
        return len(self.positive)

    def take(self, rows: np.ndarray) -> Problem:
        """The examples under a mask."""
        if rows.all():
            return self
        parts = {name: getattr(self, name)[rows] for name in ("matrix", "positive", "patients")}
        return replace(self, **parts)


class Scorer(Protocol):
    """A fitted classifier."""

    def score(self, matrix: Any) -> np.ndarray: ...

    def save(self, path: Path) -> None:
        """Write one file, named `path` with a suffix added."""


class ColumnwiseModel(Model):
    """Handles every kind of target, one class against the rest, leaving out missing labels."""

    features: Any
    scorers: list[Scorer | float]
    """Per score column. Where training had one answer only, its smoothed log-odds stand in."""

    @abstractmethod
    def make_features(self) -> Featuriser:
        """A featuriser that has not been fitted. Its `transform` returns a `Flat`."""

    @abstractmethod
    def fit_scorer(self, problem: Problem) -> Scorer:
        """Learn one column. The problem has both positive and negative examples."""

    @abstractmethod
    def load_scorer(self, path: Path) -> Scorer:
        """Read what `Scorer.save` wrote."""

    @property
    def column_names(self) -> list[str]:
        return [
            target.name if target.is_binary else f"{target.name} = {target.classes[index]}"
            for target in self.targets
            for index in target.scored_classes
        ]

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        import numpy as np
        from threadpoolctl import threadpool_limits

        self.features = self.make_features()
        self.features.fit(train, context)
        self.scorers = []
        with (
            threadpool_limits(current_resources().thread_count),
            progress(f"Training {self.name}", self.targets.width) as advance,
        ):
            for problem in self._problems(train, context.seed):
                counts = np.bincount(problem.positive, minlength=2)
                prior = float(np.log((counts[1] + 0.5) / (counts[0] + 0.5)))
                self.scorers.append(self.fit_scorer(problem) if counts.all() else prior)
                advance()

    def _problems(self, train: Examples, seed: int) -> Iterator[Problem]:
        matrix = self.features.transform(train).matrix
        patients = train.table["patient"].to_numpy()
        for target, labels in zip(self.targets, train.labels.T, strict=True):
            for index in target.scored_classes:
                # scikit-learn and LightGBM take no larger seeds.
                problem = Problem(
                    matrix, labels == index, patients, seed % 2**31, not target.is_binary
                )
                yield problem.take(labels != MISSING)

    def predict(self, examples: Examples) -> np.ndarray:
        import numpy as np

        scores = np.empty((len(examples), len(self.scorers)))
        if len(examples):
            matrix = self.features.transform(examples).matrix
            for column, scorer in enumerate(self.scorers):
                scores[:, column] = scorer if isinstance(scorer, float) else scorer.score(matrix)
        return scores

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.features.coverage(examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        return self.features.sections(train)

    def save(self, folder: Path) -> None:
        self.features.save(folder)
        constants = [scorer if isinstance(scorer, float) else None for scorer in self.scorers]
        (folder / "constants.json").write_text(json.dumps(constants))
        for column, scorer in enumerate(self.scorers):
            if not isinstance(scorer, float):
                scorer.save(folder / f"scorer-{column}")

    def load(self, folder: Path) -> None:
        self.features = self.make_features()
        self.features.load(folder)
        constants = json.loads((folder / "constants.json").read_bytes())
        self.scorers = [
            self.load_scorer(folder / f"scorer-{column}") if constant is None else float(constant)
            for column, constant in enumerate(constants)
        ]


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Finite even for a probability of 0 or 1."""
    from scipy.special import logit

    return logit(probabilities.astype(float).clip(1e-12, 1 - 1e-12))
