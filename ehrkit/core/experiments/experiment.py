"""Several models on one cohort and the same splits, each ending in a run folder."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.base.resources import current_resources, require_room, torchrun_place
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.cohorts.task import Task
from ehrkit.core.experiments.common_tests import common_tests
from ehrkit.core.experiments.fitting import Fit, Fitted
from ehrkit.core.experiments.histories import usual_reach
from ehrkit.core.experiments.inheritance import inherited_patients
from ehrkit.core.experiments.overuse import overuse
from ehrkit.core.experiments.predictions import prediction_rows, with_outcomes
from ehrkit.core.experiments.preparation import (
    Prepared,
    prepare,
    require_inputs,
    require_target_kind,
)
from ehrkit.core.experiments.publishing import publish
from ehrkit.core.experiments.run import Run, load_run
from ehrkit.core.experiments.sample_size import enough_folds, judge_sample_size
from ehrkit.core.experiments.search_report import search_remark, search_section, searched_record
from ehrkit.core.experiments.splits import (
    PARTS,
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    inner_folds,
    make_splits,
)
from ehrkit.core.experiments.tuning import Search, check_tuning, run_searches
from ehrkit.core.experiments.workers import run_all
from ehrkit.core.models.model import FitContext, Model
from ehrkit.core.runs import provenance
from ehrkit.core.runs.folder import list_runs, new_run_id, require_writable, runs_folder
from ehrkit.core.runs.identity import SeenPatients
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.store.scratch import resumable_folder

log = logging.getLogger(__name__)

_BYTES_PER_EXAMPLE, _BYTES_PER_PREDICTION = 900, 130
"""At the peak, which comes with the report. There is a prediction for each outcome and split."""


@dataclass(frozen=True)
class Experiment:
    task: Task
    models: Sequence[Model]
    selection: Selection
    seed: int = 0
    repeats: int = 1
    folds: int | None = None
    name: str | None = None
    tune: int | None = None
    """The trials of the search for each model's settings, in each split."""
    describe_every_split: Sequence[Model] = ()
    """Models whose report sections are wanted for all splits, not just the first."""

    def __post_init__(self) -> None:
        if self.repeats < 1 or self.seed < 0 or self.seed >= 2**31:
            raise EhrkitError("--repeats must be 1 or more, and --seed from 0 to 2147483647.")
        if self.folds is not None and (self.folds < 2 or self.repeats > 1):
            raise EhrkitError("Give either --repeats, or --folds of 2 or more.")
        if self.name is not None and not (self.name.strip() and self.name.isprintable()):
            raise EhrkitError("--name needs printable characters, on one line.")
        if self.tune is not None:
            check_tuning(self.models, self.tune)


def run_experiment(store: Path, experiment: Experiment, reuse: bool = False) -> list[Run]:
    """One run per model. With `reuse`, a finished run of the very same work is taken as it is.

    Under torchrun, every process trains and only the first returns runs.
    """

    require_writable(runs_folder(store))
    splits: list[Split] = []

    def check(cohort: Cohort) -> None:
        for model in experiment.models:
            require_target_kind(model, cohort)
        outcomes = sum(len(target.outcome_names) for target in cohort.targets)
        rows = outcomes * (experiment.folds or experiment.repeats)
        require_room(
            cohort.examples * (_BYTES_PER_EXAMPLE + rows * _BYTES_PER_PREDICTION),
            f"Scoring and reporting on {cohort.examples:,} examples",
            "take fewer patients with --population",
        )
        splits.extend(make_splits(cohort, experiment.seed, experiment.repeats, experiment.folds))
        log.info(judge_sample_size(cohort, splits))

    with prepare(store, CohortRequest(experiment.task, experiment.selection), check) as prepared:
        work = _Work(store, experiment, prepared, splits)
        finished = work.earlier_results() if reuse else {}
        pending = {key: model for key, model in work.models.items() if key not in finished}
        rank, _ = torchrun_place()
        # Named by the models too, so that a run of others neither waits for it nor clears it.
        with resumable_folder(store, f"{digest(work.keys)}-{rank}") as folder:
            fitted = work.fit(pending, folder)
            if rank > 0:
                return []
            for key, model in pending.items():
                finished[key] = work.publish(key, model, fitted[key])
    return [load_run(finished[key]) for key in work.keys]


class _Work:
    """An experiment whose examples are ready."""

    def __init__(
        self, store: Path, experiment: Experiment, prepared: Prepared, splits: list[Split]
    ) -> None:
        self.store, self.experiment = store, experiment
        self.prepared, self.cohort = prepared, prepared.cohort
        for model in experiment.models:
            require_inputs(model, prepared)
        self.splits = splits
        self.data_key = digest(
            prepared.fingerprint,
            # Groups, class names and attrition reach no model, but they are in a run's report.
            self.cohort.table.select(pl.struct(pl.exclude("patient_id")).hash().sum()).item(),
            [self.cohort.summary(), self.cohort.targets],
            provenance.plugin_key(experiment.task),
            asdict(replace(experiment.selection, source=self.cohort.source)),
            [experiment.seed, experiment.repeats, experiment.folds, experiment.name],
            experiment.tune,
            current_resources().device,
            provenance.versions(),
        )
        train = prepared.examples.take(self.splits[0].parts == TRAIN)
        self.history_reach = [] if prepared.whole_record else usual_reach(train)
        self.keys = [self._key(model) for model in experiment.models]
        self.models = dict(zip(self.keys, experiment.models, strict=True))
        self.searches: dict[str, Search] = {}
        """By key, that of the first split."""
        self.inherited = {key: self._inherited(model) for key, model in self.models.items()}

    def _key(self, model: Model) -> str:
        described = model in self.experiment.describe_every_split
        return digest(self.data_key, provenance.plugin_key(model), described)

    def earlier_results(self) -> dict[str, Path]:
        """The folders of whole runs of this very work, by key."""
        runs = list_runs(runs_folder(self.store))
        return {
            record.key: folder
            for folder, record in runs.items()
            if record.key in self.models and Run(folder, record).is_whole
        }

    def fit(self, models: dict[str, Model], folder: Path) -> dict[str, list[Fitted]]:
        """Each model's fits, in the order of the splits."""
        if not models:
            return {}
        snapshot = self.prepared.examples.snapshot
        self.splits = [split.weighted(self.cohort, snapshot) for split in self.splits]
        if any(folder.iterdir()):
            log.info("Resuming from where the same work was interrupted.")
        training = self.cohort.table["source_id"].filter(self.splits[0].parts == TRAIN).n_unique()
        share = f"{training:,} of the {self.cohort.patients:,} patients"
        if len(self.splits) > 1:
            share = f"about {share}, in each of {len(self.splits)} splits"
        log.info(
            f"Fitting {', '.join(model.name for model in models.values())} on {share}. "
            f"The cohort has {self.cohort.size}."
        )
        # Model by model: workers start on different splits, so none waits for shared features.
        fits = [
            (key, self._fit(model, number, folder / key, folder / "shared"))
            for key, model in models.items()
            for number in range(len(self.splits))
        ]
        trials = self.experiment.tune
        work = self._tuned(fits, trials, folder) if trials else [fit for _, fit in fits]
        results = iter(run_all("Fitting", work, folder))
        return {key: [next(results) for _ in self.splits] for key in models}

    def _tuned(self, fits: Sequence[tuple[str, Fit]], trials: int, folder: Path) -> list[Fit]:
        """Each split has its own search, or one's test patients would choose another's settings."""
        searches = []
        for key, fit in fits:
            folds = enough_folds(self.cohort, inner_folds(self.cohort, fit.split, fit.context.seed))
            searches.append(Search(self.models[key], fit, folds, trials))
            self.searches.setdefault(key, searches[-1])
        run_searches(searches, trials, folder)
        for search in self.searches.values():
            log.info(search_remark(search))
        return [search.best_fit() for search in searches]

    def _fit(self, model: Model, number: int, own: Path, shared: Path) -> Fit:
        destination = own / str(number) / "finished"
        if torchrun_place()[1] > 1:
            # A process that skipped a fit which the others had not finished would hang them.
            destination = self.prepared.examples.snapshot.folder / f"{own.name}-{number}"
        context = FitContext(
            seed=self.experiment.seed + number,
            scratch=own / str(number) / "scratch",
            shared=shared / str(number),
            note_span=self.cohort.note_span,
        )
        return Fit(
            model=type(model),
            options=model.options.model_dump(exclude_unset=True),
            targets=self.cohort.targets,
            examples=self.prepared.examples,
            split=self.splits[number],
            context=context,
            destination=destination,
            keep_model=number == 0,
            describe=number == 0 or model in self.experiment.describe_every_split,
        )

    def _inherited(self, model: Model) -> SeenPatients:
        """Those whom the model knows before it is fitted. None of them may be tested on."""
        asked = self.experiment
        validating = [TRAIN, VALIDATION] if asked.tune else [VALIDATION]
        return inherited_patients(
            model,
            self.prepared,
            asked.selection.test_after,
            tested=[self._patients(split, [TEST]) for split in self.splits],
            validated=[self._patients(split, validating) for split in self.splits],
            split_seed=None if asked.tune or len(self.splits) > 1 else asked.seed,
        )

    def _patients(self, split: Split, parts: Sequence[int]) -> pl.Series:
        return self.cohort.table["patient_id"].filter(pl.Series(split.parts).is_in(parts)).unique()

    def publish(self, key: str, model: Model, fitted: Sequence[Fitted]) -> Path:
        cohort, first = self.cohort, self.splits[0]
        predictions = [
            with_outcomes(
                prediction_rows(cohort.table, cohort.targets, *fit.predictions()),
                cohort.targets,
                cohort.labels,
                split,
            ).with_columns(fit.out_of_fold())
            for fit, split in zip(fitted, self.splits, strict=True)
        ]
        seen = SeenPatients.of(self.prepared.identities, self._patients(first, range(TEST)))
        (seen | self.inherited[key]).save(fitted[0].model_folder)
        doubts = self.inherited[key].doubts(self.prepared.ingested_at)
        record = self._record(key, model, fitted)
        sections = [sections for fit in fitted if (sections := fit.account().sections)]
        if search := self.searches.get(key):
            record = searched_record(record, search)
            sections = [[search_section(search), *(sections or [[]])[0]], *sections[1:]]
        runs, leaks = runs_folder(self.store), self.prepared.leaks(model, self.experiment.seed)
        return publish(
            runs,
            record,
            cohort=cohort.table.with_columns(split=pl.Series(PARTS).gather(first.parts)),
            predictions=pl.concat(predictions),
            model_folder=fitted[0].model_folder,
            task_files=provenance.option_files(self.experiment.task),
            task_texts=self.experiment.task.files(),
            task_metrics=self.experiment.task.metrics(),
            missing=self.prepared.missing,
            coefficients=fitted[0].coefficients(),
            censoring=first.censoring,
            leaks=[*doubts, *leaks, *overuse(record, runs)],
            sections=sections,
        )

    def _record(self, key: str, model: Model, fitted: Sequence[Fitted]) -> RunRecord:
        experiment, cohort, task = self.experiment, self.cohort, self.experiment.task
        accounts = [fit.account() for fit in fitted]
        settings: dict[str, Any] = asdict(replace(experiment.selection, source=cohort.source)) | {
            "seed": experiment.seed,
            "folds": experiment.folds,
            "name": experiment.name,
        }
        flags = {} if task.command() else provenance.flat_options(task.options, changed_only=True)
        flags |= settings
        flags |= {
            "protocol": cohort.protocol,
            "repeats": experiment.repeats if experiment.repeats > 1 else None,
            "tune": experiment.tune,
        }
        changed = provenance.flat_options(model.options, changed_only=True)
        train = self.prepared.examples.take(self.splits[0].parts == TRAIN)
        return RunRecord(
            id=new_run_id(model.name, task.name),
            created=datetime.now(),
            command=provenance.command_line(
                ["run", model.name, task.command() or task.name], flags, changed, self.store
            ),
            model=model.name,
            model_options=model.options.model_dump(mode="json"),
            inputs=accounts[0].inputs,
            method=accounts[0].method,
            task=task.name,
            task_options=task.options.model_dump(mode="json"),
            protocol=cohort.protocol,
            question=cohort.question,
            targets=cohort.targets.items,
            synthetic=cohort.synthetic,
            repeats=experiment.repeats,
            random_split=experiment.selection.split_by is None
            and cohort.table["split"].fill_null(PARTS[TRAIN]).eq(PARTS[TRAIN]).all(),
            cohort=cohort.summary(),
            split_patients={
                name: self._patients(self.splits[0], [part]).len()
                for part, name in enumerate(PARTS)
            },
            calibration=accounts[0].calibration,
            out_of_fold=accounts[0].out_of_fold,
            remarks=accounts[0].remarks,
            training_seconds=sum(account.seconds for account in accounts) / len(accounts),
            versions=provenance.versions(),
            data_fingerprint=self.prepared.fingerprint,
            key=key,
            store=self.store.name,
            ingested_at=self.prepared.ingested_at,
            frozen=cohort.frozen,
            history_reach=self.history_reach,
            common_tests=common_tests(train) if "labs" in (accounts[0].inputs or ()) else {},
            **settings,
        )
