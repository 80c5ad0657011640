"""Texts as arrays of words, numbers and punctuation marks, each with its place and its spacing.

The tokeniser of the models drops punctuation and places, on which a mention's status depends.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa

from ehrkit.core.text.context.masks import previous
from ehrkit.core.text.ragged import ranges
from ehrkit.core.text.tokeniser import UNSPACED, cut, normalise, text_bytes


class Gap(IntEnum):
    """What stands between a word and the next."""

    NONE = 0
    HYPHEN = 1
    """Or an apostrophe, inside a word."""
    SPACE = 2
    WIDE = 3
    LINE = 4
    PARAGRAPH = 5
    END = 6


_SPACE, _JOINER, _MARK, _DIGIT, _LOWER, _UPPER = range(6)
_BLANK = r"\s\p{Cc}\p{Cf}_"
_JOINERS = r"\-'\u2010\u2011\u2019"
_NEWLINE = r"\r\n|[\n\r\x0b\x0c\x85\u2028\u2029]"


def _kinds(characters: pl.Series) -> np.ndarray:
    patterns = {
        _SPACE: f"[{_BLANK}]",
        _JOINER: f"[{_JOINERS}]",
        _DIGIT: r"\d",
        _UPPER: r"\p{Lu}",
        _LOWER: rf"[\p{{L}}\p{{M}}--{UNSPACED}]",
    }
    found = [characters.str.contains(pattern).to_numpy() for pattern in patterns.values()]
    return np.select(found, list(patterns), _MARK).astype(np.uint8)


_ASCII = _kinds(pl.Series([chr(code) for code in range(128)])).tobytes() + bytes(128)


@dataclass(frozen=True)
class Words:
    spellings: pl.Series
    """Each distinct word in lower case."""
    ids: np.ndarray
    """Indices into `spellings`, in reading order."""
    text: np.ndarray
    start: np.ndarray
    end: np.ndarray
    """In characters, from the start of the word's text."""
    gap: np.ndarray
    """The `Gap` after each word."""
    capital: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def matching(self, pattern: str) -> np.ndarray:
        found = self.spellings.str.contains(f"^(?:{pattern})$")
        return found.to_numpy().take(self.ids, mode="clip")

    def among(self, spellings: Collection[str]) -> np.ndarray:
        found = self.spellings.is_in(pl.Series(list(spellings)).implode())
        return found.to_numpy().take(self.ids, mode="clip")

    def take(self, kept: np.ndarray | slice) -> Self:
        arrays = {name: held[kept] for name, held in vars(self).items() if name != "spellings"}
        return replace(self, **arrays)


def read_words(texts: pl.Series, whole: Collection[str] | None = None) -> Words:
    """Cut texts wherever letters, digits and marks meet.

    Given `whole`, also cut `feverDenies`, which has lost a space, unless it is one of those words.
    """
    offsets, content = text_bytes(texts)
    kind, continuing = _byte_kinds(content)
    edge = np.zeros(len(kind) + 1, bool)
    edge[offsets] = True
    _settle_joiners(kind, content, edge)

    sort = np.minimum(kind, _LOWER)
    begins = (kind != _SPACE) & ((sort != previous(sort) if len(kind) else True) | (kind == _MARK))
    begins[continuing] = False
    begins = np.append(begins, True) | edge
    if whole is not None:
        begins[_lost_spaces(kind, content, begins, whole)] = True
    places = np.flatnonzero(begins)
    distinct, pieces = cut(content, places)

    # Only the blank start of a text makes a piece without a word.
    worded = kind[places[:-1]] != _SPACE
    text = np.repeat(np.arange(len(texts)), np.diff(places.searchsorted(offsets)))[worded]
    places, pieces = places[:-1][worded], pieces[worded]
    capital = kind[places] == _UPPER
    if len(continuing):
        places, offsets = (at - continuing.searchsorted(at) for at in (places, offsets))
    spellings, ids, lengths, gaps = _read_pieces(distinct)
    start, gap = places - offsets[text], gaps.take(pieces)
    gap[np.diff(text, append=-1) != 0] = Gap.END
    return Words(
        spellings,
        ids.astype(np.intp).take(pieces),
        text,
        start,
        start + lengths[pieces],
        gap,
        capital,
    )


def _byte_kinds(content: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each byte's character, and the bytes that only continue a character."""
    kind = np.frombuffer(bytearray(content).translate(_ASCII), np.uint8)
    wide = np.flatnonzero(content >= 0x80)
    leads = content[wide] >= 0xC0
    if len(wide):
        edges = np.append(np.flatnonzero(leads), len(wide))
        distinct, characters = cut(content[wide], edges)
        kind[wide] = np.repeat(_kinds(distinct)[characters], np.diff(edges))
    return kind, wide[~leads]


def _settle_joiners(kind: np.ndarray, content: np.ndarray, edge: np.ndarray) -> None:
    """A hyphen inside a word, even at the end of a line, is a space. Any other is a mark."""
    inside = np.flatnonzero(kind == _JOINER)
    if not len(inside):
        return
    first = inside[np.diff(inside, prepend=-2) > 1]
    stop = inside[np.diff(inside, append=len(kind) + 1) > 1] + 1
    after = np.minimum(stop, len(kind) - 1)
    goes_on = (kind[after] >= _DIGIT) | np.isin(content[after], list(b"\r\n"))
    single = stop - first == np.where(content[first] < 0x80, 1, 3)
    joins = (kind[first - 1] >= _DIGIT) & goes_on & single & ~edge[first] & ~edge[stop]
    kind[inside] = np.repeat(np.where(joins, _SPACE, _MARK), stop - first)


def _lost_spaces(
    kind: np.ndarray, content: np.ndarray, begins: np.ndarray, whole: Collection[str]
) -> np.ndarray:
    """The capitals that begin a word inside another. `buPROPion` has none."""
    found = np.flatnonzero((kind[1:-1] == _UPPER) & (kind[:-2] == _LOWER)) + 1
    found = found[(kind[found + 1] == _LOWER) & (content[found] < 0x80) & ~begins[found - 1]]
    if not len(found):
        return found
    places = np.flatnonzero(begins)
    hosts, host = np.unique(places.searchsorted(found, "right") - 1, return_inverse=True)
    lengths = places[hosts + 1] - places[hosts]
    distinct, pieces = cut(content[ranges(places[hosts], lengths)], np.append(0, lengths.cumsum()))
    spellings, ids, *_ = _read_pieces(distinct)
    return found[~spellings.is_in(list(whole)).to_numpy()[ids[pieces[host]]]]


def _read_pieces(pieces: pl.Series) -> tuple[pl.Series, np.ndarray, np.ndarray, np.ndarray]:
    """A piece is a word and the gap after it: the spellings, then each one's id, length and gap."""
    word = pieces.str.replace(rf"(?s)^(.[^{_BLANK}{_JOINERS}]*).*", "$1")
    lengths = word.str.len_chars()
    after = pieces.str.slice(lengths)
    newlines = after.str.count_matches(_NEWLINE).to_numpy()
    tests = {
        Gap.PARAGRAPH: newlines > 1,
        Gap.LINE: newlines == 1,
        Gap.WIDE: after.str.contains(r"\s\s|\t").to_numpy(),
        Gap.SPACE: after.str.contains(r"[\s_]").to_numpy(),
        Gap.HYPHEN: (after != "").to_numpy(),
    }
    gaps = np.select(list(tests.values()), list(tests), Gap.NONE).astype(np.uint8)
    plain = normalise(word).str.replace(r"^[\p{Pd}\u2212]$", "-")
    coded = plain.rechunk().to_arrow().cast(pa.large_string()).dictionary_encode()
    return pl.Series(coded.dictionary), coded.indices.to_numpy(), lengths.to_numpy(), gaps


def spell(phrases: pl.Series) -> list[tuple[str, ...]]:
    """The words of each phrase."""
    words = read_words(phrases)
    spelled = words.spellings.gather(words.ids).to_list()
    edges = words.text.searchsorted(np.arange(len(phrases) + 1)).tolist()
    return [tuple(spelled[start:stop]) for start, stop in pairwise(edges)]
