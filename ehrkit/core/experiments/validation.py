"""External validation: a finished model, scored on a labelled cohort that it has never seen."""

import logging
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.cohorts.task import Exclusion
from ehrkit.core.experiments.application import check_coverage, score
from ehrkit.core.experiments.predictions import prediction_rows, with_outcomes
from ehrkit.core.experiments.preparation import prepare
from ehrkit.core.experiments.publishing import publish
from ehrkit.core.experiments.splits import PARTS, TEST, Split
from ehrkit.core.runs import provenance
from ehrkit.core.runs.folder import new_run_id, runs_folder
from ehrkit.core.runs.identity import identities
from ehrkit.core.runs.saved import SavedRun
from ehrkit.core.targets import MISSING, Targets

log = logging.getLogger(__name__)


def evaluate(run: SavedRun, store: Path, selection: Selection) -> Path:
    """Write a new run, with the same model and calibration, in which every patient is a test."""

    def already_seen(db: DuckDBPyConnection) -> Exclusion:
        db.register("seen_patients", run.seen_patients.among(identities(db)))
        return Exclusion(
            "used to train this model",
            "patient_id IN (SELECT patient_id FROM seen_patients)",
            "name a --source with other patients",
        )

    request = CohortRequest(run.task, selection, last_exclusion=already_seen)
    with prepare(store, request) as prepared:
        cohort = prepared.cohort
        labels = _labels_as(run.targets, cohort)
        remarks = check_coverage(run, prepared)
        if foreign := _foreign_labels(run.targets, cohort, labels):
            remarks.append(
                f"{foreign:,} labels are of a class that the model never met. They are left out, "
                "which flatters the scores."
            )
            log.warning(remarks[-1])
        scores = score(run, prepared.examples)
    if run.record.synthetic and not cohort.synthetic:
        remarks.append("The model was trained on synthetic data.")
    rows = prediction_rows(cohort.table, run.targets, scores, run.calibration.apply(scores))
    flags = vars(replace(selection, source=cohort.source))
    name = run.folder.name if run.folder.parent == runs_folder(store) else str(run.folder)
    record = run.record.model_copy(
        update={
            "id": new_run_id(run.record.model, cohort.task),
            "created": datetime.now(),
            "command": provenance.command_line(["evaluate", name], flags, {}, store),
            "trained_in": run.record.trained_in or run.record.id,
            "synthetic": cohort.synthetic or run.record.synthetic,
            "cohort": cohort.summary(),
            "split_patients": dict.fromkeys(PARTS, 0) | {"test": cohort.patients},
            "repeats": 1,
            "folds": None,
            "remarks": remarks,
            "versions": provenance.versions(),
            "data_fingerprint": prepared.fingerprint,
            "key": digest(run.record.key, prepared.fingerprint),
            **flags,
        }
    )
    return publish(
        runs_folder(store),
        record,
        cohort=cohort.table.with_columns(split=pl.lit("test"), label=_as_column(labels)),
        predictions=with_outcomes(
            rows, run.targets, labels, Split(0, 0, np.full(len(labels), TEST))
        ),
        model_folder=run.folder / "model",
        task_files=provenance.option_files(run.task),
        sections=[],
        thresholds=run.calibration.thresholds,
    )


def _labels_as(targets: Targets, cohort: Cohort) -> np.ndarray:
    """The cohort's labels in the model's numbering: another source may lack a target or class."""
    labels = np.full((cohort.examples, len(targets)), MISSING)
    theirs = {own.name: (column, own.classes) for column, own in enumerate(cohort.targets)}
    for position, target in enumerate(targets):
        column, classes = theirs.get(target.name, (0, ()))
        for index, name in enumerate(classes):
            if name in target.classes:
                labels[cohort.labels[:, column] == index, position] = target.classes.index(name)
    if (labels == MISSING).all():
        raise EhrkitError(
            f"Source {cohort.source} has no labels for what the model predicts "
            f"({', '.join(target.name for target in targets)}). Choose another --source."
        )
    return labels


def _foreign_labels(targets: Targets, cohort: Cohort, kept: np.ndarray) -> int:
    names = {target.name for target in targets}
    shared = [target.name in names for target in cohort.targets]
    return int((cohort.labels[:, shared] != MISSING).sum() - (kept != MISSING).sum())


def _as_column(labels: np.ndarray) -> pl.Expr:
    columns = [pl.lit(pl.Series(own, dtype=pl.Int32).replace(MISSING, None)) for own in labels.T]
    return pl.concat_list(columns) if len(columns) > 1 else columns[0]
