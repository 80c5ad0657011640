"""The MIMIC adapter, on invented rows with the known traps and on the public demos."""

from datetime import date

import duckdb
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from tests.ingest.extracts import Bench, at, end_of, write

THIRD = {
    "PATIENTS": """
        ROW_ID,SUBJECT_ID,GENDER,DOB,DOD,EXPIRE_FLAG
        1,1,F,1850-03-01 00:00:00,2150-03-09 00:00:00,1
        2,2,M,2100-06-01 00:00:00,2161-01-01 00:00:00,1
        3,3,M,2170-01-01 00:00:00,,0
    """,
    "ADMISSIONS": """
        SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,DEATHTIME,INSURANCE,ETHNICITY,DIAGNOSIS,HOSPITAL_EXPIRE_FLAG
        1,11,2150-03-01 10:00:00,2150-03-09 04:00:00,2150-03-09 04:00:00,Medicare,ASIAN,,1
        1,12,2150-03-09 06:00:00,2150-03-09 02:00:00,2150-03-09 02:00:00,Self,,Organ Donor,1
        2,21,2160-01-01 10:00:00,2160-01-05 12:00:00,,Private,WHITE,SEPSIS,0
        3,31,2170-01-01 10:00:00,2170-01-03 12:00:00,,Private,WHITE,NEWBORN,0
    """,
    "ICUSTAYS": "SUBJECT_ID,HADM_ID,ICUSTAY_ID,INTIME,OUTTIME\n2,21,21,2160-01-01 11:00:00,\n",
    "DIAGNOSES_ICD": "SUBJECT_ID,HADM_ID,ICD9_CODE\n2,21,311\n2,21,0040\n2,21,\n",
    "PROCEDURES_ICD": "SUBJECT_ID,HADM_ID,ICD9_CODE\n2,21,311\n",
    "CPTEVENTS": """
        SUBJECT_ID,HADM_ID,CHARTDATE,CPT_CD
        2,21,,0001T
        2,21,2160-01-02 00:00:00,G0272
    """,
    "PRESCRIPTIONS": """
        SUBJECT_ID,HADM_ID,STARTDATE,DRUG
        2,21,2160-01-02 00:00:00,Sertraline HCl
        2,21,,Heparin
    """,
    "LABEVENTS": """
        SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUENUM,VALUEUOM
        2,,50912.0,2159-01-01 00:00:00,1.2,mg/dL
    """,
    "NOTEEVENTS": """
        ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,DESCRIPTION,ISERROR,TEXT
        1,2,21,2160-01-04,,,"Discharge summary","Addendum",,"Seen at [**Hospital 7**],
        said ""fine""."
        2,2,21,2160-01-02,2160-01-02 08:00:00,2160-01-02 09:30:00,"Physician ",,,"b"
        3,2,,2160-01-02,,,"ECG",,,"c"
        4,2,21,2160-01-02,,,"Nursing",,1,"wrong patient"
        5,2,21,2160-01-02,,,"Nursing",,," "
    """,
    "D_ICD_DIAGNOSES": "ICD9_CODE,LONG_TITLE\n311,Depressive disorder\n",
}
HOSP = {
    "patients": """
        subject_id,gender,anchor_age,anchor_year,dod
        1,F,91,2150,
        2,M,40,2150,2150-02-03
        3,M,20,2150,
    """,
    "admissions": """
        subject_id,hadm_id,admittime,dischtime,deathtime,race,edouttime,hospital_expire_flag
        1,11,2150-01-01 10:00:00,2150-01-05 12:00:00,,ASIAN,,0
        2,21,2150-02-01 10:00:00,2150-02-03 12:00:00,,WHITE,,1
    """,
    "diagnoses_icd": "subject_id,hadm_id,icd_code,icd_version\n1,11,E8497  ,9\n1,11,E8497,10\n",
    "labevents": """
        subject_id,hadm_id,itemid,charttime,storetime,valuenum,valueuom
        1,11,50912,2150-01-02 06:00:00,2150-01-02 07:30:00,1.2,mg/dL
    """,
}
NOTE_HEADER = "note_id,subject_id,hadm_id,note_type,charttime,storetime,text\n"
NOTE = {
    "discharge": f"""{NOTE_HEADER}1-DS-1,1,11,DS,2150-01-05 00:00:00,2150-01-07 09:00:00,a
1-AD-2,1,11,AD,2150-01-05 00:00:00,,b
9-DS-1,9,91,DS,2150-01-05 00:00:00,,c
""",
    "radiology": f"{NOTE_HEADER}1-RR-1,1,99,RR,2150-01-02 06:00:00,,d\n",
    "discharge_detail": "note_id,field_name\n",
}


@pytest.fixture(scope="module")
def third(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("third")).write(**THIRD)
    bench.summary = bench.ingest("mimic")
    return bench


@pytest.fixture(scope="module")
def fourth(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("fourth"))
    bench.ingest(
        "mimic", write(bench.folder / "hosp", **HOSP), write(bench.folder / "note", **NOTE)
    )
    return bench


def test_ages_over_89_are_capped_and_deaths_are_as_exact_as_known(third):
    assert third.rows("SELECT birth_date, deceased, death_time FROM patients") == [
        (date(2059, 3, 1), True, at("2150-03-09 04:00")),
        (date(2100, 6, 1), True, end_of("2161-01-01")),
        (date(2170, 1, 1), False, None),
    ]
    assert third.column("SELECT attributes FROM patients")[0] == {
        "ethnicity": "ASIAN",
        "insurance": "Medicare",
    }


def test_donor_accounts_are_no_stays_and_icu_stays_are_children(third):
    assert third.rows("SELECT visit_id, source_id, kind, parent_id, died FROM visits") == [
        (1, "11", "inpatient", None, True),
        (2, "12", "other", None, True),
        (3, "21", "inpatient", None, False),
        (4, "21", "icu", 3, None),
        (5, "31", "inpatient", None, False),
    ]


def test_events_of_the_third_release(third):
    discharge = at("2160-01-05 12:00")
    assert set(third.rows("SELECT system, code, time, known_at FROM events")) == {
        ("ICD9CM", "311", discharge, discharge),
        ("ICD9CM", "0040", discharge, discharge),
        ("ICD9Proc", "311", discharge, discharge),
        ("CPT4", "0001T", discharge, discharge),
        ("HCPCS", "G0272", at("2160-01-02"), discharge),
        ("drug", "sertraline hcl", at("2160-01-02"), end_of("2160-01-02")),
        ("drug", "heparin", None, None),
        ("MIMIC-LAB", "50912", at("2159-01-01"), at("2159-01-01")),
    }
    assert third.accounts["diagnoses_icd"].skipped["no code"] == 1


def test_notes_of_the_third_release(third):
    assert third.rows("SELECT category, known_at, text FROM notes ORDER BY note_id") == [
        ("discharge_summary", at("2160-01-05 12:00"), 'Seen at [**Hospital 7**],\nsaid "fine".'),
        ("Physician", at("2160-01-02 09:30"), "b"),
        ("ECG", end_of("2160-01-02"), "c"),
    ]
    assert third.accounts["noteevents"].skipped == {"marked as an error": 1, "blank note": 1}


def test_the_source_has_no_end_and_missing_tables_are_reported(third):
    assert third.rows("SELECT date_shifted, data_until FROM sources") == [(True, None)]
    assert "No file was found for: d_icd_procedures, d_labitems, " in " ".join(
        third.summary.remarks
    )


def test_patients_of_the_fourth_release(fourth):
    assert fourth.rows(
        "SELECT age_at(birth_date, DATE '2150-07-01'), death_time, vital_status_until FROM patients"
    ) == [
        (91, None, end_of("2151-01-05")),
        (40, end_of("2150-02-03"), end_of("2151-02-03")),
        (20, None, None),
    ]


def test_events_and_notes_of_the_fourth_release(fourth):
    assert fourth.rows("SELECT system, code, known_at FROM events ORDER BY 1") == [
        ("ICD10CM", "E8497", at("2150-01-05 12:00")),
        ("ICD9CM", "E8497", at("2150-01-05 12:00")),
        ("MIMIC-LAB", "50912", at("2150-01-02 07:30")),
    ]
    assert fourth.rows("SELECT note_id, category, visit_id, known_at FROM notes ORDER BY text") == [
        ("1-DS-1", "discharge_summary", 1, at("2150-01-07 09:00")),
        ("1-AD-2", "discharge_summary", 1, end_of("2150-01-05")),
        ("1-RR-1", "Radiology", None, at("2150-01-02 06:00")),
    ]


def test_tables_converted_to_parquet(bench, third):
    for file in third.folder.iterdir():
        duckdb.read_csv(file, header=True).write_parquet(str(bench.folder / f"{file.stem}.parquet"))
    bench.ingest("mimic")
    for table in ("patients", "timeline"):
        assert bench.rows(f"FROM {table} ORDER BY ALL") == third.rows(f"FROM {table} ORDER BY ALL")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"ADMISSIONS": None}, "no admissions.csv"),
        ({"LABEVENTS": "SUBJECT_ID,HADM_ID,ITEMID\n"}, "LABEVENTS.csv has no column valuenum"),
        ({"LABEVENTS": THIRD["LABEVENTS"].replace("50912.0", "50.912")}, "code is .*malformed"),
        ({"DIAGNOSES_ICD": "SUBJECT_ID,HADM_ID,ICD9_CODE\n2,21,389\n"}, "leading zeros"),
    ],
)
def test_files_that_are_not_as_published(bench, changed, message):
    bench.write(**{name: text for name, text in (THIRD | changed).items() if text})
    with pytest.raises(EhrkitError, match=message):
        bench.ingest("mimic")
    assert not bench.path.exists()


KINDS = """SELECT if(system IN ('CPT4', 'HCPCS'), 'cpt', kind), count(*) FROM events
    WHERE system SIMILAR TO 'ICD.*|CPT4|HCPCS|drug|MIMIC-LAB' GROUP BY 1"""
ADMISSIONS = "SELECT count(*), count(*) FILTER (died) FROM visits WHERE parent_id IS NULL"


def test_the_third_demo(bench, shared_data):
    bench.ingest("mimic", shared_data / "mimic3-demo")
    assert bench.rows(ADMISSIONS) == [(129, 40)]
    assert dict(bench.rows(KINDS)) == {
        "diagnosis": 1761,
        "procedure": 506,
        "cpt": 1579,
        "medication": 10398,
        "measurement": 76074,
    }
    assert bench.column("SELECT count(*) FROM events WHERE visit_id IS NULL") == [14262]
    cohort = ehrkit.open(bench.path).cohort("mortality").summary()
    assert (cohort["patients"], cohort["positives"]) == (89, 25)

    bench.ingest("mimic", shared_data / "mimic3-lowercase", source="lower")
    rows = """SELECT source_id, time, known_at, system, code FROM timeline WHERE source = '{}'
              AND system IN ('ICD9CM', 'ICD9Proc', 'drug') ORDER BY ALL"""
    assert bench.rows(rows.format("lower")) == bench.rows(rows.format("mimic"))


def test_the_fourth_demo(bench, shared_data):
    bench.ingest("mimic", shared_data / "mimic4-demo")
    assert bench.rows(ADMISSIONS) == [(275, 15)]
    assert dict(bench.rows(KINDS)) == {
        "diagnosis": 4506,
        "procedure": 722,
        "cpt": 61,
        "medication": 18087,
        "measurement": 107727,
    }
    assert bench.column("SELECT count(*) FROM events WHERE system = 'MIMIC-EMAR'") == [23847]
    assert set(bench.column("SELECT attributes['anchor_year_group'] FROM patients")) == {
        "2011 - 2013",
        "2014 - 2016",
    }


def test_the_icu_tables_of_the_third_demo(bench, shared_data):
    folders = shared_data / "mimic3-demo", shared_data / "mimic3-demo-icu"
    bench.ingest("mimic", *folders, tables="chartevents")
    [charts] = [one for name, one in bench.accounts.items() if name.endswith("chartevents")]
    assert (charts.read, charts.skipped) == (758_355, {"marked as an error": 648})
    heart_rates = "SELECT count(value) FROM events WHERE code IN ('211', '220045')"
    assert bench.column(heart_rates) == [15_485 - 1]  # One of them is among the errors.


def test_the_demo_as_a_spreadsheet_saved_it(bench, shared_data):
    with pytest.raises(EhrkitError, match=r"two-digit year.*lost their century.*spreadsheet"):
        bench.ingest("mimic", shared_data / "mimic3-spreadsheet-damaged")


def test_medicare_tables(bench, shared_data):
    stored = bench.ingest("table", shared_data / "synpuf-tables").stored
    assert (stored["patients"], stored["visits"], stored["events"]) == (100_000, 57_336, 543_663)
    assert bench.column("SELECT count(*) FROM patients WHERE deceased") == [4601]
