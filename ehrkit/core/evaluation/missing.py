"""How many examples lack each kind of input, and each of the commonest measurements."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import blocks

_KINDS = {
    "diagnosis": "Any diagnosis",
    "procedure": "Any procedure",
    "medication": "Any medication",
    "measurement": "Any measurement",
}
_MOST_MEASUREMENTS = 20
_SAMPLE = 2_000
"""Examples from which the commonest measurements are chosen."""


def missing_inputs(examples: Examples) -> list[dict[str, Any]]:
    """For each input: its `name`, the examples `missing` it, and the `patients` behind the count.

    Those are the patients who have it, those who lack its whole kind, and those who lack only it.
    """
    tests = _commonest_measurements(examples)
    has = np.hstack([_present(block, tests) for block in blocks(examples)])
    has_notes = np.subtract(*examples.ranges("notes")) < 0
    patient = examples.table["patient"].to_numpy()

    def described(name: str, own: np.ndarray, kind: np.ndarray, is_code: bool) -> dict[str, Any]:
        patients = [len(np.unique(patient[rows])) for rows in (own, ~kind, kind & ~own)]
        return {
            "name": name,
            "is_code": is_code,
            "missing": int((~own).sum()),
            "patients": patients,
        }

    kinds = {**dict(zip(_KINDS.values(), has, strict=False)), "Any note": has_notes}
    measured = kinds[_KINDS["measurement"]]
    return [
        *(described(name, own, own, False) for name, own in kinds.items()),
        *(
            described(name, own, measured, True)
            for name, own in zip(tests["name"], has[len(_KINDS) :], strict=True)
        ),
    ]


def _commonest_measurements(examples: Examples) -> pl.DataFrame:
    sample = examples.take(slice(None, None, max(len(examples) // _SAMPLE, 1)))
    names = examples.descriptions().group_by("system", "code").agg(pl.col("description").min())
    code = pl.format("{} {}", "system", "code")
    return (
        sample.timeline("events")
        .filter(kind="measurement")
        .group_by("system", "code")
        .agg(pl.col("patient").n_unique())
        .sort("patient", "system", "code", descending=[True, False, False])
        .head(_MOST_MEASUREMENTS)
        .join(names, on=["system", "code"], how="left", maintain_order="left")
        .select("system", "code", name=pl.format("{} ({})", "description", code).fill_null(code))
        .with_row_index("test")
        .collect(engine="streaming")
    )


def _present(examples: Examples, tests: pl.DataFrame) -> np.ndarray:
    """Of shape (kinds and tests, examples)."""
    events = examples.timeline("events").select("position", "kind", "system", "code").collect()
    measured = events.filter(kind="measurement").join(tests, on=["system", "code"])
    by_test = measured.select("test", "position").partition_by("test", as_dict=True)
    parts = [events.select("position").filter(events["kind"] == kind) for kind in _KINDS]
    parts += [by_test.get((test,), measured.clear()) for test in tests["test"]]
    first, stop = examples.ranges("events")
    places = (part["position"].sort().to_numpy() for part in parts)
    return np.array([at.searchsorted(first) < at.searchsorted(stop) for at in places])
