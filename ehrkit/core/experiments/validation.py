"""External validation: a finished model, scored on a labelled cohort that it has never seen."""

import logging
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Cohort, Selection
from ehrkit.core.cohorts.task import Exclusion
from ehrkit.core.evaluation.task_scores import as_chosen
from ehrkit.core.experiments.application import check_coverage, left_out, score
from ehrkit.core.experiments.histories import shortfall
from ehrkit.core.experiments.missing_predictors import missing_predictors
from ehrkit.core.experiments.predictions import prediction_rows, with_outcomes
from ehrkit.core.experiments.preparation import prepare
from ehrkit.core.experiments.publishing import publish
from ehrkit.core.experiments.splits import PARTS, external_split
from ehrkit.core.runs import provenance
from ehrkit.core.runs.folder import new_run_id, require_writable, runs_folder
from ehrkit.core.runs.identity import Identities
from ehrkit.core.runs.saved import SavedRun
from ehrkit.core.targets import Targets

log = logging.getLogger(__name__)

_TRAINED_ON = "used to train this model"


def evaluate(run: SavedRun, store: Path, selection: Selection) -> Path:
    """Write a new run, with the same model and calibration, in which every patient is a test."""

    require_writable(runs_folder(store))
    with prepare(store, unseen_patients(run, selection)) as prepared:
        cohort = prepared.cohort
        doubts = run.seen_patients.doubts(prepared.ingested_at)
        labels = _labels_as(run.targets, cohort)
        _say_who_is_scored(cohort)
        remarks, lacking = check_coverage(run, prepared)
        lacking += missing_predictors(run, prepared.examples)
        if lacking:
            log.warning("This data lacks predictors that the model learned from: see the result.")
        if foreign := _foreign_labels(run.targets, cohort, labels):
            remarks.append(
                f"{foreign:,} labels are of a class that the model never met. They are left out, "
                "which flatters the scores."
            )
            log.warning(remarks[-1])
        if short := shortfall(prepared.examples, run.record.history_reach):
            remarks.append(short)
            log.warning(short)
        scores = score(run, prepared.examples)
        split = external_split(cohort, prepared.examples.snapshot)
        leaks = prepared.leaks(run.model, run.record.seed)
        missing = prepared.missing
    if run.record.synthetic and not cohort.synthetic:
        remarks.append("The model was trained on synthetic data.")
    rows = prediction_rows(cohort.table, run.targets, scores, run.calibration.apply(scores))
    flags = vars(replace(selection, source=cohort.source))
    name = run.folder.name if run.folder.parent == runs_folder(store) else str(run.folder)
    summary = cohort.summary() | {"missing_predictors": lacking}
    if summary["positives"] is None and run.targets.has_positives:
        # Without the classes that the model never met, the label is yes or no again.
        summary["positives"] = int((labels == 1).any(axis=1).sum())
        del summary["prevalence"]
    record = run.record.model_copy(
        update={
            "id": new_run_id(run.record.model, cohort.task),
            "created": datetime.now(),
            "command": provenance.command_line(["evaluate", name], flags, {}, store),
            "trained_in": run.record.trained_in or run.record.id,
            "synthetic": cohort.synthetic or run.record.synthetic,
            "cohort": summary,
            "split_patients": dict.fromkeys(PARTS, 0) | {"test": cohort.patients},
            "repeats": 1,
            "folds": None,
            "remarks": remarks,
            "versions": provenance.versions(),
            "data_fingerprint": prepared.fingerprint,
            "store": store.name,
            "ingested_at": prepared.ingested_at,
            "key": digest(run.record.key, prepared.fingerprint),
            **flags,
        }
    )
    return publish(
        runs_folder(store),
        record,
        cohort=_relabelled(cohort, run.targets, labels).with_columns(split=pl.lit("test")),
        predictions=with_outcomes(rows, run.targets, labels, split),
        model_folder=run.folder / "model",
        task_files=provenance.option_files(run.task),
        task_texts=run.task.files(),
        task_metrics=as_chosen(run.task.metrics(), run.results),
        missing=missing,
        coefficients=run.coefficients,
        sections=[],
        censoring=split.censoring,
        leaks=[*doubts, *_with_consequence(lacking), *leaks],
        thresholds=run.calibration.thresholds,
    )


def _say_who_is_scored(cohort: Cohort) -> None:
    sentence = f"Validating on {cohort.patients:,} patients of source {cohort.source}."
    sentence += f" {left_out(cohort)}"
    if any(step.step == _TRAINED_ON and step.excluded for step in cohort.attrition):
        sentence += (
            " Training patients would flatter the score. They are recognised by their ids, the "
            "times of their stays or their first records."
        )
    log.info(sentence)


def _with_consequence(lacking: list[str]) -> list[str]:
    consequence = (
        "The model takes what is missing for not recorded, so its risks may be far off. If the "
        "data has these under other names, map them and ingest it again."
    )
    return [" ".join(["Missing predictors.", *lacking, consequence])] if lacking else []


def unseen_patients(run: SavedRun, selection: Selection) -> CohortRequest:
    """The run's cohort, without the patients that its model has learned from."""

    def already_seen(db: DuckDBPyConnection) -> Exclusion:
        seen = run.seen_patients.among(Identities.of_candidates(db))
        db.register("seen_patients", seen.to_frame("patient_id"))
        return Exclusion(
            _TRAINED_ON,
            "patient_id IN (SELECT patient_id FROM seen_patients)",
            "name a --source with other patients",
        )

    return CohortRequest(run.task, selection, last_exclusion=already_seen, frozen=run.frozen)


def _labels_as(targets: Targets, cohort: Cohort) -> np.ndarray:
    """The cohort's labels in the model's numbering: another source may lack a target or class."""
    theirs: dict[str, Any] = {
        target.name: (own, target) for target, own in cohort.targets.each(cohort.labels)
    }
    labels = np.column_stack(
        [
            target.translate(*theirs[target.name])
            if target.name in theirs
            else np.full(cohort.examples, target.missing)
            for target in targets
        ]
    )
    if not targets.known(labels).any():
        raise EhrkitError(
            f"Source {cohort.source} has no labels for what the model predicts "
            f"({', '.join(target.name for target in targets)}). Choose another --source."
        )
    return labels


def _foreign_labels(targets: Targets, cohort: Cohort, kept: np.ndarray) -> int:
    names = {target.name for target in targets}
    shared = [target.name in names for target in cohort.targets]
    return int(cohort.targets.known(cohort.labels)[:, shared].sum() - targets.known(kept).sum())


def _relabelled(cohort: Cohort, targets: Targets, labels: np.ndarray) -> pl.DataFrame:
    """The cohort's table, with its column `label` in the model's numbering."""
    if targets.items[0].further_columns:
        return cohort.table
    columns = [
        pl.when(pl.Series(known)).then(pl.Series(column))
        for column, known in zip(labels.T, targets.known(labels).T, strict=True)
    ]
    return cohort.table.with_columns(label=pl.concat_list(columns) if columns[1:] else columns[0])
