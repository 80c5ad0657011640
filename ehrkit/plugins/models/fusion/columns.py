"""Each example's whole record as one long sparse row."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Examples
from ehrkit.features import EVENT_KINDS, LabBins, TextEncoder, Vocabulary, sparse_values
from ehrkit.plugins.models.fusion.codes import code_parts, common_pairs
from ehrkit.plugins.models.fusion.recency import Part, aged, half_life_of, in_days, recency, records
from ehrkit.plugins.models.fusion.results import lab_parts, scales_of
from ehrkit.plugins.models.fusion.timeline import Timeline
from ehrkit.text import Corpus, blocks, distinct_notes, notes_by_example, offsets_of

NOTES, ENCODER = "notes", "text encoder"
_KINDS = {**EVENT_KINDS, "labs": "measurement", "notes": "note"}
_VISIT_KINDS = ("inpatient", "outpatient", "emergency", "icu", "other")
_BLOCK_EXAMPLES, _BLOCK_TOKENS = 2_000, 4_000_000
_REPEAT = 0.3
"""The first occurrence counts 1, and further ones this much times their logarithm."""


class Columns:
    """It shares the vocabularies of a fitted timeline."""

    half_life: float
    pairs: np.ndarray
    tests: pl.DataFrame

    def __init__(self, timeline: Timeline, encoder: TextEncoder | None) -> None:
        self.timeline, self.encoder = timeline, encoder
        channels = timeline.channels
        self._kinds = [_KINDS[modality] for modality in channels]
        self._vocabularies = [each for each in channels.values() if isinstance(each, Vocabulary)]

    def fit(self, sample: Examples) -> None:
        labs = self.timeline.channels.get("labs")
        self.half_life = half_life_of(sample, self._kinds)
        self.pairs = common_pairs(self._vocabularies, sample)
        self.tests = scales_of(labs, sample) if isinstance(labs, LabBins) else pl.DataFrame()

    @property
    def recency(self) -> pl.Expr:
        return recency(self.half_life)

    def describe(self, examples: Examples) -> pl.DataFrame:
        """A row per column: `name`, `description`, and its part's `group`, `counted`, `recent`."""
        return pl.concat(
            part.labels.select(
                pl.col("name", "description").cast(pl.String),
            ).with_columns(group=pl.lit(part.group), counted=part.counted, recent=part.recent)
            for part in self._parts(examples.take([0]))
        )

    def blocks(self, examples: Examples) -> Iterator[sparse.csr_array]:
        """The matrix, some rows at a time."""
        sizes = np.full(len(examples), _BLOCK_TOKENS // _BLOCK_EXAMPLES)
        if self.timeline.terms:
            notes = notes_by_example(examples)
            tokens = Corpus.of(examples.snapshot).notes.lengths_of(notes.values)
            sizes = np.maximum(sizes, np.diff(offsets_of(tokens)[notes.offsets]))
        for rows in blocks(sizes, _BLOCK_TOKENS):
            block = examples.take(np.arange(rows.start, rows.stop))
            matrix = sparse.hstack([*map(_values, self._parts(block))], format="csr")
            matrix.eliminate_zeros()
            matrix.sort_indices()
            yield matrix

    def _parts(self, examples: Examples) -> Iterator[Part]:
        yield self._basics(examples)
        if self._vocabularies:
            yield from code_parts(self._vocabularies, self.pairs, examples, self.recency)
        if len(self.tests):
            yield from lab_parts(self.tests, examples, self.recency)
        if self.timeline.terms or self.encoder:
            yield from self._notes(examples)

    def _basics(self, examples: Examples) -> Part:
        kind, age, start = pl.col("kind"), pl.col("age"), pl.col("start_time")
        totals = (
            records(examples, self._kinds)
            .group_by("row")
            .agg(
                *((kind == each).sum().alias(f"number of {each} records") for each in self._kinds),
                age.min().alias("days since the latest record"),
                age.max().alias("days since the earliest record"),
            )
        )
        length = in_days(pl.coalesce("end_time", "cutoff") - start)
        visits = (
            examples.visits()
            .join(examples.table.lazy().select("row", "cutoff"), on="row")
            .sort("row", "start_time", "end_time")
            .group_by("row")
            .agg(
                *((kind == each).sum().alias(f"number of {each} visits") for each in _VISIT_KINDS),
                length.last().alias("days in the latest visit"),
                in_days(start.diff().last()).alias("days between the latest two visits"),
            )
        )
        table = examples.table.lazy().join(totals, on="row", how="left", maintain_order="left")
        if "visits" in self.timeline.inputs:
            table = table.join(visits, on="row", how="left", maintain_order="left")
        sex, years = self.timeline.demographics.columns(age)
        values = table.select(
            sex / 2,
            years / 2,
            (years.abs() / 2).alias("age, far from the mean"),
            pl.col("^(number of|days) .*$").fill_null(0).clip(lower_bound=0).log1p() / 2,
        ).collect()
        labels = pl.DataFrame({"name": values.columns}).with_columns(description=None)
        return Part("demographics and visits", labels, values.cast(pl.Float32).to_numpy())

    def _notes(self, examples: Examples) -> Iterator[Part]:
        notes, listed = distinct_notes(examples), aged(examples.notes(), examples).collect()
        listed = listed.with_columns(feature=notes.searchsorted(listed["note"].to_numpy()))
        weights = {
            recent: sparse_values(listed, weight, (len(examples), len(notes))).tocsr()
            for recent, weight in ((False, pl.lit(1)), (True, self.recency))
        }
        if terms := self.timeline.terms:
            labels = terms.table.select("name", description=None)
            counts = terms.counts(examples, notes)
            for recent, held in weights.items():
                yield Part(NOTES, labels, held @ counts, counted=True, recent=recent)
        if self.encoder:
            names = [f"dimension {number}" for number in range(self.encoder.size)]
            labels = pl.DataFrame({"name": names}).with_columns(description=None)
            for recent, held in weights.items():
                vectors = self.encoder.pooled(examples.snapshot, notes, held)
                yield Part(ENCODER, labels, vectors, recent=recent)

    def save(self, folder: Path) -> None:
        settings = {"half_life": self.half_life, "pairs": self.pairs.tolist()}
        (folder / "columns.json").write_text(json.dumps(settings))
        self.tests.write_parquet(folder / "tests.parquet")
        if self.encoder:
            self.encoder.save(folder)

    def load(self, folder: Path) -> None:
        settings = json.loads((folder / "columns.json").read_bytes())
        self.half_life, self.pairs = settings["half_life"], np.array(settings["pairs"], np.int64)
        self.tests = pl.read_parquet(folder / "tests.parquet", glob=False)
        self.encoder = TextEncoder.load(folder) if TextEncoder.is_in(folder) else None


def _values(part: Part) -> sparse.csr_array:
    values = sparse.csr_array(part.values, dtype=np.float32)
    if part.counted:
        values.data = values.data.clip(max=1) + _REPEAT * np.log(values.data.clip(min=1))
    return values
