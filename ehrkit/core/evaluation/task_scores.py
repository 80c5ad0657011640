"""A task's own metrics and those of alarms, made ready for `Resampling`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.alarms import alarm_metrics
from ehrkit.core.evaluation.outcomes import Scored, deciding, held_out, numbered
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import Metrics
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.task_metric import NEVER, TaskMetric

_MOST_SOLVABLE = 3
"""A sum of so few different amounts may tell how often each occurs."""


def as_chosen(metrics: Sequence[TaskMetric], results: Mapping[str, Any]) -> list[TaskMetric]:
    """With the thresholds of the model that a run has saved, for judging it on other patients."""
    saved = {name: each["thresholds"][0] for name, each in results.get("task_metrics", {}).items()}
    return [replace(each, threshold=saved.get(each.name, each.threshold)) for each in metrics]


class TaskScores:
    """Alarms are counted at the threshold of the task's first metric that has one, else at the
    run's own, which the `scored` rows carry.
    """

    def __init__(
        self,
        metrics: Sequence[TaskMetric],
        scored: Scored,
        predictions: pl.DataFrame,
        cohort: pl.DataFrame,
    ) -> None:
        self.thresholds: dict[TaskMetric, np.ndarray] = {}
        (target, rows), *others = scored
        if others or target.kind != "binary":
            if metrics:
                raise EhrkitError(f"The metric {metrics[0].name} needs one yes-or-no target.")
            return
        alarms = alarm_metrics(cohort)
        if not metrics and not alarms:
            return
        self._fits = range(predictions.n_unique(["repeat", "fold"]))
        self._tested, validated = (
            _with_details(each, cohort)
            for each in (numbered(predictions, held_out(predictions)), deciding(predictions))
        )
        self._decided = np.full(len(self._fits), np.nan)
        self._decided[rows.split] = rows.threshold
        self.thresholds = {each: self._chosen(each, validated) for each in metrics}
        own = (cuts for each, cuts in self.thresholds.items() if each.has_alarms)
        self.thresholds |= dict.fromkeys(alarms, next(own, self._decided))

        tested = [self._tested.filter(fit=fit) for fit in self._fits]
        self._terms = {
            metric: np.hstack([*map(metric.terms, tested, cuts)])
            for metric, cuts in self.thresholds.items()
        }
        self._places = np.zeros((len(tested), rows.example.max(initial=0) + 1), int)
        self._places[rows.split, rows.example] = np.arange(len(rows.example))

    def measure(self, rows: Outcomes, bootstrap: Bootstrap) -> Metrics:
        """Of some of the scored rows of one split."""
        if not self.thresholds:
            return {}
        places, cases = self._places[rows.split, rows.example], rows.count_rarer(rows.truth[:, 0])
        return {
            metric.name: metric.estimate(terms[:, places], rows.patient, bootstrap, cases)
            for metric, terms in self._terms.items()
        }

    def summary(self) -> dict[str, Any]:
        """By name: `title`, each split's `thresholds`, and the counts of `patients` that the
        metric may give away, of which a report must show none that is small.
        """
        return {
            metric.name: {
                "title": metric.title,
                "thresholds": [None if np.isnan(cut) else float(cut) for cut in cuts],
                "patients": self._patients(cuts, self._gives_counts(metric)),
            }
            for metric, cuts in self.thresholds.items()
        }

    def _chosen(self, metric: TaskMetric, validated: pl.DataFrame) -> np.ndarray:
        if metric.threshold is not None or not metric.has_alarms:
            return np.full(len(self._fits), metric.threshold, float)
        return np.array([metric.best_threshold(validated.filter(fit=fit)) for fit in self._fits])

    def _gives_counts(self, metric: TaskMetric) -> bool:
        """No count follows if alarms add many different amounts to each sum, as in a utility."""
        rows = self._tested.with_columns(weight=1.0)
        gains = metric.terms(rows, 0) - metric.terms(rows, NEVER)
        amounts = [len(np.unique(gain[gain != 0])) for gain in gains]
        return any(0 < count <= _MOST_SOLVABLE for count in amounts)

    def _patients(self, cuts: np.ndarray, gives_counts: bool) -> list[int]:
        """Of each outcome, those with an alarm. Where counts can be subtracted from each other,
        also those with none, and those between this threshold and the others.
        """
        risk, fit = pl.col("probability"), pl.col("fit")
        alarm, decided = (risk >= pl.lit(each).gather(fit) for each in (cuts, self._decided))
        rows = self._tested.with_columns(
            alarm=alarm, decided=alarm != decided, half=alarm != (risk >= 0.5)
        )
        patients = rows.group_by("label", "patient").agg(pl.col("alarm", "decided", "half").any())
        counts = patients.group_by("label").agg(
            pl.col("alarm", "decided", "half").sum(), silent=(~pl.col("alarm")).sum()
        )
        shown = pl.exclude("label") if gives_counts else "alarm"
        return counts.sort("label").select(shown).to_numpy().ravel().tolist()


def _with_details(rows: pl.DataFrame, cohort: pl.DataFrame) -> pl.DataFrame:
    """In the order of `read_outcomes`."""
    details = cohort.select("example_id", pl.exclude(*rows.columns))
    return rows.join(details, on="example_id", how="left", maintain_order="left")
