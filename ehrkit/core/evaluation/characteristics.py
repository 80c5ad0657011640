"""A cohort described in aggregate, as the first table of a paper does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.evaluation.outcomes import patient_numbers
from ehrkit.core.evaluation.strata import Stratum, strata
from ehrkit.core.targets import AnyTarget, Targets


def characteristics(
    cohort: pl.DataFrame, targets: Targets, subgroups: Sequence[str] = ()
) -> dict[str, Any]:
    """Counts and quartiles of the whole cohort and, for one event, of each outcome."""
    labels = targets.labels_of(cohort)
    columns = {"all": np.ones(len(cohort), bool)}
    if targets.kind in ("binary", "survival"):
        outcome = targets.outcomes(labels)[:, 0]
        columns |= {"positive": outcome == 1, "negative": outcome == 0}
    example, patient = cohort["example_id"].to_numpy(), patient_numbers(cohort["source_id"])

    def sizes(rows: np.ndarray) -> dict[str, int]:
        patients = np.count_nonzero(np.bincount(patient[rows]))
        return {"examples": int(rows.sum()), "patients": int(patients)}

    def members(stratum: Stratum) -> dict[str, dict[str, int]]:
        inside = np.isin(example, stratum.examples)
        return {name: sizes(rows & inside) for name, rows in columns.items()}

    def age(rows: np.ndarray) -> list[float] | None:
        """The quartiles, unless so few patients have an age that these would be their own."""
        known = rows & cohort["age"].is_not_null().to_numpy()
        if sizes(known)["patients"] < MIN_PATIENTS:
            return None
        return np.quantile(cohort["age"].to_numpy()[known], [0.25, 0.5, 0.75]).round(1).tolist()

    return {
        "columns": {name: sizes(rows) | {"age": age(rows)} for name, rows in columns.items()},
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
