"""The option by which users overrule a visit's kind."""

from collections.abc import Sequence

from pydantic import field_validator

from ehrkit.core.contracts.options import Options

_KINDS = ("inpatient", "outpatient", "emergency", "icu", "other")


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
