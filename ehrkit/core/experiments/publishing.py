"""The last step of a run or a validation: score the predictions, draw the page, save the folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ehrkit.core.base.sections import Section
from ehrkit.core.evaluation.characteristics import characteristics
from ehrkit.core.evaluation.summary import summarise
from ehrkit.core.reports.run import run_report
from ehrkit.core.runs.folder import write_run
from ehrkit.core.runs.record import RunRecord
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
) -> Path:
    counts = record.cohort
    prevalence = censoring["prevalence"] if censoring else counts["positives"] / counts["examples"]
    record = record.model_copy(update={"cohort": {"prevalence": prevalence} | counts})
    targets, subgroups = Targets(record.targets), record.subgroups
    results = summarise(
        predictions,
        cohort,
        targets,
        subgroups=subgroups,
        seed=record.seed,
        thresholds=thresholds,
        censoring=censoring,
    )
    results["characteristics"] = characteristics(cohort, targets, subgroups)
    results["flags"] = [*leaks, *results["flags"]]
    return write_run(
        runs,
        record,
        cohort=cohort,
        predictions=predictions,
        model_folder=model_folder,
        task_files=task_files,
        sections=sections,
        results=results,
        report=run_report(record, results, sections[0] if sections else []),
    )
