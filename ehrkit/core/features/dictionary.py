"""What a source says of the codes that it uses. Nothing here is learned from patients."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot

CODE = ["system", "code"]
WRITTEN_TEST = [*CODE, "unit", "has_number"]
_ROWS_AT_ONCE = 2_000_000
_HAS_NUMBER = pl.col("value").is_finite().fill_null(False)


class Spellings(NamedTuple):
    """Each way in which a snapshot writes an event, so that its rows are joined by a number."""

    table: pl.DataFrame
    """`spelling`, counted from 0, with `kind` and `WRITTEN_TEST`. No unit is an empty one."""
    numbers: np.ndarray
    """The `spelling` of the event at each position."""

    def seen_by(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """The `spelling` of each row of their timeline, and their (2, examples) ranges of it."""
        position = examples.timeline("events").select("position").collect().to_series().to_numpy()
        return self.numbers[position], position.searchsorted(examples.ranges("events"))


_SPELLINGS: WeakKeyDictionary[Snapshot, Spellings] = WeakKeyDictionary()
_USED: WeakKeyDictionary[Snapshot, dict[str, pl.DataFrame]] = WeakKeyDictionary()


def spellings(examples: Examples) -> Spellings:
    if examples.snapshot not in _SPELLINGS:
        _SPELLINGS[examples.snapshot] = _number_spellings(examples.snapshot)
    return _SPELLINGS[examples.snapshot]


def _number_spellings(snapshot: Snapshot) -> Spellings:
    """The snapshot's own also tell results apart, but not whether there is a number."""
    events = snapshot.spelled_events()
    own = events.select(2 * pl.col("spelling") + _HAS_NUMBER)
    parts, dtype = [np.zeros(0, np.uint8)], np.min_scalar_type(2 * len(snapshot.spellings))
    is_used = np.zeros(2 * len(snapshot.spellings), bool)
    for first in range(0, events.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
        numbers = own.slice(first, _ROWS_AT_ONCE).collect().to_series().to_numpy()
        is_used[numbers] = True
        parts.append(numbers.astype(dtype))
    [used] = np.nonzero(is_used)
    written = snapshot.spellings[used // 2].select(
        "kind", *CODE, pl.col("unit").fill_null(""), has_number=used % 2 == 1
    )
    table = written.unique(maintain_order=True).with_row_index("spelling")
    merged = written.join(table, written.columns, nulls_equal=True, maintain_order="left")
    renumbered = np.zeros(len(is_used), np.min_scalar_type(len(table)))
    renumbered[used] = merged["spelling"].to_numpy()
    return Spellings(table, np.concatenate([renumbered[part] for part in parts]))


def written_measurements(examples: Examples, tests: pl.DataFrame) -> pl.LazyFrame:
    """The timeline's measurements, joined to a table with the columns `WRITTEN_TEST`.

    Each has its `spelling`, an empty `unit` for none, and a null `value` unless it `has_number`.
    """
    table, numbers = spellings(examples)
    tests = table.filter(kind="measurement").drop("kind").join(tests, on=WRITTEN_TEST)
    spelling = pl.col("position").map_batches(
        lambda positions: pl.Series(numbers[positions.to_numpy()], dtype=pl.UInt32),
        pl.UInt32,
        is_elementwise=True,
    )
    rows = examples.timeline("events").drop(*CODE, "unit")
    rows = rows.with_columns(pl.when(_HAS_NUMBER).then("value"), spelling=spelling)
    return rows.join(tests.lazy(), on="spelling", maintain_order="left")


def used_codes(examples: Examples, kind: str) -> pl.DataFrame:
    """The distinct codes of one kind in the examples' snapshot; for measurements, `WRITTEN_TEST`.

    Each has its `description`, `loinc`, `ingredients` and `parents`, and whether another code
    `shares` its description. It is worked out once, since matrices are made a block at a time.
    """
    known = _USED.setdefault(examples.snapshot, {})
    if kind not in known:
        key = WRITTEN_TEST if kind == "measurement" else CODE
        used = spellings(examples).table.filter(kind=kind).select(key).unique()
        description = pl.col("description")
        meanings = (
            examples.descriptions()
            .join(used.lazy(), on="system" if kind == "measurement" else CODE, how="semi")
            .with_columns(pl.when(description.str.strip_chars() != "").then(description))
            .group_by(CODE)
            .agg(pl.col("description", "loinc", "ingredients", "parents").min())
            .with_columns(
                shares=description.is_not_null() & (pl.len().over("system", "description") > 1)
            )
        )
        known[kind] = used.join(meanings.collect(), on=CODE, how="left").sort(key)
    return known[kind]
