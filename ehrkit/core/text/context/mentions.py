"""Where terms stand in texts, and what is said of each."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import product, repeat

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.text.context.assertions import Assertions, may_change_status
from ehrkit.core.text.context.cues import read_units
from ehrkit.core.text.context.lines import line_ends, sentence_stops
from ehrkit.core.text.context.masks import Runs, following, previous
from ehrkit.core.text.context.phrases import Phrases
from ehrkit.core.text.context.sections import section_statuses
from ehrkit.core.text.context.statements import read_statements
from ehrkit.core.text.context.status import Status
from ehrkit.core.text.context.words import Gap, Words, read_words, spell
from ehrkit.core.text.ragged import slices_within

BATCH_BYTES = 2**21
_SCHEMA = pl.Schema(
    {"text": pl.Int64, "term": pl.String, "start": pl.Int64, "end": pl.Int64, "status": pl.String}
)
_NAMES = pl.Series([status.name.lower() for status in Status])
_SHORTEST_DRUG = 5
"""A word of so many letters may touch its dose, as in `Paxil20mg`. `CD` is not in `CD4`."""


def mentions(
    texts: Iterable[str | None], terms: Iterable[str], *, wildcards: bool = False
) -> pl.DataFrame:
    """Find each term in English clinical texts, and say whether the patient has it.

    Terms match as whole words, in any letter case. With `wildcards`, a star after a word stands for
    any ending. There is a row for each mention, in reading order: `text` (its position among the
    texts), `term`, `start` and `end` (in characters, so that `text[start:end]` is the mention), and
    `status`: `affirmed`, `negated`, `uncertain`, `hypothetical`, `family` or `allergy`.
    """
    column = _strings(texts, "texts").fill_null("")
    listed = _strings(terms, "terms").unique(maintain_order=True)
    spelled = dict(zip(listed, spell(listed.fill_null("")), strict=True))
    if not all(spelled.values()):
        raise EhrkitError("One of the terms is empty. Each must hold a word.")
    found = [_SCHEMA.to_frame()]
    for batch in slices_within(column.str.len_bytes().to_numpy(), BATCH_BYTES):
        part = _find(column[batch], spelled, wildcards)
        found.append(part.with_columns(pl.col("text") + batch.start))
    return pl.concat(found).sort("text", "start", "end", "term")


def statuses(words: Words, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The `Status` of each mention, given as the positions of its first and last words."""
    kept, first, last = _runs_with(first, last, previous(words.gap == Gap.END, True))
    words = words.take(kept)
    stop = sentence_stops(words)
    units, starts = read_units(words, line_ends(words, stop), stop)
    unit_of = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(words)))
    first, last = unit_of[first], unit_of[last]
    statements = read_statements(units)
    status = section_statuses(units, statements)[first]

    # Scopes cost most, so they are worked out only where a mention and a cue share a statement.
    begins = statements.begins & ~statements.sequel
    cued = Runs(begins).anywhere(may_change_status(units, statements))
    doubtful = np.flatnonzero(cued[first] | cued[last])
    if len(doubtful):
        kept, first, last = _runs_with(first[doubtful], last[doubtful], begins)
        assertions = Assertions(units.take(kept), statements.take(kept), first, last)
        status[doubtful] = assertions.statuses(status[doubtful])
    return status


def _runs_with(
    first: np.ndarray, last: np.ndarray, begins: np.ndarray
) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray]:
    """The positions of the runs that hold a mention, and the mentions' positions among those."""
    marked = np.zeros(len(begins), bool)
    marked[first] = marked[last] = True
    held = Runs(begins).anywhere(marked)
    if held.all():
        return slice(None), first, last
    kept = np.flatnonzero(held)
    return kept, kept.searchsorted(first), kept.searchsorted(last)


def _strings(values: Iterable[str | None], name: str) -> pl.Series:
    if isinstance(values, str):
        values = [values]
    if isinstance(values, pl.Series) and values.dtype in (pl.String, pl.Categorical, pl.Enum):
        return values.cast(pl.String)
    if not hasattr(values, "columns"):
        # pandas marks a missing text with NaN or NA.
        missing = values.isna() if hasattr(values, "isna") else repeat(False)
        given = values.to_pylist() if hasattr(values, "to_pylist") else values
        with suppress(TypeError):
            listed = [
                None if gone or v != v else v for v, gone in zip(given, missing, strict=False)
            ]
            return pl.Series(listed, dtype=pl.String)
    raise EhrkitError(f"The {name} must be strings: a list of them, or one column of a table.")


def _find(texts: pl.Series, spelled: dict[str, tuple[str, ...]], wildcards: bool) -> pl.DataFrame:
    words = read_words(texts, whole={word for phrase in spelled.values() for word in phrase})
    terms: dict[tuple[str, ...], list[str]] = {}
    for term, phrase in spelled.items():
        forms = _completed(phrase, words.spellings) if wildcards else [phrase]
        for form in {each for plain in forms for each in (plain, _with_stops(plain))}:
            terms.setdefault(form, []).append(term)
    phrase_ids, first, last = Phrases(list(terms)).find(words, words.gap >= Gap.PARAGRAPH)
    if len(first):
        whole = _is_whole(words, first, last)
        phrase_ids, first, last = phrase_ids[whole], first[whole], last[whole]
    if not len(first):
        return _SCHEMA.to_frame()
    found = {
        "text": words.text[first],
        "term": pl.Series(list(terms.values())).gather(phrase_ids),
        "start": words.start[first],
        "end": words.end[last],
        "status": _NAMES.gather(statuses(words, first, last)),
    }
    return pl.DataFrame(found).explode("term").cast(_SCHEMA)


def _with_stops(phrase: tuple[str, ...]) -> tuple[str, ...]:
    """`C diff` and `St John's wort` are also written `C. diff` and `St. John's wort`."""
    if len(phrase) > 1 and phrase[1].isalpha() and re.fullmatch("[a-z]|st", phrase[0]):
        return (phrase[0], ".", *phrase[1:])
    return phrase


def _completed(phrase: tuple[str, ...], spellings: pl.Series) -> Iterable[tuple[str, ...]]:
    """A phrase with each starred word replaced by those of the text that begin with it."""
    choices = [
        spellings.filter(spellings.str.starts_with(word)).to_list() if after == "*" else [word]
        for word, after in zip(phrase, (*phrase[1:], ""), strict=True)
        if word != "*"
    ]
    return product(*choices) if choices else []


def _is_whole(words: Words, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Whether a match is more than a part of a code such as `T2DM`."""
    digits, letters = words.matching(r"\d+"), words.matching(r"\pL.*")
    inside = (words.gap == Gap.NONE) & (digits & following(letters) | letters & following(digits))
    long = words.end - words.start >= _SHORTEST_DRUG
    return (~previous(inside) | long)[first] & (~inside | long)[last]
