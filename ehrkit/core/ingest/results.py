"""Splits a result that is more than a number into its value, bound, unit and words."""

from dataclasses import replace

from ehrkit.core.ingest.destinations import DESTINATIONS

# Beside a number, the text's own is not used, so its decimal mark cannot be in doubt.
_NUMBER = """CASE WHEN parts.{0} <> '' THEN spelled_number(
    replace(parts.{0}, '\N{MINUS SIGN}', '-'), if(value IS NULL, decimal_mark, 'point'), file_name
) END"""
_DERIVED = {
    "written": "result_text(value, raw_value, value_text)",
    "wording": """CASE WHEN written IS NULL THEN NULL
        WHEN NOT (is_no_result(written) OR is_comment(written)) THEN written END""",
    "parts": r"CASE WHEN regexp_matches(wording, '\d') THEN result_parts(wording) END",
    "first_number": _NUMBER.format("first"),
    "second_number": _NUMBER.format("second"),
}
# What the adapter has mapped comes first.
_STORED = {
    "value": """CASE WHEN row.value IS NOT NULL OR first_number IS NULL THEN row.value
        ELSE result_value(parts.joint, first_number, second_number) END""",
    "unit": "coalesce(row.unit, nullif(parts.unit, ''))",
    "result": """CASE
        WHEN row.result IS NULL AND wording IS NULL THEN NULL
        WHEN NOT is_no_result(row.result) THEN row.result
        WHEN first_number IS NULL OR parts.joint <> '' THEN wording
        ELSE nullif(trim(parts.lead || parts.flag || parts.words, '()[] '), '')
    END""",
    "comparator": """CASE WHEN row.comparator IS NOT NULL THEN row.comparator
        WHEN first_number IS NOT NULL THEN read_comparator(parts.bound) END""",
}
_FLAGS = {
    "value is a comment and no result, and is left empty": (
        "CASE WHEN written IS NOT NULL AND row.value IS NULL THEN is_comment(written) END"
    )
}

_PLAIN = DESTINATIONS["events"]
EVENTS_WITH_VALUES = replace(
    _PLAIN,
    derived=_DERIVED | {name: sql for name, sql in _PLAIN.derived.items() if name not in _DERIVED},
    stored={**_PLAIN.stored, **_STORED},
    flags={**_PLAIN.flags, **_FLAGS},
)
"""The destination of events that have values. The others are spared the time it takes to plan."""
