"""A result keeps its content, whatever way it is written."""

import polars as pl

import ehrkit
from tests.ingest.extracts import PATIENTS

RESULTS = "SELECT code, (comparator, value, unit, result) FROM events"


def test_results_as_laboratories_write_them(bench):
    expected = {
        "7.2": (None, 7.2, None, None),
        "<0.01": ("<", 0.01, None, None),
        ">= 60 mL/min": (">", 60, "mL/min", None),
        "GREATER THAN 10": (">", 10, None, None),
        "7.2 H": (None, 7.2, None, "H"),
        "-3.1(L)": (None, -3.1, None, "L"),
        "(H) 7.2": (None, 7.2, None, "H"),
        "45%": (None, 45, "%", None),
        "1:160": (None, 160, None, "1:160"),
        "3-5": (None, 4, None, "3-5"),
        "120/80": (None, 120, None, "120/80"),
        "20/40": (None, None, None, "20/40"),
        "2+": (None, None, None, "2+"),
        "Not detected": (None, None, None, "Not detected"),
        "NONE": (None, None, None, "NONE"),
        **dict.fromkeys(["NA", "___", "The sample was lost. " * 3 + "Repeat."], (None,) * 4),
    }
    rows = "".join(f"1,lab,local,{text},{text}\n" for text in expected)
    bench.write(patients=PATIENTS, events=f"patient_id,kind,system,code,value\n{rows}").ingest()
    assert dict(bench.rows(RESULTS)) == expected | {"120/80/2": (None, 80, None, None)}


def test_a_unit_beside_the_number_overrules_that_of_the_row(bench):
    expected = {
        "Temperature,101.3 F,": (101.3, "°F", None),
        "T1,101.3F,°C": (101.3, "°F", None),
        "T2,37.5 deg C,degF": (37.5, "°C", None),
        "8310-5,99 degrees Fahrenheit,": (99, "°F", None),
        "Glucose,98 F,mg/dL": (98, "mg/dL", "F"),
        "Height,70 in,cm": (70, "in", None),
        "Length,1.75 m,cm": (1.75, "m", None),
        "Weight,165 pounds,kg": (165, "pounds", None),
        "pO2,12 kPa,mmHg": (12, "kPa", None),
        "Cells,5 in urine,/uL": (5, "/uL", "in urine"),
    }
    rows = "".join(f"1,{row}\n" for row in expected)
    bench.write(patients=PATIENTS, events=f"patient_id,code,value,unit\n{rows}").ingest()
    stored = dict(bench.rows("SELECT code, (value, unit, result) FROM events"))
    assert stored == {row.split(",")[0]: parts for row, parts in expected.items()}


def ingest_cells(bench, cells):
    """Each cell is a code, a unit and a text. It returns their values, units and results."""
    bench.write(patients=PATIENTS)
    rows = [(1, f"s{n}", *cell) for n, cell in enumerate(cells)]
    columns = ["patient_id", "system", "code", "unit", "value"]
    pl.DataFrame(rows, columns, orient="row").write_csv(bench.folder / "events.csv")
    bench.ingest()
    stored = dict(bench.rows("SELECT system, (value, unit, result) FROM events"))
    return {cell: stored[f"s{n}"] for n, cell in enumerate(cells)}


def test_units_are_told_from_remarks(bench):
    tests = {
        ("W", "kg"): {
            "165 lbs.": (165, "lbs", None),
            "165 lbs, stated": (165, "lbs", "stated"),
            "165 stated (lbs)": (165, "lbs", "stated"),
            "165#": (165, "lb", None),
            "3500 grams": (3500, "grams", None),
            "11 st": (11, "st", None),
            "7 lbs. 4oz (nude)": (116, "oz", "nude"),
            "11 stone 4": (158, "lb", None),
            "154 lb/70 kg": (None, "kg", "154 lb/70 kg"),
            "165 lb 75 kg": (None, "kg", "165 lb 75 kg"),
            "70 kg (154 lb)": (70, "kg", "154 lb"),
        },
        ("H", "cm"): {
            "70 IN": (70, "IN", None),
            "70 in (stated)": (70, "in", "stated"),
            "5 feet and 10 inches": (70, "in", None),
            "5'10\"": (70, "in", None),
            "5\u2019 10\u201d": (70, "in", None),
            "5 ft 10 1/2": (None, "cm", "5 ft 10 1/2"),
            "1 m 75": (None, "cm", "1 m 75"),
            "50 in clinic": (None, "cm", "50 in clinic"),
        },
        ("Creatinine", "mg/dL"): {
            "88 (umol/L)": (88, "umol/L", None),
            "88 umol / L": (88, "umol / L", None),
            "88 H μmol/L": (88, "μmol/L", "H"),
            "88 umol/L*": (88, "umol/L", "*"),
            "88 uM": (88, "uM", None),
            "88 umol": (88, "umol", None),
            "1.2 mg": (1.2, "mg/dL", None),
            "0.2 L": (0.2, "mg/dL", "L"),
            "1.2 s/p dialysis": (1.2, "mg/dL", "s/p dialysis"),
            "1.2 in clinic": (1.2, "mg/dL", "in clinic"),
            "1.2 second sample": (1.2, "mg/dL", "second sample"),
        },
        ("Glucose", "mmol/L"): {"5.5 mmol": (5.5, "mmol/L", None)},
        ("ferritin_ng_ml", None): {"8 L": (8, None, "L"), "80 ng": (80, None, None)},
        ("Pulse", "bpm"): {
            "80 a/fib": (80, "bpm", "a/fib"),
            "110 ST": (110, "bpm", "ST"),
            "80 beats per minute": (80, "beats per minute", None),
        },
        ("SpO2", "%"): {"95 r/a": (95, "%", "r/a"), "95 2L/min": (None, "%", "95 2L/min")},
        ("Temp", "°F"): {"99 c/o chills": (99, "°F", "c/o chills"), "37 (C)": (37, "°C", None)},
        ("X", None): {"1 h 30": (None, None, "1 h 30"), "5 second try": (5, None, "second try")},
        ("PTT", "s"): {"45 H": (45, "s", "H")},
        ("MCV", "fL"): {"70 L": (70, "fL", "L")},
        ("Drain", "mL"): {"1.5 L": (1.5, "L", None)},
        ("Count", "/uL"): {"7.5 x 10^9/L": (7.5, "x 10^9/L", None), "5 c/mL": (5, "c/mL", None)},
        ("Cost", None): {"$920": (920, "$", None), "£1,200": (1200, "£", None)},
    }
    expected = {(*test, text): row for test, rows in tests.items() for text, row in rows.items()}
    assert ingest_cells(bench, expected) == expected


def test_a_duration_is_no_titre(bench):
    tests = {
        "Op time (h:mm),": {"1:20": None, "1:40": None},
        "A,h:mm": {"1:16": None},
        "B,": {"1:20": None, "1:11": None, "2:12": None, "0:13": None},
        "RPR,": {"1:2": 2, "1:16": 16, "1:20": 20, "1:40": 40, "1:160": 160, "2:40": None},
        "Titre at time,": {"1:12": 12, "1:24": 24},
    }
    rows = "".join(f"1,{test},{text}\n" for test in tests for text in tests[test])
    bench.write(patients=PATIENTS, events=f"patient_id,code,unit,value\n{rows}").ingest()
    for test, expected in tests.items():
        query = f"SELECT result, value FROM events WHERE code = '{test.split(',')[0]}'"
        assert dict(bench.rows(query)) == expected


def test_a_result_column_and_a_decimal_comma(bench):
    bench.write(
        patients=PATIENTS,
        events="""
            patient_id;code;value;result;comparator
            1;a;7,25;High;
            1;b;;<0,5;
            1;c;5;;<=
            1;d;;12;
        """,
    ).ingest()
    assert dict(bench.rows(RESULTS)) == {
        "a": (None, 7.25, None, "High"),
        "b": ("<", 0.5, None, None),
        "c": ("<", 5, None, None),
        "d": (None, 12, None, None),
    }
    assert bench.column("SELECT DISTINCT kind FROM events") == ["measurement"]


def test_mimic_labs_keep_their_text(bench):
    bench.write(
        patients="subject_id,gender,dod,dob\n1,F,,2100-01-01\n",
        admissions="subject_id,hadm_id,admittime,dischtime,deathtime,hospital_expire_flag\n",
        labevents="""
            subject_id,hadm_id,itemid,charttime,value,valuenum,valueuom,comments
            1,,50001,2150-01-01 09:00:00,NEG,,,
            1,,50002,2150-01-01 09:00:00,<0.01,0.01,ng/mL,
            1,,50003,2150-01-01 09:00:00,___,4.2,,HIGH.
            1,,50004,2150-01-01 09:00:00,">1,000",,,
            1,,50005,2150-01-01 09:00:00,7.20,7.2,,
            1,,50006,2150-01-01 09:00:00,,,,<0.5*.  Repeat if in doubt.
        """,
    ).ingest("mimic")
    assert dict(bench.rows(RESULTS)) == {
        "50001": (None, None, None, "NEG"),
        "50002": ("<", 0.01, "ng/mL", None),
        "50003": (None, 4.2, None, None),
        "50004": (">", 1000, None, None),
        "50005": (None, 7.2, None, None),
        "50006": ("<", 0.5, None, None),
    }
    shown = ehrkit.open(bench.path).sql("SELECT result FROM timeline WHERE code = '50001'")
    assert shown.item() == "NEG"
