"""Options that several adapters inherit."""

import io
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, field_validator

from ehrkit.core.contracts.options import Options

_KINDS = ("inpatient", "outpatient", "emergency", "icu", "other")


class ReadOptions(Options):
    encoding: str | None = None
    """The files' encoding, such as cp1252, unless it is UTF-8 or has a byte-order mark."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2020 has the day or the month first, where the file does not show it."""
    earliest_year: int | None = Field(default=None, ge=1000, le=8900)
    """Read two-digit years as lying in the hundred years that begin with this one."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark in numbers such as 1,234, where the file does not show it."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding; try cp1252 or utf-16") from None
        return encoding


class VisitKindOptions(Options):
    visit_kind: tuple[str, ...] = ()
    """CODE=KIND gives the visits with that code a kind, such as OBSENC=outpatient. Repeatable."""

    @field_validator("visit_kind", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        if isinstance(value, dict):
            return [f"{code}={kind}" for code, kind in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("visit_kind")
    @classmethod
    def _well_formed(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        kinds_by_code(pairs)
        return pairs


def kinds_by_code(pairs: Sequence[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for pair in pairs:
        code, _, kind = (part.strip().lower() for part in pair.rpartition("="))
        if not code or kind not in _KINDS:
            raise ValueError(f"write CODE=KIND with one of {', '.join(_KINDS)}, not {pair!r}")
        if kinds.setdefault(code, kind) != kind:
            raise ValueError(f"{code} is given two kinds")
    return kinds
