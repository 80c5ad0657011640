"""Run format 1 kept one hash for each patient, of their id, sex and birth year."""

from pathlib import Path

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection
from pydantic import TypeAdapter

from ehrkit.core.base.sql import load_sql

_FILE = "patients.json"
_HASHES = TypeAdapter(dict[str, list[str]])


def identities(db: DuckDBPyConnection) -> pl.DataFrame:
    """`patient_id` and `identity` for each patient of the table `candidates`."""
    return db.sql(load_sql(__package__, "format1")).pl()


def read_hashes(folder: Path) -> dict[str, list[str]]:
    """By salt. A later run has them too if it builds on a model of format 1."""
    file = folder / _FILE
    return _HASHES.validate_json(file.read_bytes()) if file.exists() else {}


def write_hashes(hashes: dict[str, list[str]], folder: Path) -> None:
    if hashes:
        (folder / _FILE).write_bytes(_HASHES.dump_json(hashes))


def seen_among(hashes: dict[str, list[str]], patients: pl.DataFrame) -> pl.Series:
    """The `patient_id`s of those `identities` whose hash is there."""
    seen = pl.repeat(False, len(patients), eager=True)
    for salt, known in hashes.items():
        with duckdb.connect() as db:
            db.register("patients", patients)
            query = "SELECT left(sha256(? || identity), 20) FROM patients"
            seen |= db.sql(query, params=[salt]).pl().to_series().is_in(known)
    return patients["patient_id"].filter(seen)
