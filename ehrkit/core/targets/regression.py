"""A target whose label is a number."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.sql import literal
from ehrkit.core.targets.base import BaseTarget

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

    from ehrkit.core.statistics.bootstrap import Bootstrap
    from ehrkit.core.statistics.estimates import Metrics
    from ehrkit.core.statistics.outcomes import Outcomes
    from ehrkit.core.targets.base import Scored

LARGEST_LABEL = 1e15
"""Squared errors must stay finite in single precision."""


@dataclass(frozen=True)
class RegressionTarget(BaseTarget):
    """The score is the expected label, in the label's own unit."""

    unit: str = ""

    sql_type: ClassVar[str] = "DOUBLE"
    missing: ClassVar[float] = float("nan")
    headlines: ClassVar[tuple[str, ...]] = ("mae", "rmse", "r2")
    ranking_metric: ClassVar[str] = "r2"
    scarce_patients: ClassVar[str] = "a label"
    remedy: ClassVar[str] = "Return NULL where the number is missing."
    predicted: ClassVar[str] = "prediction"

    @property
    def kind(self) -> str:
        return "regression"

    @property
    def score_names(self) -> tuple[str, ...]:
        return ("value",)

    def invalid_sql(self, label: str) -> tuple[str, str]:
        return (
            f"abs({label}) > {LARGEST_LABEL} AND NOT isnan({label})",
            f"numbers within ±{LARGEST_LABEL:g}",
        )

    def positive_sql(self, label: str) -> str:
        return "false"

    def positive(self, labels: ndarray) -> ndarray:
        import numpy as np

        return np.zeros(labels.shape, bool)

    def summary_sql(self, table: str) -> str:
        return f"""
            SELECT {{
                label: {{
                    unit: {literal(self.unit)}, mean: avg(label), sd: stddev(label),
                    median: median(label),
                    q1: quantile_cont(label, 0.25), q3: quantile_cont(label, 0.75)
                }}
            }} FROM {table}"""

    def known(self, labels: ndarray) -> ndarray:
        import numpy as np

        return ~np.isnan(labels)

    def outcomes(self, labels: ndarray) -> ndarray:
        return labels[:, None]

    def strata(self, labels: ndarray) -> ndarray:
        """The quarter in which each label lies."""
        import numpy as np

        known = labels[self.known(labels)]
        quartiles = np.quantile(known, [0.25, 0.5, 0.75]) if len(known) else known
        return (labels[:, None] > quartiles).sum(axis=1)

    def scarce(self, labels: ndarray) -> list[list[ndarray]]:
        return [[self.known(labels)]]

    def dichotomies(self, labels: ndarray) -> dict[str, ndarray]:
        return {f"whether {self.name} is above its median": self.strata(labels) > 1}

    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        import numpy as np

        return np.array([weights @ labels / (weights.sum() or 1)])

    def spread(self, labels: ndarray, weights: ndarray) -> ndarray:
        variance = self.prior((labels - self.prior(labels, weights)) ** 2, weights)
        return variance**0.5 if self.varies(labels) else super().spread(labels, weights)

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Half the squared error. Several targets may come side by side."""
        labels = labels.reshape(scores.shape)
        weights = weights[:, None] * ~labels.isnan()
        return (weights * (scores - labels.nan_to_num()) ** 2).sum() / 2

    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        """Of normal errors with the labels' own variance, so that the unit does not matter."""
        errors = (scores[:, 0] - labels) / self.spread(labels, weights)
        return float(weights @ errors**2 / 2)

    def fit_calibration(self, validation: Scored, patients: ndarray, training: Scored) -> list[Any]:
        from ehrkit.core.statistics.regression import fit_line

        scores, labels, weights = validation
        never_negative = bool((training[1] >= 0).all())
        return [
            fit_line(scores[:, 0], labels, weights, patients) | {"never_negative": never_negative}
        ]

    def calibrate(self, curves: list[Any], scores: ndarray) -> ndarray:
        [line] = curves
        predictions = line["intercept"] + line["slope"] * scores
        return predictions.clip(0) if line["never_negative"] else predictions

    def prediction_columns(self, scores: ndarray, predictions: ndarray) -> dict[str, ndarray]:
        """A raw score would be a second, different number in the same unit."""
        return super().prediction_columns(predictions, predictions)

    def headline_metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        from ehrkit.core.statistics.regression import error_metrics

        return error_metrics(outcomes, bootstrap)
