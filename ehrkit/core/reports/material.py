"""All that a run's report is made from, and the patients behind each figure in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl

from ehrkit.core.base.sections import Section
from ehrkit.core.base.suppression import WITHHELD, is_small
from ehrkit.core.evaluation.outcomes import numbered, read_outcomes
from ehrkit.core.reports.screen import Screen
from ehrkit.core.reports.settings import private_options
from ehrkit.core.reports.wording import HINDSIGHT, SYNTHETIC, leading_metrics, metric_name, rough
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.runs.saved import SavedRun
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import Targets

CLASS_KINDS = ("binary", "multi-class")


@dataclass(frozen=True, eq=False)
class Material:
    """Without the two tables of patients, whatever needs their counts is left out."""

    record: RunRecord
    metrics: Mapping[str, Any]
    """The content of `metrics.json`."""
    sections: Sequence[Section] = ()
    cohort: pl.DataFrame | None = None
    predictions: pl.DataFrame | None = None
    coefficients: pl.DataFrame | None = None
    exact: bool = False

    @classmethod
    def of(cls, run: SavedRun, exact: bool = False) -> Self:
        run.require_original("report")
        has_tables = all((run.folder / f"{name}.parquet").exists() for name in _TABLES)
        return cls(
            run.record,
            run.results,
            run.sections[0] if run.sections else [],
            run.cohort if has_tables else None,
            run.predictions if has_tables else None,
            run.coefficients,
            exact,
        )

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.record.targets)

    @property
    def kind(self) -> str:
        return self.targets.kind

    @property
    def has_events(self) -> bool:
        """Whether each example either has the one outcome or lacks it."""
        return self.kind in ("binary", "survival")

    @property
    def is_resampled(self) -> bool:
        """Whether the test sets overlap, so that their counts add up to no set of patients."""
        return self.record.repeats > 1

    @property
    def notices(self) -> list[str]:
        """What must travel with each figure and table."""
        return [HINDSIGHT] * self.record.uses_hindsight + [SYNTHETIC] * self.record.synthetic

    @cached_property
    def leading(self) -> list[str]:
        names = leading_metrics(self.kind, len(self.targets), self.metrics["metrics"])
        # What format 1 stored under this name, for several labels, was accuracy.
        return [name for name in names if name != "micro_f1" or "statistics" in self.metrics]

    @property
    def task_metrics(self) -> Mapping[str, Any]:
        return self.metrics.get("task_metrics", {})

    def title_of(self, metric: str) -> str:
        if metric in self.task_metrics:
            return self.task_metrics[metric]["title"]
        return metric_name(metric, self.kind, len(self.targets))

    def scores_of(self, target: Any = None) -> Mapping[str, Any]:
        """As they may be shown; without a target, those of the whole run."""
        own = self.metrics.get("targets", {}).get(target and target.name, self.metrics["metrics"])
        if not self.has_few(target):
            return own
        return {name: rough(interval) for name, interval in own.items()}

    def has_few(self, target: Any = None, split: int | None = None) -> bool:
        """Whether few scored patients have one of the target's outcomes, or of the only one's."""
        # A mean over several targets counts nobody, unless the patients themselves are few.
        if not self.scored or (target is None and len(self.targets) > 1):
            counts = self.metrics["counts"]
            having = counts.get("positive_patients", 0)
            return self.screen.small([having, counts["patients"] - having])
        own, rows = next(pair for pair in self.scored if target in (None, pair[0]))
        rows = rows if split is None else rows.take(rows.split == split)
        # A competing death counts as no event.
        outcomes = 2 if own.kind == "survival" else max(len(own.stratum_names), 1)
        return self.screen.small(
            patients_by(own.strata(rows.label) % outcomes, rows.patient, outcomes)
        )

    @cached_property
    def private(self) -> dict[str, str]:
        return {} if self.exact else private_options(self.record)

    @cached_property
    def screen(self) -> Screen:
        paths = [PurePath(text) for text in self.private.values() if PurePath(text).is_absolute()]
        texts = [*map(str, paths), *(path.name for path in paths if path.suffix)]
        return Screen(dict.fromkeys(texts, WITHHELD) | self.rare_names, self.exact)

    @cached_property
    def scored(self) -> list[tuple[Any, Outcomes]]:
        if self.predictions is None:
            return []
        return read_outcomes(numbered(self.predictions, self.metrics["scored_on"]), self.targets)

    @cached_property
    def class_counts(self) -> dict[str, np.ndarray]:
        """By target: the cohort's examples and patients in each class, then without a label."""
        if self.cohort is None or self.targets.items[0].kind not in CLASS_KINDS:
            return {}
        patient = self.cohort["source_id"].rank("dense").to_numpy()
        labels, counts = self.targets.read_labels(self.cohort["label"]), {}
        for target, column in zip(self.record.targets, labels.T, strict=True):
            width = len(target.stratum_names) + 1
            classes = column % width  # A missing label is -1.
            counts[target.name] = np.stack(
                [np.bincount(classes, minlength=width), patients_by(classes, patient, width)]
            )
        return counts

    @cached_property
    def rare_names(self) -> dict[str, str]:
        """A label or a class that few patients have may be a rare code, or anyone's own words."""
        rare = []
        for target in self.record.targets if not self.exact else ():
            if target.name in self.class_counts:
                patients = self.class_counts[target.name][1]
            else:
                counted = self.metrics["characteristics"].get("classes", {})
                patients = np.array([*counted.get(target.name, {}).values()])
            if self.kind == "multi-label" and is_small(max(patients[1], 1)):
                rare.append(target.name)
            elif target.kind == "multi-class":
                rare += [name for name, n in zip(target.stratum_names, patients) if is_small(n)]  # noqa: B905
        noun = "label" if self.kind == "multi-label" else "class"
        return {name: f"rare {noun} {n}" for n, name in enumerate(dict.fromkeys(rare), 1)}


_TABLES = ("cohort", "predictions")


def patients_by(cell: np.ndarray, patient: np.ndarray, cells: int) -> np.ndarray:
    """The number of distinct patients in each cell, numbered from 0."""
    pairs = patient.astype(np.int64) * cells + cell
    pairs = np.unique(pairs[np.diff(pairs, prepend=-1) != 0])  # Hourly examples repeat in runs.
    return np.bincount(pairs % cells, minlength=cells)


def patients_by_step(
    step: np.ndarray, kind: np.ndarray, patient: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Counts of shape (steps, kinds) that can be added up: no sum exceeds its distinct patients.

    A patient's rows of one kind share a count of 1.
    """
    own = patient.astype(np.int64) * shape[1] + kind
    weight = 1 / np.bincount(own)[own]
    return np.bincount(step * shape[1] + kind, weight, shape[0] * shape[1]).reshape(shape)
