"""How many examples lack each kind of input, and each of the commonest measurements."""

from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import blocks
from ehrkit.core.features.dictionary import (
    WRITTEN_TEST,
    spellings,
    used_codes,
    written_measurements,
)
from ehrkit.core.features.running import fold_ranges

_KINDS = {
    "diagnosis": "Any diagnosis",
    "procedure": "Any procedure",
    "medication": "Any medication",
    "measurement": "Any measurement",
}
_MOST_MEASUREMENTS = 20
_BLOCK = 100_000
_SAMPLE = 2_000
"""Examples from which the commonest measurements are chosen."""


def missing_inputs(examples: Examples) -> list[dict[str, Any]]:
    """For each input: its `name`, the examples `missing` it, and the `patients` behind the count.

    Those are the patients who have it, those who lack its whole kind, and those who lack only it.
    """
    tests = _commonest_measurements(examples)
    bits = _bits(examples, tests)
    held = np.hstack([_present(block, bits) for block in blocks(examples, most=_BLOCK)])
    has = [held & (1 << bit) > 0 for bit in range(len(_KINDS) + len(tests))]
    has_notes = np.subtract(*examples.ranges("notes")) < 0
    _, patient = np.unique(examples.table["patient"].to_numpy(), return_inverse=True)

    def described(name: str, own: np.ndarray, kind: np.ndarray, is_code: bool) -> dict[str, Any]:
        patients = [
            int(np.count_nonzero(np.bincount(patient[rows]))) for rows in (own, ~kind, kind & ~own)
        ]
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
    used = used_codes(examples, "measurement").select(WRITTEN_TEST)
    held = written_measurements(sample, used).select("spelling", "patient").unique()
    return (
        held.join(spellings(examples).table.lazy(), on="spelling")
        .group_by("system", "code")
        .agg(pl.col("patient").n_unique())
        .sort("patient", "system", "code", descending=[True, False, False])
        .head(_MOST_MEASUREMENTS)
        .join(names, on=["system", "code"], how="left", maintain_order="left")
        .select("system", "code", name=pl.format("{} ({})", "description", code).fill_null(code))
        .with_row_index("test")
        .collect(engine="streaming")
    )


def _bits(examples: Examples, tests: pl.DataFrame) -> np.ndarray:
    """For each spelling of an event: a bit for its kind and, after those, one for its test."""
    table = spellings(examples).table.join(tests, ["system", "code"], "left", maintain_order="left")
    kind = pl.col("kind").replace_strict(list(_KINDS), range(len(_KINDS)), default=None)
    test = pl.when(kind="measurement").then(pl.col("test") + len(_KINDS))
    bits = table.select(bits=(2.0**kind).fill_null(0) + (2.0**test).fill_null(0))
    return bits["bits"].cast(pl.UInt32).to_numpy()


def _present(examples: Examples, bits: np.ndarray) -> np.ndarray:
    """For each example, the bits of all the events that it sees."""
    spelling, (first, stop) = spellings(examples).seen_by(examples)
    held = fold_ranges(np.bitwise_or, np.append(bits[spelling], np.uint32(0)), first, stop)
    return held * (first < stop)
