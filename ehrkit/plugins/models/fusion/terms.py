"""Notes as bags of terms: words and pairs of words, told apart from their denials."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Coverage, Examples, FitContext
from ehrkit.features import count_occurrences
from ehrkit.text import (
    UNKNOWN,
    Corpus,
    Ragged,
    Vocabulary,
    blocks,
    distinct_notes,
    positions,
    ranges,
    sample_notes,
)
from ehrkit.text import negation_triggers as triggers

MOST_TERMS = 100_000
CUES = 128
_SAMPLED_TOKENS = 6_000_000
_BLOCK_TOKENS = 1_000_000
_PATIENTS_FOR_A_WORD, _PATIENTS_FOR_A_PAIR = 2, 5
_DISOWNS = rf"^(?:{triggers.DENIAL}|{triggers.RELATIVE}|not|negative|fhx?)$"
_REACH = 6
"""For how many words of its sentence a denial, or the mention of a relative, holds."""


class Reading(NamedTuple):
    """Some notes, token by token."""

    notes: np.ndarray
    sentences: Ragged
    """The corpus's own tokens."""
    owners: np.ndarray
    """Each token's position in `notes`."""
    keys: np.ndarray
    """(2, tokens): the key of each token alone, and with the one before it; or `UNKNOWN`."""


class Terms:
    """The modality `notes`. As a `Channel` it offers only the cues: the most telling words."""

    vocabulary: Vocabulary
    table: pl.DataFrame
    """A row per term, by ascending `key`, with its `name` and whether it `is_cue`."""

    @property
    def labels(self) -> pl.DataFrame:
        return self.table.filter("is_cue").select("name", description=pl.lit(None, pl.String))

    def fit(self, train: Examples, context: FitContext) -> None:
        self.vocabulary = Vocabulary.learn(train, context)
        keys, patients = self._uses(train, sample_notes(train, _SAMPLED_TOKENS, context.seed))
        distinct, counts = np.unique(keys, return_counts=True)
        common = counts >= np.where(
            distinct < self._stride, _PATIENTS_FOR_A_WORD, _PATIENTS_FOR_A_PAIR
        )
        kept = np.sort(distinct[common][np.argsort(-counts[common], kind="stable")[:MOST_TERMS]])
        words = keys < self._stride
        self.table = pl.DataFrame({"key": kept})
        is_cue = np.isin(kept, _most_telling(keys[words], patients[words], train))
        self.table = self.table.with_columns(name=self._names(), is_cue=is_cue)

    def _uses(self, train: Examples, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct pair of a key and a patient in these notes."""
        written = train.notes().select("row", "note").collect()
        patients = train.table["patient"].to_numpy()
        patient_of = np.zeros(len(Corpus.of(train.snapshot)), np.int64)
        patient_of[written["note"].to_numpy()] = patients[written["row"].to_numpy()]
        base, found = patients.max() + 1, [np.zeros(0, np.int64)]
        for reading in self.read(train, notes):
            both = reading.keys * base + patient_of[reading.notes][reading.owners]
            found.append(_distinct(both[reading.keys != UNKNOWN]))
        return np.divmod(_distinct(np.concatenate(found)), base)

    @property
    def _stride(self) -> int:
        """Keys below this are words, then their denials. A pair is two digits in this base."""
        return max(2 * len(self.vocabulary), 1)

    def _names(self) -> pl.Series:
        words = self.vocabulary.words
        spelled = pl.concat([pl.Series([None], dtype=pl.String), words, "(not) " + words])
        before, last = np.divmod(self.table["key"].to_numpy(), self._stride)
        parts = pl.lit(spelled.gather(before)), pl.lit(spelled.gather(last + 1))
        return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()

    def read(self, examples: Examples, notes: np.ndarray) -> Iterator[Reading]:
        corpus = Corpus.of(examples.snapshot)
        ids = self.vocabulary.lookup(corpus).astype(np.int64)
        disowns = corpus.words.str.contains(_DISOWNS).to_numpy()
        lengths = corpus.notes.lengths_of(notes)
        for block in blocks(lengths, _BLOCK_TOKENS):
            first, stop = (corpus.first_sentences[notes[block] + step] for step in (0, 1))
            sentences = corpus.sentences.take(ranges(first, stop - first))
            place = np.arange(len(sentences.values))
            start = np.repeat(sentences.offsets[:-1], sentences.lengths)
            trigger = np.maximum.accumulate(np.where(disowns[sentences.values], place, -1))
            denied = (trigger >= start) & (trigger < place) & (place - trigger <= _REACH)
            words = ids[sentences.values]
            words[denied & (words != UNKNOWN)] += len(self.vocabulary)
            before = np.roll(words, 1)
            paired = (place > start) & (words != UNKNOWN) & (before != UNKNOWN)
            pairs = np.where(paired, (before + 1) * self._stride + words, UNKNOWN)
            owners = np.repeat(np.arange(len(first)), lengths[block])
            yield Reading(notes[block], sentences, owners, np.stack([words, pairs]))

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        """The row of `table` for each key, or `UNKNOWN`."""
        return _rows_of(keys, self.table["key"])

    def counts(
        self, examples: Examples, notes: np.ndarray, only: pl.Expr | bool = True
    ) -> sparse.csr_array:
        """(notes, terms), for the terms that meet a condition."""
        keys = self.table.filter(only)["key"]
        parts = [sparse.csr_array((0, len(keys)), dtype=np.float32)]
        for reading in self.read(examples, notes):
            terms = _rows_of(reading.keys, keys)
            known = terms != UNKNOWN
            owners = np.broadcast_to(reading.owners, terms.shape)
            places = owners[known].astype(np.int32), terms[known]
            shape = len(reading.notes), len(keys)
            parts.append(sparse.csr_array((np.ones(known.sum(), np.float32), places), shape))
        return sparse.vstack(parts, format="csr")

    def occurrences(self, examples: Examples, by_day: bool) -> pl.DataFrame:
        notes = distinct_notes(examples)
        found = self.counts(examples, notes, only=pl.col("is_cue")).tocoo()
        held = pl.LazyFrame({"note": notes[found.row], "feature": found.col})
        return count_occurrences(examples.notes().join(held, on="note"), by_day)

    def coverage(self, examples: Examples) -> Coverage:
        return self.vocabulary.coverage(examples)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        self.table.write_parquet(folder / "terms.parquet")

    def load(self, folder: Path) -> None:
        self.vocabulary = Vocabulary.load(folder)
        self.table = pl.read_parquet(folder / "terms.parquet", glob=False)


def _rows_of(keys: np.ndarray, among: pl.Series) -> np.ndarray:
    return positions(pl.Series(keys.ravel()), among, missing=UNKNOWN).reshape(keys.shape)


def _distinct(values: np.ndarray) -> np.ndarray:
    """By sorting, which for millions is far quicker than the hash table of `np.unique`."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _most_telling(used: np.ndarray, users: np.ndarray, train: Examples) -> np.ndarray:
    """The keys whose use by a patient goes most clearly with any of that patient's labels."""
    if not len(used):
        return np.zeros(0, np.int64)
    patients = train.table["patient"].to_numpy()
    classes = train.labels[:, :, None] == np.arange(1, train.labels.max() + 1)
    outcomes = np.zeros((patients.max() + 1, classes[0].size))
    np.maximum.at(outcomes, patients, classes.reshape(len(train), -1))
    keys, rows = np.unique(used, return_inverse=True)
    writers, columns = np.unique(users, return_inverse=True)
    outcomes = outcomes[writers] - outcomes[writers].mean(axis=0)
    has = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    counts = has.sum(axis=1)
    variances = np.outer(counts * (1 - counts / len(writers)), outcomes.var(axis=0)) + 1
    evidence = ((has @ outcomes) ** 2 / variances).max(axis=1, initial=0)
    return keys[np.argsort(-evidence, kind="stable")[:CUES]]
