"""Measurements as a time series: each step's values, their masks, and the time since the last."""

import json
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.durations import parse_duration, spell_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import private_folder
from ehrkit.core.base.sections import MIN_PATIENTS, Section, Table
from ehrkit.core.examples.examples import Examples, age_at
from ehrkit.core.features.channels import MICROSECOND, UNDESCRIBED
from ehrkit.core.features.demographics import Demographics
from ehrkit.core.features.dictionary import CODE
from ehrkit.core.features.labs import spell_test
from ehrkit.core.features.scales import STANDARDISED, learn_scales
from ehrkit.core.features.series_arrays import Series
from ehrkit.core.features.standards import TEST, Standards
from ehrkit.core.features.time_scale import USUAL_STEPS, days_of, sample_of, usual_step
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.text.ragged import offsets_of, ranges

_NO_TIME = np.iinfo(np.int64).min
_DAY = 86_400_000_000


class SeriesFeatures:
    """The numbers of the commonest tests, step by step, with sex and age.

    A value falls in the step in which it became known, and steps follow the calendar. So neither a
    late result nor another cutoff can change a step that is over. Empty steps are left out.
    """

    tests: pl.DataFrame
    """Each test as a `feature`, with its `description`, `mean`, `spread` and `patients`."""
    time_step: str
    """As given, or else as the training examples suggest."""
    offset: int
    """The microseconds by which steps are shifted, so that they end at the usual cutoffs."""

    def __init__(
        self, time_step: str | None = None, most_tests: int = 100, demographics: bool = True
    ) -> None:
        self._wanted_step, self._most_tests, self._reads_people = (
            time_step,
            most_tests,
            demographics,
        )
        self.standards, self.demographics = Standards(), Demographics()

    @property
    def input_kinds(self) -> list[str]:
        return ["labs", *["demographics"] * self.demographics.present]

    @property
    def usual_days(self) -> float:
        """The length of `USUAL_STEPS` steps: a unit in which times are near 1."""
        return USUAL_STEPS * days_of(self.time_step)

    def fit(self, train: Examples, context: FitContext) -> Self:
        train = sample_of(train)
        self.standards.learn(train)
        tests = self.standards.rules.select(pl.col(f"to_{name}").alias(name) for name in TEST)
        tests = tests.unique().sort(TEST).with_row_index("feature")
        rows = self.standards.measurements(train, tests).drop_nulls("value")
        found = rows.select("feature", "patient", "position", "time", "known_at", "value").collect()
        found = found if found["position"].is_sorted() else found.sort("position")
        self.tests = (
            tests.join(learn_scales(found), on="feature")
            .sort("patients", "feature", descending=[True, False])
            .head(self._most_tests)
            # A constant still says something by when it is recorded.
            .with_columns(pl.col("spread").replace(0, 1))
            .join(self.standards.descriptions(train), on=CODE, how="left", maintain_order="left")
            .drop("feature")
            .with_row_index("feature")
        )
        if self.tests.is_empty():
            raise EhrkitError(
                f"No measurement has a number in {MIN_PATIENTS} training patients by their "
                "cutoffs, so there is no time series to read. Use more patients, a source with "
                "vital signs or lab results, or a model that reads codes, such as lightgbm."
            )
        self.time_step = self._wanted_step or usual_step(found, train)
        self.offset = _usual_offset(train, parse_duration(self.time_step) // MICROSECOND)
        self.demographics = Demographics.learn(train) if self._reads_people else Demographics()
        return self

    def transform(self, examples: Examples) -> Series:
        step, people = parse_duration(self.time_step) // MICROSECOND, examples.table
        rows = self._rows(examples, step)
        position, known, over = (rows[name].to_numpy() for name in ("position", "known", "over"))
        low, high = position.searchsorted(examples.ranges("events"))
        # Only a whole record has undated rows, which come last, or rows after its cutoff.
        undated = offsets_of(known == _NO_TIME)
        dated = high - (undated[high] - undated[low])
        last = np.where(dated > low, dated - 1, -1)
        known, over = np.append(known, _NO_TIME), np.append(over, _NO_TIME)
        cutoff = people["cutoff"].dt.epoch("us").fill_null(_NO_TIME).to_numpy()
        now = np.maximum(cutoff, known[last])

        # A cell is one patient's rows of one step. An example reads the cells that are over, of
        # which its start may cut the first, and then a tail that runs to its cutoff.
        cell = np.append(rows["cell"].to_numpy().astype(np.int64), 0)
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
        return Series(
            self._sums(rows, starts, stops),
            ends / _DAY,
            self._people(people, rows["patient"].gather(starts[is_over]), ends[is_over], tails),
            head=first_step,
            first=cell[low] + 1,
            count=np.where(has_cells, cell[middle - 1] - cell[low], 0),
            tail=np.where(has_cells, tail, -1),
        )

    def _rows(self, examples: Examples, step: int) -> pl.DataFrame:
        """The values in the order in which they became `known`, and when their step is `over`."""
        tests = self.tests.select(*TEST, "feature", "mean", "spread")
        known = pl.col("known_at").dt.epoch("us")
        rows = (
            self.standards.measurements(examples, tests)
            .drop_nulls("value")
            .select(
                "patient",
                "position",
                "feature",
                value=STANDARDISED.cast(pl.Float32),
                known=known.fill_null(_NO_TIME),
                # A step includes its end, so a cutoff on the hour finds its last hour complete.
                over=(known + (self.offset - known) % step).fill_null(_NO_TIME),
            )
            .collect(engine="streaming")
        )
        rows = rows if rows["position"].is_sorted() else rows.sort("position")
        return rows.with_columns(cell=pl.struct("patient", "over").rle_id())

    def _sums(self, rows: pl.DataFrame, starts: np.ndarray, stops: np.ndarray) -> sparse.csr_array:
        taken = ranges(starts, stops - starts)
        entries = rows["value"].to_numpy()[taken] + np.complex64(1j)
        parts = entries, rows["feature"].to_numpy()[taken], offsets_of(stops - starts)
        sums = sparse.csr_array(parts, shape=(len(starts), len(self.tests)))
        sums.sum_duplicates()
        return sums

    def _people(
        self, people: pl.DataFrame, patients: pl.Series, ends: np.ndarray, tails: np.ndarray
    ) -> np.ndarray:
        """Sex and age at the end of each step that is over, and then at each tail's cutoff."""
        time = pl.Series("time", ends).cast(pl.Datetime("us"))
        steps = pl.DataFrame([patients, time]).join(
            people.unique("patient"), on="patient", how="left", maintain_order="left"
        )
        aged = [steps.select("sex", age=age_at(pl.col("time"))), people.select("sex", "age")[tails]]
        return pl.concat(aged).select(self.demographics.columns(pl.col("age"))).to_numpy()

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        rows = self.standards.measurements(examples, self.tests.select(*TEST, "feature"), "left")
        counts = rows.drop_nulls("value").select(pl.col("feature").count(), pl.len())
        return {"labs": Coverage(*counts.collect(engine="streaming").row(0))}

    def sections(self, train: Examples) -> list[Section]:
        how = "as asked" if self._wanted_step else "to suit the training patients' histories"
        tests = self.tests.select(spell_test(), "description", "mean", "spread")
        return [
            Section(
                title="Time series",
                text=f"Measurements were averaged in steps of {spell_duration(self.time_step)}, "
                f"{how}, and standardised by these means and standard deviations.",
                blocks=[
                    Table(columns=["Test", "Name", "Mean", "SD"], rows=[*map(list, tests.rows())])
                ],
            )
        ]

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. Every test stays, since each is one that enough patients have."""
        self.standards.redact(train)
        self.demographics.redact(train)
        self.tests = self.tests.with_columns(UNDESCRIBED).drop("patients")
        return np.arange(len(self.tests))

    def save(self, folder: Path) -> None:
        folder = private_folder(folder / "series")
        self.tests.write_parquet(folder / "tests.parquet")
        (folder / "time.json").write_text(json.dumps([self.time_step, self.offset]))
        self.standards.save(folder)
        self.demographics.save(folder)

    def load(self, folder: Path) -> Self:
        folder = folder / "series"
        self.tests = pl.read_parquet(folder / "tests.parquet", glob=False)
        self.time_step, self.offset = json.loads((folder / "time.json").read_bytes())
        self.standards.load(folder)
        self.demographics = Demographics.load(folder)
        return self


def _usual_offset(train: Examples, step: int) -> int:
    """Where in a step most patients' cutoffs fall, if they agree: at 07:00 in a day, say."""
    offsets = train.table.select("patient", offset=pl.col("cutoff").dt.epoch("us") % step).unique()
    counts = offsets.drop_nulls().group_by("offset").len()
    usual = counts.filter(2 * pl.col("len") > len(offsets), pl.col("len") >= MIN_PATIENTS)
    return usual["offset"].item() if len(usual) else 0
