"""What the core and the models may ask of a target of any kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    import polars as pl
    from numpy import ndarray
    from torch import Tensor

    from ehrkit.core.statistics.bootstrap import Bootstrap
    from ehrkit.core.statistics.estimates import Metrics
    from ehrkit.core.statistics.outcomes import Outcomes

    Scored = tuple[ndarray, ndarray, ndarray]
    """Some examples' scores, labels and weights."""


@dataclass(frozen=True)
class BaseTarget(ABC):
    """`labels` and `weights` have an entry per example, and `scores` a row of `width` numbers."""

    name: str

    sql_type: ClassVar[str]
    missing: ClassVar[float]
    """What stands in an array for an absent label."""
    headlines: ClassVar[tuple[str, ...]]
    """The names of the `headline_metrics`."""
    ranking_metric: ClassVar[str]
    """The headline that says how well patients are told apart. Higher is better."""
    remedy: ClassVar[str] = ""
    """What to do about an invalid label."""
    sameness: ClassVar[str] = "the same label throughout"
    variety: ClassVar[str] = "training patients whose labels differ"
    """For messages: what labels have if they do not vary, and what it takes that they do."""
    scarce_patients: ClassVar[str]
    """For messages: what the patients whom `scarce` counts have."""
    further_columns: ClassVar[tuple[str, ...]] = ()
    """The columns of a cohort that belong to the label, besides `label`."""
    predicted: ClassVar[str] = "probability"
    """The column of a run's predictions that users read."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in `Model.handles`."""

    @property
    @abstractmethod
    def score_names(self) -> tuple[str, ...]:
        """What each score column stands for."""

    @property
    def outcome_names(self) -> tuple[str, ...]:
        """What is predicted of an example: the `class` column of a run's predictions."""
        return self.score_names

    @property
    def stratum_names(self) -> tuple[str, ...]:
        """What each number of `strata` stands for, if they are worth counting."""
        return ()

    @property
    def column_names(self) -> list[str]:
        """A name for each score column, such as `death` or `smoking = former`."""
        return [
            self.name if self.width == 1 else f"{self.name} = {one}" for one in self.score_names
        ]

    @property
    def width(self) -> int:
        return len(self.score_names)

    @abstractmethod
    def invalid_sql(self, label: str) -> tuple[str, str]:
        """The condition under which this SQL expression is no valid label, and what is valid."""

    @abstractmethod
    def positive_sql(self, label: str) -> str:
        """The condition under which an example counts as having the outcome."""

    @abstractmethod
    def positive(self, labels: ndarray) -> ndarray:
        """The same of an array."""

    def summary_sql(self, table: str) -> str | None:
        """A query for a struct that describes a table's labels, if counts of positives do not."""
        return None

    @abstractmethod
    def known(self, labels: ndarray) -> ndarray:
        """Which examples have a label."""

    @abstractmethod
    def outcomes(self, labels: ndarray) -> ndarray:
        """What happened, with a column for each of `outcome_names`, for known labels."""

    def severity(self, labels: ndarray) -> ndarray:
        """As `outcomes`, but fit to be correlated with inputs: higher is more, or sooner."""
        return self.outcomes(labels)

    def labels(self, outcomes: ndarray) -> ndarray:
        """The inverse of `outcomes`, where they hold the whole label."""
        return outcomes[:, 0]

    def cohort_labels(self, label: ndarray, cohort: pl.DataFrame) -> ndarray:
        """The labels as arrays hold them, from its own part of the cohort's column `label`."""
        return label

    def label_columns(self, labels: ndarray) -> dict[str, ndarray]:
        """What a run's predictions say of a label besides its `outcomes`."""
        return {}

    @abstractmethod
    def strata(self, labels: ndarray) -> ndarray:
        """A number from 1 for each outcome that splits should spread evenly, else 0."""

    def varies(self, labels: ndarray) -> bool:
        """Whether these known labels leave anything to learn."""
        return bool((labels != labels[:1]).any())

    def require_learnable(self, labels: ndarray) -> None:
        """Refuse training labels that vary, and yet cannot answer the target's question."""
        return

    @abstractmethod
    def scarce(self, labels: ndarray) -> list[list[ndarray]]:
        """For each outcome, masks of examples, of which the smallest limits a score's precision."""

    @abstractmethod
    def dichotomies(self, labels: ndarray) -> dict[str, ndarray]:
        """Yes-or-no questions about the labels, by name, that no single input should settle."""

    def translate(self, labels: ndarray, theirs: Self) -> ndarray:
        """Labels of the same target in another cohort, as this one would hold them."""
        return labels

    @abstractmethod
    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The scores that minimise `loss` without any input, for known labels."""

    def spread(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The scale of each score, by which a model standardises it, for known labels."""
        import numpy as np

        return np.ones(self.width)

    def widen(self, scores: ndarray) -> ndarray:
        """A model's scores with all `width` columns, if the kind allows it to give fewer."""
        return scores

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """What a network minimises: a weighted sum over the labels that are present."""

    @abstractmethod
    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        """The weighted negative log-likelihood of known labels, each score column on its own."""

    @abstractmethod
    def fit_calibration(self, validation: Scored, patients: ndarray, training: Scored) -> list[Any]:
        """From known labels, what `calibrate` needs: JSON objects that each name a `method`.

        `patients` numbers the patient of each validation example.
        """

    def redact_calibration(self, curves: list[Any]) -> list[Any]:
        """The same, without what it says of single patients."""
        return curves

    @abstractmethod
    def calibrate(self, curves: list[Any], scores: ndarray) -> ndarray:
        """The predictions that users see, a row per example."""

    def uncalibrated(self, scores: ndarray) -> ndarray:
        """What stands for the predictions where only their order matters."""
        return scores

    def prediction_columns(self, scores: ndarray, predictions: ndarray) -> dict[str, ndarray]:
        """The columns of a run's predictions, with a row for each example and outcome."""
        return {"score": scores.ravel(), self.predicted: predictions.ravel()}

    def read_predictions(self, each: Sequence[pl.DataFrame]) -> tuple[ndarray, ndarray, ndarray]:
        """Labels, scores and predictions, from the labelled rows of each of `outcome_names`."""
        import numpy as np

        truth, score, predicted = (
            np.column_stack([rows[name].to_numpy().astype(float) for rows in each])
            for name in ("label", "score", self.predicted)
        )
        return self.labels(truth), score, predicted

    def threshold(self, predictions: ndarray, labels: ndarray, weights: ndarray) -> float | None:
        """Where to cut the predictions into yes and no, if there is such a choice to make."""
        return None

    @abstractmethod
    def headline_metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        """Of one split's rows. They include the `headlines`, by which runs are compared."""

    def metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        return self.headline_metrics(outcomes, bootstrap)

    def pooled_metrics(
        self, each: Sequence[tuple[Self, Outcomes]], bootstrap: Bootstrap
    ) -> Metrics:
        """Of several targets together, besides the means of their `metrics`."""
        return {}

    def details(self, outcomes: Outcomes, bootstrap: Bootstrap | None) -> dict[str, Any]:
        """What the report draws. Without a bootstrap, only the counts, for a subgroup."""
        return {}
