"""Column groups for the record as a whole: how much it holds, and the patient's sex and age."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.dictionary import spellings
from ehrkit.core.features.histories import TIME, Histories
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.text.ragged import offsets_of

_VISIT_KINDS = ("inpatient", "outpatient", "emergency", "icu", "other")
VISITS = "visits"


class Totals(ColumnGroup):
    """log(1 + records) of each modality, known to the vocabulary or not; then sex and age."""

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        counts = [count.log1p() for count in _counts(features, examples)]
        table = examples.table.select(*counts, *features.demographics.columns(pl.col("age")))
        units = ["log(1 + number)"] * len(counts) + features.demographics.units
        yield Columns.of(table, units=units)


class VisitCounts(ColumnGroup):
    """If visits are wanted: how many there are of each kind, and the timing of the latest."""

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if features.wants_visits:
            table = _visits(examples).select(pl.all().fill_null(0).clip(lower_bound=0).log1p())
            yield Columns.of(table, VISITS, ["log(1 + number)"] * table.width)


class Utilisation(ColumnGroup):
    """Sex and age, and the number and timing of records and visits, each spread by about a half."""

    def __init__(self, visits: bool = True) -> None:
        self.visits = visits

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        latest, earliest = np.full((2, len(examples)), np.nan)
        for table, rows in features.records(examples).items():
            found = Histories.of(examples, table, rows.select("patient", "position", time=TIME), ())
            times = found.column("time")
            np.fmin.at(latest, found.example, found.ages(found.reduce(np.fmax, times)))
            np.fmax.at(earliest, found.example, found.ages(found.reduce(np.fmin, times)))
        amounts = [
            *_counts(features, examples),
            pl.Series("days since the latest record", latest, nan_to_null=True),
            pl.Series("days since the earliest record", earliest, nan_to_null=True),
        ]
        if self.visits:
            amounts += _visits(examples).get_columns()
        sex, age = features.demographics.columns(pl.col("age"))
        values = examples.table.select(
            sex,
            age,
            age.abs().alias("age, far from the mean"),
            *(amount.fill_null(0).clip(lower_bound=0).log1p() for amount in amounts),
        )
        yield Columns.of(values / 2, "demographics and visits")


def _counts(features: Features, examples: Examples) -> list[pl.Series]:
    found = spellings(examples)
    spelling, bounds = found.seen_by(examples)
    counts = []
    for kind in features.kinds:
        if kind == "note":
            first, stop = examples.ranges("notes")
        else:
            is_kind = (found.table["kind"] == kind).fill_null(False).to_numpy()
            first, stop = offsets_of(is_kind[spelling])[bounds]
        counts.append(pl.Series(f"number of {kind} records", stop - first))
    return counts


def _visits(examples: Examples) -> pl.DataFrame:
    row, start = pl.col("row"), pl.col("start_time")
    visits = examples.visits().sort("row", "start_time", "end_time").collect()
    counts = {
        f"number of {kind} visits": np.bincount(
            visits.filter(kind=kind)["row"].to_numpy(), minlength=len(examples)
        )
        for kind in _VISIT_KINDS
    }
    cutoff = pl.lit(examples.table["cutoff"]).gather(row)
    days = {
        "days in the latest visit": pl.coalesce("end_time", cutoff) - start,
        "days between the latest two visits": pl.when(row == row.shift()).then(start.diff()),
    }
    latest = visits.select(
        row, **{name: span.dt.total_seconds() / 86_400 for name, span in days.items()}
    ).filter(row.ne_missing(row.shift(-1)))
    listed = examples.table.select(row, **counts)
    return listed.join(latest, on="row", how="left", maintain_order="left").drop("row")
