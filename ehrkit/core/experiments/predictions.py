"""Score arrays as the long table of `predictions.parquet`."""

import numpy as np
import polars as pl

from ehrkit.core.experiments.splits import PARTS, Split
from ehrkit.core.targets import Targets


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
