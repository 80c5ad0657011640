"""Each patient's timeline, once, and the range of it that each example sees. It has no labels."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import polars as pl

from ehrkit.core.base.files import build_once, private_folder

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
    "codes": {"system": pl.String, "code": pl.String, "description": pl.String},
}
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
        return pl.scan_parquet(self.path(table), glob=False)

    def cached(self, name: str, build: Callable[[Path], object]) -> Path:
        """A folder that `build` fills once, for work that learns nothing, such as tokenising."""
        return build_once(self.folder / name, build)

    def find_ranges(self) -> pl.DataFrame:
        """The table `ranges`. For each example and timeline, say events: its rows are those from
        `events_first` up to `events_stop`, and the first became known at `events_since`.
        """
        examples = self.scan("examples").select("example_id", "patient", SINCE, UNTIL).collect()
        ranges = [_ranges(examples, self.scan(table), table) for table in TIMELINES]
        return examples.select("example_id").with_columns(
            column for table in ranges for column in table
        )


class MemorySnapshot(Snapshot):
    """The same tables as data frames. Only work on note text makes it a temporary folder."""

    def __init__(self, tables: Mapping[str, pl.DataFrame], scratch: Path | None) -> None:
        self._scratch, self._tables = scratch, {}
        for name, schema in SCHEMAS.items():
            table = pl.concat([pl.DataFrame(schema=schema), tables[name]], how="diagonal_relaxed")
            self._tables[name] = table.select(*schema).cast(pl.Schema(schema))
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


def _ranges(examples: pl.DataFrame, timeline: pl.LazyFrame, name: str) -> pl.DataFrame:
    # An undated row comes last, where only a whole record reaches.
    moment = pl.struct("patient", pl.col("known_at").fill_null(datetime.max))
    moments = (
        timeline.select(moment.rle()).unnest("patient").unnest("value").collect(engine="streaming")
    )
    moments = moments.with_columns(stop=pl.col("len").cast(pl.Int64).cum_sum())

    def nearest(bound: str, strategy: Any) -> pl.DataFrame:
        found = examples.sort("patient", bound).join_asof(
            moments,
            left_on=bound,
            right_on="known_at",
            by="patient",
            strategy=strategy,
            check_sortedness=False,
        )
        return found.sort("example_id")

    first, stop = pl.col("stop") - pl.col("len"), nearest("until", "backward")["stop"]
    sees_any = pl.when(first < stop)
    return nearest("since", "forward").select(
        sees_any.then(first).otherwise(0).alias(f"{name}_first"),
        sees_any.then(stop).otherwise(0).alias(f"{name}_stop"),
        sees_any.then(pl.col("known_at").replace(datetime.max, None)).alias(f"{name}_since"),
    )
