"""Tests meet under one LOINC code and unit, and only where that is beyond doubt."""

import duckdb
import pytest

from ehrkit.core.vocabulary.analytes import analytes
from ehrkit.core.vocabulary.measurements import measure_of
from ehrkit.core.vocabulary.measures import codes_measuring, find_tests, in_unit

# A system, a code or heading, a unit and a value; then the LOINC code and the value in its unit.
MEET = [
    ("LOINC", "2160-0", "mg/dl", 1, "2160-0", 1),
    ("LOINC", "14682-9", "µmol/L", 88.4, "2160-0", 1),
    ("LOINC", "2161-8", "mg/dL", 90, "2161-8", 90),
    ("MIMIC-LAB", "50912", None, 1, "2160-0", 1),
    ("MIMIC-CHART", "223761", "?F", 98.6, "8310-5", 37),
    ("MEDS", "LAB//226531//UNK", None, 220.46, "29463-7", 100),
    ("lab", "Serum creatinine", "MG/DL", 1, "2160-0", 1),
    ("lab", "creatinine_umol_l", None, 88.4, "2160-0", 1),
    ("lab", "Creatinine, urine", "mmol/L", 8.84, "2161-8", 100),
    ("lab", "HR", "beats/min", 80, "8867-4", 80),
    ("lab", "Temp (°F)", None, 212, "8310-5", 100),
    ("lab", "Weight", "[lb_av]", 220.46, "29463-7", 100),
    ("lab", "Glucose", "mmol/l", 5.55, "2345-7", 100),
    ("lab", "Urea", "mmol/L", 3.57, "3094-0", 10),
    ("lab", "Calcium", "mEq/L", 4.99, "17861-6", 10),
    ("lab", "Haemoglobin", "g/L", 130, "718-7", 13),
    ("lab", "HbA1c", "mmol/mol", 53, "4548-4", 7),
    ("lab", "Hct", "L/L", 0.4, "4544-3", 40),
    ("lab", "WBC", "x10^9/L", 7, "6690-2", 7),
    ("lab", "WBC", "cells/mm³", 7000, "6690-2", 7),
    ("lab", "WBC", "Gpt/l", 7, "6690-2", 7),
    ("lab", "Creatinine", "micromole/liter", 88.4, "2160-0", 1),
    ("lab", "Neutrophils", "K/uL", 4, "751-8", 4),
    ("lab", "Neutrophils", "%", 60, "770-8", 60),
    ("lab", "ALT (SGPT)", "ukat/L", 1, "1742-6", 60),
    ("lab", "PaCO2", "kPa", 5.333, "11557-6", 40),
    ("lab", "eGFR", "mL/min/1.73 m^2", 60, "33914-3", 60),
    ("lab", "Blood pressure/2", "mmHg", 80, "8462-4", 80),
]
APART = [
    ("lab", "Glucose (CSF)", "mg/dL"),
    ("lab", "Creatinine clearance", "mL/min"),
    ("lab", "Creatinine", "mg/24h"),
    ("lab", "Urea", "mg/dL"),
    ("lab", "WBC", "/hpf"),
    ("lab", "pH", None),
    ("lab", "HR", None),
    ("lab", "MAP", "cmH2O"),
    ("lab", "50912", "mg/dL"),
]


@pytest.mark.parametrize(("system", "code", "unit", "value", "loinc", "expected"), MEET)
def test_meeting(system, code, unit, value, loinc, expected):
    analyte, scale, shift, _ = measure_of(system, code, unit, code, None)
    assert (analyte.loinc, value * scale + shift) == (loinc, pytest.approx(expected, rel=1e-3))


@pytest.mark.parametrize(("system", "code", "unit"), APART)
def test_staying_apart(system, code, unit):
    assert measure_of(system, code, unit, code, None) is None


def test_a_code_outranks_its_name():
    assert measure_of("MIMIC-LAB", "51478", "mg/dL", "Glucose", None) is None
    assert measure_of("lab", "7", "mg/dL", "Glucose", "5792-7") is None
    assert measure_of("lab", "7", "mg/dL", "Sugar", "2339-0").analyte.loinc == "2345-7"


def test_every_loinc_code_has_its_check_digit():
    for code in analytes().by_loinc:
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        assert sum(digits[::2] + [sum(divmod(2 * d, 10)) for d in digits[1::2]]) % 10 == 0, code


def source(*tests, names=()):
    db = duckdb.connect()
    db.execute("""
        CREATE TABLE events (code VARCHAR, unit VARCHAR, value DOUBLE, system VARCHAR DEFAULT 'lab',
            kind VARCHAR DEFAULT 'measurement', alt_system VARCHAR, alt_code VARCHAR);
        CREATE TABLE codes (code VARCHAR, description VARCHAR, system VARCHAR DEFAULT 'lab');
        CREATE VIEW used_codes AS FROM events LEFT JOIN codes USING (system, code)""")
    rows = [(code, unit, value) for code, unit, values in tests for value in values]
    db.executemany("INSERT INTO events (code, unit, value) VALUES (?, ?, ?)", rows)
    for name in names:
        db.execute("INSERT INTO codes (code, description) VALUES (?, ?)", name)
    return db


def values_in(db, unit):
    query, _ = in_unit(db, "FROM events", unit)
    return [value for (value,) in db.execute(f"SELECT value FROM ({query}) ORDER BY 1").fetchall()]


def test_values_come_in_the_unit_asked_for_without_the_impossible():
    db = source(("Creatinine", "mg/dL", [1, 9999]), ("creat", "umol/L", [130, 131, 132]))
    assert values_in(db, "umol/L") == [pytest.approx(88.4, abs=0.01), 130, 131, 132]
    assert values_in(db, "kg") == [None] * 5
    assert in_unit(db, "FROM events", None)[1] == "umol/L"
    assert [test.impossible for test in find_tests(db)] == [1, 0]


def test_values_without_a_unit_are_taken_at_their_word_only_if_that_is_plausible():
    db = source(("Creatinine", None, [60, 70, 300]))
    assert values_in(db, "umol/L") == [60, 70, 300]
    assert values_in(db, "mg/dL") == [None] * 3
    assert values_in(source(("Zeta", None, [2])), "mg/dL") == [2]
    assert values_in(source(("Zeta", None, [2]), ("Zeta", "g/L", [1])), "mg/dL") == [100, None]


def test_a_test_whose_values_belie_its_unit_meets_no_threshold():
    db = source(("Temp", "C", [98.6] * 20))
    assert values_in(db, "Cel") == [None] * 20
    # Each of these is possible, but not all of them: they are in mmol/L.
    db = source(("Glucose", "mg/dL", [5.5] * 20))
    assert values_in(db, "mg/dL") == [None] * 20


def test_placeholders_cast_no_doubt_on_a_unit():
    db = source(("Temp", "C", [37] * 20 + [-999] * 30 + [0] * 30))
    assert values_in(db, "Cel") == [37] * 20


def test_two_codes_of_one_name_may_be_of_different_specimens():
    tests = ("1", "mg/dL", [90]), ("2", "mg/dL", [0]), ("3", "mg/dL", [1])
    db = source(*tests, names=[("1", "Glucose"), ("2", "Glucose"), ("3", "Creatinine")])
    assert codes_measuring(db, ["2345-7", "14682-9"]) == {("lab", "3")}
