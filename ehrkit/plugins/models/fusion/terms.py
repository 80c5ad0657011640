"""Notes as bags of terms: each word, and a second term for it where it is negated."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Coverage, Examples, FitContext, text
from ehrkit.features import Channel
from ehrkit.text import UNKNOWN, Corpus, Status, WordVocabulary

_BLOCK_TOKENS = 1_000_000


class Tokens(NamedTuple):
    notes: np.ndarray
    sentences: text.Ragged
    """Each token as the corpus numbers it."""
    owners: np.ndarray
    """Each token's position in `notes`."""
    terms: np.ndarray
    """Each token's position in `Terms.names`, or `UNKNOWN`."""


class Terms(Channel):
    """The modality `notes`. As a `Channel` it has one feature, which any note has."""

    reads = "notes"
    vocabulary: WordVocabulary

    @property
    def names(self) -> pl.Series:
        return pl.concat([self.vocabulary.words, "(not) " + self.vocabulary.words]).alias("name")

    @property
    def table(self) -> pl.DataFrame:
        return self.names.to_frame()

    @property
    def labels(self) -> pl.DataFrame:
        return pl.DataFrame({"name": ["any note"], "description": [""]}).head(len(self.vocabulary))

    def fit(self, train: Examples, context: FitContext) -> None:
        self.vocabulary = WordVocabulary.learn(train, context)

    def tokens(self, examples: Examples, notes: np.ndarray) -> Iterator[Tokens]:
        """Some notes at a time."""
        corpus = Corpus.of(examples)
        ids = self.vocabulary.lookup(corpus)
        lengths = corpus.notes.lengths_of(notes)
        for block in text.slices_within(lengths, _BLOCK_TOKENS):
            first, stop = (corpus.first_sentences[notes[block] + step] for step in (0, 1))
            sentences = corpus.sentences.take(text.ranges(first, stop - first))
            terms = ids[sentences.values]
            negated = self._negated(examples, notes[block], sentences)
            terms[negated & (terms != UNKNOWN)] += len(self.vocabulary)
            owners = np.repeat(np.arange(len(first), dtype=np.int32), lengths[block])
            yield Tokens(notes[block], sentences, owners, terms)

    def _negated(self, examples: Examples, notes: np.ndarray, sentences: text.Ragged) -> np.ndarray:
        """The tokens of these notes that are no finding in the patient, not even a possible one."""
        status = text.token_statuses(examples).take(notes).values
        return (status != Status.AFFIRMED) & (status != Status.UNCERTAIN)

    def counts(self, examples: Examples, notes: np.ndarray) -> Any:
        """A sparse matrix of shape (notes, terms)."""
        width = 2 * len(self.vocabulary)
        blocks = [sparse.csr_array((0, width), dtype=np.float32)]
        for block, _, owners, terms in self.tokens(examples, notes):
            # A denied word still says what the note is about, so it also counts as itself.
            both = terms >= len(self.vocabulary)
            owners = np.append(owners, owners[both])
            terms = np.append(terms, terms[both] - len(self.vocabulary))
            known = terms != UNKNOWN
            cells = np.ones(known.sum(), np.float32), (owners[known], terms[known])
            blocks.append(sparse.csr_array(cells, (len(block), width)))
        return sparse.vstack(blocks, format="csr")

    def featured(self, examples: Examples) -> pl.LazyFrame:
        return examples.timeline("notes").with_columns(feature=pl.lit(0, pl.Int32))

    def coverage(self, examples: Examples) -> Coverage:
        return self.vocabulary.coverage(examples)

    def redact(self, train: Examples) -> np.ndarray:
        self.vocabulary = self.vocabulary.redacted()
        return np.ones(len(self.labels), bool)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)

    def load(self, folder: Path) -> None:
        self.vocabulary = WordVocabulary.load(folder)
