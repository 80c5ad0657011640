"""Run folders as the SQL views `runs`, `metrics` and `predictions`."""

import logging
import re
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.runs.folder import damaged
from ehrkit.core.runs.saved import SavedRun, scored_runs

log = logging.getLogger(__name__)

_RUNS: dict[str, Any] = {
    **dict.fromkeys(("run", "model", "task", "protocol", "source"), pl.String),
    "synthetic": pl.Boolean,
    "created": pl.Datetime("us"),
    **dict.fromkeys(("seed", "examples", "patients", "positives"), pl.Int64),
    **dict.fromkeys(("command", "folder"), pl.String),
}
_METRICS: dict[str, Any] = {
    **dict.fromkeys(("run", "model", "task", "target", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
}
_PREDICTIONS: dict[str, Any] = {
    **dict.fromkeys(("example_id", "patient_id"), pl.Int64),
    "source_id": pl.String,
    "cutoff": pl.Datetime("us"),
    **dict.fromkeys(("target", "class"), pl.String),
    "label": pl.Int8,
    **dict.fromkeys(("score", "probability"), pl.Float64),
    "split": pl.String,
    **dict.fromkeys(("repeat", "fold"), pl.Int32),
    **dict.fromkeys(("run", "model"), pl.String),
}


def add_run_views(db: DuckDBPyConnection, folder: Path, query: str) -> None:
    """Make those of the views that `query` may use: reading every run takes time."""
    makers = {"runs": _runs, "metrics": _metrics, "predictions": _predictions}
    if wanted := [name for name in makers if re.search(rf"\b{name}\b", query, re.IGNORECASE)]:
        runs = scored_runs(folder)
        for name in wanted:
            db.register(name, makers[name](runs))


def _runs(runs: list[SavedRun]) -> pl.DataFrame:
    rows = [
        run.record.cohort | dict(run.record) | {"run": run.folder.name, "folder": str(run.folder)}
        for run in runs
    ]
    return pl.DataFrame([{name: row[name] for name in _RUNS} for row in rows], schema=_RUNS)


def _metrics(runs: list[SavedRun]) -> pl.DataFrame:
    """`target` is null for a run's overall metrics."""
    rows = [
        {"run": run.folder.name, "model": run.record.model, "task": run.record.task}
        | {"target": target, "metric": metric, **interval}
        for run in runs
        for target, metrics in ({None: run.metrics} | run.results.get("targets", {})).items()
        for metric, interval in metrics.items()
    ]
    return pl.DataFrame(rows, schema=_METRICS)


def _predictions(runs: list[SavedRun]) -> pl.LazyFrame:
    tables = []
    for run in runs:
        if (file := run.folder / "predictions.parquet").exists():
            table = pl.scan_parquet(file, glob=False)
            try:
                table.collect_schema()
            except pl.exceptions.PolarsError:
                log.warning(str(damaged(file, "cannot be read")))
                continue
            names = {"run": pl.lit(run.folder.name), "model": pl.lit(run.record.model)}
            tables.append(table.with_columns(**names))
    return pl.concat([pl.LazyFrame(schema=_PREDICTIONS), *tables], how="diagonal_relaxed")
