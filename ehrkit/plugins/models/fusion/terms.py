"""Notes as bags of terms: words and pairs of words, told apart from their denials."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Coverage, Examples, FitContext, Targets
from ehrkit.features import Channel
from ehrkit.text import (
    DENIAL_OR_RELATIVE,
    UNKNOWN,
    Corpus,
    Ragged,
    WordVocabulary,
    distinct_notes,
    positions,
    ranges,
    sample_notes,
    slices_within,
)

_MOST_TERMS = 100_000
_CUES = 128
_SAMPLED_TOKENS = 6_000_000
_BLOCK_TOKENS = 1_000_000
_PATIENTS_FOR_A_WORD, _PATIENTS_FOR_A_PAIR = 2, 5
_NEGATES = rf"^(?:{DENIAL_OR_RELATIVE}|not|negative|fhx?)$"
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


class Terms(Channel):
    """The modality `notes`. As a `Channel` it offers only the cues: the most predictive words."""

    reads = "notes"
    targets: Targets
    vocabulary: WordVocabulary
    table: pl.DataFrame
    """A row per term, by ascending `key`, with its `name` and whether it `is_cue`."""

    @property
    def labels(self) -> pl.DataFrame:
        return self.table.filter("is_cue").select("name", description=pl.lit(None, pl.String))

    def fit(self, train: Examples, context: FitContext) -> None:
        self.vocabulary = WordVocabulary.learn(train, context)
        keys, patients = self._uses(train, sample_notes(train, _SAMPLED_TOKENS, context.seed))
        distinct, counts = np.unique(keys, return_counts=True)
        common = counts >= np.where(
            distinct < self._stride, _PATIENTS_FOR_A_WORD, _PATIENTS_FOR_A_PAIR
        )
        kept = np.sort(distinct[common][np.argsort(-counts[common], kind="stable")[:_MOST_TERMS]])
        words = keys < self._stride
        self.table = pl.DataFrame({"key": kept})
        is_cue = np.isin(kept, _cues(keys[words], patients[words], train, self.targets))
        self.table = self.table.with_columns(name=self._names(), is_cue=is_cue)

    def _uses(self, train: Examples, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each distinct pair of a key and a patient in these notes."""
        written = train.timeline("notes").select("note", "patient").collect()
        patient_of = np.zeros(len(Corpus.of(train)), np.int64)
        patient_of[written["note"].to_numpy()] = written["patient"].to_numpy()
        base, found = patient_of.max(initial=0) + 1, [np.zeros(0, np.int64)]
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
        corpus = Corpus.of(examples)
        ids = self.vocabulary.lookup(corpus).astype(np.int64)
        negates = corpus.words.str.contains(_NEGATES).to_numpy()
        lengths = corpus.notes.lengths_of(notes)
        for block in slices_within(lengths, _BLOCK_TOKENS):
            first, stop = (corpus.first_sentences[notes[block] + step] for step in (0, 1))
            sentences = corpus.sentences.take(ranges(first, stop - first))
            place = np.arange(len(sentences.values))
            start = np.repeat(sentences.offsets[:-1], sentences.lengths)
            trigger = np.maximum.accumulate(np.where(negates[sentences.values], place, -1))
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

    def featured(self, examples: Examples) -> pl.LazyFrame:
        notes = distinct_notes(examples)
        found = self.counts(examples, notes, only=pl.col("is_cue")).tocoo()
        held = pl.LazyFrame({"note": notes[found.row], "feature": found.col})
        return examples.timeline("notes").join(held, on="note")

    def coverage(self, examples: Examples) -> Coverage:
        return self.vocabulary.coverage(examples)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        self.table.write_parquet(folder / "terms.parquet")

    def load(self, folder: Path) -> None:
        self.vocabulary = WordVocabulary.load(folder)
        self.table = pl.read_parquet(folder / "terms.parquet", glob=False)


def _rows_of(keys: np.ndarray, among: pl.Series) -> np.ndarray:
    return positions(pl.Series(keys.ravel()), among, missing=UNKNOWN).reshape(keys.shape)


def _distinct(values: np.ndarray) -> np.ndarray:
    """By sorting, which for millions is far quicker than the hash table of `np.unique`."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _cues(used: np.ndarray, users: np.ndarray, train: Examples, targets: Targets) -> np.ndarray:
    """The keys whose use by a patient has the highest score test with any of the outcomes."""
    if not len(used):
        return np.zeros(0, np.int64)
    patients = train.table["patient"].to_numpy()
    outcomes = np.zeros((patients.max() + 1, targets.width))
    np.fmax.at(outcomes, patients, targets.outcomes(train.labels))
    keys, rows = np.unique(used, return_inverse=True)
    writers, columns = np.unique(users, return_inverse=True)
    outcomes = outcomes[writers] - outcomes[writers].mean(axis=0)
    has = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    counts = has.sum(axis=1)
    variances = np.outer(counts * (1 - counts / len(writers)), outcomes.var(axis=0)) + 1
    statistic = ((has @ outcomes) ** 2 / variances).max(axis=1, initial=0)
    return keys[np.argsort(-statistic, kind="stable")[:_CUES]]
