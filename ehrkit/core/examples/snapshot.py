"""Each patient's timeline, once, and the range of it that each example sees. It has no labels."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.files import build_once, private_folder

_ROWS_AT_ONCE = 2_000_000
_TIME = pl.Datetime("us")
_TIMELINE = {"patient": pl.Int64, "known_at": _TIME}
SCHEMAS: dict[str, dict[str, Any]] = {
    "examples": {
        "example_id": pl.Int64,
        "patient": pl.Int64,
        **dict.fromkeys(("start", "cutoff", "birth_date"), _TIME),
        "sex": pl.String,
        "whole_record": pl.Boolean,
    },
    "visits": {**_TIMELINE, "start_time": _TIME, "end_time": _TIME, "kind": pl.String},
    "events": {
        **_TIMELINE,
        "time": _TIME,
        **dict.fromkeys(("kind", "system", "code"), pl.String),
        "value": pl.Float64,
        **dict.fromkeys(("unit", "result", "comparator"), pl.String),
    },
    "notes": {**_TIMELINE, "note": pl.Int64, "time": _TIME, "category": pl.String},
    # Apart from the notes, so that they can be listed without reading their text.
    "texts": {"note": pl.Int64, "text": pl.String},
    "codes": dict.fromkeys(
        ("system", "code", "description", "loinc", "ingredients", "parents"), pl.String
    ),
}
SPELLING = ("kind", "system", "code", "unit", "result", "comparator")
"""The columns of an event that are text. Its file has a number for them all, `spelling`."""
TIMELINES = ("visits", "events", "notes")

# An example sees what became known from SINCE to UNTIL, both included.
SINCE = pl.when(~pl.col("whole_record")).then("start").fill_null(datetime.min).alias("since")
UNTIL = pl.when("whole_record").then(datetime.max).otherwise("cutoff").alias("until")


class Snapshot:
    """A folder of Parquet files: all that models and workers read.

    Each table is sorted by its columns, left to right, with nulls last. `example_id` and `note`
    count from 0. Read it through `Examples`, which applies the cutoffs.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def scan(self, table: str) -> pl.LazyFrame:
        rows = pl.scan_parquet(self.path(table), glob=False)
        if table != "events":
            return rows
        # Polars does not know `gather` for elementwise, and would hold all rows at once for it.
        words = {
            name: pl.col("spelling").map_batches(column.gather, pl.String, is_elementwise=True)
            for name, column in self.spellings.to_dict().items()
        }
        return rows.with_columns(**words).select(*SCHEMAS[table])

    @cached_property
    def spellings(self) -> pl.DataFrame:
        """The distinct rows of the events' columns `SPELLING`, sorted."""
        return self.scan("spellings").collect().rechunk()

    def spelled_events(self) -> pl.LazyFrame:
        """The events with `spelling`, a row of `spellings`, in place of its columns."""
        return pl.scan_parquet(self.path("events"), glob=False)

    def cached(self, name: str, build: Callable[[Path], object]) -> Path:
        """A folder that `build` fills once, for work that learns nothing, such as tokenising."""
        return build_once(self.folder / name, build)

    def find_ranges(self) -> pl.DataFrame:
        """The table `ranges`: an example's events are those from `events_first` up to
        `events_stop`, and likewise for each timeline. An empty range is from 0 to 0.
        """
        examples = (
            self.scan("examples").select("patient", SINCE, UNTIL.fill_null(datetime.min)).collect()
        )
        since, until = (examples[name].dt.epoch("us").to_numpy() for name in ("since", "until"))
        bounds = _Bounds(examples["patient"].to_numpy(), np.array([since, until + 1]))
        ranges = {}
        for table in TIMELINES:
            first, stop = bounds.rows_before(self.scan(table))
            ranges[f"{table}_first"], ranges[f"{table}_stop"] = np.where(
                first < stop, [first, stop], 0
            )
        return pl.DataFrame(ranges)


class MemorySnapshot(Snapshot):
    """The same tables as data frames. Only work on note text makes it a temporary folder."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], scratch: Path | None) -> None:
        self._scratch, self._tables = scratch, {}
        for name, schema in SCHEMAS.items():
            table = pl.concat([pl.DataFrame(schema=schema), tables[name]], how="diagonal_relaxed")
            self._tables[name] = table.select(*schema).cast(pl.Schema(schema))
            if "patient" in schema and table["patient"].has_nulls():
                raise ValueError(f"A row of the table {name} has no patient.")
        # A start at midnight is a bare date: the visit may have begun at any hour of that day.
        start = pl.col("start_time")
        is_date = start == start.dt.truncate("1d")
        known_at = pl.when(is_date).then(start.dt.offset_by("1d").dt.offset_by("-1us"))
        self._tables["visits"] = self._tables["visits"].with_columns(
            known_at=known_at.otherwise(start)
        )
        for name, table in self._tables.items():
            self._tables[name] = table.sort(pl.all(), nulls_last=True)
        self._tables["ranges"] = self.find_ranges()

    @cached_property
    def folder(self) -> Path:  # type: ignore[override]
        if self._scratch:
            return Path(mkdtemp(dir=private_folder(self._scratch)))
        self._temporary = TemporaryDirectory()
        return Path(self._temporary.name)

    def path(self, table: str) -> Path:
        if not (path := super().path(table)).exists():
            self._tables[table].write_parquet(path)
        return path

    def scan(self, table: str) -> pl.LazyFrame:
        return self._tables[table].lazy()

    @cached_property
    def spellings(self) -> pl.DataFrame:
        return self._tables["events"].select(SPELLING).unique().sort(SPELLING, nulls_last=True)

    def spelled_events(self) -> pl.LazyFrame:
        numbered = self.spellings.lazy().with_columns(
            spelling=pl.int_range(pl.len(), dtype=pl.Int32)
        )
        events = self.scan("events")
        return events.join(numbered, SPELLING, nulls_equal=True, maintain_order="left").drop(
            SPELLING
        )


class _Bounds:
    """Times of patients, to be found in timelines by binary search."""

    def __init__(self, patients: np.ndarray, times: np.ndarray) -> None:
        self._patients, self._times = np.unique(patients), np.unique(times)
        self._keys = self._key(patients, times)

    def _key(self, patients: np.ndarray, times: np.ndarray) -> np.ndarray:
        """One number that sorts as the pair does. A patient without an example falls between."""
        rank = self._patients.searchsorted(patients) + self._patients.searchsorted(
            patients, "right"
        )
        return rank * (len(self._times) + 1) + self._times.searchsorted(times, "right")

    def rows_before(self, timeline: pl.LazyFrame) -> np.ndarray:
        """How many of its rows sort before each bound. It is read a slice at a time."""
        # An undated row comes last, where only a whole record reaches.
        rows = timeline.select("patient", pl.col("known_at").fill_null(datetime.max).dt.epoch("us"))
        found = np.zeros(self._keys.shape, np.int64)
        for first in range(0, rows.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
            patients, times = (c.to_numpy() for c in rows.slice(first, _ROWS_AT_ONCE).collect())
            # Rows come in runs of one patient and time.
            is_new = (patients[1:] != patients[:-1]) | (times[1:] != times[:-1])
            starts = np.flatnonzero(np.r_[True, is_new, True])
            keys = self._key(patients[starts[:-1]], times[starts[:-1]])
            found += starts[keys.searchsorted(self._keys)]
        return found
