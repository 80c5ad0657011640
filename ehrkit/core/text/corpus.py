"""A snapshot's notes as flat integer arrays on disk, tokenised once and memory-mapped."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ehrkit.core.base.progress import progress
from ehrkit.core.base.resources import current_resources
from ehrkit.core.examples.examples import Examples
from ehrkit.core.text.ragged import Ragged, offsets_of, slices_within
from ehrkit.core.text.tokeniser import Tokenised, positions, tokenise

_BATCH_BYTES = 16 * 2**20
_MEMORY_PER_BYTE = 32
_MOST_WORKERS = 4
_BLOCK_TOKENS = 4_000_000


class Corpus:
    """Every note of a snapshot, indexed by `note`.

    Its word ids depend on test notes too. A model sees words only through a `WordVocabulary`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        tokens = mapped(folder / "tokens", np.int32)
        self.sentences = Ragged(tokens, mapped(folder / "sentence-offsets", np.int64))
        """The tokens of each sentence."""
        self.first_sentences = mapped(folder / "note-offsets", np.int64)
        """Note `n` has the sentences from `first_sentences[n]` up to `first_sentences[n + 1]`."""
        self.notes = Ragged(tokens, self.sentences.offsets[self.first_sentences])
        """The tokens of each note."""

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """The corpus that holds these examples' notes, among those of the rest of their cohort."""
        snapshot = examples.snapshot
        return cls(snapshot.cached("corpus", partial(_build, snapshot.path("texts"))))

    def __len__(self) -> int:
        return len(self.first_sentences) - 1

    @cached_property
    def words(self) -> pl.Series:
        return pl.read_parquet(self.folder / "words.parquet", glob=False)["word"]

    def in_blocks(self, lists: Ragged) -> Iterator[Ragged]:
        """For lists of notes, the tokens of each list, a few million at a time."""
        sizes = np.diff(offsets_of(self.notes.lengths_of(lists.values))[lists.offsets])
        for block in slices_within(sizes, _BLOCK_TOKENS):
            part = lists.take(np.arange(block.start, block.stop))
            text = self.notes.take(part.values)
            yield Ragged(text.values, text.offsets[part.offsets])


def mapped(path: Path, dtype: type[np.integer]) -> np.ndarray:
    if not path.stat().st_size:
        return np.empty(0, dtype)
    return np.asarray(np.memmap(path, dtype, mode="r"))


def _build(texts: Path, folder: Path) -> None:
    words = pl.Series("word", [], pl.String)
    token_count = sentence_count = 0
    resources = current_resources()
    workers, batch_bytes = min(resources.thread_count, _MOST_WORKERS), _BATCH_BYTES
    if resources.memory:  # A fifth of it: a model's libraries are loaded by now.
        batch_bytes = min(batch_bytes, resources.memory // 5 // workers // _MEMORY_PER_BYTE)
    with (
        progress("Tokenising notes", pq.read_metadata(texts).num_rows) as advance,
        (folder / "tokens").open("wb") as tokens,
        (folder / "sentence-offsets").open("wb") as sentence_offsets,
        (folder / "note-offsets").open("wb") as note_offsets,
    ):
        for offsets in (sentence_offsets, note_offsets):
            np.zeros(1, np.int64).tofile(offsets)
        for part in _tokenise_all(text_batches(texts, batch_bytes), workers):
            ids = positions(part.words, words, missing=-1)
            new = ids < 0
            ids[new] = len(words) + np.arange(new.sum())
            words = pl.concat([words, part.words.filter(new)])
            ids.take(part.tokens).tofile(tokens)
            (token_count + part.sentence_lengths.cumsum()).tofile(sentence_offsets)
            (sentence_count + part.text_lengths.cumsum()).tofile(note_offsets)
            token_count += len(part.tokens)
            sentence_count += len(part.sentence_lengths)
            advance(len(part.text_lengths))
    words.to_frame().write_parquet(folder / "words.parquet")


def text_batches(texts: Path, least_bytes: int) -> Iterator[pl.Series]:
    waiting, size = [], 0
    with pq.ParquetFile(texts, buffer_size=2**20, pre_buffer=False) as source:
        for batch in source.iter_batches(256, columns=["text"], use_threads=False):
            waiting.append(batch["text"])
            size += batch.nbytes
            if size >= least_bytes:
                yield pl.Series(pa.chunked_array(waiting))
                waiting, size = [], 0
    if waiting:
        yield pl.Series(pa.chunked_array(waiting))


def _tokenise_all(batches: Iterator[pl.Series], workers: int) -> Iterator[Tokenised]:
    """In order, and with only as many batches in memory as there are workers."""
    with ThreadPoolExecutor(workers) as pool:
        running = [pool.submit(tokenise, batch) for batch in islice(batches, workers)]
        for batch in batches:
            finished = running.pop(0).result()
            running.append(pool.submit(tokenise, batch))
            yield finished
        yield from (future.result() for future in running)
