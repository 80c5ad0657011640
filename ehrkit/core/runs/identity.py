"""Remembering whom a model has learned from, without keeping who they are.

Two patients are the same if they share a mark (see identity.sql), and neither their sex, their
birth year nor their minute of admission says otherwise. A run keeps a salted hash of each mark,
with those masked by another part of that hash, so that only someone who has the mark can read them.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

import duckdb
import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import current_resources
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.runs import format1

_FILE = "patients.npz"
_UNLISTED_FILE = "unlisted.json"
_MOST_SHARERS = 2
"""A mark that more patients share, such as a standard first note, tells nobody apart."""
_MOST_COINCIDENCES = 0.01


@dataclass(frozen=True)
class Identities:
    """What tells the patients of a cohort from everybody else."""

    marks: pl.DataFrame
    format1: pl.DataFrame

    @classmethod
    def of_candidates(cls, db: DuckDBPyConnection) -> Self:
        return cls(db.sql(load_sql(__package__, "identity")).pl(), format1.identities(db))


@dataclass(frozen=True)
class SeenPatients:
    keys: dict[str, np.ndarray] = field(default_factory=dict)
    """By salt: a model that builds on another has seen that one's patients too."""
    format1: dict[str, list[str]] = field(default_factory=dict)
    unlisted: tuple[str, ...] = ()
    """A shared copy lists nobody, since ids can be guessed: only when its source was ingested."""

    @classmethod
    def of(cls, identities: Identities, patient_ids: pl.Series) -> Self:
        salt = secrets.token_hex(16)
        marks = identities.marks.filter(pl.col("patient_id").is_in(patient_ids.implode()))
        with _keyed(marks, salt) as db:
            keys = db.sql(
                "SELECT key, xor(start_minute * 65536 + birth_year * 4 + sex, pad)::UINTEGER "
                "AS person FROM keyed WHERE decoy IS NULL ORDER BY ALL"
            )
            return cls({salt: keys.pl().to_numpy(structured=True)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        keys, unlisted = {}, ()
        if (folder / _FILE).exists():
            with np.load(folder / _FILE, allow_pickle=False) as saved:
                keys = dict(saved)
        if (folder / _UNLISTED_FILE).exists():
            unlisted = tuple(json.loads((folder / _UNLISTED_FILE).read_bytes()))
        return cls(keys, format1.read_hashes(folder), unlisted)

    def save(self, folder: Path) -> None:
        if self.keys:
            np.savez(folder / _FILE, allow_pickle=False, **self.keys)
        if self.unlisted:
            (folder / _UNLISTED_FILE).write_text(json.dumps(self.unlisted))
        format1.write_hashes(self.format1, folder)

    def __or__(self, other: "SeenPatients") -> "SeenPatients":
        unlisted = self.unlisted + other.unlisted
        return SeenPatients(self.keys | other.keys, self.format1 | other.format1, unlisted)

    def doubts(self, ingested_at: datetime) -> list[str]:
        """What a score on the source so ingested must carry, if it may be given at all."""
        if ingested_at.isoformat() in self.unlisted:
            raise EhrkitError(
                "A shared copy was trained on this source and cannot recognise its training "
                "patients, who would flatter the score. Use the original run, or another --source."
            )
        doubt = (
            "The model comes from a shared copy, which cannot recognise its training patients. "
            "If any of them are among these, the score flatters it."
        )
        return [doubt] if self.unlisted else []

    def among(self, identities: Identities) -> pl.Series:
        """The `patient_id`s of those whom the model has seen."""
        found = [format1.seen_among(self.format1, identities.format1)]
        for salt, keys in self.keys.items():
            with _keyed(identities.marks, salt) as db:
                db.register("seen", pl.DataFrame(keys).cast({"person": pl.Int64}))
                found.append(db.sql(load_sql(__package__, "recognition")).pl().to_series())
        return pl.concat(found).unique()


def distinctive(marks: pl.DataFrame) -> pl.DataFrame:
    """Those that tell patients apart.

    Where dates are invented, everybody has the same, and no decoy can show how often a kind of mark
    matches by chance. How often these patients share it with each other shows that instead.
    An id with the day that everybody has is no more than the id.
    """
    kind, sharers = ["kind", "telling"], pl.col("sharers")
    counted = marks.with_columns(
        sharers=pl.len().over("content", "day"), that_day=pl.col("day").count().over(*kind, "day")
    )
    is_one_day = 2 * pl.col("that_day").max() > pl.len()
    is_bare_id = (pl.col("kind") == "id and first visit") & (pl.col("start_minute") == 0)
    coincides = (((sharers > 1).mean() > _MOST_COINCIDENCES) | is_bare_id.all()) & is_one_day
    return counted.filter(sharers <= _MOST_SHARERS, ~coincides.over(kind)).select(marks.columns)


@contextmanager
def _keyed(marks: pl.DataFrame, salt: str) -> Iterator[DuckDBPyConnection]:
    """A connection with the view `keyed`: each mark and its decoys, hashed with the salt."""
    with duckdb.connect(config={"threads": current_resources().thread_count}) as db:
        db.register("marks", distinctive(marks).to_arrow())
        db.execute(f"""
            CREATE VIEW keyed AS
            SELECT *, (hashed >> 64)::UBIGINT AS key, (hashed & 4294967295)::BIGINT AS pad
            FROM (
                SELECT *, md5_number(concat_ws(
                    '|', {literal(salt)}, if(decoy = 'next id', under_next_id, content), day + days
                )) AS hashed
                -- A surge can be over within a week. One day's shift may be only a time zone.
                FROM marks, (
                    VALUES (NULL, 0), ('next week', 7), ('same week', 2), ('next id', 0)
                ) AS twins(decoy, days)
                WHERE CASE decoy
                    WHEN 'next week' THEN day IS NOT NULL
                    WHEN 'same week' THEN day IS NOT NULL AND NOT telling
                    WHEN 'next id' THEN under_next_id IS NOT NULL
                    ELSE true
                END
            )""")
        yield db
