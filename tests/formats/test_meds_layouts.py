"""One fatal stay, as each of the common conversions writes it."""

from datetime import datetime, timedelta

import polars as pl
import pytest

from tests.formats.resources import Ingested

START, END = datetime(2020, 1, 1, 8), datetime(2020, 1, 5, 12)
LATER = START + timedelta(hours=2)
BORN = {"time": datetime(1950, 1, 1), "code": "MEDS_BIRTH"}


def row(time, code, **others):
    return {"time": time, "code": code, **others}


def each(rows, **shared):
    return [shared | one for one in rows]


# Every billing row is dated at admission, and every layout has one bounded and one worded result.
LAYOUTS = {
    "meds_etl from OMOP": [
        row(BORN["time"], "Gender/F", table="person"),
        *each(
            [
                row(START, "CMS Place of Service/21", end=END, table="visit"),
                row(END, "SNOMED/371827001", end=END, table="visit"),
                row(START, "ICD10CM/F32.9", table="condition"),
                row(START, "DRG/871", table="observation"),
                row(LATER, "LOINC/2160-0", text_value="<0.2", unit="UCUM/mg/dL"),
                row(LATER, "LOINC/600-7", text_value="POS", table="measurement"),
                row(START, "LOINC/18842-5", text_value="Died.", table="note"),
            ],
            visit_id="7",
        ),
    ],
    "meds_etl from MIMIC": [
        row(BORN["time"], "MIMIC_IV_Gender/F", table="hosp/patients"),
        *each(
            [
                row(START, "MIMIC_IV_Admission/EW EMER.", end=END, table="hosp/admissions"),
                row(START, "MIMIC_IV_Admission_Location/HOME", table="hosp/admissions"),
                row(END, "MIMIC_IV_Discharge_Location/DIED", table="hosp/admissions"),
                row(START, "ICD10CM/F32.9", table="hosp/diagnoses_icd"),
                row(START, "HCFA/871", table="hosp/drgcodes"),
                row(LATER, "MIMIC_IV_LABITEM/50912", text_value="<0.2", unit="mg/dL"),
                row(LATER, "MIMIC_IV_MicrobiologyTest/Blood Culture", text_value="POS"),
                row(LATER, "MIMIC_IV_Drug/Sertraline", table="hosp/prescriptions"),
            ],
            visit_id=7,
        ),
    ],
    "MIMIC_IV_MEDS": [
        row(None, "GENDER//F"),
        row(LATER, "LAB//RESULT//50912//mg/dL", numeric_value=0.2, text_value="<0.2"),
        row(LATER, "MEDICATION//START//Sertraline//UNK"),
        *each(
            [
                row(START, "HOSPITAL_ADMISSION//URGENT//HOME"),
                row(END, "HOSPITAL_DISCHARGE//DIED"),
                row(START, "DIAGNOSIS//ICD//10//F329"),
                row(START, "DRG//HCFA//871", text_value="SEPTICEMIA"),
                row(LATER, "LAB//51000//UNK", text_value="POS"),
            ],
            hadm_id=7,
        ),
    ],
    "OMOP_MEDS": [
        row(None, "GENDER//F", table_name="person"),
        row(START, "RxNorm//36437//start", numeric_value=9.0, table_name="drug_era"),
        *each(
            [
                row(START, "Visit//IP//start", table_name="visit_occurrence"),
                row(END, "Visit//IP//end", table_name="visit_occurrence"),
                row(END, "MEDS_DEATH", table_name="death"),
                row(START, "ICD10CM//F32.9//start", table_name="condition_occurrence"),
                row(END, "ICD10CM//F32.9//end", table_name="condition_occurrence"),
                row(START, "LOINC//1-8", numeric_value=871.0, table_name="observation"),
                row(LATER, "LOINC//2160-0", text_value="<0.2", unit="mg/dL"),
                row(LATER, "SNOMED//30088009", text_value="POS", table_name="measurement"),
                row(LATER, "RxNorm//739138//start", table_name="drug_exposure"),
            ],
            visit_occurrence_id=7,
        ),
    ],
    "eICU_MEDS": [
        row(None, "GENDER//Female"),
        row(START, "HOSPITAL_ADMISSION//Floor//West", hadm_id=73),
        row(END, "HOSPITAL_DISCHARGE//Expired//Death", hadm_id=73),
        row(LATER, "ICU_ADMISSION//Floor//admit", hadm_id=73, icustay_id=1),
        row(END, "ICU_DISCHARGE//Expired//Death", hadm_id=73, icustay_id=1),
        row(LATER, "DIAGNOSIS//neurologic|depression"),
        row(START, "DRG//871"),
        row(LATER, "LAB//RESULT//creatinine//mg/dL", text_value="<0.2"),
        row(LATER, "LAB//RESULT//culture//UNK", text_value="POS"),
        row(LATER, "MEDICATION//STARTED//Sertraline"),
    ],
    "a site's own, without ids": [
        row(None, "SEX//female"),
        row(START, "ADMISSION//CARDIAC"),
        row(END, "DISCHARGE//Deceased"),
        row(LATER, "UNIT_ADMISSION"),
        row(END, "UNIT_DISCHARGE"),
        row(START, "DX//F32.9"),
        row(START, "APR_DRG_SEVERITY", numeric_value=871.0),
        row(LATER, "LAB//LOINC//2160-0//mg/dL", text_value="<0.2"),
        row(LATER, "BLOOD_CULTURE", text_value="POS"),
        row(LATER, "DRUG//Sertraline"),
        row(START, "DOCUMENT//Hospital course", text_value="She died. " * 30),
    ],
}
CODES = {
    "LOINC//1-8": ("Hospital discharge DRG", []),
    "RxNorm//739138//start": ("Sertraline", ["RxNorm//36437"]),
    "DIAGNOSIS//neurologic|depression": (None, ["ICD9CM/311", "ICD10CM/F32.9"]),
}


def ingest(folder, rows, **options):
    data = pl.DataFrame([BORN, *rows], infer_schema_length=None).with_columns(subject_id=1)
    data.write_parquet(folder / "in/data/0.parquet", mkdir=True)
    data.write_parquet(folder / "in/merge_to_MEDS_cohort/train/0.parquet", mkdir=True)
    codes = [(code, *meaning) for code, meaning in CODES.items()]
    described = pl.DataFrame(codes, ["code", "description", "parent_codes"], orient="row")
    described.write_parquet(folder / "in/metadata/codes.parquet", mkdir=True)
    return Ingested(folder, "meds", folder / "in", **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_tells_the_same_story(tmp_path, layout):
    found = ingest(tmp_path, LAYOUTS[layout])
    assert "Not read: merge_to_MEDS_cohort/train/0.parquet." in found.remarks
    assert found.rows("SELECT sex, death_time FROM patients") == [("F", END)]
    assert found.rows("SELECT kind, start_time, end_time FROM visits WHERE parent_id IS NULL") == [
        ("inpatient", START, END)
    ]
    diagnoses = "SELECT system, code, known_at FROM events WHERE kind = 'diagnosis'"
    assert found.rows(diagnoses) == [("ICD10CM", "F329", END)]
    drgs = "SELECT known_at FROM events WHERE ends_with(code, '871') OR value = 871"
    assert found.rows(drgs) == [(END,)]
    results = """SELECT comparator, value, unit, result, known_at FROM events
        WHERE kind = 'measurement' AND value IS DISTINCT FROM 871 ORDER BY ALL"""
    assert found.rows(results) == [
        ("<", 0.2, "mg/dL", None, LATER),
        (None, None, None, "POS", LATER),
    ]
    drugs = "SELECT lower(coalesce(description, code)) FROM timeline WHERE kind = 'medication'"
    assert found.rows(drugs) == [("sertraline",)] * (layout != "meds_etl from OMOP")
    has_note = layout in ("meds_etl from OMOP", "a site's own, without ids")
    assert found.rows("SELECT known_at FROM notes") == [(END,)] * has_note


def test_without_ids_each_start_finds_its_end(tmp_path):
    day = [datetime(2020, 1, number, 9) for number in range(1, 6)]
    # The second stay starts as the first ends, and the third ends as it starts.
    spans = [(day[0], day[1]), (day[1], day[2]), (day[3], day[3]), (day[4], None)]
    rows = [row(start, "HOSPITAL_ADMISSION") for start, _ in spans]
    rows += [row(end, "HOSPITAL_DISCHARGE") for _, end in spans if end]
    found = ingest(tmp_path, rows)
    assert found.rows("SELECT start_time, end_time FROM visits ORDER BY ALL") == spans


def test_observation_periods_are_no_events_and_unknown_visits_can_be_named(tmp_path):
    years = [datetime(year, 3, 1, 9) for year in range(2016, 2020)]
    rows = [
        row(time, f"Type Concept//32813//{edge}", table_name="observation_period")
        for time, edge in zip(years, ["start", "end"] * 2, strict=True)
    ]
    rows.append(row(START, "CARE//ward//start", table_name="visit_occurrence"))
    found = ingest(tmp_path, rows, visit_kind="ward=inpatient")
    assert found.rows("SELECT start_time, end_time, kind FROM periods ORDER BY ALL") == [
        (*years[:2], "enrolment"),
        (*years[2:], "enrolment"),
    ]
    assert found.rows("SELECT kind FROM timeline") == [("visit",)]
    assert found.rows("SELECT kind FROM visits") == [("inpatient",)]


def test_a_further_standard_parent_is_the_second_code_and_survives_export(tmp_path, monkeypatch):
    monkeypatch.setitem(CODES, "DX//ours", ("Depression", ["SNOMED/35489007", "ICD10CM/F32.9"]))
    found = ingest(tmp_path, [row(START, "DX//ours")])
    found.store.export("meds", tmp_path / "out")
    found.store.ingest("meds", tmp_path / "out", source="again")
    codes = found.rows("SELECT system, code, alt_system, alt_code FROM events")
    assert codes == [("ICD10CM", "F329", "SNOMED", "35489007")] * 2
