"""The base of models that fit a learner on a matrix for each score column. Imports quickly."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.progress import progress
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sections import MIN_PATIENTS, Section, Table
from ehrkit.core.features.options import FeatureOptions
from ehrkit.core.models.model import Coverage, Featuriser, FitContext, Model
from ehrkit.core.models.redaction import redact

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit.core.examples.examples import Examples
    from ehrkit.core.learning.learner import Learner

_FEATURES_SHOWN, _FEATURES_SHOWN_OF_SEVERAL = 20, 5


class ColumnwiseModel(Model):
    """Handles every kind of target, one class against the rest, leaving out missing labels."""

    features: Any
    learners: dict[int, Learner]
    """By score column."""
    constants: list[float | None]
    """For each score column that could not be learned, its smoothed prevalence as log-odds."""
    importance_name = ""
    """The heading over `Learner.importance` in the report; empty to show no features."""

    @abstractmethod
    def make_learner(self) -> Learner:
        """A learner that has not been fitted."""

    def make_features(self) -> Featuriser:
        """A featuriser that has not been fitted. Its `transform` returns a `Flat`."""
        from ehrkit.core.features.flat import FlatFeatures

        return FlatFeatures.from_options(self.options)

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        self.features = self.make_features()
        self.features.fit(train, context)
        self.fit_matrix(self.training_matrix(train), train, context.seed)

    def fit_matrix(self, matrix: Any, train: Examples, seed: int) -> None:
        import numpy as np
        from threadpoolctl import threadpool_limits

        from ehrkit.core.learning.problem import Problem

        seed %= 2**31  # scikit-learn and LightGBM take no larger seeds.
        patients, weights = train.table["patient"].to_numpy(), train.weights
        outcomes = self.targets.outcomes(train.labels).T
        one_vs_rest = [target.width > 1 for target in self.targets for _ in range(target.width)]
        self.learners, self.constants = {}, []
        with (
            threadpool_limits(current_resources().thread_count),
            progress(f"Training {self.name}", self.targets.width) as advance,
        ):
            for column, outcome in enumerate(outcomes):
                problem = Problem(
                    matrix, outcome == 1, patients, weights, seed, one_vs_rest[column]
                )
                problem, learner = problem.take(~np.isnan(outcome)), self.make_learner()
                no, yes = np.bincount(problem.outcome, problem.weights, minlength=2) + 0.5
                if learner.can_learn(problem):
                    self.learners[column] = learner.fit(problem)
                self.constants.append(None if column in self.learners else float(np.log(yes / no)))
                advance()

    @property
    def unlearned(self) -> list[str]:
        """The names of the score columns that are constant."""
        return [name for i, name in enumerate(self.targets.column_names) if i not in self.learners]

    def predict(self, examples: Examples) -> np.ndarray:
        return self.score(self.features.transform(examples).matrix)

    def score(self, matrix: Any) -> np.ndarray:
        import numpy as np

        scores = np.tile(np.array(self.constants, float), (matrix.shape[0], 1))
        for column, learner in self.learners.items() if len(scores) else ():
            scores[:, column] = learner.score(matrix)
        return scores

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.features.coverage(examples)

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        names = self.targets.column_names
        chosen = {names[column]: learner.chosen for column, learner in self.learners.items()}
        top = [self.top_features(self.features.columns)] if self.importance_name else []
        return [*top, settings_section(chosen, self.unlearned), *self.features.sections(train)]

    def top_features(self, columns: pl.DataFrame, remark: str = "") -> Section:
        """From the `name`, `description` and training `patients` of each column of the matrix."""
        import polars as pl

        names, rows = self.targets.column_names, []
        for column, learner in self.learners.items():
            top = (
                columns.with_columns(importance=learner.importance)
                .filter(pl.col("patients") >= MIN_PATIENTS, pl.col("importance") != 0)
                .sort(pl.col("importance").abs(), descending=True, maintain_order=True)
                .head(_FEATURES_SHOWN_OF_SEVERAL if len(names) > 1 else _FEATURES_SHOWN)
                .select("name", pl.col("description").fill_null(""), "patients", "importance")
            )
            rows += [[names[column], *row] for row in top.iter_rows()]
        headings = ["Target", "Feature", "Description", "Training patients", self.importance_name]
        if len(names) == 1:
            headings, rows = headings[1:], [row[1:] for row in rows]
        remark = f"They show association, not cause.{remark}" if rows else "The model uses none."
        return Section(
            title="Top features",
            text=f"Only features that at least {MIN_PATIENTS} training patients have are shown. "
            + remark,
            blocks=[Table(columns=headings, rows=rows)] if rows else [],
        )

    def redact(self, train: Examples) -> None:
        kept = redact(self.features, train)
        matrix, patients = self.training_matrix(train), train.table["patient"].to_numpy()
        for learner in self.learners.values():
            redact(learner, kept, matrix, patients)

    def training_matrix(self, train: Examples) -> Any:
        return self.features.transform(train).matrix

    def save(self, folder: Path) -> None:
        self.features.save(folder)
        (folder / "constants.json").write_text(json.dumps(self.constants))
        for column, learner in self.learners.items():
            learner.save(folder / f"scorer-{column}")

    def load(self, folder: Path) -> None:
        self.features = self.make_features()
        self.features.load(folder)
        self.constants = json.loads((folder / "constants.json").read_bytes())
        self.learners = {
            column: self.make_learner().load(folder / f"scorer-{column}")
            for column, constant in enumerate(self.constants)
            if constant is None
        }


class EstimatorModel(ColumnwiseModel):
    """A scikit-learn classifier as a model. A subclass sets `name` and writes `make_estimator`."""

    options: FeatureOptions
    trusted: ClassVar[Sequence[str]] = ()
    """Full names of further types that the fitted estimator holds, and that loading may build."""

    @abstractmethod
    def make_estimator(self) -> Any:
        """An unfitted classifier. Any `random_state` left at None is set to the run's seed."""

    def make_learner(self) -> Learner:
        from ehrkit.core.learning.estimator import Estimator

        return Estimator(self.make_estimator(), self.name, self.trusted)


def settings_section(chosen: dict[str, dict[str, Any]], constant: Sequence[str] = ()) -> Section:
    """A table with a row for each target and a column for each hyperparameter."""
    names = list(dict.fromkeys(name for settings in chosen.values() for name in settings))
    rows = [[target, *map(settings.get, names)] for target, settings in chosen.items()]
    text = "Any tuning used the training patients alone."
    if constant:
        text += f" Training had too few cases of {', '.join(constant)}: the score is constant."
    tables = [Table(columns=["Target", *names], rows=rows)] if names else []
    return Section(title="Hyperparameters", text=text, blocks=[*tables])
