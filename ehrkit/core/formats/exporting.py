"""Handing one source, with a run or saved cohort, to an adapter that writes its format."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.base.files import new_folder
from ehrkit.core.base.sql import identifier
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.cohorts.saved import saved_cohort_source
from ehrkit.core.cohorts.sources import open_source, source_names
from ehrkit.core.experiments.preparation import prepare
from ehrkit.core.experiments.run import Run
from ehrkit.core.experiments.validation import unseen_patients
from ehrkit.core.formats.adapter import Adapter, Export
from ehrkit.core.runs.origin import ingest_times, is_current
from ehrkit.core.store.connection import reading


def export(
    store: Path,
    adapter: Adapter,
    folder: Path,
    run: Run | None,
    saved_cohort: str | None,
    source: str | None,
) -> dict[str, Any]:
    if run and saved_cohort:
        raise EhrkitError("Give either a run or --cohort, not both.")
    if run:
        _require_same_data(run, store, source or run.record.source)
    with reading(store) as db, new_folder(folder) as draft:
        cohort = None
        if run:
            source, cohort = source or run.record.source, run.cohort
        elif saved_cohort:
            source = saved_cohort_source(db, saved_cohort)
            cohort = db.sql(f"FROM cohorts.{identifier(saved_cohort)} ORDER BY example_id").pl()
        name, *others = source_names(db, source)
        if others:
            raise EhrkitError(
                f"The store has the sources {', '.join([name, *others])}. Choose one with --source."
            )
        opened = open_source(db, name)
        if cohort is not None:
            cohort = _with_local_ids(
                cohort, db.sql("SELECT patient_id, source_id FROM patients").pl()
            )
        return adapter.export(Export(draft, opened, run, cohort))


def _require_same_data(run: Run, store: Path, source: str) -> None:
    """Under the same ids, replaced data may hold other people, or other outcomes."""
    record = run.record
    with reading(store) as db:
        source_names(db, source)
        if source == record.source and is_current(record, store, ingest_times(db)):
            return
    selection = Selection(
        source,
        record.population,
        record.test_after,
        hindsight=record.hindsight,
        allow_gaps=True,
        allow_unmatched=True,
        test_on=record.test_on,
        split_by=record.split_by,
    )
    request = (
        unseen_patients(run, selection) if record.trained_in else CohortRequest(run.task, selection)
    )
    with suppress(NoData), prepare(store, request) as prepared:
        if prepared.fingerprint == record.data_fingerprint:
            return
    raise EhrkitError(
        f"Source {source} of {store.name} is not the data that the run {record.id} was made from, "
        "or has been replaced since. Name that data with --db and --source, or make a new run."
    )


def _with_local_ids(cohort: pl.DataFrame, patients: pl.DataFrame) -> pl.DataFrame:
    """A run may come from another store, whose `patient_id`s mean nothing here."""
    local = cohort.drop("patient_id").join(patients, on="source_id", maintain_order="left")
    return local.select(cohort.columns)
