"""The one tokeniser and sentence splitter.

Text repeats itself, so it is first cut at white space, which is cheap, and the regular expression
then reads each distinct piece once.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ehrkit.core.text.ragged import Ragged, offsets_of, ranges

REDACTED = "___"
"""The token for a de-identified span: MIMIC-IV's own mark, and MIMIC-III's `[** ... **]`."""

LONGEST_SENTENCE = 64
"""A sentence of more tokens continues as the next one."""

_REDACTION = r"\[\*\*[^\[\]]*\*\*\]"
# Chinese and Japanese are written without spaces, so each of their characters is a token.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}--{UNSPACED}]"
_ABBREVIATION = r"(?:dr|mr|mrs|vs|e\.g|i\.e|p\.o|[bt]\.i\.d)\."
_WORD = rf"{_LETTER}+(?:\.[0-9]{_LETTER}*|'{_LETTER}+)*"
_SENTENCE_END = r"""[.!?]["')\]]*(?:\s|$)|[\n\r。]"""
_TOKEN = rf"{_ABBREVIATION}|{_WORD}|[{UNSPACED}]|___+|{_SENTENCE_END}"
_END = -1


class Tokenised(NamedTuple):
    words: pl.Series
    """Each distinct token, once."""
    tokens: np.ndarray
    """Indices into `words`, in reading order."""
    sentence_lengths: np.ndarray
    """In tokens; never zero."""
    text_lengths: np.ndarray
    """In sentences; zero for a text without a word."""


def tokenise(texts: pl.Series) -> Tokenised:
    """Split texts into sentences of lower-case tokens. Punctuation is dropped."""
    distinct, pieces = _cut_at_spaces(redact(texts))
    words, expansions = _read_pieces(distinct)
    marked = _expand_pieces(pieces, expansions)

    is_end = marked.values == _END
    ends = np.flatnonzero(is_end)
    # From here on, positions count words alone.
    text_offsets = marked.offsets - np.searchsorted(ends, marked.offsets)
    breaks = _merge(ends - np.arange(len(ends)), text_offsets)
    sentence_offsets = _wrap(breaks)
    return Tokenised(
        words,
        marked.values[~is_end],
        np.diff(sentence_offsets),
        np.diff(np.searchsorted(sentence_offsets, text_offsets)),
    )


def redact(texts: pl.Series) -> pl.Series:
    return texts.fill_null("").str.replace_all(_REDACTION, f" {REDACTED} ")


def normalise(text: pl.Series) -> pl.Series:
    """The form in which words are compared: lower case, composed accents, plain apostrophes."""
    composed = text.str.normalize("NFKC").str.to_lowercase()
    return composed.str.replace_all("\N{RIGHT SINGLE QUOTATION MARK}", "'", literal=True)


def _cut_at_spaces(texts: pl.Series) -> tuple[pl.Series, Ragged]:
    """The distinct pieces, each with its trailing white space, and every text as a list of them."""
    text_offsets, content = text_bytes(texts)
    space = content <= ord(" ")
    begins = np.zeros(len(space) + 1, bool)
    np.greater(space[:-1], space[1:], out=begins[1:-1])
    begins[text_offsets] = True
    offsets = np.flatnonzero(begins)
    distinct, pieces = cut(content, offsets)
    return distinct, Ragged(pieces, offsets.searchsorted(text_offsets))


def text_bytes(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Where each text begins, and all their UTF-8 bytes."""
    return _raw(texts.rechunk().to_arrow().cast(pa.large_string()))


def cut(content: np.ndarray, offsets: np.ndarray) -> tuple[pl.Series, np.ndarray]:
    """The distinct pieces between these offsets, and which of them each piece is."""
    # New offsets into the same bytes: nothing is copied.
    pieces = pa.LargeStringArray.from_buffers(
        len(offsets) - 1, *map(pa.py_buffer, (offsets, content))
    )
    coded = pieces.dictionary_encode()
    return pl.Series(coded.dictionary), coded.indices.to_numpy()


def _read_pieces(pieces: pl.Series) -> tuple[pl.Series, Ragged]:
    """The distinct words, and each piece as a list of words and sentence ends."""
    found = normalise(pieces).str.extract_all(_TOKEN).rechunk().to_arrow()
    coded = found.flatten().dictionary_encode()
    marks = pl.Series(coded.dictionary).str.replace("^_+$", REDACTED)
    is_end = marks.str.contains(rf"^(?:{_SENTENCE_END})")
    words = marks.filter(~is_end).unique(maintain_order=True)
    ids = positions(marks, words, missing=_END)
    lengths = found.value_lengths().to_numpy()
    return words, Ragged(ids[coded.indices.to_numpy()], offsets_of(lengths))


def _expand_pieces(pieces: Ragged, expansions: Ragged) -> Ragged:
    """Every text as a list of words and sentence ends.

    Each piece's list is handed to Arrow as a string of bytes, which it copies far more quickly.
    """
    size = expansions.values.itemsize
    buffers = [None, pa.py_buffer(expansions.offsets * size), pa.py_buffer(expansions.values)]
    strings = pa.Array.from_buffers(pa.large_binary(), len(expansions.offsets) - 1, buffers)
    offsets, content = _raw(strings.take(pieces.values))
    return Ragged(content.view(expansions.values.dtype), offsets[pieces.offsets] // size)


def _raw(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and bytes of a large string array, not copied."""
    _, offset_buffer, content = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    return offsets, np.frombuffer(content, np.uint8, offsets[-1])


def positions(words: pl.Series, among: pl.Series, missing: int) -> np.ndarray:
    """The index of each word in a list of distinct ones."""
    index = among.to_frame("word").with_row_index()
    found = words.to_frame("word").join(index, on="word", how="left", maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(missing).to_numpy(writable=True)


def _merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distinct values of two ascending arrays."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[np.diff(both, prepend=-1) > 0]


def _wrap(offsets: np.ndarray) -> np.ndarray:
    """Add a break after every `LONGEST_SENTENCE` tokens of a longer sentence."""
    parts = -(-np.diff(offsets) // LONGEST_SENTENCE)
    steps = ranges(np.zeros_like(parts), parts) * LONGEST_SENTENCE
    return np.append(np.repeat(offsets[:-1], parts) + steps, offsets[-1])
