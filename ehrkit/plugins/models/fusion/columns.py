"""Each example's whole record as one long row."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import MIN_PATIENTS, Coverage, Examples, features
from ehrkit.features import (
    TIME,
    Channel,
    ColumnGroup,
    Columns,
    FeatureMatrix,
    Features,
    RecentCodes,
    Totals,
    days_before,
    decayed,
    learn_half_life,
    redact,
    tree_groups,
)
from ehrkit.learners import inputs_of
from ehrkit.plugins.models.fusion.fragments import Fragments
from ehrkit.plugins.models.fusion.options import FusionOptions
from ehrkit.plugins.models.fusion.terms import Terms
from ehrkit.text import Corpus

NOTES, TEXT_VECTORS, TIMELINE_VECTORS = "notes", "text encoder", "timeline encoder"
TOTALS = "sex, age and totals"
_BLOCK_EXAMPLES, _BLOCK_TOKENS = 2_000, 4_000_000


class Vocabularies(Features):
    """Those of every model, with the modality `notes` in place of topics."""

    def __init__(self, options: FusionOptions) -> None:
        super().__init__(code_level=options.code_level, time_step=options.time_step)
        self.wants_visits = "visits" in options.modalities
        wanted: Any = [modality for modality in options.modalities if modality != "visits"]
        self.wanted = wanted

    @property
    def terms(self) -> Terms | None:
        terms = self.channels.get("notes")
        return terms if isinstance(terms, Terms) else None

    def _new_channel(self, modality: str) -> Channel:
        return Terms() if modality == "notes" else super()._new_channel(modality)


class FusionMatrix(FeatureMatrix):
    """The columns of `lightgbm`, then any encoder's vectors, codes by recency, and words."""

    features: Vocabularies
    half_life: float
    encoder: Any = None
    """Of text, if there is one."""

    def __init__(self, options: FusionOptions) -> None:
        super().__init__(Vocabularies(options), (), may_be_dense=True)
        self.pretrained, self.fragments = options.encoder, Fragments()

    def _compose(self, half_life: float) -> None:
        self.half_life = half_life
        self.groups = [
            *(_Totals() if isinstance(group, Totals) else group for group in tree_groups()),
            *([features.TimelineVectors(self.pretrained)] if self.pretrained else []),
            RecentCodes(half_life),
            NoteColumns(self),
            self.fragments,
        ]

    @property
    def input_kinds(self) -> list[str]:
        """As `Model.inputs`."""
        modalities: list[str] = self.features.modalities
        if self.columns["name"].str.contains(r"^number of \w+ visits$").any():
            modalities.append("visits")
        return inputs_of([*modalities, *([NOTES] if self.encoder else [])])

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return self.features.coverage(examples)

    def fit(self, train: Examples) -> Self:
        """The vocabularies have been fitted."""
        self._compose(learn_half_life(self.features, train))
        return super().fit(train)

    def shares(self, examples: Examples) -> np.ndarray:
        if not (self.features.terms or self.encoder):
            return super().shares(examples)
        notes = examples.timeline("notes").select("position", "note").collect()
        lengths = Corpus.of(examples).notes.lengths_of(notes["note"].to_numpy())
        bounds = notes["position"].to_numpy().searchsorted(examples.ranges("notes"))
        [tokens] = np.diff(np.append(0, lengths.cumsum())[bounds], axis=0)
        return np.maximum(tokens / _BLOCK_TOKENS, 1 / _BLOCK_EXAMPLES)

    def redact(self, train: Examples) -> np.ndarray:
        redact(self.features, train)
        if self.encoder:
            self.encoder.redact()
        kept = super().redact(train)
        # The scales count the validation patients too, so a subtraction would count those few.
        self.columns = self.columns.with_columns(pl.col("patients") // MIN_PATIENTS * MIN_PATIENTS)
        return kept

    def save(self, folder: Path) -> None:
        self.features.save(folder)
        super().save(folder)
        if self.encoder:
            self.encoder.save(folder)

    def load(self, folder: Path) -> Self:
        self.features.load(folder)
        if features.TextEncoder.is_in(folder):
            self.encoder = features.TextEncoder.load(folder)
        self._compose(json.loads((folder / "columns.json").read_bytes())["half_life"])
        return super().load(folder)


class _Totals(Totals):
    """Under a name of their own: of the trees' columns, only these suit a lasso as they are."""

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        return (part._replace(group=TOTALS) for part in super().columns(features, examples))


class NoteColumns(ColumnGroup):
    """The counts of terms and the encoder's vectors, over all notes and over the recent ones."""

    def __init__(self, matrix: FusionMatrix) -> None:
        self.vocabularies, self.encoder = matrix.features, matrix.encoder
        self.half_life = matrix.half_life

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if not ((terms := self.vocabularies.terms) or self.encoder):
            return
        listed = weighted_notes(examples, self.half_life)
        notes, places = np.unique(listed["note"], return_inverse=True)
        cells = listed["row"].to_numpy().astype(np.int32), places.astype(np.int32)
        weights = {
            recent: sparse.csr_array((weight, cells), (len(examples), len(notes)), np.float32)
            for recent, weight in ((False, np.ones(len(listed))), (True, listed["recency"]))
        }
        if terms:
            counts = terms.counts(examples, notes)
            for recent, held in weights.items():
                yield Columns(terms.table, held @ counts, NOTES, counted=True, recent=recent)
        if self.encoder:
            labels = pl.DataFrame({"name": [f"dimension {n}" for n in range(self.encoder.size)]})
            for recent, held in weights.items():
                vectors = self.encoder.pooled(examples, notes, held)
                yield Columns(labels, vectors, TEXT_VECTORS, recent=recent)


def weighted_notes(examples: Examples, half_life: float) -> pl.DataFrame:
    """`row`, `note`, `time` and `recency` of each example's notes."""
    notes = examples.notes().select("row", "note", time=TIME).collect()
    ages = days_before(examples, notes["row"].to_numpy(), notes["time"].to_numpy())
    return notes.with_columns(recency=decayed(ages, half_life))
