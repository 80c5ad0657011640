"""Splits a result that is more than a number into its value, bound, unit and words."""

from collections.abc import Collection
from dataclasses import replace

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.destinations import Destination
from ehrkit.core.vocabulary.units import AMBIGUOUS_UNITS, NO_UNITS, dimension_pattern, unit_pattern

# Beside a number, the text's own is not used, so its decimal mark cannot be in doubt.
# Nor can that of dollars and pounds.
_MARK = """if(value IS NOT NULL OR parts.rest IN (' $', ' £') AND decimal_mark <> 'comma',
    'point', decimal_mark)"""
_NUMBER = f"""CASE WHEN parts.{{0}} <> '' THEN spelled_number(
    replace(parts.{{0}}, '\N{MINUS SIGN}', '-'), {_MARK}, file_name
) END"""
_AFTER_NUMBER = literal(
    r"(?i)^\s*((?:\(?(?:HH?|LL?|high|low|approx\w*|est\w*|stated)\.?\)?\s|[*!↑↓])\s*)?"
    rf"[(\[]?\s*({unit_pattern()})([^a-z/].*|/[^a-z].*|(?-i:HH?|LL?))?$"
)
# The row's, or else its heading's, where (L) may mean left.
_TEST_UNIT = r"""regexp_replace(
    lower(coalesce(row.unit, regexp_extract(row.code, '[(\[][^(\[]*$'))), '\(l\)|[^a-z/]', '', 'g'
)"""
_TEST_NAME = "replace(concat(row.code, ' ', row.alt_code), '_', ' ')"
# Null unless the word is ambiguous.
_FITS_TEST = " ".join(
    f"""WHEN lower(suffix.unit) IN ({", ".join(map(literal, units.split()))}) THEN
        regexp_matches({_TEST_NAME}, {literal(f"(?i){names}")})
        OR regexp_full_match(test_unit, {literal(dimension_pattern(dimension))})"""
    for dimension, (units, names) in AMBIGUOUS_UNITS.items()
)
_IS_PREPOSITION = r"lower(suffix.unit) = 'in' AND regexp_matches(suffix.words, '^\s+[A-Za-z]{2}')"
# Where the test has no unit to go by, 5 min and 1 h 30 have one, but not 5 h or 5 second sample.
_HAS_UNIT = rf"""CASE WHEN rest IS NULL THEN false
    WHEN suffix.unit IN ('', {", ".join(map(literal, NO_UNITS))}) THEN false
    WHEN fits_test IS NULL OR fits_test THEN true
    WHEN lower(suffix.unit) = 'in' THEN NOT ({_IS_PREPOSITION})
    ELSE suffix.unit = 'm' OR row.unit IS NULL AND if(length(suffix.unit) > 2,
        NOT regexp_matches(suffix.words, '^\s+[A-Za-z]'),
        regexp_matches(suffix.words, '^\s*\d+\s*[a-z]*$')) END"""
# How many of the smaller unit make the larger.
_RATIO = """CASE WHEN compound IS NULL OR parts.joint <> '' THEN NULL
    WHEN compound.lb <> '' AND compound.inch || compound.pound = '' THEN 16
    WHEN compound.ft <> '' AND compound.oz || compound.pound = '' THEN 12
    WHEN compound.st <> '' AND compound.oz || compound.inch = '' THEN 14 END"""
# After a unit, a second number may be part of the value: 1 h 30. And 70 in shoes may be inches.
_IS_READ = rf"""CASE WHEN first_number IS NULL THEN false WHEN rest IS NULL THEN true
    WHEN ratio IS NOT NULL THEN compound.number::DOUBLE < ratio AND first_number % 1 = 0
    WHEN has_unit THEN NOT ({_IS_PREPOSITION}
        OR regexp_matches(suffix.words, '^[^A-Za-z(\[]*(and\s*)?[\d½¼¾]'))
    ELSE regexp_matches(rest, '(?i)^(\s*([(\[*!↑↓]|(HH?|LL?)$)|\s+\pL)') END"""
_DERIVED = (
    {"written": "result_text(value, raw_value, value_text)"},
    {
        "wording": """CASE WHEN written IS NULL THEN NULL
            WHEN NOT (is_no_result(written) OR is_comment(written)) THEN written END"""
    },
    {"parts": r"CASE WHEN regexp_matches(wording, '\d') THEN result_parts(wording) END"},
    {
        "first_number": _NUMBER.format("first"),
        "second_number": _NUMBER.format("second"),
        "rest": "CASE WHEN parts.rest <> '' THEN with_plain_signs(parts.rest) END",
        "test_unit": f"CASE WHEN parts.rest <> '' THEN {_TEST_UNIT} END",
    },
    {"suffix": f"regexp_extract(rest, {_AFTER_NUMBER}, ['flag', 'unit', 'words'])"},
    {"fits_test": f"CASE WHEN rest IS NULL THEN NULL {_FITS_TEST} END"},
    {"has_unit": _HAS_UNIT},
    {"compound": "CASE WHEN has_unit AND row.value IS NULL THEN compound_parts(rest) END"},
    {"ratio": _RATIO},
    {"is_read": _IS_READ},
)
_VALUE = """CASE WHEN row.value IS NOT NULL OR NOT is_read THEN row.value
    WHEN ratio IS NOT NULL THEN first_number * ratio + compound.number::DOUBLE
    ELSE result_value(parts.joint, first_number, second_number) END"""
_WORDS = """CASE WHEN wording IS NULL THEN NULL
    WHEN NOT is_read OR parts.joint <> '' THEN wording
    ELSE nullif(trim(concat(parts.lead, CASE WHEN ratio IS NOT NULL THEN compound.words
        WHEN has_unit THEN suffix.flag || suffix.words ELSE parts.rest END), '()[] .,;'), '')
END"""
_COMPARATOR = "CASE WHEN is_read THEN read_comparator(parts.bound) END"
_UNIT = """CASE WHEN NOT (is_read AND has_unit) THEN NULL
    WHEN ratio = 16 THEN 'oz'
    WHEN ratio = 12 OR suffix.unit IN ('"', '''''') THEN 'in'
    WHEN ratio = 14 OR suffix.unit = '#' THEN 'lb'
    WHEN suffix.unit = '''' THEN 'ft'
    WHEN suffix.unit IN ('C', 'F', 'c', 'f') THEN '°' || upper(suffix.unit)
    WHEN NOT is_half_of(suffix.unit, coalesce(row.unit, row.code)) THEN suffix.unit END"""
_OWN_UNIT = "CASE WHEN row.value IS NULL THEN nullif(written_unit, '°') END"
_FLAGS = {
    "value is a comment and no result, and is left empty": (
        "CASE WHEN written IS NOT NULL AND row.value IS NULL THEN is_comment(written) END"
    )
}


def with_values(events: Destination, mapped: Collection[str]) -> Destination:
    """The same for events that have values. The others are spared the time it takes to plan."""
    stored = {**events.stored, "value": _VALUE}
    found = {"unit": "written_unit", "result": _WORDS, "comparator": _COMPARATOR}
    for column, sql in found.items():
        # What the adapter has mapped comes first.
        stored[column] = f"coalesce({stored[column]}, {sql})" if column in mapped else sql
    # But a unit that is written beside the number is that number's, whatever its column says.
    stored["unit"] = f"coalesce({_OWN_UNIT}, {stored['unit']})"
    derived = (*_DERIVED, {"written_unit": _UNIT}, *events.derived)
    return replace(events, derived=derived, stored=stored, flags={**events.flags, **_FLAGS})
