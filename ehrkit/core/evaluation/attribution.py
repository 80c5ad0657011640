"""What moved one patient's score, found by scoring their record with one part left out.

It needs nothing of a model but its scores, so it works for any plugin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

import numpy as np
import polars as pl

from ehrkit.core.base.progress import progress
from ehrkit.core.examples.examples import Examples

FEWEST_VARIANTS, MOST_VARIANTS = 2, 300
"""Of each kind: days, codes and notes. A longer record gets fewer, to keep the wait short."""
ITEMS_PER_KIND = 1_000_000
"""Events and words, summed over the variants."""
ITEMS_AT_ONCE = 10 * ITEMS_PER_KIND
"""Variants share their texts, which are then read once."""
CHARACTERS_PER_WORD = 6
_PERSON = {"age": "birth_date", "sex": "sex"}
"""The column from which each follows."""


@dataclass(frozen=True)
class Record:
    """One example's inputs. Visits, events and notes each have a `day`, null if undated."""

    person: pl.DataFrame
    visits: pl.DataFrame
    events: pl.DataFrame
    notes: pl.DataFrame
    """With their `text`."""
    codes: pl.DataFrame

    @classmethod
    def of(cls, examples: Examples) -> Self:
        day = pl.coalesce("time", "known_at").dt.date()
        events = examples.events().with_columns(day=day)
        notes = examples.notes().join(examples.texts(), on="note").with_columns(day=day)
        codes = examples.descriptions().join(events, on=["system", "code"], how="semi")
        return cls(
            examples.table,
            examples.visits().with_columns(day=pl.col("start_time").dt.date()).collect(),
            events.collect(),
            notes.sort("time", "note").collect(),
            codes.sort(pl.all()).unique(["system", "code"], keep="last").collect(),
        )

    @property
    def size(self) -> int:
        characters = self.notes["text"].str.len_bytes().sum()
        return 1 + self.events.height + int(characters) // CHARACTERS_PER_WORD


@dataclass(frozen=True)
class Part:
    """Something to leave out, as a condition on each table."""

    kind: Literal["person", "days", "code", "note"]
    key: tuple
    """`age` or `sex`, the first and last day, the system and code, or the note's number."""
    visits: pl.Expr | bool = False
    events: pl.Expr | bool = False
    notes: pl.Expr | bool = False


def parts_of(record: Record, reads: str, demographics: bool) -> list[Part]:
    """What is worth leaving out, for a model that `reads` these, and perhaps age and sex."""
    # Up to 20 of each kind are worth a longer wait.
    affordable = max(ITEMS_PER_KIND // record.size, min(5 * ITEMS_PER_KIND // record.size, 20))
    most = int(np.clip(affordable, FEWEST_VARIANTS, MOST_VARIANTS))
    read = {"codes": [record.visits, record.events], "notes": [record.notes]}
    tables = read.get(reads, [record.visits, record.events, record.notes])
    days = sorted({day for table in tables for day in table["day"].drop_nulls().unique()})
    known = [name for name in _PERSON if demographics and record.person[name].count()]
    parts = [Part("person", (name,)) for name in known] + _periods(days, most)
    if reads != "notes":
        parts += _codes(record.events, most)
    if reads != "codes":
        latest = record.notes["note"].tail(most)
        parts += [Part("note", (note,), notes=pl.col("note") == note) for note in latest]
    return parts


def scores_without(
    parts: Sequence[Part], record: Record, score: Callable[[Examples], np.ndarray], scratch: Path
) -> list[np.ndarray]:
    """The record's scores with each part left out. Any files of note text go in `scratch`."""
    scores: list[np.ndarray] = []
    at_once = max(
        1, min(ITEMS_AT_ONCE // record.size, ITEMS_PER_KIND // (1 + record.events.height))
    )
    with progress("Scoring variants of the record", len(parts)) as advance:
        for first in range(0, len(parts), at_once):
            batch = parts[first : first + at_once]
            with TemporaryDirectory(dir=scratch) as folder:
                scores.extend(score(_variants(batch, record, Path(folder))))
            advance(len(batch))
    return scores


def _periods(days: list[date], most: int) -> list[Part]:
    """Single days, or runs of neighbouring ones where there are too many."""
    step = max(1, -(-len(days) // most))
    parts = []
    for index in range(0, len(days), step):
        first, last = days[index], days[index : index + step][-1]
        within = pl.col("day").is_between(first, last)
        parts.append(Part("days", (first, last), within, within, within))
    return parts


def _codes(events: pl.DataFrame, most: int) -> list[Part]:
    """The latest first. Measurements come last, as there are many and few models read them."""
    measured = (pl.col("kind") == "measurement").all()
    codes = events.group_by("system", "code").agg(measured=measured, last=pl.col("day").max())
    chosen = codes.sort(
        "measured",
        "last",
        "system",
        "code",
        descending=[False, True, False, False],
        nulls_last=True,
    )
    system, code = pl.col("system"), pl.col("code")
    return [
        Part("code", key, events=system.eq_missing(key[0]) & code.eq_missing(key[1]))
        for key in chosen.select("system", "code").head(most).rows()
    ]


def _variants(parts: Sequence[Part], record: Record, scratch: Path) -> Examples:
    """A patient for each part. The record is already cut, so each sees the whole of theirs."""

    def copies(table: pl.DataFrame, left_out: Callable[[Part], pl.Expr | bool]) -> pl.DataFrame:
        return pl.concat(
            table.remove(left_out(part)).with_columns(patient=index)
            for index, part in enumerate(parts)
        )

    people = copies(record.person, lambda part: False).with_columns(
        pl.when(pl.col("patient") != index).then(_PERSON[part.key[0]])
        for index, part in enumerate(parts)
        if part.kind == "person"
    )
    renumbered = (pl.col("note").rank("dense") - 1).cast(pl.Int64)
    notes = record.notes.with_columns(number=renumbered)
    return Examples.from_frames(
        people,
        whole_record=True,
        scratch=scratch,
        visits=copies(record.visits, lambda part: part.visits),
        events=copies(record.events, lambda part: part.events),
        notes=copies(notes.drop("text"), lambda part: part.notes).with_columns(note="number"),
        texts=notes.select("text", note="number"),
        codes=record.codes,
    )
