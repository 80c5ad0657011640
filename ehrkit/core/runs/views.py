"""Run folders as the SQL views `runs`, `metrics` and `predictions`."""

import logging
import re
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.runs.folder import damaged, runs_folder
from ehrkit.core.runs.origin import ingest_times, is_current
from ehrkit.core.runs.saved import SavedRun, scored_runs

log = logging.getLogger(__name__)

_Runs = list[tuple[SavedRun, bool]]
"""Each with whether the store still holds the data that it was made from."""

_RUNS: dict[str, Any] = {
    **dict.fromkeys(("run", "name", "question", "model", "task", "protocol", "source"), pl.String),
    **dict.fromkeys(("synthetic", "stale"), pl.Boolean),
    "created": pl.Datetime("us"),
    **dict.fromkeys(("seed", "examples", "patients", "positives"), pl.Int64),
    **dict.fromkeys(("command", "folder"), pl.String),
}
_METRICS: dict[str, Any] = {
    **dict.fromkeys(("run", "model", "task", "target", "metric"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
}
_PREDICTIONS: dict[str, Any] = {
    "source_id": pl.String,
    **dict.fromkeys(("example_id", "patient_id"), pl.Int64),
    "cutoff": pl.Datetime("us"),
    **dict.fromkeys(("target", "class"), pl.String),
    "label": pl.Int8,
    **dict.fromkeys(("score", "probability"), pl.Float64),
    "split": pl.String,
    **dict.fromkeys(("repeat", "fold"), pl.Int32),
    **dict.fromkeys(("run", "model"), pl.String),
}


def add_run_views(db: DuckDBPyConnection, store: Path, query: str) -> None:
    """Make those of the views that `query` may use: reading every run takes time."""
    makers = {"runs": _runs, "metrics": _metrics, "predictions": _predictions}
    if wanted := [name for name in makers if re.search(rf"\b{name}\b", query, re.IGNORECASE)]:
        runs, ingested = scored_runs(runs_folder(store)), ingest_times(db)
        current = [is_current(run.record, store, ingested) for run in runs]
        for name in wanted:
            db.register(name, makers[name](list(zip(runs, current, strict=True))))


def _runs(runs: _Runs) -> pl.DataFrame:
    rows = [
        run.record.cohort
        | dict(run.record)
        | {"run": run.folder.name, "folder": str(run.folder)}
        | {"stale": not current}
        for run, current in runs
    ]
    return pl.DataFrame([{name: row[name] for name in _RUNS} for row in rows], schema=_RUNS)


def _metrics(runs: _Runs) -> pl.DataFrame:
    """`target` is null for a run's overall metrics."""
    rows = [
        {"run": run.folder.name, "model": run.record.model, "task": run.record.task}
        | {"target": target, "metric": metric, **interval}
        for run, _ in runs
        for target, metrics in ({None: run.metrics} | run.results.get("targets", {})).items()
        for metric, interval in metrics.items()
    ]
    return pl.DataFrame(rows, schema=_METRICS)


def _predictions(runs: _Runs) -> pl.LazyFrame:
    tables = []
    for run, current in runs:
        if (file := run.folder / "predictions.parquet").exists():
            table = pl.scan_parquet(file, glob=False)
            try:
                table.collect_schema()
            except pl.exceptions.PolarsError:
                log.warning(str(damaged(file, "cannot be read")))
                continue
            names = {"run": pl.lit(run.folder.name), "model": pl.lit(run.record.model)}
            if not current:
                # Whoever has that number in the store now may be somebody else.
                names["patient_id"] = pl.lit(None, pl.Int64)
            tables.append(table.with_columns(**names))
    return pl.concat([pl.LazyFrame(schema=_PREDICTIONS), *tables], how="diagonal_relaxed")
