"""The words that a model knows, learned from training notes alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.ragged import Ragged, offsets_of
from ehrkit.core.text.tokeniser import positions

UNKNOWN = -1
_FILE = "vocabulary.parquet"


@dataclass(frozen=True, eq=False)
class WordVocabulary:
    """The words that enough training patients' notes have."""

    table: pl.DataFrame
    """`word`, and its `count` and `patients` in training, commonest first. A row is a word's id."""

    @classmethod
    def learn(
        cls, train: Examples, context: FitContext, min_patients: int = 2, size: int = 50_000
    ) -> Self:
        """The `size` words that most training patients have, if at least `min_patients` do."""
        seen = cls.load(context.cached("words", None, partial(_count_words, train), train))
        return cls(seen.table.filter(pl.col("patients") >= min_patients).head(size))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(pl.read_parquet(folder / _FILE, glob=False))

    def save(self, folder: Path) -> None:
        self.table.write_parquet(folder / _FILE)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def words(self) -> pl.Series:
        return self.table["word"]

    @property
    def reportable(self) -> np.ndarray:
        """A mask of the words that enough patients share for a report to show them."""
        return self.table["patients"].to_numpy() >= MIN_PATIENTS

    def redacted(self) -> Self:
        """Of the `reportable` words alone."""
        return type(self)(self.table.filter(self.reportable))

    def lookup(self, corpus: Corpus) -> np.ndarray:
        """The id here, or `UNKNOWN`, for each of a corpus's word ids."""
        return positions(corpus.words, self.words, missing=UNKNOWN)

    def count_blocks(self, corpus: Corpus, lists: Ragged) -> Iterator[sparse.csr_array]:
        """Word counts with a row for each list of notes, some rows at a time."""
        ids = self.lookup(corpus)
        for text in corpus.in_blocks(lists):
            words = ids[text.values]
            counts = _bags_of_words(Ragged(words, text.offsets).keep(words != UNKNOWN), len(self))
            counts.sort_indices()
            yield counts

    def counts(self, examples: Examples) -> sparse.csr_array:
        """How often each word occurs in each example's notes: (examples, words), float32."""
        parts = self.count_blocks(Corpus.of(examples), notes_by_example(examples))
        return sparse.vstack([sparse.csr_array((0, len(self)), dtype="f4"), *parts], format="csr")

    def coverage(self, examples: Examples) -> Coverage:
        """How many of the tokens in these examples' notes are known words."""
        corpus = Corpus.of(examples)
        is_known = self.lookup(corpus) != UNKNOWN
        notes = distinct_notes(examples)
        known = sum(is_known[text.values].sum() for text in corpus.in_blocks(singletons(notes)))
        return Coverage(int(known), int(corpus.notes.lengths_of(notes).sum()))


def singletons(notes: np.ndarray) -> Ragged:
    """Each note as a list of its own, for a note-by-word matrix."""
    return Ragged(notes, np.arange(len(notes) + 1))


def distinct_notes(examples: Examples) -> np.ndarray:
    """The notes that any of these examples has, ascending."""
    return np.unique(examples.timeline("notes").select("note").collect()["note"].to_numpy())


def sample_notes(examples: Examples, tokens: int, seed: int) -> np.ndarray:
    """Notes in a seeded random order, until they hold this many tokens or there are no more."""
    notes = np.random.default_rng(seed).permutation(distinct_notes(examples))
    earlier = offsets_of(Corpus.of(examples).notes.lengths_of(notes))[:-1]
    return notes[earlier < tokens]


def notes_by_example(examples: Examples) -> Ragged:
    """Each example's notes, as indices into the corpus."""
    notes = examples.notes().select("row", "note").collect()
    offsets = np.searchsorted(notes["row"].to_numpy(), np.arange(len(examples) + 1))
    return Ragged(notes["note"].to_numpy(), offsets)


def _bags_of_words(text: Ragged, width: int) -> sparse.csr_array:
    ones = np.ones(len(text.values), np.float32)
    shape = (len(text.offsets) - 1, width)
    repeated = sparse.csr_array((ones, text.values, text.offsets.astype(np.int32)), shape=shape)
    # A product adds up repeats in one pass, where `sum_duplicates` would sort every row.
    return repeated @ sparse.eye_array(width, dtype=np.float32, format="csr")


def _count_words(train: Examples, folder: Path) -> None:
    """Term and document frequencies, where a patient's notes together are one document."""
    notes = train.timeline("notes").select("patient", "note").collect()
    lengths = notes["patient"].rle().struct.field("len").to_numpy()
    corpus = Corpus.of(train)
    width = len(corpus.words)
    count, patients = np.zeros((2, width), np.int64)
    for text in corpus.in_blocks(Ragged(notes["note"].to_numpy(), offsets_of(lengths))):
        count += np.bincount(text.values, minlength=width)
        patients += np.bincount(_bags_of_words(text, width).indices, minlength=width)
    table = pl.DataFrame({"word": corpus.words, "count": count, "patients": patients})
    table = table.filter(pl.col("count") > 0).sort(-pl.col("patients"), -pl.col("count"), "word")
    WordVocabulary(table).save(folder)
