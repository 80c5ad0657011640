"""Notes as bags of terms: each word, and a second term for it where it is negated."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import Coverage, Examples, FitContext, Targets, text
from ehrkit.features import Channel
from ehrkit.text import UNKNOWN, Corpus, Status, WordVocabulary

_CUES = 128
_SAMPLED_TOKENS, _BLOCK_TOKENS = 6_000_000, 1_000_000


class Tokens(NamedTuple):
    notes: np.ndarray
    sentences: text.Ragged
    """Each token as the corpus numbers it."""
    owners: np.ndarray
    """Each token's position in `notes`."""
    terms: np.ndarray
    """Each token's position in `Terms.names`, or `UNKNOWN`."""


class Terms(Channel):
    """The modality `notes`. As a `Channel` it offers only the cues: the most predictive terms."""

    reads = "notes"
    vocabulary: WordVocabulary
    table: pl.DataFrame
    """A row per term, with its `name` and whether it `is_cue`."""

    def __init__(self, targets: Targets) -> None:
        self.targets = targets

    @property
    def names(self) -> pl.Series:
        return pl.concat([self.vocabulary.words, "(not) " + self.vocabulary.words]).alias("name")

    @property
    def labels(self) -> pl.DataFrame:
        return self.table.filter("is_cue").select("name", description=pl.lit(None, pl.String))

    def fit(self, train: Examples, context: FitContext) -> None:
        self.vocabulary = WordVocabulary.learn(train, context)
        statistics = self._score_tests(train, context.seed) if len(self.vocabulary) else np.zeros(0)
        ranks = np.argsort(-statistics, kind="stable").argsort()
        self.table = self.names.to_frame().with_columns(is_cue=ranks < _CUES)

    def _score_tests(self, train: Examples, seed: int) -> np.ndarray:
        """Each term's largest association with any outcome, over the patients who have notes."""
        sampled = pl.col("note").is_in(text.sample_notes(train, _SAMPLED_TOKENS, seed))
        notes = train.timeline("notes").filter(sampled).select("note", "patient").collect()
        patients, owners = np.unique(notes["patient"], return_inverse=True)
        owns = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
        has = (owns @ self.counts(train, notes["note"].to_numpy())).sign()
        everyone = train.table["patient"].to_numpy()
        severity = self.targets.severity(train.labels)
        is_number = self.targets.kind == "regression"
        least = np.fmin.reduce(
            severity.astype(np.float64), axis=0, initial=np.inf if is_number else 0
        )
        outcomes = np.full((everyone.max() + 1, severity.shape[1]), least, np.float64)
        np.fmax.at(outcomes, everyone, severity)
        residuals = outcomes[patients] - outcomes[patients].mean(axis=0)
        if is_number:
            # The spread of a yes or no, which the 1 below assumes.
            residuals /= np.maximum(2 * residuals.std(axis=0), 1e-12)
        users = has.sum(axis=0)
        # The 1 keeps a term that two or three patients have from looking convincing.
        variances = np.outer(users * (1 - users / len(patients)), residuals.var(axis=0)) + 1
        return ((has.T @ residuals) ** 2 / variances).max(axis=1)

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

    def counts(self, examples: Examples, notes: np.ndarray, kept: Any = slice(None)) -> Any:
        """A sparse matrix of shape (notes, terms), or of the terms under the mask `kept`."""
        width = 2 * len(self.vocabulary)
        blocks = [sparse.csr_array((0, width), dtype=np.float32)[:, kept]]
        for block, _, owners, terms in self.tokens(examples, notes):
            # A denied word still says what the note is about, so it also counts as itself.
            both = terms >= len(self.vocabulary)
            owners = np.append(owners, owners[both])
            terms = np.append(terms, terms[both] - len(self.vocabulary))
            known = terms != UNKNOWN
            cells = np.ones(known.sum(), np.float32), (owners[known], terms[known])
            blocks.append(sparse.csr_array(cells, (len(block), width))[:, kept])
        return sparse.vstack(blocks, format="csr")

    def featured(self, examples: Examples) -> pl.LazyFrame:
        notes = text.distinct_notes(examples)
        found = self.counts(examples, notes, self.table["is_cue"].to_numpy()).tocoo()
        held = pl.LazyFrame({"note": notes[found.row], "feature": found.col})
        return examples.timeline("notes").join(held, on="note")

    def coverage(self, examples: Examples) -> Coverage:
        return self.vocabulary.coverage(examples)

    def redact(self, train: Examples) -> np.ndarray:
        cues, common = self.table["is_cue"].to_numpy(), np.tile(self.vocabulary.reportable, 2)
        kept = self.is_common(train) & common[cues]
        is_cue = np.zeros(len(cues), bool)
        is_cue[cues] = kept
        self.table = self.table.with_columns(is_cue=is_cue).filter(common)
        self.vocabulary = self.vocabulary.redacted()
        return kept

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        self.table.write_parquet(folder / "terms.parquet")

    def load(self, folder: Path) -> None:
        self.vocabulary = WordVocabulary.load(folder)
        self.table = pl.read_parquet(folder / "terms.parquet", glob=False)
