"""Summaries of each test over the last hours, days or months before the cutoff."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration, spell_duration
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import DATED
from ehrkit.core.features.histories import TIME, Histories
from ehrkit.core.features.labs import LabBins, spell_test
from ehrkit.core.features.matrix import ColumnGroup, Columns
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.scales import FARTHEST, STANDARDISED, learn_scales
from ehrkit.core.features.standards import TEST
from ehrkit.core.features.time_scale import (
    by_length,
    days_of,
    round_durations,
    sample_of,
    usual_span,
)
from ehrkit.core.text.ragged import offsets_of, ranges

_SPANS = (1 / 8, 1 / 2, 2)
"""The default look-backs, in lengths of a typical history."""
_SERIES, _SHARE = 3, 0.25
"""A default look-back is kept for a test if this share of examples have this many values in it."""
_FILE = "look_backs.parquet"


class LookBacks(ColumnGroup):
    """Each test's count, extremes, mean, spread and slope in several windows up to the cutoff.

    Also its last value in the shortest of them, and the time since it was last measured. Without
    `durations`, the windows follow the training examples, and a test that is seldom repeated gets
    none.
    """

    windows: pl.DataFrame | None = None
    """A row for each test and `duration`, shortest first, with the test's `mean` and `spread`."""

    def __init__(self, durations: Sequence[str] | None = None) -> None:
        self.durations = None if durations is None else by_length(durations)

    def fit(self, features: Features, train: Examples) -> None:
        self.windows = None
        if not isinstance(labs := features.channels.get("labs"), LabBins) or self.durations == []:
            return
        sample = sample_of(train)
        numbers = labs.measurements(sample, labs.tests).drop_nulls("value")
        rows = numbers.select(*DATED, "value").collect().sort("position")
        scales = learn_scales(rows).filter(pl.col("spread") > 0)
        tests = labs.tests.join(scales, on="feature", maintain_order="left")
        if self.durations:
            windows = [tests.with_columns(duration=pl.lit(each)) for each in self.durations]
        else:
            span = usual_span(rows, sample)
            durations = round_durations([span * times for times in _SPANS])
            windows = _repeated(tests, durations, Histories.of(sample, "events", rows.lazy()))
        if len(found := pl.concat(windows).select(*TEST, "duration", "mean", "spread")):
            self.windows = found

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if self.windows is None or not isinstance(labs := features.channels.get("labs"), LabBins):
            return
        windows = self.windows.join(labs.tests.drop("feature"), on=TEST, maintain_order="left")
        tests = windows.unique(TEST, keep="first", maintain_order=True).with_row_index("feature")
        scales = {name: pl.lit(tests[name]).gather("feature") for name in ("mean", "spread")}
        found = labs.histories_of(tests, examples).where(pl.col("value").is_not_null())
        found = replace(
            found, rows=found.rows.with_columns(**scales).with_columns(value=STANDARDISED)
        )
        hours = np.log1p(24 * found.ages(found.latest()))
        yield self._columns(tests, found, hours, "time since last", "log(1 + hours)")
        for duration in windows["duration"].unique(maintain_order=True):
            own = tests.join(windows.filter(duration=duration), on=TEST, how="semi")["feature"]
            recent = within(found.where(pl.col("feature").is_in(own.implode())), duration)
            for name, (values, unit) in _summaries(recent, days_of(duration)).items():
                title = f"{name} in {spell_duration(duration)}"
                part = self._columns(tests, recent, values, title, unit)
                kept = tests.filter(duration=duration)["feature"] if name == "last" else own.sort()
                yield Columns(part.labels[kept], part.values[:, kept.to_numpy()])

    def _columns(
        self, tests: pl.DataFrame, found: Histories, values: np.ndarray, title: str, unit: str
    ) -> Columns:
        standard = pl.format(f"(value - {{}}) / {{}}, within ±{FARTHEST}", "mean", "spread")
        units = pl.format(unit, standard) if "{}" in unit else pl.lit(unit)
        labels = tests.select("description", name=spell_test(), unit=units + "; 0 without a value")
        return Columns(labels, found.matrix(values, len(tests))).suffixed(title)

    def redact(self, features: Features, train: Examples) -> None:
        """Each mean and spread is that of enough patients already."""

    def save(self, folder: Path) -> None:
        if self.windows is not None:
            self.windows.write_parquet(folder / _FILE)

    def load(self, folder: Path) -> None:
        file = folder / _FILE
        self.windows = pl.read_parquet(file, glob=False) if file.exists() else None


def _repeated(tests: pl.DataFrame, durations: list[str], found: Histories) -> list[pl.DataFrame]:
    """For each duration, the tests that it often holds a series of, and more than a shorter one."""
    windows, patients = [], found.examples.table["patient"]
    width = 1 + found.column("feature").max(initial=0)
    shorter = found.matrix(np.zeros(len(found.example)), width)
    for duration in durations:
        recent = within(found, duration)
        counts = recent.matrix(recent.count() * (recent.count() >= _SERIES), width)
        rows, held = (counts > shorter).nonzero()
        enough = (pl.len() >= _SHARE * len(patients)) & (
            pl.col("patient").n_unique() >= MIN_PATIENTS
        )
        often = pl.select(patients.gather(rows), feature=held).group_by("feature").agg(kept=enough)
        kept = pl.col("feature").is_in(often.filter("kept")["feature"].cast(pl.UInt32).implode())
        windows.append(tests.filter(kept).with_columns(duration=pl.lit(duration)))
        shorter = counts
    return windows


def within(found: Histories, duration: str) -> Histories:
    """Of only the rows that happened less than `duration` before each example's cutoff."""
    length = int(parse_duration(duration).total_seconds())
    times = found.column(TIME.dt.epoch("s").cast(pl.Float64).fill_null(-np.inf))
    cutoffs = found.examples.table["cutoff"].dt.epoch("s").cast(pl.Float64).fill_null(np.inf)
    edge = cutoffs.to_numpy()[found.example] - length
    start, stop = found.start[found.which], found.stop[found.which]
    # Rows lie in the order in which they became known. All before a run's first recent one are old.
    run, newest = found.column("run"), np.empty(len(times), complex)
    newest.real, newest.imag = run, times
    newest = np.maximum.accumulate(newest)  # Complex numbers compare by their real part first.
    wanted = np.empty(len(edge), complex)
    wanted.real, wanted.imag = run[start], edge
    start = np.maximum(start, newest.searchsorted(wanted, "right"))
    [held] = np.nonzero(start < stop)
    start, stop, edge, rows = start[held], stop[held], edge[held], found.rows

    # A result that came in late may lie among recent ones. Only such windows are written out.
    if (times < newest.imag).any():
        whole = replace(found, which=np.arange(len(held)), start=start, stop=stop)
        [mixed] = np.nonzero(whole.reduce(np.minimum, times) <= edge)
        lengths = (stop - start)[mixed]
        listed = ranges(start[mixed], lengths)
        is_recent = times[listed] > edge[mixed].repeat(lengths)
        bounds = len(rows) + offsets_of(is_recent)[offsets_of(lengths)]
        start[mixed], stop[mixed] = bounds[:-1], bounds[1:]
        rows = pl.concat([rows, rows[listed[is_recent]]], rechunk=True)
        held, start, stop = (each[start < stop] for each in (held, start, stop))
    return Histories(found.examples, rows, found.example[held], np.arange(len(held)), start, stop)


def _summaries(found: Histories, days: float) -> dict[str, tuple[np.ndarray, str]]:
    """Each summary of the standardised values, with its unit. NaN where it takes more values."""
    value, time = found.column("value"), found.column(TIME.dt.epoch("s").fill_null(0) / 86_400)
    start = np.zeros((len(value), 10))
    start[:, 0] = 1
    start[:, [1, 6]], start[:, [2, 7, 8, 9]] = time[:, None], value[:, None]
    count, _, mean, tt, vv, tv, _, last, lowest, highest = found.reduce(_merged, start).T
    with np.errstate(divide="ignore", invalid="ignore"):
        spread, slope = np.sqrt(vv / (count - 1)), (days * tv / tt).clip(-FARTHEST, FARTHEST)
    return {
        "count": (np.log1p(count), "log(1 + number)"),
        "last": (last, "{}"),
        "lowest": (lowest, "{}"),
        "highest": (highest, "{}"),
        "mean": (mean, "{}"),
        "spread": (spread, "standard deviation of {}"),
        "slope": (slope, "least-squares change over the window in {}"),
    }


def _merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Chan's update of counts, means and sums of squares, which loses no digits to large times."""
    n, t, v, tt, vv, tv, latest, last, lowest, highest = np.ascontiguousarray(one.T)
    m, u, w, uu, ww, uw, *ends = np.ascontiguousarray(other.T)
    total, dt, dv = n + m, u - t, w - v
    share = m / total
    weight = n * share
    means = t + dt * share, v + dv * share
    sums = tt + uu + weight * dt * dt, vv + ww + weight * dv * dv, tv + uw + weight * dt * dv
    lasts = np.maximum(latest, ends[0]), np.where(ends[0] >= latest, ends[1], last)
    extremes = np.minimum(lowest, ends[2]), np.maximum(highest, ends[3])
    return np.array([total, *means, *sums, *lasts, *extremes]).T
