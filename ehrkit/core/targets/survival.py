"""A target whose label is the time to an event, with right censoring and competing deaths."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import load_sql
from ehrkit.core.targets.base import BaseTarget

if TYPE_CHECKING:
    import polars as pl
    from numpy import ndarray
    from torch import Tensor

    from ehrkit.core.statistics.bootstrap import Bootstrap
    from ehrkit.core.statistics.estimates import Metrics
    from ehrkit.core.statistics.outcomes import Outcomes
    from ehrkit.core.targets.base import Scored

CENSORED, EVENT, COMPETING = range(3)
INTERVALS = 10
TIMES = 20
_NEGLIGIBLE_SHARE = 0.02
"""Of patients whose outcome may stay unknown when all follow-up ends before the horizon."""
_LEAST_EXPOSURE = 0.01
"""An event at an interval's very start would otherwise ask for an infinite hazard."""
_STEEPEST = 5.0
"""Past this log hazard the loss grows only linearly, so that one wild score cannot overflow."""


@dataclass(frozen=True)
class SurvivalTarget(BaseTarget):
    """A label is a row: days, and the cause that ended them (`CENSORED`, `EVENT` or `COMPETING`).

    Scores are log cumulative hazards, for each cause and each interval between the `edges`. Only
    their differences between patients reach a risk: the core adds Breslow's baseline.
    """

    horizon: float | None = None
    """In days. Follow-up is cut there. If there is none, the core chooses one and cuts nothing."""
    competing: bool = False
    """Whether any patient died without the event. The core finds that out."""

    sql_type: ClassVar[str] = "INTEGER"
    missing: ClassVar[float] = float("nan")
    headlines: ClassVar[tuple[str, ...]] = ("c_index", "integrated_brier", "auroc_at_horizon")
    ranking_metric: ClassVar[str] = "c_index"
    sameness: ClassVar[str] = "no event by the horizon, or one time for all"
    variety: ClassVar[str] = "training patients with the event"
    scarce_patients: ClassVar[str] = "the event"
    remedy: ClassVar[str] = "Return whether the event happened, and mark a competing death apart."
    further_columns: ClassVar[tuple[str, ...]] = ("duration", "competing")

    @property
    def kind(self) -> str:
        return "survival"

    @property
    def causes(self) -> int:
        return 1 + self.competing

    @property
    def edges(self) -> ndarray:
        """Of the intervals, in days. They start short, since that is where hazards change most."""
        import numpy as np

        return self._days * np.linspace(0, 1, INTERVALS + 1) ** 2

    @property
    def times(self) -> ndarray:
        """The days at which a run's predictions hold risks. The last is the horizon."""
        import numpy as np

        return np.linspace(0, self._days, TIMES + 1)[1:]

    @property
    def _days(self) -> float:
        if self.horizon is None:
            raise ValueError("This target has no horizon yet. Take the cohort's target.")
        return self.horizon

    @property
    def score_names(self) -> tuple[str, ...]:
        causes = ("event", "death")[: self.causes]
        return tuple(f"{cause} by day {day:.3g}" for cause in causes for day in self.edges[1:])

    @property
    def outcome_names(self) -> tuple[str, ...]:
        return ("1",)

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return ("no event", "event", "competing death")

    def invalid_sql(self, label: str) -> tuple[str, str]:
        return f"{label} NOT IN (0, 1)", "0 or 1"

    def positive_sql(self, label: str) -> str:
        return f"{label} > 0"

    def positive(self, labels: ndarray) -> ndarray:
        return labels[:, 1] == EVENT

    def summary_sql(self, table: str) -> str:
        return load_sql(__package__, "follow_up").format(table=table, horizon=self._days)

    def known(self, labels: ndarray) -> ndarray:
        return labels[:, 0] >= 0

    def outcomes(self, labels: ndarray) -> ndarray:
        return self.positive(labels)[:, None]

    def severity(self, labels: ndarray) -> ndarray:
        """Martingale residuals: the event, less the hazard that anybody would have met by then."""
        import numpy as np

        hazards = np.exp(self.prior(labels, np.ones(len(labels)))[:INTERVALS])
        happened = self.times_and_causes(labels)[1] == EVENT
        return (happened - self.exposure(labels) @ hazards)[:, None]

    def cohort_labels(self, label: ndarray, cohort: pl.DataFrame) -> ndarray:
        import numpy as np

        cause = label[:, 0] + COMPETING * cohort["competing"].to_numpy()
        return np.column_stack([cohort["duration"].to_numpy(), cause])

    def label_columns(self, labels: ndarray) -> dict[str, ndarray]:
        return {"duration": labels[:, 0], "competing": labels[:, 1] == COMPETING}

    def strata(self, labels: ndarray) -> ndarray:
        return labels[:, 1].astype(int)

    def varies(self, labels: ndarray) -> bool:
        return bool((self.times_and_causes(labels)[1] == EVENT).any()) and super().varies(labels)

    def require_learnable(self, labels: ndarray) -> None:
        from ehrkit.core.statistics.survival import aalen_johansen

        days, cause = labels.T
        lost = days[cause == CENSORED]
        if days.max() >= self._days or not len(lost):
            return
        [ended], _, _ = aalen_johansen(days, cause != CENSORED, lost.max(keepdims=True))
        if 1 - ended > _NEGLIGIBLE_SHARE:
            raise EhrkitError(
                f"The horizon is {self._days:g} days, but no training patient is followed for "
                f"longer than {days.max():.4g}, so later risks would be too low. Give a shorter "
                "horizon."
            )

    def scarce(self, labels: ndarray) -> list[list[ndarray]]:
        return [[self.positive(labels)]]

    def dichotomies(self, labels: ndarray) -> dict[str, ndarray]:
        import numpy as np

        events, days = self.positive(labels), labels[:, 0]
        early = events & (days <= (np.median(days[events]) if events.any() else 0))
        return {"whether the event happens": events, "whether the event comes early": early}

    def times_and_causes(self, labels: ndarray) -> tuple[ndarray, ndarray]:
        """The two columns, as they stood at the horizon."""
        days, cause = labels.T
        return days.clip(max=self._days), cause.astype(int) * (days <= self._days)

    def exposure(self, labels: ndarray) -> ndarray:
        """The share of each interval that each example was at risk: (examples, intervals)."""
        return _at_risk(labels, self.edges)[0]

    def events(self, labels: ndarray) -> ndarray:
        """Which cause struck in which interval, in the shape of the scores."""
        import numpy as np

        last = _at_risk(labels, self.edges)[1]
        return np.hstack([last & (labels[:, 1:] == cause + 1) for cause in range(self.causes)])

    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        import numpy as np

        # Half an event keeps the score of an empty interval finite.
        exposure = np.tile(weights @ self.exposure(labels), self.causes)
        return np.log((weights @ self.events(labels) + 0.5) / (exposure + 1))

    def widen(self, scores: ndarray) -> ndarray:
        """Proportional hazards need one score for each cause, or just that of the event."""
        import numpy as np

        if scores.ndim != 2 or scores.shape[1] > self.causes:
            return scores
        return np.pad(scores, [(0, 0), (0, self.causes - scores.shape[1])]).repeat(INTERVALS, 1)

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """The piecewise-exponential likelihood of each cause's hazard."""
        import torch

        edges = torch.as_tensor(self.edges).to(labels, non_blocking=True)
        exposure, last = _at_risk(labels, edges)
        scores = scores.reshape(len(scores), self.causes, INTERVALS)
        struck = labels[:, 1:] == torch.arange(1, self.causes + 1, device=labels.device)
        capped = scores.clamp(max=_STEEPEST)
        expected = exposure[:, None] * capped.exp() * (1 + scores - capped)
        losses = expected - scores * (struck[:, :, None] & last[:, None])
        return (weights * losses.sum((1, 2))).sum()

    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        import numpy as np

        capped = scores.clip(max=_STEEPEST)
        hazards = np.exp(capped) * (1 + scores - capped)
        expected = np.tile(self.exposure(labels), self.causes) * hazards
        return float(weights @ (expected - scores * self.events(labels)).sum(axis=1))

    def fit_calibration(self, validation: Scored, patients: ndarray, training: Scored) -> list[Any]:
        import numpy as np

        from ehrkit.core.statistics.hazards import Followed, fit_hazard

        def of(cause: int, scores: ndarray, labels: ndarray, weights: ndarray) -> Followed:
            days, causes = self.times_and_causes(labels)
            own = scores[:, cause * INTERVALS : (cause + 1) * INTERVALS]
            return Followed(own, days, causes == cause + 1, causes != CENSORED, weights)

        # A patient's examples share their outcome, so together they are one patient's evidence.
        scores, labels, weights = validation
        sizes = np.bincount(patients)
        validation = scores, labels, weights * len(patients) / max(sizes @ sizes, 1)
        return [
            fit_hazard(of(cause, *training), of(cause, *validation), self.edges)
            for cause in range(self.causes)
        ]

    def redact_calibration(self, curves: list[Any]) -> list[Any]:
        from ehrkit.core.statistics.hazards import smoothed

        return [smoothed(curve, self.edges) for curve in curves]

    def calibrate(
        self, curves: list[Any], scores: ndarray, days: Sequence[float] | None = None
    ) -> ndarray:
        """The cumulative incidence of the event by each of `days`, or of the `times`."""
        import numpy as np

        from ehrkit.core.statistics.hazards import cumulative_incidence

        asked = self.times if days is None else np.array(days, float)
        return cumulative_incidence(curves, scores, self.edges, asked)

    def uncalibrated(self, scores: ndarray) -> ndarray:
        """The risks if the scores are taken at their word, as log cumulative hazards."""
        import numpy as np

        flat = {"days": self.edges, "cumulative": np.arange(INTERVALS + 1), "smooth": True}
        return self.calibrate([flat | {"slope": 1, "centres": 0}] * self.causes, scores)

    def prediction_columns(self, scores: ndarray, predictions: ndarray) -> dict[str, ndarray]:
        # The mean risk also tells an early event from a late one, which the last risk cannot.
        mean = predictions.mean(axis=1)
        return {"score": mean, "probability": predictions[:, -1].copy(), "risks": predictions}

    def read_predictions(self, each: Sequence[pl.DataFrame]) -> tuple[ndarray, ndarray, ndarray]:
        [rows] = each
        labels = self.cohort_labels(rows["label"].to_numpy()[:, None], rows)
        risks = rows["risks"].to_numpy().reshape(-1, TIMES)
        return labels, rows["score"].to_numpy()[:, None], risks

    def headline_metrics(self, outcomes: Outcomes, bootstrap: Bootstrap) -> Metrics:
        from ehrkit.core.statistics.survival import survival_metrics

        return survival_metrics(outcomes, self.times, bootstrap)


def _at_risk(labels: Any, edges: Any) -> tuple[Any, Any]:
    """Each interval's exposure, and whether follow-up ended in it. For arrays and for tensors."""
    days, start, end = labels[:, :1], edges[:-1], edges[1:]
    last = ((days > start) | (start == 0)) & (days <= end)
    exposure = ((days - start) / (end - start)).clip(0, 1)
    return exposure + (last & (labels[:, 1:] > 0)) * (_LEAST_EXPOSURE - exposure).clip(0), last
