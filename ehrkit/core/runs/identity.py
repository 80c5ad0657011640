"""Remembering whom a model has learned from, without keeping who they are."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection
from pydantic import TypeAdapter

from ehrkit.core.base.sql import load_sql

_FILE = "patients.json"
_HASHES = TypeAdapter(dict[str, list[str]])


def identities(db: DuckDBPyConnection) -> pl.DataFrame:
    """`patient_id` and `identity` for each patient of the table `candidates`."""
    return db.sql(load_sql(__package__, "identity")).pl()


@dataclass(frozen=True)
class SeenPatients:
    hashes: dict[str, list[str]]
    """By salt: a model that builds on another has seen that one's patients too."""

    @classmethod
    def of(cls, identity: pl.Series) -> Self:
        salt = secrets.token_hex(16)
        return cls({salt: _salted(identity, salt).sort().to_list()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(_HASHES.validate_json((folder / _FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(_HASHES.dump_json(self.hashes))

    def __or__(self, other: "SeenPatients") -> "SeenPatients":
        return SeenPatients(self.hashes | other.hashes)

    def among(self, patients: pl.DataFrame) -> pl.DataFrame:
        """The rows of a table of `identities` that the model has seen."""
        seen = pl.repeat(False, len(patients), eager=True)
        for salt, hashes in self.hashes.items():
            seen |= _salted(patients["identity"], salt).is_in(hashes)
        return patients.filter(seen)


def _salted(identity: pl.Series, salt: str) -> pl.Series:
    with duckdb.connect() as db:
        db.register("patients", identity.to_frame("identity"))
        query = "SELECT left(sha256(? || identity), 20) FROM patients"
        return db.sql(query, params=[salt]).pl().to_series()
