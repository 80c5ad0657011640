"""Words grouped into units: a phrase of `cues.toml` with its roles, or else a single word."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np
import polars as pl

from ehrkit.core.text.context.masks import previous
from ehrkit.core.text.context.phrases import Phrases
from ehrkit.core.text.context.words import Words, spell
from ehrkit.core.text.ragged import ranges


def _expand(pattern: str) -> list[str]:
    parts = re.split(r"\{(.*?)\}", pattern)
    choices = [part.split("|") if odd % 2 else [part] for odd, part in enumerate(parts)]
    return ["".join(chosen) for chosen in product(*choices)]


@cache
def listed() -> dict[str, list[str]]:
    """The phrases of each role, written out."""
    roles = tomllib.loads((files(__package__) / "cues.toml").read_text(encoding="utf-8"))
    shared = roles.pop("shared")
    return {
        role: [
            phrase.strip()
            for pattern in re.sub(r"<(\w+)>", lambda name: shared[name[1]], patterns).split(";")
            if pattern.strip()
            for phrase in _expand(pattern)
        ]
        for role, patterns in roles.items()
    }


@cache
def _lexicon() -> tuple[Phrases, dict[str, list[int]]]:
    """The cues, and the numbers of those that have each role."""
    written = [(role, phrase) for role, phrases in listed().items() for phrase in phrases]
    numbers: dict[tuple[str, ...], int] = {}
    roles: dict[str, list[int]] = {role: [] for role in listed()}
    spelled = spell(pl.Series([phrase for _, phrase in written]))
    for (role, _), words in zip(written, spelled, strict=True):
        roles[role].append(numbers.setdefault(words, len(numbers) + 1))
    return Phrases(list(numbers)), roles


@cache
def _has_role(*names: str) -> np.ndarray:
    """By a cue's number. The first entry is for a word that is no cue."""
    roles = _lexicon()[1]
    table = np.zeros(max(map(max, roles.values())) + 1, bool)
    for name in names:
        table[roles[name]] = True
    return table


@dataclass(frozen=True)
class Units:
    cue: np.ndarray
    gap: np.ndarray
    """The `Gap` after each unit."""
    ends_line: np.ndarray
    """Whether its writer ended the line there, unlike a program that wrapped it."""
    stop: np.ndarray
    """Whether it is a mark that ends a sentence."""
    mark: np.ndarray
    number: np.ndarray
    capital: np.ndarray
    treatment: np.ndarray
    """Whether it looks like the name of a drug or a procedure."""
    _asked: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict)

    def __call__(self, *roles: str) -> np.ndarray:
        """Which units have any of these roles."""
        if roles not in self._asked:
            self._asked[roles] = _has_role(*roles).take(self.cue, mode="clip")
            self._asked[roles].flags.writeable = False
        return self._asked[roles]

    def take(self, kept: np.ndarray | slice) -> "Units":
        return Units(*(held[kept] for name, held in vars(self).items() if name != "_asked"))


def read_units(words: Words, ends_line: np.ndarray, stop: np.ndarray) -> tuple[Units, np.ndarray]:
    """The units, and the first word of each. The earliest cue wins, and then the longest."""
    found = _lexicon()[0].find(words, ends_line)
    cue, last = np.zeros(len(words), np.intp), np.arange(len(words))
    cue[found.first], last[found.first] = found.phrase + 1, found.last
    long = np.flatnonzero(last > np.arange(len(words)))
    begins = np.ones(len(words), bool)
    if len(long):
        # A cue that overlaps an earlier one is dropped, and so is no obstacle to the next.
        overlaps = previous(np.maximum.accumulate(last[long]), -1) >= long
        long = long[previous(np.maximum.accumulate(np.where(overlaps, -1, last[long])), -1) < long]
        begins[ranges(long + 1, last[long] - long)] = False
    first = np.flatnonzero(begins)
    last = np.append(first[1:], len(words)) - 1
    cue[(cue == 0) & words.matching(r".{3,}[^a]ly|.+ally")] = _lexicon()[1]["adverb"][0]
    mark = words.matching(r"\W")[first] & (first == last)
    number = words.matching(r"\d+")[first]
    gap, capital = words.gap[last], words.capital[first]
    names, endings = ("|".join(listed()[role]) for role in ("treatment", "treatment_ending"))
    treatment = words.matching(f"{names}|.*(?:{endings})")[first]
    ends = ends_line[last], stop[last] & mark
    return Units(cue[first], gap, *ends, mark, number, capital, treatment), first
