"""A result keeps its content, whatever way it is written."""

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
