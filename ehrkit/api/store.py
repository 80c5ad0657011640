"""The Python API: a store, and all that can be done with one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import resources_from, using
from ehrkit.core.base.times import Moment, parse_moment
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.experiments.model_options import ModelChoice, configure_models
from ehrkit.core.experiments.run import Run, load_run
from ehrkit.core.ingest.overview import overview
from ehrkit.core.reports.displays import Display, store_display
from ehrkit.core.runs.folder import find_run, runs_folder
from ehrkit.core.runs.saved import scored_runs
from ehrkit.core.store.connection import reading, writing
from ehrkit.core.store.file import StoreFile
from ehrkit.core.store.scratch import scratch_folder
from ehrkit.core.taskfiles.choosing import TaskChoice, choose_task

# Each method imports what it needs, so that a quick command does not pay for a slow one.
if TYPE_CHECKING:
    import polars as pl

    from ehrkit.api.cohort import StoreCohort
    from ehrkit.core.ingest.summary import IngestSummary
    from ehrkit.core.studies.reproduction import Reproduction

Method = TypeVar("Method", bound=Callable[..., Any])


def open(
    path: str | Path | None = None,
    *,
    threads: int | None = None,
    memory: str | None = None,
    device: str = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
) -> Store:
    """The store at `path`, else at `EHRKIT_DB`, else `./ehrkit.duckdb`. An ingest creates it.

    The other arguments limit and place its work, as the flags of the same names do.
    """
    file = Path(path or os.environ.get("EHRKIT_DB") or "ehrkit.duckdb").expanduser().absolute()
    if file.is_dir():
        raise EhrkitError(
            f"{file} is a folder. Name a store file, such as {file / 'ehrkit.duckdb'}."
        )
    return Store(file, resources_from(threads, memory, device, jobs, scheduler))


def _within_limits(method: Method) -> Method:
    @wraps(method)
    def limited(self: Store, *arguments: Any, **options: Any) -> Any:
        with using(self.resources):
            return method(self, *arguments, **options)

    return cast(Method, limited)


@dataclass(frozen=True, repr=False)
class Store(StoreFile):
    """One DuckDB file. It is open only during a call, so other programs can use it in between."""

    @_within_limits
    def ingest(
        self,
        adapter: str | type,
        *paths: str | Path,
        source: str | None = None,
        replace: bool = False,
        allow_loss: bool = False,
        append: bool = False,
        max_rejects: float = 0.01,
        data_until: Moment | None = None,
        timezone: str | None = None,
        periods: str | None = None,
        **adapter_options: Any,
    ) -> IngestSummary:
        """Read files into the store as one source, all or nothing."""
        from ehrkit.core.ingest.pipeline import ingest

        reader = plugin_class("adapter", adapter)(**adapter_options)
        return ingest(
            self.path,
            reader.name,
            reader.ingest,
            [Path(path).expanduser() for path in paths or ["."]],
            source=reader.name if source is None else source,
            replace=replace,
            allow_loss=allow_loss,
            append=append,
            max_rejects=max_rejects,
            data_until=parse_moment(data_until, "--data-until"),
            timezone=timezone,
            periods=periods,
        )

    @_within_limits
    def draft(self, adapter: str | type, *paths: str | Path, **adapter_options: Any) -> str:
        """The text of a mapping for these files, to complete. Nothing is stored."""
        from ehrkit.core.ingest.pipeline import trial_staging

        reader = plugin_class("adapter", adapter)(**adapter_options)
        found = [Path(path).expanduser() for path in paths or ["."]]
        with trial_staging(self.path, found) as staging:
            return reader.draft(found, staging)

    @_within_limits
    def info(self) -> dict[str, Any]:
        """What each source holds, its data-quality findings, and the saved cohorts."""
        with reading(self.path) as db:
            return {"store": str(self.path), **overview(db)}

    @_within_limits
    def codes(
        self, query: str | Path | Sequence[str], *, source: str | None = None
    ) -> dict[str, Any]:
        """What a word or a code set matches: `patients`, `matches` and `near_misses`."""
        from ehrkit.api.codes import find_codes

        return find_codes(self.path, query, source)

    def sql(self, query: str) -> pl.DataFrame:
        """The result of a read-only query on the store's tables and the views of its runs."""
        import polars as pl

        with self.sql_batches(query) as batches:
            return pl.concat(batches)

    @contextmanager
    def sql_batches(self, query: str) -> Iterator[Iterator[pl.DataFrame]]:
        """As `sql`, for a result too large to hold. The store stays open inside the block."""
        from ehrkit.core.runs.views import add_run_views
        from ehrkit.core.store.batches import result_batches

        with using(self.resources), reading(self.path) as db:
            add_run_views(db, self.path, query)
            yield result_batches(db, query)

    @_within_limits
    def cohort(
        self,
        task: TaskChoice,
        *,
        source: str | None = None,
        population: str | None = None,
        test_after: Moment | None = None,
        test_on: str | None = None,
        split_by: str | None = None,
        hindsight: bool = False,
        allow_gaps: bool = False,
        allow_unmatched: bool = False,
        save: str | None = None,
        **task_options: Any,
    ) -> StoreCohort:
        """A task's examples and attrition. `save` keeps them as the table `cohorts.NAME`."""
        from ehrkit.api.cohort import StoreCohort, estimated_risk
        from ehrkit.core.cohorts.build import CohortRequest, build_cohort
        from ehrkit.core.cohorts.saved import save_cohort

        chosen = choose_task(task, task_options)
        request = CohortRequest(
            chosen,
            Selection.of(
                source,
                population,
                test_after,
                test_on=test_on,
                split_by=split_by,
                hindsight=hindsight,
                allow_gaps=allow_gaps,
                allow_unmatched=allow_unmatched,
            ),
        )
        connect = writing if save is not None and self.path.exists() else reading
        with connect(self.path) as db, scratch_folder(self.path) as scratch:
            cohort, design = build_cohort(db, request, scratch)
            prevalence = estimated_risk(db, cohort, design, scratch)
            if save is not None:
                save_cohort(db, save, chosen, cohort)
        counts = {field.name: getattr(cohort, field.name) for field in fields(cohort)}
        return StoreCohort(**counts, prevalence=prevalence, store=self, request=request)

    @overload
    def run(self, model: ModelChoice, task: TaskChoice, **settings: Any) -> Run: ...

    @overload
    def run(self, model: Sequence[ModelChoice], task: TaskChoice, **settings: Any) -> list[Run]: ...

    @_within_limits
    def run(
        self,
        model: ModelChoice | Sequence[ModelChoice],
        task: TaskChoice,
        *,
        options: Mapping[str, Any] | None = None,
        source: str | None = None,
        population: str | None = None,
        test_after: Moment | None = None,
        test_on: str | None = None,
        split_by: str | None = None,
        hindsight: bool = False,
        allow_gaps: bool = False,
        allow_unmatched: bool = False,
        subgroups: str | Sequence[str] = (),
        seed: int = 0,
        repeats: int = 1,
        folds: int | None = None,
        name: str | None = None,
        tune: int | None = None,
        **task_options: Any,
    ) -> Run | list[Run] | None:
        """Fit, score and report. One model gives a `Run`; several give a list, on the same splits.

        A model is a name, a class, or one that is configured, as by `ehrkit.model`.
        `options` are the models', keyed as for `-o`: `{"attention": False, "hcet.steps": 500}`.
        `tune` is the number of trials in which to search for each model's settings.
        """
        from ehrkit.core.experiments.experiment import Experiment, run_experiment

        several = isinstance(model, list | tuple) or (isinstance(model, str) and "," in model)
        names: Any = model.split(",") if isinstance(model, str) else model if several else [model]
        experiment = Experiment(
            task=choose_task(task, task_options),
            models=configure_models(names, options or {}, self.path),
            selection=Selection.of(
                source,
                population,
                test_after,
                subgroups,
                test_on=test_on,
                split_by=split_by,
                hindsight=hindsight,
                allow_gaps=allow_gaps,
                allow_unmatched=allow_unmatched,
            ),
            seed=seed,
            repeats=repeats,
            folds=folds,
            name=name,
            tune=tune,
        )
        runs = run_experiment(self.path, experiment)
        return runs if several else next(iter(runs), None)

    @_within_limits
    def pretrain(
        self,
        for_task: TaskChoice | None = None,
        *,
        model: ModelChoice = "transformer",
        options: Mapping[str, Any] | None = None,
        source: str | None = None,
        population: str | None = None,
        test_after: Moment | None = None,
        test_on: str | None = None,
        split_by: str | None = None,
        hindsight: bool = False,
        allow_gaps: bool = False,
        allow_unmatched: bool = False,
        seed: int = 0,
        name: str | None = None,
        **task_options: Any,
    ) -> Run | None:
        """Learn from timelines without labels. The run is for `options={"encoder": run}`.

        With `for_task`, give the other arguments as to `run`: that split's validation and test
        patients are left out. Without it, `population` chooses whom to learn from.
        """
        from ehrkit.core.experiments.pretraining import pretrain

        if task_options and for_task is None:
            raise EhrkitError(f"{next(iter(task_options))} needs a task: name it as for_task.")
        selection = Selection.of(
            source,
            population,
            test_after,
            test_on=test_on,
            split_by=split_by,
            hindsight=hindsight,
            allow_gaps=allow_gaps,
            allow_unmatched=allow_unmatched,
        )
        task = None if for_task is None else choose_task(for_task, task_options)
        [chosen] = configure_models([model], options or {}, self.path)
        return pretrain(self.path, chosen, task, selection, seed, name)

    @_within_limits
    def reproduce(
        self,
        study: str | type,
        *,
        out: str | Path | None = None,
        options: Mapping[str, Any] | None = None,
        source: str | None = None,
        population: str | None = None,
        hindsight: bool = False,
        allow_gaps: bool = False,
        allow_unmatched: bool = False,
        seed: int = 0,
        show: Callable[[Display], object] = lambda display: None,
        **study_options: Any,
    ) -> Reproduction:
        """Run a paper's study. `show` gets the cohort and time estimate before training starts."""
        from ehrkit.core.studies.reproduction import reproduce
        from ehrkit.core.studies.workbench import Workbench

        chosen = plugin_class("study", study)(**study_options)
        selection = Selection.of(
            source,
            population,
            hindsight=hindsight,
            allow_gaps=allow_gaps,
            allow_unmatched=allow_unmatched,
        )
        bench = Workbench(self.path, selection, seed, options or {}, show)
        return reproduce(chosen, bench, Path(out) if out else None)

    def runs(self) -> list[Run]:
        """The runs beside this store, oldest first. A damaged one is left out, with a warning."""
        return [Run(run.folder, run.record) for run in scored_runs(runs_folder(self.path))]

    def load_run(self, run: str | Path | Run) -> Run:
        """A run by its folder, by its id, or as `latest`."""
        return run if isinstance(run, Run) else load_run(find_run(run, self.path))

    @_within_limits
    def export(
        self,
        adapter: str | type,
        folder: str | Path,
        *,
        run: str | Path | Run | None = None,
        cohort: str | None = None,
        source: str | None = None,
    ) -> dict[str, Any]:
        """Write a source, with a run or a saved cohort if one is named, into a new folder."""
        from ehrkit.core.formats.exporting import export

        writer = plugin_class("adapter", adapter)()
        loaded = None if run is None else self.load_run(run)
        return export(self.path, writer, Path(folder), loaded, cohort, source)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def _repr_html_(self) -> str | None:

        return store_display(self.info()).html() if self.path.exists() else None
