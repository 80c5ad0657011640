"""A finished run's own examples, cut again from its store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.cohorts.task import Design, Source, Task
from ehrkit.core.experiments.preparation import Prepared, prepare
from ehrkit.core.runs.saved import SavedRun

_KEY = ["source_id", "cutoff", "start"]


class _Again(Task):
    """It lists the examples: the run's query, or the data frame that it took, may be gone."""

    name = "run's"

    def __init__(self, run: SavedRun) -> None:
        super().__init__()
        self.run = run

    def design(self, source: Source) -> Design:
        # First, since DuckDB registers nothing while a task has left a result half fetched.
        source.db.register("run_examples", self.run.cohort.select(_KEY).to_arrow())
        design = self.run.task.design_unlabelled(source, None)
        rows = "SELECT patient_id, cutoff, start FROM run_examples JOIN patients USING (source_id)"
        return replace(design, candidates=rows, exclusions=())

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        return self.design(source)


@contextmanager
def own_examples(run: SavedRun, store: Path) -> Iterator[Prepared]:
    """In the order of the run's cohort, and without labels."""
    request = CohortRequest(_Again(run), Selection(run.record.source), False, frozen=run.frozen)
    try:
        with prepare(store, request) as prepared:
            if not prepared.cohort.table.select(_KEY).equals(run.cohort.select(_KEY)):
                raise other_data(run, store)
            yield prepared
    except NoData:
        raise other_data(run, store) from None


def other_data(run: SavedRun, store: Path) -> EhrkitError:
    return EhrkitError(
        f"Sharing counts patients in the data that a run was made from, and source "
        f"{run.record.source} of {store.name} is not that data, or has been replaced since. "
        "Name that store with --db, or make a new run."
    )


def first_split(run: SavedRun) -> pl.DataFrame:
    """The predictions of the model that the run keeps: a row per example and outcome."""
    outcomes = sum(len(target.outcome_names) for target in run.targets)
    return run.predictions.head(len(run.cohort) * outcomes)
