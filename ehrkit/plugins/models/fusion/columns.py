"""Each example's whole record as one long sparse row."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Examples
from ehrkit.features import (
    TIME,
    ColumnGroup,
    Columns,
    FeatureMatrix,
    Features,
    LabTrends,
    RecentCodes,
    TextEncoder,
    Utilisation,
    days_before,
    decayed,
    learn_half_life,
)
from ehrkit.learners import inputs_of
from ehrkit.plugins.models.fusion.timeline import Timeline
from ehrkit.text import Corpus

NOTES, ENCODER = "notes", "text encoder"
_BLOCK_EXAMPLES, _BLOCK_TOKENS = 2_000, 4_000_000


class FusionMatrix(FeatureMatrix):
    """It shares the vocabularies of a fitted timeline."""

    half_life: float

    def __init__(self, timeline: Timeline, encoder: TextEncoder | None = None) -> None:
        super().__init__(timeline, ())
        self.timeline, self.encoder = timeline, encoder

    def _compose(self, half_life: float) -> None:
        self.half_life = half_life
        self.groups = [
            Utilisation(visits=self.timeline.wants_visits),
            RecentCodes(half_life),
            LabTrends(half_life),
            _Notes(self),
        ]

    @property
    def input_kinds(self) -> list[str]:
        """As `Model.inputs`."""
        modalities = self.timeline.modalities
        if self.columns["name"].str.contains(r"^number of \w+ visits$").any():
            modalities.append("visits")
        return inputs_of([*modalities, *([NOTES] if self.encoder else [])])

    def fit(self, train: Examples) -> Self:
        self._compose(learn_half_life(self.timeline, train))
        return super().fit(train)

    def shares(self, examples: Examples) -> np.ndarray:
        tokens = np.zeros(len(examples))
        if self.timeline.terms:
            notes = examples.timeline("notes").select("position", "note").collect()
            lengths = Corpus.of(examples).notes.lengths_of(notes["note"].to_numpy())
            bounds = notes["position"].to_numpy().searchsorted(examples.ranges("notes"))
            [tokens] = np.diff(np.append(0, lengths.cumsum())[bounds], axis=0)
        return np.maximum(tokens / _BLOCK_TOKENS, 1 / _BLOCK_EXAMPLES)

    def redact(self, train: Examples) -> np.ndarray:
        if self.encoder:
            self.encoder.redact()
        return super().redact(train)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.encoder:
            self.encoder.save(folder)

    def load(self, folder: Path) -> Self:
        self.encoder = TextEncoder.load(folder) if TextEncoder.is_in(folder) else None
        self._compose(json.loads((folder / "columns.json").read_bytes())["half_life"])
        return super().load(folder)


class _Notes(ColumnGroup):
    """The counts of terms and the encoder's vectors, over all notes and over the recent ones."""

    def __init__(self, matrix: FusionMatrix) -> None:
        self.terms, self.encoder = matrix.timeline.terms, matrix.encoder
        self.half_life = matrix.half_life

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        listed = weighted_notes(examples, self.half_life)
        notes, places = np.unique(listed["note"], return_inverse=True)
        cells = listed["row"].to_numpy().astype(np.int32), places.astype(np.int32)
        weights = {
            recent: sparse.csr_array((weight, cells), (len(examples), len(notes)), np.float32)
            for recent, weight in ((False, np.ones(len(listed))), (True, listed["recency"]))
        }
        if self.terms:
            counts = self.terms.counts(examples, notes)
            for recent, held in weights.items():
                yield Columns(self.terms.table, held @ counts, NOTES, counted=True, recent=recent)
        if self.encoder:
            labels = pl.DataFrame({"name": [f"dimension {n}" for n in range(self.encoder.size)]})
            for recent, held in weights.items():
                vectors = self.encoder.pooled(examples, notes, held)
                yield Columns(labels, vectors, ENCODER, recent=recent)


def weighted_notes(examples: Examples, half_life: float) -> pl.DataFrame:
    """`row`, `note`, `time` and `recency` of each example's notes."""
    notes = examples.notes().select("row", "note", time=TIME).collect()
    ages = days_before(examples, notes["row"].to_numpy(), notes["time"].to_numpy())
    return notes.with_columns(recency=decayed(ages, half_life))
