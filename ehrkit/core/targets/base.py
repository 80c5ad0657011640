"""What the core and the models may ask of a target of any kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

    from ehrkit.core.statistics.bootstrap import Bootstrap, Metrics
    from ehrkit.core.statistics.outcomes import Outcomes


@dataclass(frozen=True)
class BaseTarget(ABC):
    """`labels` and `weights` have one number per example, and `scores` a row of `width` numbers."""

    name: str

    sql_type: ClassVar[str]
    missing: ClassVar[float]
    """What stands in an array for an absent label."""
    headlines: ClassVar[tuple[str, ...]]
    """The names of the `headline_metrics`."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in `Model.handles`."""

    @property
    @abstractmethod
    def score_names(self) -> tuple[str, ...]:
        """What each score column stands for: the `class` column of a run's predictions."""

    @property
    @abstractmethod
    def stratum_names(self) -> tuple[str, ...]:
        """What each number of `strata` stands for."""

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
    def known(self, labels: ndarray) -> ndarray:
        """Which examples have a label."""

    @abstractmethod
    def outcomes(self, labels: ndarray) -> ndarray:
        """What each score column should predict, of shape (examples, width), for known labels."""

    @abstractmethod
    def labels(self, outcomes: ndarray) -> ndarray:
        """The inverse of `outcomes`."""

    @abstractmethod
    def strata(self, labels: ndarray) -> ndarray:
        """A number from 1 for each outcome that splits should spread evenly, else 0."""

    def translate(self, labels: ndarray, theirs: Self) -> ndarray:
        """Labels of the same target in another cohort, as this one would hold them."""
        return labels

    @abstractmethod
    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The scores that minimise `loss` without any input, for known labels."""

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """What a network minimises: a weighted sum over the labels that are present."""

    @abstractmethod
    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        """The weighted negative log-likelihood of known labels, each score column on its own."""

    @abstractmethod
    def fit_calibration(self, scores: ndarray, labels: ndarray, weights: ndarray) -> list[Any]:
        """From known labels, what `calibrate` needs: JSON objects that each name a `method`."""

    @abstractmethod
    def calibrate(self, curves: list[Any], scores: ndarray) -> ndarray:
        """The predictions that users see, in the shape of `scores`."""

    def threshold(self, predictions: ndarray, labels: ndarray, weights: ndarray) -> float | None:
        """Where to cut the predictions into yes and no, if there is such a choice to make."""
        return None

    @abstractmethod
    def headline_metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        """Those by which subgroups and runs are compared."""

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
