"""Score arrays as the long table of `predictions.parquet`."""

import numpy as np
import polars as pl

from ehrkit.core.experiments.splits import PARTS, Split
from ehrkit.core.targets import Targets


def prediction_rows(
    cohort: pl.DataFrame, targets: Targets, scores: np.ndarray, probabilities: np.ndarray
) -> pl.DataFrame:
    """One row per example and score column."""
    names = [(target.name, name) for target in targets for name in target.score_names]
    columns = pl.DataFrame(names, schema=["target", "class"], orient="row")
    examples = cohort.select("source_id", "example_id", "patient_id", "cutoff")
    return examples.join(columns, how="cross", maintain_order="left_right").with_columns(
        score=scores.ravel(), probability=probabilities.ravel()
    )


def with_outcomes(
    rows: pl.DataFrame, targets: Targets, labels: np.ndarray, split: Split
) -> pl.DataFrame:
    """Add whether each example has the row's class, its weight, and its place in the split."""
    label = pl.Series("label", targets.outcomes(labels).ravel(), nan_to_null=True)
    label = label.cast(pl.Int8) if labels.dtype.kind == "i" else label
    weights = np.ones(len(labels)) if split.weights is None else split.weights
    return rows.insert_column(rows.get_column_index("score"), label).with_columns(
        weight=weights.repeat(targets.width),
        split=pl.Series(PARTS).gather(split.parts.repeat(targets.width)),
        repeat=pl.lit(split.repeat, pl.Int32),
        fold=pl.lit(split.fold, pl.Int32),
    )
