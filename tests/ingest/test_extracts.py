"""Extracts that say less, or say it less exactly, than the store's columns could."""

import random

import polars as pl
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from tests.ingest.extracts import PATIENTS, at, end_of


def test_dates_written_as_midnight_last_until_the_end_of_their_day(bench):
    days = [f"2020-01-{day:02}" for day in range(1, 25)]
    bench.write(patients=PATIENTS, events="patient_id,code,time\n1,a,2020-01-01 00:00:00\n")
    bench.ingest(source="exact")
    labs = [f"1,lab,a,{day} {hour:02}:00:00" for day in days for hour in range(0, 24, 6)]
    rows = labs + [f"1,rx,a,{day}T00:00:00.000" for day in days[:5]]
    random.Random(0).shuffle(rows)
    bench.write(events="\n".join(["patient_id,kind,code,time", *rows]))
    times = [at(day) for day in days]
    visits = pl.DataFrame({"patient_id": 1, "start_time": times, "end_time": times})
    visits.write_parquet(bench.folder / "visits.parquet")
    summary = bench.write(notes="patient_id,time,text\n1,2020-01-01 00:00:00,a\n").ingest()

    assert bench.rows("SELECT start_time, end_time FROM visits ORDER BY 1") == [
        (at(day), end_of(day)) for day in days
    ]
    assert bench.rows("SELECT time, known_at FROM events WHERE time <> known_at ORDER BY 1") == [
        (at(day), end_of(day)) for day in days[:5]
    ]
    assert bench.column("SELECT known_at FROM notes") == [end_of("2020-01-01")]
    assert any(remark.startswith("events: 5 times") for remark in summary.remarks)


def test_a_placeholder_date_is_no_date(bench):
    bench.write(
        patients="patient_id,birth_date,death_time\n1,1950-06-01,2999-12-31\n",
        visits="""
            patient_id,visit_id,start_time,end_time
            1,a,2020-01-01,2020-01-09
            1,b,2020-02-01,4712-12-31 00:00:00
        """,
        events="""
            patient_id,visit_id,kind,code,time
            1,,dx,placeholder,1900-01-01
            1,,lab,prenatal,1950-01-01
            1,a,dx,billed,1900-01-01
        """,
    ).ingest()
    assert dict(bench.rows("SELECT code, known_at FROM events")) == {
        "placeholder": None,
        "prenatal": end_of("1950-01-01"),
        "billed": end_of("2020-01-09"),
    }
    assert bench.column("SELECT deceased FROM patients") == [False]
    assert bench.column("SELECT data_until FROM sources") == [at("2020-02-01")]


def test_codes_of_no_stated_kind_or_system_wait_for_discharge(bench):
    bench.write(
        patients=PATIENTS,
        visits="patient_id,visit_id,start_time,end_time\n1,a,2020-01-01,2020-01-09\n",
        events="patient_id,visit_id,time,code,value\n"
        + "".join(
            f"1,a,2020-01-01,{row}\n"
            for row in ("f32.9,", "296.20,", "V66.7,", "4019,", "B12,300", "aspirin,")
        ),
    ).ingest()
    assert set(bench.rows("SELECT system, code, day(known_at) FROM events")) == {
        ("ICD10CM", "F329", 9),
        ("ICD9CM", "29620", 9),
        ("unknown", "V66.7", 9),
        ("unknown", "4019", 9),
        ("unknown", "B12", 1),
        ("unknown", "aspirin", 1),
    }


def test_a_few_hand_made_rows_give_the_right_cohort(bench):
    summary = bench.write(
        patients="PatientID,Gender,DOB\nann,F,1950-01-01\nbob,M,1960-01-01\nkid,F,2015-01-01\n",
        visits="patient_id,visit_id,start_date\n"
        + "".join(f"{name},1,2020-01-01\n" for name in ("ann", "bob", "kid")),
        events="""
            patient_id,visit_id,date,kind,code
            ann,1,2020-01-01,dx,I10
            ann,,2020-03-01,dx,311
        """,
        labs="patient_id\n",
    ).ingest(data_until="2021-01-01")
    cohort = ehrkit.open(bench.path).cohort("depression")
    assert cohort.table.select("source_id", "sex", "label").rows() == [
        ("ann", "F", 1),
        ("bob", "M", 0),
    ]
    assert bench.column("SELECT min(known_at) FROM events") == [end_of("2020-01-01")]
    assert any(remark.startswith("Not read: labs.csv") for remark in summary.remarks)


def test_local_spellings_of_kinds_and_systems(bench):
    bench.write(
        patients=PATIENTS,
        visits="""
            patient_id,visit_id,start_time,end_time,kind
            1,a,2020-01-01,2020-01-09,Inpatient - Surgery
            1,b,2020-02-01,,Office Visit
            1,c,2020-03-01,,Emergency Room Visit
        """,
        events="patient_id,visit_id,time,system,code\n1,b,2020-02-01 09:00,ICD-10-GM,F32.1\n",
    ).ingest()
    assert bench.column("SELECT kind FROM visits") == ["inpatient", "outpatient", "emergency"]
    assert bench.rows("SELECT kind, system, code, known_at FROM events") == [
        ("diagnosis", "ICD10", "F321", end_of("2020-02-01"))
    ]


def test_ones_own_ids_in_a_query_never_name_other_patients(bench):
    bench.write(patients="patient_id\n2\n3\n5\n05\nx\n10000032\n").ingest()
    store = ehrkit.open(bench.path)
    query = "SELECT unnest({}) AS patient_id, DATE '2020-01-01' AS cutoff, patient_id = 3 AS label"
    cohort = store.cohort("custom", query=query.format([2, 3]))
    assert cohort.table.select("source_id", "label").rows() == [("2", 0), ("3", 1)]
    with pytest.raises(EhrkitError, match="source_id"):
        store.cohort("custom", query=query.format([3, 5]))


def test_a_death_flag_on_every_visit_is_a_finding(bench):
    bench.write(
        patients="patient_id,death_time\n1,2020-06-02\n",
        visits="patient_id,end_time,died\n1,2020-01-01,1\n1,2020-06-01,1\n",
    ).ingest()
    [source] = ehrkit.open(bench.path).info()["sources"]
    assert [found["count"] for found in source["findings"] if "marked died" in found["name"]] == [1]


def test_a_cohort_counts_the_faults_that_remove_nobody(bench):
    bench.write(
        patients="patient_id,birth_date,death_time\n1,1950,2021-01-01\n2,1950,\n3,1950,\n",
        visits="patient_id,start_time,end_time,kind\n"
        + "".join(f"{patient},2020-01-01,2020-01-09,inpatient\n" for patient in "12"),
        events="patient_id,code,time\n1,a,2021-01-02\n1,a,\n1,b,\n2,a,1949\n2,a,\n3,a,\n9,a,\n",
    ).ingest(max_rejects=0.2)
    cohort = ehrkit.open(bench.path).cohort("mortality")
    assert cohort.tallies == {
        "age unknown": 0,
        "patient has records dated before birth": 1,
        "patient has records dated after the day of death": 1,
        "patient has undated records, which no model sees": 2,
    }
    assert cohort.caveats == ["Input rows rejected at ingest: 1. The table rejects says why."]


def test_stays_under_other_names_are_read_or_stop_the_ingest(bench):
    stays = "patient_id,start_date,disch_date,disposition\n1,2020-01-01,2020-01-09,Expired\n"
    with pytest.raises(EhrkitError, match=r"Call it visits\.csv"):
        bench.write(patients=PATIENTS, admissions=stays).ingest()
    with pytest.raises(EhrkitError, match=r"visits\.end_time=disch_date"):
        bench.write(visits=stays).ingest()
    bench.write(codes="code,description\na,Abbott's\na,Aspirin\na,Aspirin\na,\na,\na,\n")
    bench.ingest(map="visits.end_time=disch_date")
    assert bench.rows("SELECT end_time, died FROM visits") == [(end_of("2020-01-09"), True)]
    assert bench.column("SELECT description FROM codes") == ["Aspirin"]
