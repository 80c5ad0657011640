"""What the core and the models may ask of a target of any kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor


@dataclass(frozen=True)
class BaseTarget(ABC):
    """`labels` and `weights` have one number per example, and `scores` a row of `width` numbers."""

    name: str

    sql_type: ClassVar[str]
    missing: ClassVar[float]
    """What stands in an array for an absent label."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in `Model.handles`."""

    @property
    @abstractmethod
    def score_names(self) -> tuple[str, ...]:
        """What each score column stands for: the `class` column of a run's predictions."""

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
