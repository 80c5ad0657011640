"""Cutting timelines into time steps, so that a patient's examples share those that are over.

A record falls in the step in which it became known, and steps follow the calendar. So neither a
late result nor another cutoff can change a step that is over. Empty steps are left out.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples, age_at
from ehrkit.core.features.channels import MICROSECOND
from ehrkit.core.features.demographics import Demographics
from ehrkit.core.features.series_arrays import Series
from ehrkit.core.text.ragged import offsets_of, ranges

_NO_TIME = np.iinfo(np.int64).min
_DAY = 86_400_000_000


def usual_offset(train: Examples, time_step: str) -> int:
    """Where in a step most patients' cutoffs fall, if they agree: at 07:00 in a day, say."""
    step = parse_duration(time_step) // MICROSECOND
    offsets = train.table.select("patient", offset=pl.col("cutoff").dt.epoch("us") % step).unique()
    counts = offsets.drop_nulls().group_by("offset").len()
    usual = counts.filter(2 * pl.col("len") > len(offsets), pl.col("len") >= MIN_PATIENTS)
    return usual["offset"].item() if len(usual) else 0


def cut_into_steps(
    examples: Examples,
    records: Mapping[str, pl.LazyFrame],
    width: int,
    time_step: str,
    offset: int,
    demographics: Demographics,
) -> Series:
    """`records` are rows of the timelines `events` and `notes`, with a `feature` and a `value`."""
    step, people = parse_duration(time_step) // MICROSECOND, examples.table
    timelines = {name: _in_order(rows, step, offset) for name, rows in records.items()}
    rows, low, high = _merged(timelines, examples)
    known, over = (rows[name].to_numpy() for name in ("known", "over"))
    # Only a whole record has undated rows, which come last, or rows after its cutoff.
    undated = offsets_of(known == _NO_TIME)
    dated = high - (undated[high] - undated[low])
    last = np.where(dated > low, dated - 1, -1)
    known, over = np.append(known, _NO_TIME), np.append(over, _NO_TIME)
    cutoff = people["cutoff"].dt.epoch("us").fill_null(_NO_TIME).to_numpy()
    now = np.maximum(cutoff, known[last])

    # A cell is one patient's rows of one step. An example reads the cells that are over, of
    # which its start may cut the first, and then a tail that runs to its cutoff.
    cell = rows.select(pl.struct("patient", "over").rle_id()).to_series().to_numpy()
    cell = np.append(cell.astype(np.int64), 0)
    edges = offsets_of(np.bincount(cell[:-1], minlength=1))
    middle = np.where(over[last] > now, np.maximum(edges[cell[last]], low), dated)
    has_cells = middle > low
    has_tail = ~has_cells | (middle < high) | (over[last] < now)
    heads, head = np.unique(low[has_cells], return_inverse=True)
    cells, tails = np.flatnonzero(np.diff(edges)), np.flatnonzero(has_tail)
    starts = np.concatenate([edges[cells], heads, middle[tails]])
    stops = np.concatenate([edges[cells + 1], edges[cell[heads] + 1], high[tails]])
    is_over = slice(len(cells) + len(heads))
    ends = np.append(over[starts[is_over]], now[tails])

    tail = np.where(has_tail, is_over.stop + has_tail.cumsum() - 1, -1)
    first_step = tail.copy()
    first_step[has_cells] = len(cells) + head
    # Where stays have no order, each has a birth date of its own, so a step takes its reader's.
    readers = np.flatnonzero(low < high)
    readers = readers[np.argsort(high[readers], kind="stable")]
    readers = readers[high[readers].searchsorted(starts[is_over], "right")]
    aged = _aged(people, readers, ends[is_over], tails)
    return Series(
        _sums(rows, starts, stops, width),
        ends / _DAY,
        aged.select(demographics.columns(pl.col("age"))).to_numpy(),
        head=first_step,
        first=cell[low] + 1,
        count=np.where(has_cells, cell[middle - 1] - cell[low], 0),
        tail=np.where(has_cells, tail, -1),
    )


def _in_order(records: pl.LazyFrame, step: int, offset: int) -> pl.DataFrame:
    """The rows in the order in which they became `known`, and when their step is `over`."""
    known = pl.col("known_at").dt.epoch("us")
    rows = records.select(
        "patient",
        "position",
        pl.col("feature").cast(pl.Int32),
        pl.col("value").cast(pl.Float32),
        known=known.fill_null(_NO_TIME),
        # A step includes its end, so a cutoff on the hour finds its last hour complete.
        over=(known + (offset - known) % step).fill_null(_NO_TIME),
    ).collect(engine="streaming")
    return rows if rows["position"].is_sorted() else rows.sort("position", maintain_order=True)


def _merged(
    timelines: Mapping[str, pl.DataFrame], examples: Examples
) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The timelines as one, and each example's range of it."""
    bounds = [
        rows["position"].to_numpy().searchsorted(examples.ranges(name))
        for name, rows in timelines.items()
    ]
    if len(timelines) == 1:
        return *timelines.values(), *bounds[0]  # type: ignore[return-value]
    known = pl.col("known")
    rows = pl.concat(timelines.values()).with_row_index()
    rows = rows.sort("patient", known == _NO_TIME, known, maintain_order=True)
    places = np.zeros(len(rows) + 1, np.int64)
    places[rows["index"].to_numpy()] = np.arange(len(rows))
    # An example is one span of time, so it has all that lies between its first row and its last.
    low, high, before = np.full(len(examples), len(rows)), np.zeros(len(examples), np.int64), 0
    for (first, stop), own in zip(bounds, timelines.values(), strict=True):
        low = np.where(first < stop, np.minimum(low, places[before + first]), low)
        high = np.where(first < stop, np.maximum(high, places[before + stop - 1] + 1), high)
        before += len(own)
    return rows, np.minimum(low, high), high


def _sums(
    rows: pl.DataFrame, starts: np.ndarray, stops: np.ndarray, width: int
) -> sparse.csr_array:
    taken = ranges(starts, stops - starts)
    entries = rows["value"].to_numpy()[taken] + np.complex64(1j)
    parts = entries, rows["feature"].to_numpy()[taken], offsets_of(stops - starts)
    sums = sparse.csr_array(parts, shape=(len(starts), width))
    sums.sum_duplicates()
    return sums


def _aged(
    people: pl.DataFrame, readers: np.ndarray, ends: np.ndarray, tails: np.ndarray
) -> pl.DataFrame:
    """Sex and age at the end of each step that is over, and then at each tail's cutoff."""
    time = pl.Series("time", ends).cast(pl.Datetime("us"))
    over = people[readers].with_columns(time).select("sex", age=age_at(pl.col("time")))
    return pl.concat([over, people.select("sex", "age")[tails]])
