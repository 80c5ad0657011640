"""The status of every token of a corpus, for the models that count words."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from ehrkit.core.base.progress import progress
from ehrkit.core.examples.examples import Examples
from ehrkit.core.text.context.masks import latest, previous
from ehrkit.core.text.context.mentions import BATCH_BYTES, statuses
from ehrkit.core.text.context.words import Gap, read_words
from ehrkit.core.text.corpus import Corpus, mapped, text_batches
from ehrkit.core.text.ragged import Ragged, offsets_of
from ehrkit.core.text.tokeniser import cut, redact, text_bytes, tokenise


def token_statuses(examples: Examples) -> Ragged:
    """A `Status` for each token of `Corpus.notes`, as `mentions` would give it to that word."""
    corpus, snapshot = Corpus.of(examples), examples.snapshot
    folder = snapshot.cached("statuses", partial(_build, snapshot.path("texts"), corpus))
    return Ragged(mapped(folder / "statuses", np.uint8), corpus.notes.offsets)


def _build(texts: Path, corpus: Corpus, folder: Path) -> None:
    done, lengths = 0, corpus.notes.lengths
    with (
        progress("Reading notes for negation", len(corpus)) as advance,
        (folder / "statuses").open("wb") as file,
    ):
        for batch in text_batches(texts, BATCH_BYTES):
            _by_token(redact(batch), lengths[done : done + len(batch)]).tofile(file)
            done += len(batch)
            advance(len(batch))


def _by_token(texts: pl.Series, lengths: np.ndarray) -> np.ndarray:
    """Cut the texts where the status changes, and count the tokens of each stretch."""
    words = read_words(texts)
    if not len(words):
        return np.zeros(lengths.sum(), np.uint8)
    every = np.arange(len(words))
    status, mark = statuses(words, every, every), words.matching(r"\W")
    opens = previous(words.gap == Gap.END, True)
    # No cut falls inside a token such as `p.o.` or `doesn't`.
    may_cut = previous(words.gap >= Gap.SPACE) | (words.end - words.start > 1) & (
        previous(mark) | previous(words.gap == Gap.HYPHEN)
    )
    possible = np.flatnonzero(opens | may_cut & ~mark)
    cuts = possible[opens[possible] | (status[possible] != previous(status[possible]))]

    offsets, content = text_bytes(texts)
    characters = np.flatnonzero(content & 0xC0 != 0x80)
    text = words.text[cuts]
    places = characters[characters.searchsorted(offsets)[text] + words.start[cuts]]
    places = np.where(opens[cuts], offsets[text], places)
    distinct, stretches = cut(content, np.append(places, len(content)))
    read = tokenise(distinct)
    counts = np.diff(offsets_of(read.sentence_lengths)[offsets_of(read.text_lengths)])[stretches]
    # Counting starts afresh in each text, so that an odd character cannot shift the next text.
    before = offsets_of(counts)[:-1]
    within = np.minimum(before - before[latest(opens[cuts])], lengths[text])
    starts = np.concatenate([[0], offsets_of(lengths)[text] + within, [lengths.sum()]])
    return np.repeat(np.append(np.uint8(0), status[cuts]), np.diff(starts))
