"""The last step of a run or a validation: score the predictions, draw the page, save the folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ehrkit.core.base.files import private_folder
from ehrkit.core.base.sections import Section
from ehrkit.core.evaluation.calibration import Calibration
from ehrkit.core.evaluation.characteristics import characteristics
from ehrkit.core.evaluation.summary import summarise
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.run import RunReport
from ehrkit.core.reports.spreadsheets import spreadsheet_safe
from ehrkit.core.runs.folder import COEFFICIENTS, PAPER, new_run
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.statistics.task_metric import TaskMetric
from ehrkit.core.targets import Targets


def publish(
    runs: Path,
    record: RunRecord,
    *,
    cohort: pl.DataFrame,
    predictions: pl.DataFrame,
    model_folder: Path,
    task_files: Mapping[str, Path],
    sections: Sequence[list[Section]],
    censoring: Mapping[str, Any] | None,
    leaks: Sequence[str],
    thresholds: Mapping[str, float] | None = None,
    missing: Sequence[Mapping[str, Any]] | None = None,
    coefficients: pl.DataFrame | None = None,
    task_texts: Mapping[str, str] | None = None,
    task_metrics: Sequence[TaskMetric] = (),
) -> Path:
    counts = record.cohort
    if "prevalence" not in counts and counts["positives"] is not None:
        risk = censoring["prevalence"] if censoring else counts["positives"] / counts["examples"]
        record = record.model_copy(update={"cohort": counts | {"prevalence": risk}})
    targets, subgroups = Targets(record.targets), record.subgroups
    results = summarise(
        predictions,
        cohort,
        targets,
        subgroups=subgroups,
        seed=record.seed,
        thresholds=thresholds,
        censoring=censoring,
        stratified=record.random_split and not record.trained_in,
        task_metrics=task_metrics,
    )
    results["characteristics"] = characteristics(cohort, targets, subgroups)
    results["flags"] = [*leaks, *results["flags"]]
    results["missing"] = missing
    # An external validation takes over the rows of the run that it validates.
    if coefficients is not None and not record.trained_in:
        coefficients = _with_calibration(coefficients, Calibration.load(model_folder, targets))
    first_sections = sections[0] if sections else []
    report = RunReport(Material(record, results, first_sections, cohort, predictions, coefficients))
    with new_run(
        runs,
        record,
        cohort=cohort,
        predictions=predictions,
        model_folder=model_folder,
        task_files=task_files,
        task_texts=task_texts or {},
        sections=sections,
        results=results,
    ) as draft:
        if coefficients is not None:
            spreadsheet_safe(coefficients).write_csv(draft / COEFFICIENTS, include_bom=True)
        (draft / "report.html").write_text(report.html(), encoding="utf-8")
        report.write_paper(private_folder(draft / PAPER))
    return runs / record.id


def _with_calibration(terms: pl.DataFrame, calibration: Calibration) -> pl.DataFrame:
    """Add each line that turns a score into the prediction. Other curves stay in the model."""
    targets, rows = calibration.targets, []
    curves = [curve for own in calibration.curves for curve in own]
    for target, curve in zip(targets.column_names, curves, strict=False):
        if curve["method"] in ("sigmoid", "temperature", "linear"):
            what = "prediction" if curve["method"] == "linear" else "log-odds"
            about = f"calibrated {what} = intercept + slope \N{MULTIPLICATION SIGN} score"
            rows += [
                (target, f"(calibration {name})", about, curve[name])
                for name in ("intercept", "slope")
            ]
    added = pl.DataFrame(rows, ["target", "feature", "description", "coefficient"], orient="row")
    return pl.concat([terms, added], how="diagonal_relaxed") if rows else terms
