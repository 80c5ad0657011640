"""Score arrays as the long table of `predictions.parquet`."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.splits import PARTS, Split
from ehrkit.core.targets import SurvivalTarget, Targets

Times = str | float | timedelta | Sequence[str | float | timedelta]
"""Durations such as `90d,1y`, or numbers of days."""


def prediction_rows(
    cohort: pl.DataFrame, targets: Targets, scores: np.ndarray, predictions: np.ndarray
) -> pl.DataFrame:
    """One row per example and outcome."""
    names = [(target.name, name) for target in targets for name in target.outcome_names]
    columns = pl.DataFrame(names, schema=["target", "class"], orient="row")
    examples = cohort.select("source_id", "example_id", "patient_id", "cutoff")
    return examples.join(columns, how="cross", maintain_order="left_right").with_columns(
        **targets.items[0].prediction_columns(scores, predictions)
    )


def with_outcomes(
    rows: pl.DataFrame, targets: Targets, labels: np.ndarray, split: Split
) -> pl.DataFrame:
    """Add what happened to each example, its weight, and its place in the split."""
    outcomes = targets.outcomes(labels)
    label = pl.Series("label", outcomes.ravel(), nan_to_null=True)
    label = label.cast(pl.Int8) if targets.items[0].sql_type == "INTEGER" else label
    weights = np.ones(len(labels)) if split.weights is None else split.weights
    further, at = targets.items[0].label_columns(labels), rows.get_column_index("score")
    return rows.select(
        *rows.columns[:at], label, *pl.DataFrame(further), *rows.columns[at:]
    ).with_columns(
        weight=weights.repeat(outcomes.shape[1]),
        split=pl.Series(PARTS).gather(split.parts.repeat(outcomes.shape[1])),
        repeat=pl.lit(split.repeat, pl.Int32),
        fold=pl.lit(split.fold, pl.Int32),
    )


def asked_days(targets: Targets, within: Times | None) -> list[float]:
    """The days for which `predict` gives risks: by default the horizon, and none without one."""
    target = targets.items[0]
    if not (isinstance(target, SurvivalTarget) and target.horizon):
        if within is not None:
            raise EhrkitError(
                f"--within is for a run that predicts a time to an event, and this one's target is "
                f"{targets.kind}. Leave it out, or train with a survival target."
            )
        return []
    if within is None:
        return [target.horizon]
    each = within.split(",") if isinstance(within, str) else np.array(within, object).ravel()
    days = sorted({_days(one) for one in each})
    if not days or not all(0 <= day <= target.horizon for day in days):
        raise EhrkitError(
            f"--within takes times from 0 to this run's horizon of {target.horizon:g} days. For "
            "later risks, train again with a longer horizon."
        )
    return days


def with_risks_by(rows: pl.DataFrame, days: Sequence[float], risks: np.ndarray) -> pl.DataFrame:
    """A survival target's rows, once for each of `days`, with the risk by then."""
    times = pl.DataFrame({"days": days})
    each = rows.drop("probability", "risks").join(times, how="cross", maintain_order="left_right")
    return each.with_columns(probability=risks.ravel())


def _days(time: str | float | timedelta) -> float:
    try:
        if isinstance(time, str) and not time.strip().replace(".", "", 1).isdecimal():
            time = parse_duration(time)
        return time / timedelta(days=1) if isinstance(time, timedelta) else float(time)
    except (TypeError, ValueError) as error:
        raise EhrkitError(f"--within: {error}.") from None
