"""What a model is handed: some of a snapshot's examples, with their labels only when it fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from ehrkit.core.examples.snapshot import SCHEMAS, SINCE, UNTIL, MemorySnapshot, Snapshot

OLDEST_AGE = 90
"""De-identified sources hide ages over 89, some behind a birth date 300 years back."""

_CLOCKS = {"examples": "cutoff", "visits": "start_time", "events": "known_at", "notes": "known_at"}
_POSITION = pl.int_range(pl.len(), dtype=pl.Int64)


def age_at(time: pl.Expr) -> pl.Expr:
    """Age in years, from the column `birth_date`. Ages over 89 count as 90."""
    years = (time - pl.col("birth_date")).dt.total_days() / 365.25
    return years.clip(0, OLDEST_AGE)


@dataclass(frozen=True, eq=False)
class Examples:
    """Each example is a range of its patient's timeline: what became known up to its cutoff.

    `table`, `visits`, `events` and `notes` have the column `row`, an example's position here, and
    come sorted by it. They repeat a record for each example that sees it; `timeline` does not.
    """

    snapshot: Snapshot
    ids: np.ndarray
    """The snapshot's `example_id`s, ascending."""
    known_labels: np.ndarray | None = None
    known_weights: np.ndarray | None = None

    @classmethod
    def from_frames(
        cls,
        examples: pl.DataFrame,
        *,
        labels: np.ndarray | None = None,
        whole_record: bool = False,
        scratch: Path | None = None,
        **tables: pl.DataFrame,
    ) -> "Examples":
        """Examples in memory, cut by the same rule as those from a store.

        `examples` has `patient` (a number), `cutoff`, and optionally `start`, `sex` and
        `birth_date`. The tables `visits`, `events` and `notes` have `patient` in place of `row`;
        `codes` is as `descriptions`. A note has its `text`, or a `note` number in the table
        `texts`. Other absent columns are null.

        Models that read text need files. They are left in `scratch` if it is given, and
        otherwise lie in the system's temporary folder for as long as the examples exist.
        """
        if unknown := tables.keys() - SCHEMAS.keys():
            raise TypeError(f"Examples have no table {', '.join(sorted(unknown))}.")
        for name, table in {"examples": examples, **tables}.items():
            if name in _CLOCKS and len(table) and not whole_record and _CLOCKS[name] not in table:
                raise ValueError(f"The table {name} needs the column {_CLOCKS[name]}.")
        tables = {name: tables.get(name, pl.DataFrame()) for name in SCHEMAS}
        if "text" in tables["notes"].columns:
            tables["notes"] = tables["texts"] = tables["notes"].with_columns(note=_POSITION)
        tables["examples"] = examples.with_columns(example_id=_POSITION, whole_record=whole_record)
        return cls(MemorySnapshot(tables, scratch), np.arange(len(examples)), labels)

    def __getstate__(self) -> dict[str, object]:
        """A worker makes its own lazy frames: those of events hold a Python function."""
        return {name: value for name, value in vars(self).items() if name != "_timelines"}

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> np.ndarray:
        """A column per target: class indices with `MISSING` for none, or numbers with NaN.

        A survival target has two columns: days, and 0 (censored), 1 (event) or 2 (competing death).
        """
        if self.known_labels is None:
            raise RuntimeError("Examples that are being scored carry no labels.")
        return self.known_labels

    @property
    def weights(self) -> np.ndarray:
        """How much each example counts in a loss: 1, or more where others like it were censored."""
        return np.ones(len(self)) if self.known_weights is None else self.known_weights

    def take(self, rows: np.ndarray | Sequence[int] | slice) -> "Examples":
        """The examples at these positions, or under this mask, kept in their present order."""
        kept = np.arange(len(self))[rows]
        if (np.diff(kept) <= 0).any():
            kept = np.unique(kept)
        labels = None if self.known_labels is None else self.known_labels[kept]
        weights = None if self.known_weights is None else self.known_weights[kept]
        taken = Examples(self.snapshot, self.ids[kept], labels, weights)
        if "_own" in vars(self) and len(kept) and kept[-1] - kept[0] == len(kept) - 1:
            # A block shares the rows that have been read.
            vars(taken)["_own"] = self._own.slice(kept[0], len(kept)).with_columns(row=_POSITION)
        return taken

    def union(self, others: "Examples") -> "Examples":
        """With other labelled examples of the same snapshot. One that is in both is taken once."""
        ids, kept = np.unique(np.append(self.ids, others.ids), return_index=True)
        labels, weights = (
            np.concatenate(each)[kept]
            for each in ((self.labels, others.labels), (self.weights, others.weights))
        )
        return Examples(self.snapshot, ids, labels, weights)

    def unlabelled(self) -> "Examples":
        return Examples(self.snapshot, self.ids)

    @cached_property
    def table(self) -> pl.DataFrame:
        """`row`, `patient` (a number for grouping), `cutoff`, `sex`, `birth_date`, `age`."""
        columns = ("row", "patient", "cutoff", "sex", "birth_date")
        return self._own.select(*columns, age=age_at(pl.col("cutoff")))

    def visits(self) -> pl.LazyFrame:
        """`row`, `start_time`, `end_time` (null while the visit goes on), `kind`."""
        start, end = pl.col("start_time"), pl.col("end_time")
        return (
            self._expanded("visits")
            .join(self._own.lazy().select("row", SINCE, UNTIL), on="row")
            # A visit with a bare date becomes known later than it starts.
            .remove(start < pl.col("since"))
            .select("row", start, pl.when(end <= pl.col("until")).then(end), "kind")
            .sort(pl.all(), nulls_last=True)
        )

    def events(self) -> pl.LazyFrame:
        """`row`, `time`, `known_at`, `kind`, `system`, `code`, `value`, `unit`, `result` (words
        or a code) and `comparator` (`<` or `>`, if the value is only a bound).
        """
        events = self._expanded("events").sort("row", "time", "position", nulls_last=True)
        return events.select("row", "time", pl.exclude("row", "time", "patient", "position"))

    def notes(self) -> pl.LazyFrame:
        """`row`, `note`, `time`, `known_at`, `category`. One note may serve several examples."""
        notes = self._expanded("notes").sort("row", "note")
        return notes.select("row", "note", "time", "known_at", "category")

    def texts(self) -> pl.LazyFrame:
        """`note` and `text`, once for each note of these examples."""
        texts = self.snapshot.scan("texts")
        return texts.join(self.timeline("notes"), on="note", how="semi", maintain_order="left")

    def descriptions(self) -> pl.LazyFrame:
        """`system`, `code`, `description`: the source's dictionary."""
        return self.snapshot.scan("codes")

    def extent(self) -> pl.DataFrame:
        """`row`, its numbers of `events` and `notes`, and when the first and last became known.

        Those two are `since` and `until`.
        """
        counts, times = {}, []
        for name in ("events", "notes"):
            first, stop = self.ranges(name)
            counts[name], seen = stop - first, pl.Series(stop > first)
            low = first[stop > 0].min(initial=stop.max(initial=0))
            rows = self.snapshot.scan(name).select("known_at").slice(low, stop.max(initial=0) - low)
            known = rows.collect().to_series()
            ends = pl.DataFrame({"since": first - low, "until": stop - 1 - low})
            ends = ends.select(pl.when(seen).then(pl.all()))
            times.append([known.gather(positions) for positions in ends])
        since, until = zip(*times, strict=True)
        return pl.DataFrame(counts).select(
            _POSITION.alias("row"),
            *counts,
            since=pl.min_horizontal(since),
            until=pl.max_horizontal(until),
        )

    def timeline(self, table: Literal["events", "notes"]) -> pl.LazyFrame:
        """Each row that any of these examples sees, once, with its `patient` and `position`.

        It is for learning, and for `Histories`. A score must use only its own example's `ranges`.
        """
        if table not in self._timelines:
            self._timelines[table] = self._seen(table)
        return self._timelines[table]

    def ranges(self, table: str) -> tuple[np.ndarray, np.ndarray]:
        """Example `i` sees the positions from `first[i]` up to, but not including, `stop[i]`."""
        return self._own[f"{table}_first"].to_numpy(), self._own[f"{table}_stop"].to_numpy()

    @cached_property
    def _own(self) -> pl.DataFrame:
        """These examples' rows of the tables `examples` and `ranges`."""
        first, last = self.ids[[0, -1]].tolist() if len(self) else (0, -1)
        people, ranges = (
            self.snapshot.scan(table).slice(first, last + 1 - first).collect()[self.ids - first]
            for table in ("examples", "ranges")
        )
        return people.with_columns(*ranges, row=_POSITION)

    @cached_property
    def _timelines(self) -> dict[str, pl.LazyFrame]:
        return {}

    def _ranges(self, table: str) -> pl.DataFrame:
        ranges = self._own.select("row", "patient", first=f"{table}_first", stop=f"{table}_stop")
        return ranges.filter(pl.col("stop") > 0)

    def _seen(self, table: str) -> pl.LazyFrame:
        """The rows in the union of the examples' ranges."""
        first, stop = self.ranges(table)
        order = np.flatnonzero(stop > 0)
        order = order[np.argsort(first[order], kind="stable")]
        first, stop = first[order], np.maximum.accumulate(stop[order])
        low, high = (int(first[0]), int(stop[-1])) if len(order) else (0, 0)
        # The slice lets Parquet skip the row groups of other patients.
        rows = self.snapshot.scan(table).slice(low, high - low).with_row_index("position", low)
        rows = rows.cast({"position": pl.Int64})
        [gaps] = np.nonzero(first[1:] > stop[:-1])
        if not len(gaps):
            return rows
        edges = np.column_stack([stop[gaps], first[gaps + 1]]).ravel()
        lengths = np.diff(edges, prepend=low, append=high)
        is_seen = (np.arange(len(lengths)) % 2 == 0).repeat(lengths)

        def seen(positions: pl.Series) -> pl.Series:
            return pl.Series(is_seen[positions.to_numpy() - low])

        return rows.filter(pl.col("position").map_batches(seen, pl.Boolean, is_elementwise=True))

    def _expanded(self, table: str) -> pl.LazyFrame:
        listed = self._ranges(table).lazy().select("row", position=pl.int_ranges("first", "stop"))
        return listed.explode("position").join(self._seen(table), on="position")
