"""Many phrases found at once: every position of the text walks down one trie, a word a step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ehrkit.core.text.context.words import Words
from ehrkit.core.text.tokeniser import positions


class Matches(NamedTuple):
    phrase: np.ndarray
    first: np.ndarray
    last: np.ndarray
    """The positions of each match's first and last words."""


class Phrases:
    """Distinct phrases, each a tuple of spellings."""

    def __init__(self, phrases: Sequence[tuple[str, ...]]) -> None:
        ids: dict[str, int] = {}
        edges: dict[tuple[int, int], int] = {}
        ends = []
        for phrase in phrases:
            node = 0
            for word in phrase:
                node = edges.setdefault((node, ids.setdefault(word, len(ids))), len(edges) + 1)
            ends.append(node)
        self.spellings = pl.Series(list(ids), dtype=pl.String)
        self._width = len(ids) + 1
        parents, words = np.array(list(edges), np.int64).reshape(-1, 2).T
        keys = parents * self._width + words
        self._children = np.argsort(keys) + 1
        self._keys = keys[self._children - 1]
        self._roots = np.zeros(self._width, np.int64)
        self._roots[words[parents == 0]] = np.flatnonzero(parents == 0) + 1
        self._branches = np.isin(np.arange(len(edges) + 1), parents)
        self._phrases = np.full(len(edges) + 1, -1)
        self._phrases[ends] = np.arange(len(ends))

    def find(self, words: Words, ends: np.ndarray) -> Matches:
        """Every match, shorter ones first. None goes on past a word that `ends` marks."""
        known = positions(words.spellings, self.spellings, missing=self._width - 1)
        first = last = np.flatnonzero((self._roots[known] > 0).take(words.ids))
        node = self._roots[known[words.ids[first]]]
        found = []
        while True:
            whole = np.flatnonzero(self._phrases[node] >= 0)
            found.append((self._phrases[node[whole]], first[whole], last[whole]))
            going = np.flatnonzero(self._branches[node] & ~ends[last])
            if not len(going):
                return Matches(*map(np.concatenate, zip(*found, strict=True)))
            first, last = first[going], last[going] + 1
            keys = node[going] * self._width + known[words.ids[last]]
            edge = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
            exists = np.flatnonzero(self._keys[edge] == keys)
            first, last, node = first[exists], last[exists], self._children[edge[exists]]
