"""A cohort's cut inputs as Parquet files: all that models and workers read. It has no labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from ehrkit.core.base.files import build_once, private_folder

_TIME = pl.Datetime("us")
SCHEMAS: dict[str, dict[str, Any]] = {
    "examples": {
        "example_id": pl.Int64,
        "patient": pl.Int64,
        "cutoff": _TIME,
        "sex": pl.String,
        "birth_date": _TIME,
    },
    "visits": {"example_id": pl.Int64, "start_time": _TIME, "end_time": _TIME, "kind": pl.String},
    "events": {
        "example_id": pl.Int64,
        "time": _TIME,
        "known_at": _TIME,
        "kind": pl.String,
        "system": pl.String,
        "code": pl.String,
        "value": pl.Float64,
        "unit": pl.String,
    },
    "notes": {
        "example_id": pl.Int64,
        "note": pl.Int64,
        "time": _TIME,
        "known_at": _TIME,
        "category": pl.String,
    },
    # Examples of one patient share notes, so the text is kept apart, once.
    "texts": {"note": pl.Int64, "text": pl.String},
    "codes": {"system": pl.String, "code": pl.String, "description": pl.String},
}


@dataclass(frozen=True)
class Snapshot:
    """Each table is sorted by its columns, left to right. `example_id` and `note` count from 0."""

    folder: Path

    @classmethod
    def from_frames(cls, folder: Path, **tables: pl.DataFrame) -> Self:
        """Write hand-made tables, for tests and what-if questions. Absent columns become null."""
        snapshot = cls(private_folder(folder))
        for name, schema in SCHEMAS.items():
            parts = [pl.DataFrame(schema=schema), tables.get(name, pl.DataFrame())]
            table = pl.concat(parts, how="diagonal_relaxed").select(*schema).cast(pl.Schema(schema))
            table.sort(*schema, nulls_last=True).write_parquet(snapshot.path(name))
        return snapshot

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.path(table), glob=False)

    def cached(self, name: str, build: Callable[[Path], object]) -> Path:
        """A folder that `build` fills once, for work that learns nothing, such as tokenising."""
        return build_once(self.folder / name, build)
