"""A source's measurements in standard units, in SQL. All is worked out once for each test."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.vocabulary.analytes import INSPIRED_OXYGEN, analytes, concept_of
from ehrkit.core.vocabulary.measurements import (
    PLACEHOLDERS,
    Measure,
    conversion_within,
    is_doubted,
    measure_of,
)
from ehrkit.core.vocabulary.units import conversion, spelling

_MEASUREMENTS = "FROM events WHERE kind = 'measurement'"
_COLUMNS = {
    **dict.fromkeys(("test_system", "test_code", "test_unit", "loinc"), "VARCHAR"),
    **dict.fromkeys(("scale", "shift", "lowest", "highest", "faint", "per", "zero"), "DOUBLE"),
}
_SAME_TEST = "system = test_system AND code = test_code AND coalesce(unit, '') = test_unit"
_STANDARD = (
    f"if(loinc = '{INSPIRED_OXYGEN}' AND value <= 1, 100 * value, round(value * scale + shift, 9))"
)


@dataclass
class Test:
    """A code in one unit, which is empty if there is none."""

    system: str
    code: str
    unit: str
    measure: Measure | None
    values: int
    impossible: int = 0
    odd: int = 0
    """The impossible and the faint values, without the `placeholders` among them."""
    placeholders: int = 0

    @property
    def is_doubted(self) -> bool:
        """Whether its values belie its name or unit. They are then left as they are."""
        values = self.values - self.placeholders
        return self.measure is not None and is_doubted(self.measure, values, self.odd)


def find_tests(
    db: DuckDBPyConnection, rows: str = _MEASUREMENTS, codes: str = "FROM codes"
) -> list[Test]:
    """The tests among some events, with the analyte of each and its count of impossible values."""
    tests, suspects = [], {}
    found = db.execute(load_sql(__package__, "tests").format(rows=rows, codes=codes)).fetchall()
    for system, code, unit, name, loinc, values, least, most in found:
        measure = measure_of(system, code, unit, name, loinc)
        tests.append(test := Test(system, code, unit, measure, values))
        if values and measure and measure.scale:
            least, most = (value * measure.scale + measure.shift for value in (least, most))
            if least < measure.analyte.faint or most > measure.analyte.highest:
                suspects[system, code, unit] = test
    if suspects:
        listed = ", ".join({literal(code) for _, code, _ in suspects})
        counts = f"""
            SELECT test_system, test_code, test_unit,
                count(*) FILTER ({_STANDARD} NOT BETWEEN lowest AND highest),
                count(*) FILTER (value NOT IN {PLACEHOLDERS}), count(*)
            FROM (FROM ({rows}) WHERE code IN (SELECT unnest([{listed}])))
            JOIN ({_table(map(_standard_rule, suspects.values()))}) ON {_SAME_TEST}
            WHERE {_STANDARD} NOT BETWEEN faint AND highest GROUP BY ALL"""
        for system, code, unit, impossible, odd, outside in db.execute(counts).fetchall():
            test = suspects[system, code, unit]
            test.impossible, test.odd, test.placeholders = impossible, odd, outside - odd
    return tests


def codes_measuring(db: DuckDBPyConnection, loincs: Iterable[str]) -> set[tuple[str, str]]:
    """Each `system` and `code` that measures what one of these LOINC codes does, and no other.

    It reads the table that `count_codes` makes.
    """
    wanted = set(map(concept_of, set(loincs) & analytes().by_loinc.keys()))
    found: dict[tuple[str, str], set[str]] = {}
    for test in find_tests(db, _perhaps_measuring(db, wanted)) if wanted else ():
        if test.measure:
            found.setdefault((test.system, test.code), set()).add(test.measure.analyte.loinc)
    return {code for code, measured in found.items() if measured <= wanted}


def _perhaps_measuring(db: DuckDBPyConnection, wanted: set[str]) -> str:
    """The rows whose code or name could mean one of these analytes. Reading all is slow."""
    units = {"", "mmol/L", *(analytes().by_loinc[loinc].unit for loinc in wanted)}
    used = db.execute(
        "SELECT DISTINCT system, code, description, if(alt_system = 'LOINC', alt_code, NULL) "
        "FROM used_codes WHERE kind = 'measurement'"
    )
    codes = {
        literal(code)
        for system, code, description, loinc in used.fetchall()
        for unit in units
        for name in (description, code)
        if (measure := measure_of(system, code, unit, name, loinc))
        and measure.analyte.loinc in wanted
    }
    # As a join, this reads the table three times as fast as with a plain list.
    return f"{_MEASUREMENTS} AND code IN (SELECT unnest([{', '.join(codes)}]::VARCHAR[]))"


def in_unit(db: DuckDBPyConnection, rows: str, unit: str | None) -> tuple[str, str]:
    """A query of these events with `value` in `unit`, by default their commonest; and that unit.

    A value that does not convert is null. Rows with an impossible value are left out.
    """
    tests = find_tests(db, rows)
    if unit is None:
        counts = Counter[str]()
        for test in tests:
            counts[test.measure.unit if test.measure else test.unit] += test.values
        unit = max(sorted(counts), key=counts.__getitem__, default="")
    rules = []
    for test in tests:
        rule = _rule(test, unit)
        if not rule and _is_plainly_in(db, rows, test, tests, unit):
            own = test.measure and measure_of("LOINC", test.measure.analyte.loinc, unit, None, None)
            rule = _rule(Test(test.system, test.code, unit, own, test.values), unit)
        rules += [{**rule, "test_unit": test.unit}] if rule else []
    # Rounded, so that 88.4 umol/L, converted and back, is not a hair above 88.4.
    query = f"""
        SELECT rows.* REPLACE (round(({_STANDARD} - zero) / per, 6) AS value)
        FROM ({rows}) AS rows LEFT JOIN ({_table(rules)}) ON {_SAME_TEST}
        WHERE coalesce({_STANDARD} BETWEEN lowest AND highest, true)"""
    return query, unit


def _rule(test: Test, unit: str) -> dict | None:
    """To the standard unit by `scale` and `shift`, and on to `unit` by `zero` and `per`."""
    measure = test.measure
    if test.is_doubted:
        return None
    if measure and measure.scale and (back := measure.analyte.conversion_from(unit)):
        return _standard_rule(test) | {"per": back[0], "zero": back[1]}
    if not (direct := conversion_within(test.code, measure.unit if measure else test.unit, unit)):
        return None
    return _key(test) | {"scale": direct[0], "shift": direct[1], "per": 1, "zero": 0}


def _is_plainly_in(
    db: DuckDBPyConnection, rows: str, test: Test, tests: list[Test], unit: str
) -> bool:
    """Values with no unit are taken to be in the one asked for, unless the source shows another."""
    if spelling(test.measure.unit if test.measure else test.unit) or not test.values:
        return False
    siblings = (each for each in tests if (each.system, each.code) == (test.system, test.code))
    if any(each.unit and conversion(each.unit, unit) != (1, 0) for each in siblings):
        return False
    if not test.measure:
        return True
    if not (rule := test.measure.analyte.conversion_from(unit)):
        return False
    [(median,)] = db.execute(
        f"SELECT median(value) FROM ({rows}) JOIN ({_table([_key(test)])}) ON {_SAME_TEST}"
    ).fetchall()
    low, high = test.measure.analyte.usual
    return low <= median * rule[0] + rule[1] <= high


def _key(test: Test) -> dict:
    return {"test_system": test.system, "test_code": test.code, "test_unit": test.unit}


def _standard_rule(test: Test) -> dict:
    assert test.measure
    analyte, scale, shift, _ = test.measure
    limits = {"lowest": analyte.lowest, "highest": analyte.highest, "faint": analyte.faint}
    return _key(test) | {"loinc": analyte.loinc, "scale": scale, "shift": shift} | limits


def _table(rules: Iterable[Mapping]) -> str:
    """As one constant, since DuckDB plans a long VALUES list slowly."""
    rows, shape = (literal(json.dumps(each)) for each in (list(rules), [_COLUMNS]))
    return f"SELECT unnest(from_json({rows}, {shape}), max_depth := 2)"
