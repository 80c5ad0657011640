"""A cohort described in aggregate, as the first table of a paper does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.evaluation.strata import Stratum, strata
from ehrkit.core.targets import AnyTarget, Targets


def characteristics(
    cohort: pl.DataFrame, targets: Targets, subgroups: Sequence[str] = ()
) -> dict[str, Any]:
    """Counts and quartiles of the whole cohort and, for one event, of each outcome."""
    labels, columns = targets.labels_of(cohort), {"all": cohort}
    if targets.kind in ("binary", "survival"):
        positive, negative = (targets.outcomes(labels)[:, 0] == value for value in (1, 0))
        columns |= {"positive": cohort.filter(positive), "negative": cohort.filter(negative)}

    def sizes(rows: pl.DataFrame) -> dict[str, int]:
        return {"examples": rows.height, "patients": rows["source_id"].n_unique()}

    def members(stratum: Stratum) -> dict[str, dict[str, int]]:
        inside = pl.col("example_id").is_in(pl.Series(stratum.examples).implode())
        return {name: sizes(rows.filter(inside)) for name, rows in columns.items()}

    return {
        "columns": {name: sizes(rows) | {"age": _age(rows)} for name, rows in columns.items()},
        "strata": [
            {"by": stratum.by, "name": stratum.name, "columns": members(stratum)}
            for stratum in strata(cohort, subgroups)
        ],
        "classes": {
            target.name: _count_strata(target, known)
            for target, known in targets.present(labels)
            if target.stratum_names
        },
    }


def _count_strata(target: AnyTarget, labels: np.ndarray) -> dict[str, int]:
    counts = np.bincount(target.strata(labels), minlength=len(target.stratum_names))
    return dict(zip(target.stratum_names, counts.tolist(), strict=True))


def _age(rows: pl.DataFrame) -> list[float] | None:
    """The quartiles, unless so few patients have an age that these would be their own."""
    known = rows.drop_nulls("age")
    if known["source_id"].n_unique() < MIN_PATIENTS:
        return None
    return np.quantile(known["age"].to_numpy(), [0.25, 0.5, 0.75]).round(1).tolist()
