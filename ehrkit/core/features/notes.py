"""Examples as the words of their notes, for the hierarchical networks."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sections import Section, Table
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.notes_arrays import Notes
from ehrkit.core.features.notes_options import NoteOptions
from ehrkit.core.models.model import Coverage, FitContext
from ehrkit.core.models.redaction import require_some
from ehrkit.core.text.corpus import Corpus
from ehrkit.core.text.ragged import offsets_of
from ehrkit.core.text.segmentation import segment
from ehrkit.core.text.vocabulary import WordVocabulary, notes_by_example
from ehrkit.core.text.word_vectors import learn_vectors, read_vectors, standardise


class NoteFeatures:
    vocabulary: WordVocabulary
    """Word `i` has the id `i + 1`, and 0 stands for any other."""
    dimensions: int
    vectors: np.ndarray
    """A first vector per id. Only `fit` sets it: a trained network holds its own."""

    def __init__(self, options: NoteOptions, span: str) -> None:
        self.options = options
        self.span = span
        """The longest time that a group of notes covers, `none` or `all`. `fit` settles `auto`."""

    def fit(self, train: Examples, context: FitContext) -> Self:
        if self.span == "auto":
            self.span = context.note_span
        self.vocabulary = WordVocabulary.learn(train, context)
        if not len(self.vocabulary):
            raise EhrkitError(
                "No word occurs in the notes of two training patients, so there is no text to "
                "learn from. Choose a source or task with more notes, or a model that reads codes."
            )
        vectors = standardise(self._first_vectors(train, context), self.vocabulary, context.seed)
        self.vectors = np.pad(vectors, ((1, 0), (0, 0)))
        self.dimensions = vectors.shape[1]
        self.remark_on(train, context)
        return self

    def _first_vectors(self, train: Examples, context: FitContext) -> np.ndarray:
        if self.options.word_vectors is None:
            settings = (self.options.dimensions, context.seed)
            learn = partial(self._learn, train, *settings)
            folder = context.cached("word-vectors", settings, learn, learned_from=train)
            return np.load(folder / "vectors.npy")
        vectors = read_vectors(self.options.word_vectors.expanduser(), self.vocabulary)
        known = (~np.isnan(vectors[:, 0])).sum()
        context.remark(
            f"The file of word vectors has {known:,} of the {len(vectors):,} words in use; "
            "any others start from random vectors."
        )
        return vectors

    def _learn(self, train: Examples, dimensions: int, seed: int, folder: Path) -> None:
        np.save(folder / "vectors.npy", learn_vectors(train, self.vocabulary, dimensions, seed))

    def remark_on(self, train: Examples, context: FitContext) -> None:
        """Tell the user of text that is cut, and of examples without any."""
        read = self.transform(train).tokens_per_example
        if cut := _token_count(train) - read.sum():
            context.remark(
                f"{cut:,} tokens ({cut / (cut + read.sum()):.1%}) of the training text were cut: "
                f"each example keeps its latest {self.options.max_tokens:,} (-o max_tokens)."
            )
        if empty := (read == 0).sum():
            context.remark(
                f"{empty:,} of {len(read):,} training examples have no note text. "
                "A model that reads only notes gives all such examples the same score."
            )

    def transform(self, examples: Examples) -> Notes:
        corpus = Corpus.of(examples)
        time = pl.coalesce("time", "known_at").dt.epoch("us").alias("time")
        # Nothing says that an undated note is recent, so it is read first and cut first.
        listed = examples.notes().select("row", time, "note").sort("row", "time", "note").collect()
        first, count = self._latest_sentences(corpus, listed)
        listed = listed.with_columns(first=first, count=count).filter(pl.col("count") > 0)
        starts = np.flatnonzero(self._begins_group(listed))
        return Notes(
            corpus=corpus.sentences,
            word_ids=self.vocabulary.lookup(corpus) + 1,
            notes=listed.select("note", "first", "count").to_numpy(order="c"),
            group_offsets=np.append(starts, len(listed)),
            example_offsets=listed["row"].to_numpy()[starts].searchsorted(range(len(examples) + 1)),
        )

    def _latest_sentences(
        self, corpus: Corpus, listed: pl.DataFrame
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first sentence of each note that fits its example's budget, and how many do."""
        rows, notes = listed["row"].to_numpy(), listed["note"].to_numpy()
        read = offsets_of(corpus.notes.lengths_of(notes))
        later = read[rows.searchsorted(rows, side="right")] - read[1:]
        earliest_token = corpus.notes.offsets[notes + 1] - (self.options.max_tokens - later)
        start, stop = corpus.first_sentences[notes], corpus.first_sentences[notes + 1]
        first = corpus.sentences.offsets.searchsorted(earliest_token).clip(start, stop)
        return first, stop - first

    def _begins_group(self, listed: pl.DataFrame) -> np.ndarray:
        rows = listed["row"].to_numpy()
        if self.span == "all":
            return np.diff(rows, prepend=-1) != 0
        begins = np.ones(len(rows), bool)
        if self.span != "none":
            dated = listed["time"].is_not_null().to_numpy()
            limit = parse_duration(self.span) // timedelta(microseconds=1)
            begins[dated] = segment(rows[dated], listed["time"].drop_nulls().to_numpy(), limit)
        return begins

    def coverage(self, examples: Examples) -> dict[str, Coverage]:
        return {"words": self.vocabulary.coverage(examples)}

    def sections(self, train: Examples) -> list[Section]:
        notes = self.transform(train)
        read = notes.tokens_per_example
        rows: list[list[str | int | float | None]] = [
            ["Examples", len(notes)],
            ["Examples without note text", int((read == 0).sum())],
            ["Notes", len(notes.notes)],
            [f"Groups of notes (span {self.span})", int(notes.groups_per_example.sum())],
            ["Sentences", int(notes.sentences_per_group.sum())],
            ["Tokens read", int(read.sum())],
            ["Share of tokens cut", f"{1 - read.sum() / _token_count(train):.1%}"],
            ["Words in the vocabulary", len(self.vocabulary)],
        ]
        table = Table(columns=["In training", "Count"], rows=rows)
        return [Section(title="Text read", blocks=[table])]

    def redact(self, train: Examples) -> np.ndarray:
        """As `Model.redact`. It returns the former ids that stay, that of any other word first."""
        kept = np.flatnonzero(self.vocabulary.reportable)
        require_some(len(kept), "word")
        self.vocabulary = self.vocabulary.redacted()
        return np.append(0, kept + 1)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        settings = {"span": self.span, "dimensions": self.dimensions}
        (folder / "notes.json").write_text(json.dumps(settings))

    def load(self, folder: Path) -> Self:
        self.vocabulary = WordVocabulary.load(folder)
        settings = json.loads((folder / "notes.json").read_text())
        self.span, self.dimensions = settings["span"], settings["dimensions"]
        return self


def _token_count(examples: Examples) -> int:
    notes = notes_by_example(examples).values
    return int(Corpus.of(examples).notes.lengths_of(notes).sum())
