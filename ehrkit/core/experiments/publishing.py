"""The last step of a run or a validation: score the predictions, draw the page, save the folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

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
    thresholds: Mapping[str, float] | None = None,
) -> Path:
    targets, subgroups = Targets(record.targets), record.subgroups
    results = summarise(
        predictions, cohort, targets, subgroups=subgroups, seed=record.seed, thresholds=thresholds
    )
    results["characteristics"] = characteristics(cohort, targets, subgroups)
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
