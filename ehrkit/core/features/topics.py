"""Notes as shares of topics, learned from the training notes."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.progress import progress
from ehrkit.core.base.sections import MIN_PATIENTS, Section, Table
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features import topics_lda
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.vocabulary import WordVocabulary, distinct_notes, sample_notes, singletons

_MOST_WORDS = 20_000
_WORDS_SHOWN = 5


class Topics:
    """An LDA model. `len()` is the number of topics: zero if there was no text to learn from."""

    vocabulary: WordVocabulary
    """Every word that the training notes share. Topics use some of them."""
    topic_words: np.ndarray
    """(topics, words of `_topical`)."""

    def __init__(self, options: TopicOptions) -> None:
        self.options = options

    def __len__(self) -> int:
        return len(self.topic_words)

    def fit(self, train: Examples, context: FitContext) -> Self:
        settings = (self.options.model_dump(), context.seed)
        learn = partial(self._learn, train, context)
        self.load(context.cached("topics", settings, learn, learned_from=train))
        notes = distinct_notes(train)
        if len(self) and len(sample_notes(train, self.options.sample, context.seed)) < len(notes):
            context.remark(
                f"Topics were learned from a random sample of about {self.options.sample:,} "
                "tokens of the training notes (-o topics.sample), and applied to every note."
            )
        return self

    def _learn(self, train: Examples, context: FitContext, folder: Path) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        word = pl.col("word")
        topical = word.str.contains(r"\p{L}") & ~word.is_in(sorted(ENGLISH_STOP_WORDS))
        table = WordVocabulary.learn(train, context).table
        self.vocabulary = WordVocabulary(
            table.with_columns(topical=topical & (topical.cum_sum() <= _MOST_WORDS))
        )
        notes = singletons(sample_notes(train, self.options.sample, context.seed))
        parts = self._topical.count_blocks(Corpus.of(train), notes)
        filled = [part[np.diff(part.indptr) > 0] for part in parts if part.nnz]
        if filled:
            counts = sparse.vstack(filled, format="csr")
            self.topic_words = topics_lda.train(counts, self.options, context.seed)
        else:
            self.topic_words = np.zeros((0, len(self._topical)), np.float32)
        self.save(folder)

    @property
    def _topical(self) -> WordVocabulary:
        return WordVocabulary(self.vocabulary.table.filter("topical"))

    def shares(self, examples: Examples) -> np.ndarray:
        """(the snapshot's notes, topics), memory-mapped: index it by `note`.

        A row adds up to one, or is zero for a note without any word that the topics use.
        """
        corpus = Corpus.of(examples)
        if not len(self) or not len(corpus):
            return np.zeros((len(corpus), len(self)), np.float32)
        model = hashlib.sha256(self.topic_words.tobytes())
        model.update(self._topical.words.str.join(" ").item().encode())
        name = f"topic-shares-{model.hexdigest()[:20]}"
        folder = examples.snapshot.cached(name, partial(self._infer, corpus))
        return np.asarray(np.memmap(folder / "shares", np.float32, "r")).reshape(-1, len(self))

    def _infer(self, corpus: Corpus, folder: Path) -> None:
        with (
            (folder / "shares").open("wb") as file,
            progress("Finding each note's topics", len(corpus)) as advance,
        ):
            for counts in self._topical.count_blocks(corpus, singletons(np.arange(len(corpus)))):
                topics_lda.infer(counts, self.topic_words).tofile(file)
                advance(counts.shape[0])

    def average_shares(self, examples: Examples) -> np.ndarray:
        """Each topic's mean share of these examples' notes, leaving out those without a topic."""
        shares = self.shares(examples)
        chosen = np.isin(np.arange(len(shares)), distinct_notes(examples))
        sums = shares.sum(axis=0, dtype=float, where=chosen[:, None])
        return (sums / max(sums.sum().round(), 1)).astype(np.float32)

    def top_words(self) -> list[list[str]]:
        """Each topic's five likeliest words, of those that a report may show."""
        shown = np.flatnonzero(self._topical.reportable)
        words = self._topical.words.to_numpy()[shown]
        likeliest = np.argsort(-self.topic_words[:, shown], kind="stable")[:, :_WORDS_SHOWN]
        # Every word has a little weight in every topic; that floor says nothing.
        floors = self.topic_words.min(axis=1, initial=1)
        return [
            words[best[weights[shown[best]] > floor]].tolist()
            for weights, best, floor in zip(self.topic_words, likeliest, floors, strict=True)
        ]

    def coverage(self, examples: Examples) -> Coverage:
        return self.vocabulary.coverage(examples)

    def sections(self, train: Examples) -> list[Section]:
        if not len(self):
            return []
        means, words = self.average_shares(train), self.top_words()
        table = Table(
            columns=["Topic", "Share of training notes", "Likeliest words"],
            rows=[
                [int(topic), float(means[topic]), ", ".join(words[topic])]
                for topic in np.argsort(-means, kind="stable")
            ],
        )
        text = f"Only words that at least {MIN_PATIENTS} training patients have are shown."
        return [Section(title="Topics in the notes", text=text, blocks=[table])]

    def redact(self, rare: np.ndarray) -> None:
        """Forget the rare words. The `rare` topics, each a digest of a few records, go blank."""
        floor = self.topic_words.min()
        self.topic_words = self.topic_words[:, self._topical.reportable]
        self.topic_words[rare] = floor
        self.vocabulary = self.vocabulary.redacted()

    def save(self, folder: Path) -> None:
        """Write the sub-folder `topics`."""
        (folder / "topics").mkdir()
        self.vocabulary.save(folder / "topics")
        np.save(folder / "topics" / "topic-words.npy", self.topic_words)

    def load(self, folder: Path) -> Self:
        self.vocabulary = WordVocabulary.load(folder / "topics")
        self.topic_words = np.load(folder / "topics" / "topic-words.npy")
        return self
