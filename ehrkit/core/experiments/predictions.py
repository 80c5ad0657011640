"""Score arrays as the long table of `predictions.parquet`."""

import numpy as np
import polars as pl

from ehrkit.core.experiments.splits import PARTS, Split
from ehrkit.core.targets import MISSING, Targets


def prediction_rows(
    cohort: pl.DataFrame, targets: Targets, scores: np.ndarray, probabilities: np.ndarray
) -> pl.DataFrame:
    """One row per example and score column."""
    names = [
        (target.name, target.classes[index])
        for target in targets
        for index in target.scored_classes
    ]
    columns = pl.DataFrame(names, schema=["target", "class"], orient="row")
    examples = cohort.select("example_id", "patient_id", "source_id", "cutoff")
    return examples.join(columns, how="cross", maintain_order="left_right").with_columns(
        score=scores.ravel(), probability=probabilities.ravel()
    )


def with_outcomes(
    rows: pl.DataFrame, targets: Targets, labels: np.ndarray, split: Split
) -> pl.DataFrame:
    """Add whether each example has the row's class, and its place in the split."""
    owner = [position for position, target in enumerate(targets) for _ in target.scored_classes]
    scored = [index for target in targets for index in target.scored_classes]
    has_class = np.where(labels[:, owner] == MISSING, MISSING, labels[:, owner] == scored)
    label = pl.Series("label", has_class.ravel(), pl.Int8).replace(MISSING, None)
    return rows.insert_column(rows.get_column_index("score"), label).with_columns(
        split=pl.Series(PARTS).gather(split.parts.repeat(targets.width)),
        repeat=pl.lit(split.repeat, pl.Int32),
        fold=pl.lit(split.fold, pl.Int32),
    )
