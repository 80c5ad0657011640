"""A run's predictions as arrays, target by target, in an order that no file or store affects."""

import numpy as np
import polars as pl

from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import AnyTarget, Targets

Scored = list[tuple[AnyTarget, Outcomes]]


def held_out(predictions: pl.DataFrame) -> str:
    """The split that a run is judged on."""
    return "test" if (predictions["split"] == "test").any() else "validation"


def deciding(predictions: pl.DataFrame) -> pl.DataFrame:
    """The `numbered` rows that choose thresholds: validation rows, or all that are out of fold."""
    if "out_of_fold" in predictions.columns:
        predictions = predictions.with_columns(
            split=pl.when(pl.col("out_of_fold").is_not_null()).then(pl.lit("validation")),
            probability="out_of_fold",
            weight="out_of_fold_weight",
        )
    return numbered(predictions, "validation")


def patient_numbers(source_id: pl.Series) -> np.ndarray:
    """From 0, in the order of the ids. A patient's rows mostly stand together, as one run."""
    runs = source_id.rle().struct.unnest()
    return (runs["value"].rank("dense").cast(pl.Int64) - 1).to_numpy().repeat(runs["len"])


def numbered(predictions: pl.DataFrame, split: str) -> pl.DataFrame:
    """The labelled rows of one split, sorted, with `patient` and `fit` numbered from 0."""
    key = pl.col("repeat").cast(pl.Int64) * 2**32 + pl.col("fold")
    fits = predictions.select(key.unique().sort()).to_series()
    return (
        predictions.lazy()
        .filter(pl.col("split") == split, pl.col("label").is_not_null())
        .with_columns(fit=key.replace_strict(fits, np.arange(len(fits)), return_dtype=pl.Int64))
        .with_columns(patient=pl.col("source_id").rank("dense").cast(pl.Int64) - 1)
        .with_columns(weight=pl.coalesce(pl.col("^weight$"), 1.0))  # Format 1 has none.
        .sort("fit", "patient", "cutoff", "example_id", "target", "class")
        .collect()
    )


def read_outcomes(rows: pl.DataFrame, targets: Targets) -> Scored:
    """The arrays of rows that are `numbered`, as yet without decision thresholds."""
    parts = rows.partition_by("target", "class", as_dict=True)
    scored = []
    for target in targets:
        columns = [parts.get((target.name, name), rows.clear()) for name in target.outcome_names]
        label, score, predicted = target.read_predictions(columns)
        example, patient, fit, weight = (
            columns[0][name].to_numpy() for name in ("example_id", "patient", "fit", "weight")
        )
        arrays = label, score, predicted, target.outcomes(label), weight, np.full(len(fit), np.nan)
        scored.append((target, Outcomes(example, patient, fit, *arrays)))
    return scored
