"""A target whose label is one of two or more classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from ehrkit.core.targets.base import BaseTarget

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

MISSING = -1
"""The label of an example that has none for a target. It counts in no loss and no metric."""


@dataclass(frozen=True)
class Target(BaseTarget):
    """Scores are log-odds: of the positive one of two classes, else of each class."""

    classes: tuple[str, ...] = ("0", "1")
    """A label is an index into these. Of two classes, the second is the positive one."""

    sql_type: ClassVar[str] = "INTEGER"
    missing: ClassVar[float] = MISSING

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def kind(self) -> str:
        return "binary" if self.is_binary else "multi-class"

    @property
    def scored_classes(self) -> range:
        """The classes that get a score: the positive one of two, else all."""
        return range(1, 2) if self.is_binary else range(len(self.classes))

    @property
    def score_names(self) -> tuple[str, ...]:
        return tuple(self.classes[index] for index in self.scored_classes)

    def invalid_sql(self, label: str) -> tuple[str, str]:
        allowed = ", ".join(map(str, range(len(self.classes))))
        return f"{label} NOT IN ({allowed})", f"one of {allowed}"

    def positive_sql(self, label: str) -> str:
        return f"{label} > 0"

    def known(self, labels: ndarray) -> ndarray:
        return labels != MISSING

    def outcomes(self, labels: ndarray) -> ndarray:
        return labels[:, None] == list(self.scored_classes)

    def strata(self, labels: ndarray) -> ndarray:
        return labels.clip(0).astype(int)

    def translate(self, labels: ndarray, theirs: Self) -> ndarray:
        """A class that this target lacks becomes `MISSING`."""
        import numpy as np

        index = {name: position for position, name in enumerate(self.classes)}
        # MISSING, as an index, picks the last entry.
        return np.array([*(index.get(name, MISSING) for name in theirs.classes), MISSING])[labels]

    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        import numpy as np

        # Laplace's rule keeps the score of an absent class finite.
        counts = np.bincount(labels.astype(int), weights, len(self.classes)) + 1
        return np.log(counts / counts[0])[self.scored_classes]

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Cross-entropy. The scores and labels of several binary targets may come side by side."""
        from torch.nn import functional as F

        if not self.is_binary:
            losses = F.cross_entropy(scores, labels.long(), ignore_index=MISSING, reduction="none")
            return (losses * weights).sum()
        labels = labels.reshape(scores.shape)
        weights = weights[:, None] * (labels != MISSING)
        events = (labels == 1).to(scores.dtype)
        return F.binary_cross_entropy_with_logits(scores, events, weights, reduction="sum")

    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        from scipy.special import log_expit

        return -float(weights @ log_expit(scores * (2 * self.outcomes(labels) - 1)).sum(axis=1))
