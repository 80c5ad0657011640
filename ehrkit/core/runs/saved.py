"""A run folder, opened."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.format1 import frozen_rules
from ehrkit.core.cohorts.whole_timelines import WholeTimelines
from ehrkit.core.contracts.registry import registry
from ehrkit.core.runs.folder import (
    COEFFICIENTS,
    SECTIONS,
    WEIGHTS,
    check_intact,
    damaged,
    list_runs,
    read_record,
)
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.targets import Targets
from ehrkit.core.taskfiles.choosing import restore_task

if TYPE_CHECKING:
    import polars as pl

    from ehrkit.core.base.sections import Section
    from ehrkit.core.cohorts.task import Task
    from ehrkit.core.evaluation.calibration import Calibration
    from ehrkit.core.models.model import Model
    from ehrkit.core.runs.identity import SeenPatients

log = logging.getLogger(__name__)

Content = TypeVar("Content")


def open_run(folder: str | Path) -> SavedRun:
    """Open a run folder, wherever it has been copied to. Nothing in it is executed."""
    folder = Path(folder).expanduser().absolute()
    return SavedRun(folder, read_record(folder))


def scored_runs(folder: Path) -> list[SavedRun]:
    """The runs in a folder whose scores can be read, oldest first."""
    runs = []
    for found in list_runs(folder).items():
        try:
            run = SavedRun(*found)
            if run.metrics:
                runs.append(run)
        except EhrkitError as error:
            log.warning(str(error))
    return runs


@dataclass(frozen=True, repr=False)
class SavedRun:
    folder: Path
    record: RunRecord

    @property
    def targets(self) -> Targets:
        return Targets(self.record.targets)

    @property
    def is_shared_copy(self) -> bool:
        return bool(self.record.shared and not self.record.trained_in)

    def require_outcome(self, lacking: str) -> None:
        if self.record.pretraining:
            raise EhrkitError(
                f"{self.folder} is a pre-training run, which has learned no outcome and so has no "
                f"{lacking}. Use it in `ehrkit embed`, or train on it: "
                f"ehrkit run {self.record.model} TASK -o encoder={self.folder.name}"
            )

    def require_original(self, lacking: str) -> None:
        self.require_outcome(lacking)
        if self.is_shared_copy:
            raise EhrkitError(
                f"{self.folder} is a shared copy, which has no {lacking}. Use the original run, or "
                "the run that `ehrkit evaluate` makes of the copy."
            )

    @cached_property
    def results(self) -> dict[str, Any]:
        """All of `metrics.json`."""
        return self._read("metrics.json", json.loads)

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """Each metric's `value`, `low` and `high`, on the test patients."""
        return self.results["metrics"]

    @cached_property
    def sections(self) -> list[list[Section]]:
        """The model's part of the report, for each split that was described."""
        self.require_original("report")
        return self._read("sections.json", SECTIONS.validate_json)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        return self._read_table("predictions.parquet")

    @cached_property
    def cohort(self) -> pl.DataFrame:
        """The examples, with their parts in the first split."""
        return self._read_table("cohort.parquet")

    @cached_property
    def coefficients(self) -> pl.DataFrame | None:
        """Every term of a linear model, rare ones too; None for another kind of model."""
        import polars as pl

        if not (self.folder / COEFFICIENTS).exists():
            return None
        numbers = {"patients": pl.Int64, "coefficient": pl.Float64}
        table = partial(pl.read_csv, infer_schema=False, schema_overrides=numbers, glob=False)
        try:
            return self._read(COEFFICIENTS, table)
        except pl.exceptions.PolarsError:
            raise damaged(self.folder / COEFFICIENTS, "cannot be read") from None

    @cached_property
    def model(self) -> Model:
        """The fitted model of the first split."""
        return self.load_model()

    def load_model(self) -> Model:
        """An instance of its own, for a caller who changes it."""
        folder = self._model_folder / WEIGHTS
        model = registry().find("model", self.record.model)(**self.record.model_options)
        model.targets = self.targets
        model.load(folder)
        return model

    @cached_property
    def task(self) -> Task:
        """The task, reading any code list or query from the run's own copy."""
        if self.record.pretraining:
            return WholeTimelines()
        copies = [name for name in self.record.checksums if name.startswith("task/")]
        files = {name.split("/")[1]: self._model_folder.parent / name for name in copies}
        return restore_task(self.record.task, self.record.task_options | files)

    @cached_property
    def frozen(self) -> dict[str, Any]:
        """The rules that the task derived from its training data."""
        if self.record.format > 1:
            return self.record.frozen
        has_cohort = (self.folder / "cohort.parquet").exists()
        return frozen_rules(self.record.task, self.cohort) if has_cohort else {}

    @cached_property
    def calibration(self) -> Calibration:
        from ehrkit.core.evaluation.calibration import Calibration

        self.require_outcome("risks")
        return Calibration.load(self._model_folder, self.targets)

    @cached_property
    def seen_patients(self) -> SeenPatients:
        from ehrkit.core.runs.identity import SeenPatients

        return SeenPatients.load(self._model_folder)

    @property
    def is_whole(self) -> bool:
        """Whether the model, scores and patient tables are all there, and unharmed."""
        try:
            _ = self._model_folder, self.results, self.sections, self.cohort, self.predictions
        except EhrkitError:
            return False
        return True

    def summary(self) -> dict[str, Any]:
        """The result, as `--json` prints it."""
        record = self.record
        summary = {
            "run": str(self.folder),
            "name": record.name,
            "question": record.question,
            "model": record.model,
            "inputs": record.inputs,
            "task": record.task,
            "protocol": record.protocol,
            "hindsight": record.uses_hindsight,
            "source": record.source,
            "synthetic": record.synthetic,
            "cohort": record.cohort,
        }
        if record.shared:
            summary["shared"] = record.shared.model_dump()
        if record.pretraining:
            summary["pretraining"] = record.pretraining.model_dump(mode="json")
        shown = ("metrics", "targets", "flags")
        return summary | {name: self.results[name] for name in shown if name in self.results}

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def _model_folder(self) -> Path:
        check_intact(self.folder, self.record)
        return self.folder / "model"

    def _read(self, name: str, parse: Callable[[bytes], Content]) -> Content:
        file = self.folder / name
        try:
            return parse(file.read_bytes())
        except FileNotFoundError:
            raise damaged(file, "is missing") from None
        except ValueError:
            raise damaged(file, "cannot be read") from None

    def _read_table(self, name: str) -> pl.DataFrame:
        import polars as pl

        self.require_original("rows of patients")
        if not (self.folder / name).exists():
            raise EhrkitError(
                f"This needs {self.folder / name}, which has been removed. "
                "Use the original run folder."
            )
        try:
            return self._read(name, pl.read_parquet)
        except pl.exceptions.PolarsError:
            raise damaged(self.folder / name, "cannot be read") from None
