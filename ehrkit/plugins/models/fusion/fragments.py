"""Parts of words, through which a word that training lacked still says something."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import MIN_PATIENTS, Examples
from ehrkit.features import ColumnGroup, Columns, Features
from ehrkit.text import Corpus, Ragged, distinct_notes

FRAGMENTS = "parts of words"
_LENGTH, _LONGEST_WORD = 5, 40
_MOST, _MOST_TOKENS = 60_000, 3_000_000
"""With more text than that, few words are new, and their parts would only fill the memory."""
_FILE = "fragments.parquet"


class Fragments(ColumnGroup):
    """The character 5-grams of the notes' words, with a space at each end of a word."""

    table = pl.DataFrame(schema={"name": pl.String})

    def fit(self, features: Features, train: Examples) -> None:
        if "notes" not in features.channels:
            return
        notes = train.notes().select("note").collect()["note"].to_numpy()
        if Corpus.of(train).notes.lengths_of(notes).sum() <= _MOST_TOKENS:
            words, _ = _word_counts(train)
            self.table = _cut(words).select("name").unique().sort("name")
            self._keep_common(train, 2)

    def _keep_common(self, train: Examples, fewest: int) -> None:
        _, owners = np.unique(train.table["patient"].to_numpy(), return_inverse=True)
        owns = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
        patients = np.bincount((owns @ self._counts(train)).indices, minlength=len(self.table))
        commonest = np.argsort(-patients, kind="stable")[:_MOST]
        self.table = self.table[np.sort(commonest[patients[commonest] >= fewest])]

    def of_words(self, words: pl.Series) -> sparse.csr_array:
        """(words, fragments)."""
        found = _cut(words).join(self.table.with_row_index("column"), on="name")
        cells = tuple(found[name].cast(pl.Int32).to_numpy() for name in ("word", "column"))
        shape = len(words), len(self.table)
        return sparse.csr_array((np.ones(len(found), np.float32), cells), shape)

    def _counts(self, examples: Examples) -> sparse.csr_array:
        words, counts = _word_counts(examples)
        return counts @ self.of_words(words)

    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        if len(self.table):
            counts = self._counts(examples)
            # scikit-learn's lasso takes only 32-bit indices.
            places = counts.indices.astype(np.int32), counts.indptr.astype(np.int32)
            cells = 1 + np.log(counts.data), *places
            yield Columns(self.table, sparse.csr_array(cells, counts.shape), FRAGMENTS)

    def redact(self, features: Features, train: Examples) -> None:
        if len(self.table):
            self._keep_common(train, MIN_PATIENTS)

    def save(self, folder: Path) -> None:
        self.table.write_parquet(folder / _FILE)

    def load(self, folder: Path) -> None:
        self.table = pl.read_parquet(folder / _FILE, glob=False)


def _cut(words: pl.Series) -> pl.DataFrame:
    """Each `word`, by its place, with the `name` of each of its fragments."""
    padded = pl.DataFrame({"text": " " + words.str.head(_LONGEST_WORD) + " "})
    count = (pl.col("text").str.len_chars().cast(int) - _LENGTH + 1).clip(lower_bound=1)
    starts = padded.with_row_index("word").with_columns(start=pl.int_ranges(count)).explode("start")
    return starts.select("word", name=pl.col("text").str.slice(pl.col("start"), _LENGTH))


def _word_counts(examples: Examples) -> tuple[pl.Series, sparse.csr_array]:
    """The words of these examples' notes, known or not, and how often each example has each."""
    corpus, listed = Corpus.of(examples), examples.notes().select("row", "note").collect()
    notes = distinct_notes(examples)
    tokens: Ragged = corpus.notes.take(notes)
    used, places = np.unique(tokens.values, return_inverse=True)
    ones = np.ones(len(places), np.float32)
    by_note = sparse.csr_array((ones, places, tokens.offsets), (len(notes), len(used)))
    cells = listed["row"].to_numpy(), notes.searchsorted(listed["note"].to_numpy())
    holds = sparse.csr_array((np.ones(len(listed), np.float32), cells), (len(examples), len(notes)))
    return corpus.words.gather(used), holds @ by_note
