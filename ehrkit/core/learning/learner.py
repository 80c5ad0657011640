"""The contract of a learner: tune and fit on a matrix, score rows, and save without pickle."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import Candidate, CrossValidation, best_of
from ehrkit.core.models.redaction import unknown_contents


class Learner(ABC):
    """Learns to score one outcome. A subclass writes `learn` and `score`."""

    saved: ClassVar[tuple[str, ...]] = ()
    """The attributes, all arrays, that `score` and `importance` need."""
    parts: Sequence["Learner"] = ()
    """The learners inside this one, which are saved with it."""
    shared_settings: Sequence[Any] = ()
    """From simple to flexible: those of which one can serve many labels, through `fit_with`."""
    out_of_fold: Any = None
    """After tuning: the held-out scores of the tuning sample. They are never saved."""

    def __init__(self, options: TuningOptions | None = None) -> None:
        self.options: Any = options or TuningOptions()
        self.chosen: dict[str, Any] = {}
        """The hyperparameters, by their names in the report."""

    def can_learn(self, problem: Problem) -> bool:
        return problem.cases > 0

    def weighted(self, problem: Problem) -> Problem:
        """With the class weights that the options ask for."""
        return problem.balanced() if self.options.class_weight == "balanced" else problem

    def fit(self, problem: Problem) -> Self:
        problem = self.weighted(problem)
        sample = problem.sample(self.options.tuning_examples)
        folds = sample.folds(self.options.folds) if self.options.tune else []
        self.learn(problem, CrossValidation(sample, folds))
        self.chosen["Tuned"] = f"{len(folds)} folds of {len(sample):,} examples" if folds else "no"
        return self

    def shared_setting(self, problems: Sequence[Problem]) -> Any:
        """The one of `shared_settings` with the lowest held-out loss over these problems."""
        samples = (each.sample(self.options.tuning_examples) for each in problems)
        # One fold of each is enough, since the losses of many are added.
        splits = [
            (sample.take(~held), sample.take(held))
            for sample in (samples if self.options.tune else ())
            for held in sample.folds(self.options.folds)[:1]
        ]

        def judged(setting: Any) -> Candidate:
            losses = (
                held.log_loss(self.fit_with(train, setting).score(held.matrix))
                for train, held in splits
            )
            return Candidate(setting, sum(losses))

        settings = self.shared_settings
        return best_of(map(judged, settings), 1).setting if splits else settings[len(settings) // 2]

    def fit_with(self, problem: Problem, setting: Any) -> Self:
        """Fit without any search."""
        raise NotImplementedError

    @abstractmethod
    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        """Choose hyperparameters with `cv`, if it has folds, and then fit the whole problem."""

    @abstractmethod
    def score(self, matrix: Any) -> np.ndarray:
        """Higher for likelier, larger or sooner."""

    @property
    def importance(self) -> Any:
        """How much each column of the matrix matters, or None if that cannot be said."""
        return None

    def contributions(self, matrix: Any) -> Any:
        """A sparse array like the matrix, whose rows add up to the scores, less a constant."""
        raise NotImplementedError

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        """As `Model.redact`. From now on the matrix has only the former columns `kept`.

        `matrix` is the training examples' in that form, and `patients` says whose each row is.
        """
        raise unknown_contents(self)

    def save(self, path: Path) -> None:
        """Write files whose names begin with `path`."""
        arrays = {name: getattr(self, name) for name in self.saved}
        np.savez_compressed(path, allow_pickle=False, chosen=json.dumps(self.chosen), **arrays)
        for number, part in enumerate(self.parts):
            part.save(Path(f"{path}-{number}"))

    def load(self, path: Path) -> Self:
        with np.load(path.with_suffix(".npz"), allow_pickle=False) as arrays:
            vars(self).update({name: arrays[name] for name in self.saved})
            self.chosen = json.loads(arrays["chosen"].item())
        for number, part in enumerate(self.parts):
            part.load(Path(f"{path}-{number}"))
        return self
