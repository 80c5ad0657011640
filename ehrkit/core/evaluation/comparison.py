"""Differences between runs that were tested on the same patients."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.outcomes import held_out, numbered, read_outcomes
from ehrkit.core.evaluation.resampling import Resampling, SplitSizes
from ehrkit.core.evaluation.summary import with_thresholds
from ehrkit.core.evaluation.task_scores import TaskScores
from ehrkit.core.statistics.task_metric import TaskMetric
from ehrkit.core.targets import Targets

_F1_SCORES = ("macro_f1", "micro_f1", "pooled_macro_f1")
_MUST_AGREE = {
    "test patients": ["source_id"],
    "splits": ["source_id", "repeat", "fold"],
    "test examples": ["source_id", "repeat", "fold", "cutoff"],
    "labels": ["source_id", "repeat", "fold", "cutoff", "target", "class", "label"],
    "times to the event": ["source_id", "cutoff", "^(duration|competing)$"],
}


def paired_differences(
    predictions_by_name: Mapping[str, pl.DataFrame],
    targets: Targets,
    *,
    seed: int,
    metrics: Sequence[str] = (),
    thresholds: Mapping[str, Mapping[str, float]] | None = None,
    tasks: Mapping[str, tuple[Sequence[TaskMetric], pl.DataFrame]] | None = None,
) -> list[dict[str, Any]]:
    """Each later run minus the first, in the named `metrics` or else the leading ones.

    A row has `run`, `against`, `metric`, and the keys of `Difference.summary`. `thresholds` are
    those of the runs that have no validation patients to choose them. `tasks` has each run's own
    metrics and its cohort, if any of those or of its alarms are wanted.
    """
    rows = {name: numbered(table, held_out(table)) for name, table in predictions_by_name.items()}
    first, *others = rows
    for name in others:
        _require_same_test(first, name, rows)
    # A run of format 1 has no censoring weights, and a difference needs the same on both sides.
    weights = [table["weight"] for table in rows.values()]
    shared = next((column for column in weights if (column != 1).any()), weights[0])
    rows = {name: table.with_columns(shared) for name, table in rows.items()}
    tested = {name: read_outcomes(table, targets) for name, table in rows.items()}
    resampling = Resampling(tested[first], SplitSizes.of(predictions_by_name[first]), seed)
    headlines = targets.items[0].headlines
    wanted = metrics or [*headlines, *(() if targets.kind == "binary" else _F1_SCORES)]
    measured = {}
    for name, scored in tested.items():
        if tasks or any(metric.endswith("_at_threshold") for metric in wanted):
            given = (thresholds or {}).get(name)
            scored = with_thresholds(scored, predictions_by_name[name], targets, given)
        if tasks:
            own, cohort = tasks[name]
            resampling.further = TaskScores(own, scored, predictions_by_name[name], cohort).measure
        measured[name] = resampling.measure(scored, headlines_only={*wanted} <= {*headlines})[0]
    if unknown := [metric for metric in metrics if metric not in measured[first]]:
        raise EhrkitError(
            f"These runs have no metric {unknown[0]}. They have {', '.join(measured[first])}."
        )
    return [
        {"run": name, "against": first, "metric": metric}
        | (measured[name][metric] - measured[first][metric]).summary()
        for name in others
        for metric in wanted
        if metric in measured[first]
    ]


def _require_same_test(first: str, second: str, rows: Mapping[str, pl.DataFrame]) -> None:
    def distinct(name: str, columns: list[str]) -> pl.DataFrame:
        return rows[name].select(columns).unique().sort(pl.all())

    differing = [
        what
        for what, columns in _MUST_AGREE.items()
        if not distinct(first, columns).equals(distinct(second, columns))
    ]
    if differing or rows[first].height != rows[second].height:
        raise EhrkitError(
            f"{first} and {second} cannot be compared: their {[*differing, 'test examples'][0]} "
            "differ. Run both models on the same data with the same task options, --seed, "
            "--repeats and --folds; `ehrkit run MODEL,MODEL TASK` does that."
        )
