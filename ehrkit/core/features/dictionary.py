"""What a source says of the codes that it uses. Nothing here is learned from patients."""

from weakref import WeakKeyDictionary

import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.examples.snapshot import Snapshot

CODE = ["system", "code"]
WRITTEN_TEST = [*CODE, "unit", "has_number"]
_USED: WeakKeyDictionary[Snapshot, dict[str, pl.DataFrame]] = WeakKeyDictionary()


def of_kind(events: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    """A measurement has an empty `unit` for none, and a null `value` unless it `has_number`."""
    events = events.filter(kind=kind)
    if kind != "measurement":
        return events
    has_number = pl.col("value").is_finite().fill_null(False)
    return events.with_columns(
        pl.col("unit").fill_null(""), pl.when(has_number).then("value"), has_number=has_number
    )


def used_codes(examples: Examples, kind: str) -> pl.DataFrame:
    """The distinct codes of one kind in the examples' snapshot; for measurements, `WRITTEN_TEST`.

    Each has its `description`, `loinc`, `ingredients` and `parents`, and whether another code
    `shares` its description. It is worked out once, since matrices are made a block at a time.
    """
    known = _USED.setdefault(examples.snapshot, {})
    if kind not in known:
        key = WRITTEN_TEST if kind == "measurement" else CODE
        events = of_kind(examples.snapshot.scan("events"), kind)
        used = events.select(key).unique().collect(engine="streaming")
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
