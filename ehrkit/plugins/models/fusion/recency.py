"""How long before its cutoff a record lies, and how much it still counts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Examples

TIME = pl.min_horizontal("time", "known_at")
"""An order for a later time counts when it is written."""
_SHORTEST_HALF_LIFE = 1 / 24


class Part(NamedTuple):
    """Some columns. Their values are counts, or else levels that spread by about a half."""

    group: str
    labels: pl.DataFrame
    """`name` and `description` of each column."""
    values: sparse.sparray | np.ndarray
    counted: bool = False
    recent: bool = False
    """Whether older records count for less."""


def in_days(duration: pl.Expr) -> pl.Expr:
    return duration.dt.total_seconds() / 86_400


def aged(rows: pl.LazyFrame, examples: Examples) -> pl.LazyFrame:
    """With `age`: the days from each row to its cutoff, or null if either has no date."""
    cutoffs = examples.table.lazy().select("row", "cutoff")
    age = in_days(pl.col("cutoff") - TIME).clip(lower_bound=0)
    return rows.join(cutoffs, on="row").with_columns(age=age)


def records(examples: Examples, kinds: list[str]) -> pl.LazyFrame:
    """`row`, `kind` and `age` of the events of these kinds, of which `note` is one."""
    tables = examples.events(), examples.notes().with_columns(kind=pl.lit("note"))
    both = pl.concat(table.select("row", "time", "known_at", "kind") for table in tables)
    return aged(both.filter(pl.col("kind").is_in(kinds)), examples)


def half_life_of(examples: Examples, kinds: list[str]) -> float:
    """In days. It follows the cohort: hours for a first day in hospital, years for a lifetime."""
    moments = records(examples, kinds).select("row", "age").drop_nulls().unique()
    ages = moments.sort("age").collect()["age"].to_numpy()
    return max(float(ages.mean()) / 5, _SHORTEST_HALF_LIFE) if len(ages) else 1.0


def recency(half_life: float) -> pl.Expr:
    """From the column `age`: 1 at the cutoff, and 0 for what has no date."""
    return (0.5 ** (pl.col("age") / half_life)).fill_null(0)
