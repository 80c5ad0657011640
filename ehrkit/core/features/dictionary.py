"""What a source says of the codes that it uses. Nothing here is learned from patients."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot

CODE = ["system", "code"]
WRITTEN_TEST = [*CODE, "unit", "has_number"]
_ROWS_AT_ONCE = 1_000_000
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
        _SPELLINGS[examples.snapshot] = _number_spellings(examples.snapshot.scan("events"))
    return _SPELLINGS[examples.snapshot]


def _number_spellings(events: pl.LazyFrame) -> Spellings:
    written = events.select("kind", *CODE, pl.col("unit").fill_null(""), has_number=_HAS_NUMBER)
    # Comparing 64-bit hashes is several times quicker than comparing four strings.
    written = written.with_columns(key=pl.struct(pl.all()).hash())
    table, parts = written.head(0).collect(), [np.zeros(0, np.uint8)]
    for first in range(0, events.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
        rows = written.slice(first, _ROWS_AT_ONCE).collect()
        new = rows.filter(pl.col("key").is_first_distinct())
        table = pl.concat([table, new]).unique("key", keep="first", maintain_order=True)
        numbers = rows["key"].replace_strict(table["key"], np.arange(len(table)))
        parts.append(numbers.to_numpy().astype(np.min_scalar_type(len(table))))
    return Spellings(table.drop("key").with_row_index("spelling"), np.concatenate(parts))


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
