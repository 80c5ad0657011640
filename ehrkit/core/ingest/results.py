"""Splits a result that is more than a number into its value, bound, unit and words."""

from collections.abc import Collection
from dataclasses import replace

from ehrkit.core.ingest.destinations import Destination

# Beside a number, the text's own is not used, so its decimal mark cannot be in doubt.
_NUMBER = """CASE WHEN parts.{0} <> '' THEN spelled_number(
    replace(parts.{0}, '\N{MINUS SIGN}', '-'), if(value IS NULL, decimal_mark, 'point'), file_name
) END"""
_DERIVED = (
    {"written": "result_text(value, raw_value, value_text)"},
    {
        "wording": """CASE WHEN written IS NULL THEN NULL
            WHEN NOT (is_no_result(written) OR is_comment(written)) THEN written END"""
    },
    {
        "parts": r"""CASE WHEN regexp_matches(wording, '\d') THEN result_parts(
            with_degree_sign(wording, concat(row.code, row.alt_code), row.unit)
        ) END"""
    },
    {"first_number": _NUMBER.format("first"), "second_number": _NUMBER.format("second")},
)
_VALUE = """CASE WHEN row.value IS NOT NULL OR first_number IS NULL THEN row.value
    ELSE result_value(parts.joint, first_number, second_number) END"""
_WORDS = """CASE WHEN wording IS NULL THEN NULL
    WHEN first_number IS NULL OR parts.joint <> '' THEN wording
    ELSE nullif(trim(parts.lead || parts.flag || parts.words, '()[] '), '')
END"""
_COMPARATOR = "CASE WHEN first_number IS NOT NULL THEN read_comparator(parts.bound) END"
_OWN_UNIT = "CASE WHEN row.value IS NULL AND parts.unit NOT IN ('', '°') THEN parts.unit END"
_FLAGS = {
    "value is a comment and no result, and is left empty": (
        "CASE WHEN written IS NOT NULL AND row.value IS NULL THEN is_comment(written) END"
    )
}


def with_values(events: Destination, mapped: Collection[str]) -> Destination:
    """The same for events that have values. The others are spared the time it takes to plan."""
    stored = {**events.stored, "value": _VALUE}
    found = {"unit": "nullif(parts.unit, '')", "result": _WORDS, "comparator": _COMPARATOR}
    for column, sql in found.items():
        # What the adapter has mapped comes first.
        stored[column] = f"coalesce({stored[column]}, {sql})" if column in mapped else sql
    # But a unit that is written beside the number is that number's, whatever its column says.
    stored["unit"] = f"coalesce({_OWN_UNIT}, {stored['unit']})"
    derived = (*_DERIVED, *events.derived)
    return replace(events, derived=derived, stored=stored, flags={**events.flags, **_FLAGS})
