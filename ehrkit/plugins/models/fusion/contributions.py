"""What each input adds to a score. The columns that describe one input are taken together."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit import Examples
from ehrkit.features import ORDER
from ehrkit.plugins.models.fusion.columns import NOTES, TEXT_VECTORS, TIMELINE_VECTORS
from ehrkit.plugins.models.fusion.fragments import FRAGMENTS

UNNAMED = [FRAGMENTS, TEXT_VECTORS, TIMELINE_VECTORS]
"""The groups whose single columns would mean nothing to a reader."""
_MOST_OUTCOMES = 20


def with_inputs(columns: pl.DataFrame) -> pl.DataFrame:
    """Add each column's `input`: a test, code or word, without the name of its summary."""
    name, group = pl.col("name"), pl.col("group")
    whole = pl.when(group == "").then(name.str.replace(", [^,]*$", "")).otherwise(name)
    kind = (
        pl.when(group == NOTES).then(pl.lit("word in the notes")).when(group == ORDER).then(group)
    )
    return columns.with_columns(
        input=pl.when(group.is_in(UNNAMED)).then(group).otherwise(whole),
        description=pl.coalesce(kind, "description", pl.lit("")),
    )


def in_units(model: Any, number: int, matrix: Any) -> Any:
    """One outcome's contributions, which for a number are in its own unit."""
    scale = model.scales[number] if model.targets.kind == "regression" else 1
    return model.learners[number].contributions(matrix) * scale


def of_example(model: Any, example: Examples) -> pl.DataFrame | None:
    """As `Model.contributions`, for the likeliest outcomes."""
    matrix, numbers = model.training_matrix(example), [*model.learners]
    if model.targets.kind == "survival":  # The other outcome is a competing death.
        numbers = [number for number in numbers if number == 0]
    elif len(numbers) > _MOST_OUTCOMES:
        [scores] = model.score(matrix)
        numbers = sorted(numbers, key=lambda number: -scores[number])[:_MOST_OUTCOMES]
    columns = with_inputs(model.features.columns).select("description", name="input")
    each = [
        columns.with_columns(
            outcome=number, contribution=np.ravel(in_units(model, number, matrix).toarray())
        )
        .filter(pl.col("contribution") != 0)
        .group_by("outcome", "name", maintain_order=True)
        .agg(pl.col("description").max(), pl.col("contribution").sum())
        for number in numbers
    ]
    return pl.concat(each) if each else None
