"""Training on timelines without labels, saved as a run that other runs start from."""

import logging
import time
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import built_aside, digest, private_folder
from ehrkit.core.base.resources import current_resources, torchrun_place
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.cohorts.task import Task
from ehrkit.core.cohorts.whole_timelines import WholeTimelines
from ehrkit.core.examples.examples import Examples
from ehrkit.core.experiments.experiment import Experiment
from ehrkit.core.experiments.held_out import HeldOut
from ehrkit.core.experiments.inheritance import inherited_patients
from ehrkit.core.experiments.preparation import Prepared, prepare
from ehrkit.core.experiments.run import Run, load_run
from ehrkit.core.models.model import FitContext
from ehrkit.core.runs import provenance
from ehrkit.core.runs.folder import (
    WEIGHTS,
    new_run_id,
    require_writable,
    runs_folder,
    write_record,
)
from ehrkit.core.runs.identity import SeenPatients
from ehrkit.core.runs.record import Pretraining, RunRecord
from ehrkit.core.store.connection import reading
from ehrkit.core.store.scratch import resumable_folder

log = logging.getLogger(__name__)

_VALIDATION_SHARE, _MOST_VALIDATED = 0.05, 1_000
_FEWEST_PATIENTS = 2 * MIN_PATIENTS


def pretrain(
    store: Path, model: Any, task: Task | None, selection: Selection, seed: int, name: str | None
) -> Run | None:
    """With a `task`, the `selection` and `seed` are those of its run.

    Under torchrun, every process trains and only the first returns the run.
    """
    if not hasattr(model, "pretrain"):
        raise EhrkitError(f"The model {model.name} cannot be pre-trained. Use transformer.")
    for run in map(load_run, model.earlier_runs()):
        if not run.record.pretraining:
            raise EhrkitError(
                f"{run.folder} has learned from labels, which a pre-training run must not hold. "
                "Give -o encoder the folder that `ehrkit pretrain` made."
            )
    asked = Experiment(task or WholeTimelines(), [model], selection, seed, name=name)
    require_writable(runs_folder(store))
    if task is None and (selection.test_after or selection.test_on or selection.split_by):
        raise EhrkitError("--test-after, --test-on and --split-by split a task: give --for TASK.")
    held = HeldOut.of(store, CohortRequest(task, selection), seed) if task else None
    with prepare(store, _request(selection, held)) as prepared:
        work = _Work(store, asked, prepared, held)
        rank, _ = torchrun_place()
        with resumable_folder(store, f"{work.key}-{rank}") as folder:
            return work.run(folder, publish=rank == 0)


def _request(selection: Selection, held: HeldOut | None) -> CohortRequest:
    if held is None:
        # Nothing is predicted of these patients, so whole records may say who they are.
        return CohortRequest(WholeTimelines(), replace(selection, hindsight=True), labelled=False)
    until = datetime.combine(held.after, datetime.max.time()) if held.after else None
    return CohortRequest(WholeTimelines(), Selection(held.source), False, until, held.exclusion)


@dataclass
class _Work:
    store: Path
    asked: Experiment
    prepared: Prepared
    held: HeldOut | None

    def __post_init__(self) -> None:
        self.model: Any = self.asked.models[0]
        self.cohort = self.prepared.cohort
        self.command = self._command()
        options, goes_on = self.model.options, self.model.earlier_runs()
        if self.held and not goes_on and getattr(options, "time_step", "") is None:
            self.model.options = options.model_copy(update={"time_step": self.held.time_step})
        settings = self.asked.seed, current_resources().device, provenance.versions()
        self.key = digest(self.prepared.fingerprint, provenance.plugin_key(self.model), settings)

    def run(self, folder: Path, publish: bool) -> Run | None:
        model, prepared = self.model, self.prepared
        train, validation = self._split()
        after = self.held.after if self.held else None
        seen = inherited_patients(model, prepared, after)
        if any(folder.iterdir()):
            log.info("Resuming from where the same work was interrupted.")
        log.info(f"Pre-training {model.name} on {self.cohort.patients:,} patients.")
        scratch, shared = (private_folder(folder / name) for name in ("scratch", "shared"))
        context, started = FitContext(self.asked.seed, scratch, shared), time.perf_counter()
        model.pretrain(train, validation, context)
        if not publish:
            return None
        record = self._record(train, validation, context, time.perf_counter() - started)
        seen |= SeenPatients.of(prepared.identities, self.cohort.table["patient_id"])
        loss = {"value": min(model.history.validation_loss), "low": None, "high": None}
        results = {"metrics": {"loss": loss}, "history": asdict(model.history), "flags": []}
        with built_aside(runs_folder(self.store) / record.id) as draft:
            model.save(private_folder(draft / "model" / WEIGHTS))
            seen.save(draft / "model")
            write_record(draft, record, results)
        return load_run(runs_folder(self.store) / record.id)

    def _split(self) -> tuple[Examples, Examples]:
        """A few patients say when to stop. They count as seen."""
        examples, count = self.prepared.examples, self.cohort.patients
        if count < _FEWEST_PATIENTS:
            raise EhrkitError(
                f"Pre-training needs at least {_FEWEST_PATIENTS} patients with dated records, and "
                f"has {count}. Widen --population, or ingest more patients."
            )
        places = np.random.default_rng(self.asked.seed).permutation(count)
        stops = places < min(_VALIDATION_SHARE * count, _MOST_VALIDATED)
        stops = stops[examples.table["patient"].to_numpy()]
        return examples.take(~stops), examples.take(stops)

    def _read_until(self) -> date | None:
        with reading(self.store) as db:
            query = "SELECT date_shifted FROM sources WHERE source = ?"
            [(is_shifted,)] = db.execute(query, [self.cohort.source]).fetchall()
        own = None if is_shifted else self.cohort.table.select(pl.max("cutoff").dt.date()).item()
        earlier = [load_run(run).record for run in self.model.earlier_runs()]
        days = [each.read_until for each in earlier if each.source == self.cohort.source]
        return max(filter(None, [own, *days]), default=None)

    def _command(self) -> str:
        asked, task = self.asked, self.asked.task
        flags: dict[str, Any] = {"for": task.command() or task.name} if self.held else {}
        flags |= {} if task.command() else provenance.flat_options(task.options, changed_only=True)
        selection = replace(asked.selection, source=self.cohort.source)
        flags |= asdict(selection) | {"seed": asked.seed, "name": asked.name}
        changed = provenance.flat_options(self.model.options, changed_only=True)
        return provenance.command_line(["pretrain"], flags, changed, self.store)

    def _record(
        self, train: Examples, validation: Examples, context: FitContext, seconds: float
    ) -> RunRecord:
        model, cohort = self.model, self.cohort
        parts = {"train": train, "validation": validation}
        patients = {name: part.table["patient"].n_unique() for name, part in parts.items()}
        return RunRecord(
            id=new_run_id(model.name, cohort.task),
            name=self.asked.name,
            created=datetime.now(),
            command=self.command,
            model=model.name,
            model_options=model.options.model_dump(mode="json"),
            inputs=model.inputs(),
            task=cohort.task,
            task_options={},
            protocol=cohort.protocol,
            question=cohort.question,
            targets=model.targets.items,
            source=cohort.source,
            store=self.store.name,
            ingested_at=self.prepared.ingested_at,
            synthetic=cohort.synthetic,
            seed=self.asked.seed,
            cohort=cohort.summary() | {"positives": None, "hindsight": False, "caveats": []},
            split_patients=patients | {"test": 0},
            calibration="none",
            remarks=context.remarks,
            training_seconds=seconds,
            pretraining=Pretraining(
                for_task=self.held.task if self.held else None, read_until=self._read_until()
            ),
            versions=provenance.versions(),
            data_fingerprint=self.prepared.fingerprint,
            key=self.key,
        )
