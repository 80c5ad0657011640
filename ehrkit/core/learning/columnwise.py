"""The base of models that fit a learner on a matrix for each outcome. Imports quickly."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.openmp import limited_threads
from ehrkit.core.base.progress import progress
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sections import Section
from ehrkit.core.features.options import FeatureOptions
from ehrkit.core.learning.sections import settings_section, top_features
from ehrkit.core.models import references
from ehrkit.core.models.description import Method
from ehrkit.core.models.model import Coverage, Featuriser, FitContext, Model
from ehrkit.core.models.redaction import redact

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from ehrkit.core.examples.examples import Examples
    from ehrkit.core.learning.learner import Learner
    from ehrkit.core.learning.outcomes import Outcomes

MANY_TARGETS = 20
"""Past this many, a search for each would take too long, and have too few cases to go by."""
_TUNED_ON, _SCREENED = 24, 100
"""Of many targets: how many choose the setting, and the fewest columns that each one reads."""
_SCORED_AT_ONCE, _MEMORY_PER_ROW = 100_000, 50_000
"""The matrix of a million hourly cutoffs would take gigabytes. A limit allows fewer rows."""


class ColumnwiseModel(Model):
    """A learner for each label, class against the rest, number or cause of failure.

    Add `regression` and `survival` to `handles` if the learner suits those problems.
    """

    features: Any
    learners: dict[int, Learner]
    """By outcome."""
    constants: list[float | None]
    """The score of each outcome that could not be learned."""
    scales: Any = 1.0
    offsets: Any = 0.0
    """They turn the learners' scores into the model's columns, in a label's unit or as hazards."""
    shares_setting = False
    """Whether there are many targets, which were all fitted with one setting."""
    thins = False
    """Whether to learn from a weighted sample where patients have many examples: see `thinned`."""
    sampling = ""
    """What the Methods paragraph says of that sample."""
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
        from ehrkit.core.learning.thinning import thinned

        whole = len(train)
        if self.thins:
            train = thinned(train, self.targets, context.seed)
        if len(train) < whole:
            self.sampling = (
                f", fitted on a sample of {len(train):,} of the {whole:,} training examples, "
                "each weighted by the inverse of its chance of being drawn"
            )
        self.features = self.make_features()
        self.features.fit(train, context)
        self.fit_matrix(self.training_matrix(train), train, context.seed)

    def fit_matrix(self, matrix: Any, train: Examples, seed: int) -> None:
        from ehrkit.core.learning.outcomes import Outcomes

        # Set first, since `make_learner` may go by it.
        self.shares_setting = len(self.targets) > MANY_TARGETS
        self.shares_setting &= bool(self.make_learner().shared_settings)
        outcomes = Outcomes(self._readable(matrix), train, self.targets, seed)
        with limited_threads():
            self._fit_learners(outcomes)
            self.scales = outcomes.scales
            self.offsets = outcomes.offsets(lambda: self._learned_scores(matrix))

    def _fit_learners(self, outcomes: Outcomes) -> None:
        self.learners, self.constants, setting = {}, [], None
        width = outcomes.matrix.shape[1]
        with progress(f"Training {self.name}", len(outcomes)) as advance:
            if self.shares_setting:
                some = (outcomes[number] for number in outcomes.evenly_spread(_TUNED_ON))
                setting = self._learner(width).shared_setting([each for each in some if each.cases])
            for number in range(len(outcomes)):
                problem, learner = outcomes[number], self._learner(width)
                if learner.can_learn(problem):
                    self.learners[number] = (
                        learner.fit_with(problem, setting) if setting else learner.fit(problem)
                    )
                self.constants.append(None if number in self.learners else problem.constant)
                advance()

    def _learner(self, width: int) -> Learner:
        """Each of many targets depends on few columns, so it reads only those that it screens."""
        import numpy as np

        from ehrkit.core.learning.selection import Screened

        learner = self.make_learner()
        if self.shares_setting and not learner.parts:
            return Screened(learner, np.ones(width, np.float32), _SCREENED)
        return learner

    def _readable(self, matrix: Any) -> Any:
        from scipy import sparse

        return sparse.csc_array(matrix) if self.shares_setting else matrix

    @property
    def outcome_names(self) -> list[str]:
        from ehrkit.core.learning.outcomes import outcome_names

        return outcome_names(self.targets)

    @property
    def unlearned(self) -> list[str]:
        """The names of the outcomes whose score is constant."""
        return [name for i, name in enumerate(self.outcome_names) if i not in self.learners]

    @property
    def score_name(self) -> str:
        """What a score is, for headings."""
        if self.targets.kind == "regression":
            return "change in the prediction"
        return "log hazard ratio" if self.targets.kind == "survival" else "log-odds"

    def predict(self, examples: Examples) -> np.ndarray:
        import numpy as np

        if getattr(self.features, "is_dense", False):
            return self.features.map(self.score, examples)
        size = int(min(_SCORED_AT_ONCE, (current_resources().memory or np.inf) / _MEMORY_PER_ROW))
        if len(examples) <= size:
            return self.score(self.features.transform(examples).matrix)
        starts = range(0, len(examples), size)
        parts = (examples.take(slice(start, start + size)) for start in starts)
        return np.concatenate([self.score(self.features.transform(x).matrix) for x in parts])

    def score(self, matrix: Any) -> np.ndarray:
        return self.targets.widen(self._learned_scores(matrix)) * self.scales + self.offsets

    def _learned_scores(self, matrix: Any) -> np.ndarray:
        import numpy as np

        scores = np.tile(np.array(self.constants, float), (matrix.shape[0], 1))
        matrix = self._readable(matrix)
        for number, learner in self.learners.items() if len(scores) else ():
            scores[:, number] = learner.score(matrix)
        return scores

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.features.coverage(examples)

    def described(self, model: str, settings: str, *cited: str) -> Method:
        """The `Method` of a model whose learners choose these settings."""
        if self.targets.kind == "survival" and len(self.constants) > 1:
            model += ", for the cause-specific hazards of the event and of death"
            cited = (*cited, references.CAUSE_SPECIFIC)
        return Method(text=model + self._tuning(settings) + self.sampling, references=list(cited))

    def _tuning(self, settings: str) -> str:
        if not settings:
            return ""
        if self.shares_setting:
            how = "chosen on held-out training patients" if self.options.tune else "fixed"
            return (
                f", for each target on the features that passed a score test, with {settings} "
                f"{how} for all targets together"
            )
        if all(each.chosen.get("Tuned", "no") == "no" for each in self.learners.values()):
            return f", with {settings} fixed in advance"
        return f", with {settings} chosen by cross-validation over the training patients"

    def importances(self) -> dict[int, np.ndarray]:
        """By outcome: how much each column of the matrix matters."""
        return {number: learner.importance for number, learner in self.learners.items()}

    def effects(self) -> dict[int, np.ndarray]:
        """`importances` for learners whose `importance` is in the unit of their scores."""
        is_number = self.targets.kind == "regression"
        return {
            number: learner.importance * (self.scales[number] if is_number else 1)
            for number, learner in self.learners.items()
        }

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        names = self.outcome_names
        chosen = {names[number]: learner.chosen for number, learner in self.learners.items()}
        settings = settings_section(chosen, self.unlearned)
        top = [self.top_features(self.features.columns)] if self.importance_name else []
        return [*top, settings, *self.features.sections(train)]

    def top_features(self, columns: pl.DataFrame, remark: str = "") -> Section:
        """From the `name`, `description` and training `patients` of each column of the matrix."""
        names, heading = self.outcome_names, self.importance_name
        return top_features(columns, names, self.importances(), heading, remark)

    def redact(self, train: Examples) -> None:
        kept = redact(self.features, train)
        matrix = self._readable(self.training_matrix(train))
        for learner in self.learners.values():
            redact(learner, kept, matrix, train.table["patient"].to_numpy())

    def training_matrix(self, train: Examples) -> Any:
        return self.features.transform(train).matrix

    def save(self, folder: Path) -> None:
        import numpy as np

        self.features.save(folder)
        (folder / "constants.json").write_text(json.dumps(self.constants))
        widths = (len(getattr(learner, "scale", ())) for learner in self.learners.values())
        layout = {
            "scales": np.asarray(self.scales).tolist(),
            "offsets": np.asarray(self.offsets).tolist(),
            "shares_setting": self.shares_setting,
            "screened_from": next(widths, 0),
        }
        (folder / "layout.json").write_text(json.dumps(layout))
        for number, learner in self.learners.items():
            learner.save(folder / f"scorer-{number}")

    def load(self, folder: Path) -> None:
        from ehrkit.core.learning.format1 import read_layout

        self.features = self.make_features()
        self.features.load(folder)
        self.constants = json.loads((folder / "constants.json").read_bytes())
        layout = read_layout(folder / "layout.json")
        self.scales, self.offsets = layout["scales"], layout["offsets"]
        self.shares_setting = layout["shares_setting"]
        self.learners = {
            number: self._learner(layout["screened_from"]).load(folder / f"scorer-{number}")
            for number, constant in enumerate(self.constants)
            if constant is None
        }


class EstimatorModel(ColumnwiseModel):
    """A scikit-learn estimator as a model. A subclass sets `name` and writes `make_estimator`.

    For a regressor it also sets `handles = ("regression",)`.
    """

    options: FeatureOptions
    trusted: ClassVar[Sequence[str]] = ()
    """Full names of further types that the fitted estimator holds, and that loading may build."""

    @abstractmethod
    def make_estimator(self) -> Any:
        """An unfitted estimator. Any `random_state` left at None is set to the run's seed."""

    def make_learner(self) -> Learner:
        from ehrkit.core.learning.estimator import Estimator

        return Estimator(self.make_estimator(), self.name, self.trusted)

    def method(self) -> Method:
        return Method(
            text=f"the estimator {type(self.make_estimator()).__name__} through scikit-learn",
            references=[references.SCIKIT_LEARN],
        )
