"""Codes that stand side by side, in columns such as dx1, dx2 and dx3."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ehrkit.sql import literal

if TYPE_CHECKING:
    from ehrkit.ingest import InputTable

_RANK = "(?:primary|principal|main|secondary|other|additional)"
_ICD = "(?:icd(?:9|10)?(?:cm|pcs)?)"
_SUFFIX = "(?:code|cd)"
# A file may have a column for each revision.
_REVISION = r"(icd9|icd10)(?:cm)?(?:codes?)?"
# Headings, without their underscores, by the kind of event that they hold.
_STEMS = {
    "diagnosis": rf"(?:{_ICD}|i10)?(?:dx|diag|diagnosis|diagnoses|dgns)(?:codes?|cd)?",
    "procedure": rf"{_ICD}?(?:px|pr|proc|procedure|prcdr)(?:codes?|cd)?",
    None: rf"{_ICD}?codes?|{_ICD}cd|icd(?!(?:9|10)$)",
}
# What a numbered code may have a column of its own for, such as system2 or dx2_date.
_COMPANIONS = {
    "system": ("system", "type", "version"),
    "time": ("time", "date"),
    "value": ("value",),
    "unit": ("unit",),
    "kind": ("kind",),
}


@dataclass(frozen=True)
class CodeColumn:
    heading: str
    implied: Mapping[str, str]
    """The kind or system that its heading names."""
    companions: Mapping[str, str]
    """Its own headings for other columns of events."""


def code_columns(table: InputTable, headings: Mapping[str, str]) -> list[CodeColumn]:
    """Every column that holds a code, or none if there is only the plain `code`."""
    main = headings.get("code")
    main_name = (main or "").replace("_", "")
    stems = list(_STEMS.items())
    if main:
        stems.append((None, re.escape(re.sub(rf"\d*$|\d+{_SUFFIX}$", "", main_name))))
    plain = {heading.replace("_", ""): heading for heading in table.columns}
    found = []
    for name, heading in plain.items():
        # The first of `dx` and `dx2` has no number.
        numbered = f"{name}1" if f"{name}2" in plain else name
        kinds = [
            kind
            for kind, stem in stems
            if re.fullmatch(rf"{_RANK}(?:{stem})\d*|(?:{stem})(?:\d+|{_RANK}){_SUFFIX}?", numbered)
        ]
        implied = {"kind": kinds[0]} if kinds and kinds[0] else {}
        revision = re.fullmatch(_REVISION, name)
        if revision and re.fullmatch(_REVISION, main_name or name):
            implied = {"system": revision[1]}
        if heading == main or ((kinds or implied) and heading not in headings.values()):
            found.append(CodeColumn(heading, implied, _companions(plain, name)))
    return found if [column.heading for column in found] != [main] else []


def _companions(plain: Mapping[str, str], code: str) -> dict[str, str]:
    number = code[len(code.rstrip("0123456789")) :]
    return {
        column: plain[spelling]
        for column, words in _COMPANIONS.items()
        for word in words
        for spelling in (word + number, code + word)
        if number and spelling in plain
    }


def unpivot(
    table: InputTable, codes: Sequence[CodeColumn], shared: Mapping[str, str]
) -> dict[str, str]:
    """SQL that gives a row for each code column. The lists in one SELECT are unnested in step."""

    def own(code: CodeColumn, column: str) -> str:
        if column in code.companions:
            return table.optional(code.companions[column])
        if column in code.implied:
            return literal(code.implied[column])
        return shared.get(column, "NULL")

    lists = {"code": [f"if(is_blank({c}::VARCHAR), NULL, {c})" for c in _cells(table, codes)]}
    for column in _COMPANIONS:
        if any(column in code.companions or column in code.implied for code in codes):
            lists[column] = [own(code, column) for code in codes]
    return {
        column: f"unnest([{', '.join(f'({sql})::VARCHAR' for sql in cells)}])"
        for column, cells in lists.items()
    }


def _cells(table: InputTable, codes: Sequence[CodeColumn]) -> list[str]:
    return [table.optional(code.heading) for code in codes]
