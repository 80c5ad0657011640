"""What a note asserts about its patient, in the manner of NegEx.

Each stage is a list of rewrites that deletes one kind of mention from lower-cased text. Search
what is left. The patterns are in the syntax that DuckDB and polars share.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ehrkit.core.base.sql import literal
from ehrkit.core.text import negation_triggers as words

if TYPE_CHECKING:
    import polars as pl

Stage = tuple[tuple[str, str], ...]
"""Patterns, each with its replacement."""

# Control characters stand in for what a rewrite has recognised. A newline ends a clause, and
# _TURN a statement within one.
_SECTION, _RELATIVE, _ALLERGY, _DENIAL, _DOUBT, _TURN = "\x01\x02\x03\x04\x05\x06"
_MARKS = r"\x01-\x06"
_FEW_WORDS = rf"(?:[^ ,\n{_MARKS}]+ ){{1,3}}"

DENIAL_OR_RELATIVE = f"(?:{words.DENIAL}|{words.RELATIVE})"
"""A pattern for the words after which a mention is seldom a finding in the patient."""


def _delete_after(mark: str, most_words: int) -> tuple[str, str]:
    """Delete from a mark to the end of its statement. A further mark reaches as far again."""
    word = rf"[^ \n{_TURN}{mark}]+"
    return rf"(?: *{mark} *(?:{word}(?: +{word}){{0,{most_words - 1}}})?)+", " "


_TIDY: Stage = (
    (rf"[{_MARKS}\r]", ""),
    (r"[ \t\xa0]{2,}|[\t\xa0]", " "),
    ("\u2019", "'"),
    (r" \n ?|\n ", "\n"),
)

# A heading on a line of its own governs the text up to a blank line or the next heading.
_SECTIONS: Stage = (
    (rf"(?m)^#* ?(?:{words.ALLERGIES}|{words.FAMILY_HISTORY}) ?:?\n\n?", _SECTION),
    (rf"(?m)^{words.NEW_SECTION}", rf"{_TURN}\0"),
    (rf"{_SECTION}(?:[^\n{_TURN}]+\n?|{_TURN}{words.RELATIVE}s?:)*", "\n"),
)

_CLAUSES: Stage = (
    (rf"(,|/|\b{words.LINE_GOES_ON})\n", r"\1 "),
    (rf"(?m)[.;!](?: |$)|\b{words.NEW_CLAUSE}\b", "\n"),
)

_FAMILY: Stage = (
    (
        rf"\b(?:with|by|per|to|from) (?:his |her |the )?{words.RELATIVE}s?\b|"
        rf"\b{words.RELATIVE} (?:is |was |has )?{words.AS_A_VISITOR}\b",
        " ",
    ),
    (
        rf"\b{words.FAMILY_HISTORY}\b|\b{words.RELATIVE}s?"
        rf"(?:'s\b| ?:| -|(?: who| also| both)* {words.ABOUT_THE_RELATIVE} )",
        _RELATIVE,
    ),
    (rf"(?m){_RELATIVE}[^\n]*?($|\b(?:patient|pt)\b)", r"\1"),
    (
        rf"{_FEW_WORDS}(?:in (?:his |her |the |a )?(?:[mp]aternal )?{words.RELATIVE}s?|runs in)\b",
        " ",
    ),
)

_ALLERGIES_AND_DENIALS: Stage = (
    (rf"\b{words.ALLERGIC_TO}\b|\b{words.ALLERGIES} ?:", _ALLERGY),
    (r"[a-z]+ \(?(?:allergy|intolerance)\b", " "),
    (rf"\b{words.NO_DENIAL}\b", _TURN),
    (
        rf"(?m)([^ ,\n{_MARKS}]+ ?(?:[^ ,\n{_MARKS}]+ ?)?): ?(?:no|none|denie[sd]|negative)$",
        rf"{_DENIAL}\1",
    ),
    (rf"(?m)({_FEW_WORDS}){words.DENIAL_AFTERWARDS}\b", rf"{_DENIAL}\1{_TURN}"),
    (rf"\b{words.DENIAL}\b", _DENIAL),
    (rf"\b{words.NEW_STATEMENT}\b|(?:,|\band) (?:taking|with)\b", rf"{_TURN}\0"),
    _delete_after(_ALLERGY, 30),
)

OTHERS: Stage = (*_TIDY, *_SECTIONS, *_CLAUSES, *_FAMILY, *_ALLERGIES_AND_DENIALS)
"""Deletes family history and allergies. It also marks the denials, so it always comes first."""

DENIED: Stage = (_delete_after(_DENIAL, 12), (r"\b(?:not |non-)[a-z]+", " "))
"""Deletes what is denied."""

DOUBTED: Stage = ((rf"(?m)\b{words.DOUBT}\b|(?:^|[ (])\?", _DOUBT), _delete_after(_DOUBT, 5))
"""Deletes what is only suspected."""


def sql_without(text: str, *stages: Stage) -> str:
    """A SQL expression for the lower-cased `text`, less the mentions of these stages."""
    for stage in stages:
        for pattern, replacement in stage:
            text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
    return text


def polars_without(text: pl.Expr, *stages: Stage) -> pl.Expr:
    """A polars expression for the lower-cased `text`, less the mentions of these stages."""
    for stage in stages:
        for pattern, replacement in stage:
            ascii_boundaries = pattern.replace(r"\b", r"(?-u:\b)")
            text = text.str.replace_all(ascii_boundaries, re.sub(r"\\(\d)", r"${\1}", replacement))
    return text
