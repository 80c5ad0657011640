"""A target whose label is one of two or more classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ehrkit.core.base.sql import literal
from ehrkit.core.targets.base import BaseTarget

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

    from ehrkit.core.statistics.bootstrap import Bootstrap
    from ehrkit.core.statistics.estimates import Metrics
    from ehrkit.core.statistics.outcomes import Outcomes
    from ehrkit.core.targets.base import Scored

MISSING = -1
"""The label of an example that has none for a target. It counts in no loss and no metric."""


@dataclass(frozen=True)
class Target(BaseTarget):
    """Scores are log-odds: of the positive one of two classes, else of each class."""

    classes: tuple[str, ...] = ("0", "1")
    """A label is an index into these. Of two classes, the second is the positive one."""

    sql_type: ClassVar[str] = "INTEGER"
    missing: ClassVar[float] = MISSING
    headlines: ClassVar[tuple[str, ...]] = ("auroc", "auprc", "brier")
    ranking_metric: ClassVar[str] = "auroc"
    sameness: ClassVar[str] = "only one class"
    variety: ClassVar[str] = "training patients of both classes"
    scarce_patients: ClassVar[str] = "the rarer outcome"
    remedy: ClassVar[str] = (
        "Return true or false, or text that names a class. For a number, use --target regression."
    )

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

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return self.classes

    def invalid_sql(self, label: str) -> tuple[str, str]:
        allowed = ", ".join(map(str, range(len(self.classes))))
        return f"{label} NOT IN ({allowed})", f"one of {allowed}"

    def positive_sql(self, label: str) -> str:
        return f"{label} > 0"

    def positive(self, labels: ndarray) -> ndarray:
        return labels > 0

    def summary_sql(self, table: str) -> str | None:
        if self.is_binary:
            return None
        names = ", ".join(map(literal, self.classes))
        counts = ", ".join(f"count(*) FILTER (label = {n})" for n in range(len(self.classes)))
        classes = f"map([{names}], [{counts}])"
        return f"SELECT {{classes: {classes}}} FROM {table}"

    def known(self, labels: ndarray) -> ndarray:
        return labels != MISSING

    def outcomes(self, labels: ndarray) -> ndarray:
        return labels[:, None] == list(self.scored_classes)

    def labels(self, outcomes: ndarray) -> ndarray:
        return outcomes.astype(int) @ list(self.scored_classes)

    def strata(self, labels: ndarray) -> ndarray:
        return labels.clip(0).astype(int)

    def scarce(self, labels: ndarray) -> list[list[ndarray]]:
        return [[having, self.known(labels) & ~having] for having in self.outcomes(labels).T]

    def dichotomies(self, labels: ndarray) -> dict[str, ndarray]:
        return dict(zip(self.column_names, self.outcomes(labels).T, strict=True))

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
        from ehrkit.core.statistics.logistic import log_loss

        return log_loss(scores, self.outcomes(labels), weights)

    def fit_calibration(self, validation: Scored, patients: ndarray, training: Scored) -> list[Any]:
        from ehrkit.core.statistics.calibration import Curve

        scores, labels, weights = validation
        columns = zip(scores.T, self.outcomes(labels).T, strict=True)
        return [asdict(Curve.fit(*column, weights)) for column in columns]

    def calibrate(self, curves: list[Any], scores: ndarray) -> ndarray:
        from ehrkit.core.statistics.calibration import probabilities

        return probabilities(curves, scores)

    def threshold(self, predictions: ndarray, labels: ndarray, weights: ndarray) -> float | None:
        from ehrkit.core.statistics.calibration import youden_threshold

        return youden_threshold(predictions[:, 0], labels == 1, weights) if self.is_binary else None

    def headline_metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        from ehrkit.core.statistics.metrics import headline_metrics

        return headline_metrics(outcomes, bootstrap)

    def metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        from ehrkit.core.statistics.metrics import class_metrics

        return class_metrics(outcomes, bootstrap)

    def pooled_metrics(
        self, each: Sequence[tuple[Self, Outcomes]], bootstrap: Bootstrap
    ) -> Metrics:
        from ehrkit.core.statistics.decisions import pooled_f1_metrics

        return pooled_f1_metrics([(target.classes, rows) for target, rows in each], bootstrap)

    def details(self, outcomes: Outcomes, bootstrap: Bootstrap | None) -> dict[str, Any]:
        from ehrkit.core.statistics.curves import curves
        from ehrkit.core.statistics.decisions import confusion, confusions

        if bootstrap is None:
            return {"confusion": confusion(outcomes)}
        drawn = curves(outcomes, self.score_names, bootstrap)
        return {"classes": list(self.classes), **confusions(outcomes), "curves": drawn}
