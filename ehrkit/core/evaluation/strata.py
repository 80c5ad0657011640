"""The parts of a cohort: its groups, sexes, age bands and chosen subgroups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS

AGE_BANDS = {"under 18": 18, "18 to 44": 45, "45 to 64": 65, "65 to 79": 80, "80 and over": np.inf}
MOST_VALUES = 30
UNKNOWN = "unknown"
RARE = "rare values, pooled"


class Stratum(NamedTuple):
    by: str
    name: str
    examples: np.ndarray


def strata(cohort: pl.DataFrame, subgroups: Sequence[str]) -> list[Stratum]:
    """Every way of dividing the cohort for which it has data. A task's groups may overlap."""
    band = pl.coalesce(
        pl.when(pl.col("age") < limit).then(pl.lit(name)) for name, limit in AGE_BANDS.items()
    )
    groups = cohort.select("example_id", "source_id", "groups")
    groups = groups.filter(pl.col("groups").list.len() > 0).explode("groups").unique()
    found = [
        *_divide("group", groups, pl.col("groups")),
        *_divide("sex", cohort, pl.col("sex"), ["F", "M"]),
        *_divide("age", cohort, band, list(AGE_BANDS)),
    ]
    for column in dict.fromkeys(subgroups):
        if column not in ("groups", "sex", "age"):
            found += _divide(column, cohort, pl.nth(cohort.get_column_index(column)))
    return found


def _divide(
    by: str, cohort: pl.DataFrame, value: pl.Expr, names: Sequence[str] = ()
) -> list[Stratum]:
    """Unless their names are given, rare values are pooled: one could point to a person."""
    rows = cohort.select("example_id", "source_id", value=value.cast(pl.String))
    known = rows.drop_nulls("value")
    if known.is_empty():
        return []
    if not names:
        sizes = known.group_by("value").agg(patients=pl.col("source_id").n_unique())
        common = sizes.filter(pl.col("patients") >= MIN_PATIENTS)
        largest = common.sort("patients", "value", descending=[True, False]).head(MOST_VALUES)
        names = sorted(largest["value"])
    named = pl.col("value").fill_null(UNKNOWN)
    named = pl.when(named.is_in([*names, UNKNOWN])).then(named).otherwise(pl.lit(RARE))
    parts = rows.select("example_id", value=named).partition_by("value", as_dict=True)
    return [
        Stratum(by, name, parts[name,]["example_id"].to_numpy())
        for name in dict.fromkeys([*names, RARE, UNKNOWN])
        if (name,) in parts
    ]
