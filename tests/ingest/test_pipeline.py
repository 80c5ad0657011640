"""Accounting, sources and findings, through the table adapter."""

import os
import signal
import subprocess
import sys

import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.formats.adapter import Adapter
from ehrkit.core.ingest.quality import findings
from ehrkit.core.store.connection import reading
from tests.ingest.extracts import PATIENTS, at


def test_every_row_is_accounted_for(bench):
    bench.write(
        patients="patient_id,sex\n1,F\n1,female\n2,F\n2,M\n3,?\n1.23457E+11,F\n",
        notes="""
            patient_id,time,text
            1,2020-01-01,kept
            1,she has a secret,secret
            9,2020-01-01,secret
            ,2020-01-01,secret
            1,2020-01-01,secret, unquoted
            ,,
        """.rstrip(" "),
    )
    with pytest.raises(EhrkitError, match=r"patients\.csv: 3 of 6 rows.*repeated.*--max-rejects"):
        bench.ingest()
    summary = bench.ingest(max_rejects=0.7)
    patients, notes = summary.inputs
    assert (patients.read, patients.stored, patients.skipped) == (6, 2, {"repeated row": 1})
    assert (notes.read, notes.stored, notes.skipped) == (6, 1, {"empty row": 1})
    assert summary.stored["rejects"] == 7
    assert bench.rows("SELECT place, reason FROM rejects WHERE file = 'notes.csv' ORDER BY 1") == [
        ("data row 2", "time is not a date or time"),
        ("data row 3", "patient_id is not among the patients (9)"),
        ("data row 4", "patient_id is empty or malformed"),
        ("row 6", "more values than the 3 columns of the header"),
    ]


def test_replacing_a_source(bench):
    bench.write(patients="patient_id\n10\n9\n", events="patient_id,code\n10,old\n").ingest()
    bench.ingest(source="other")
    ehrkit.open(bench.path).cohort(
        "custom",
        source="table",
        save="mine",
        query="""SELECT patient_id, TIMESTAMP '2020-01-01' AS cutoff, patient_id = 9 AS label
                 FROM patients""",
    )
    ids = "SELECT source_id, patient_id FROM patients WHERE source = 'table' ORDER BY 2"
    assert bench.rows(ids) == [("9", 9), ("10", 10)]
    with pytest.raises(EhrkitError, match="--replace"):
        bench.ingest()

    bench.write(patients="patient_id\n10\n1\n", events="patient_id,code\n77,new\n")
    with pytest.raises(EhrkitError, match="not among the patients"):
        bench.ingest(replace=True)
    assert bench.rows(ids) == [("9", 9), ("10", 10)]
    assert bench.column("SELECT stale FROM saved_cohorts") == [False]

    bench.write(events="patient_id,code\n10,new\n").ingest(replace=True)
    assert bench.rows(ids) == [("1", 1), ("10", 10)]
    assert bench.rows("SELECT patient_id, code FROM events ORDER BY 1") == [
        (10, "new"),
        (8_000_000_000_000_002, "old"),
    ]
    assert bench.column("SELECT stale FROM saved_cohorts") == [True]


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_kill_during_a_replacement_loses_nothing(bench):
    bench.write(patients=PATIENTS, events="patient_id,code\n1,old\n").ingest()
    bench.write(events="patient_id,code\n" + "2,new\n" * 300_000)
    script = """if True:
        import os, sys, ehrkit
        from ehrkit.adapters.table.adapter import TableAdapter
        class Killed(TableAdapter):
            name = 'killed'
            def ingest(self, paths, staging):
                super().ingest(paths, staging)
                os.kill(os.getpid(), 9)
        ehrkit.open(sys.argv[1]).ingest(Killed, sys.argv[2], source='table', replace=True)"""
    killed = subprocess.run([sys.executable, "-c", script, bench.path, bench.folder], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert bench.column("SELECT code FROM events") == ["old"]
    assert bench.ingest(replace=True).stored["events"] == 300_000
    assert {path.name for path in bench.path.parent.iterdir()} == {"files", "store.duckdb"}


def test_only_what_a_row_cannot_do_without_is_required(bench):
    bench.write(
        patients="MRN,Home Town\na,Zürich\nb,\n",
        visits="patient_id,start_time\na,2020-01-01\na,2020-01-02\n",
        events="patient_id,ICD CD,system,kind,ward\na,f32.9,ICD-10,,3\na,31.1,icd9,px,3\n",
        labels="patient_id,value,split\na,1.0,Training\nb,None,dev\n",
        codes="system,code,description\nICD10CM,F32.9,Depression\nICD10CM,F329,Depression\n",
    )
    summary = bench.ingest(
        map=["events.code=ICD CD", "patients.patient_id=mrn"],
        attributes="Home Town",
        data_until="2021-01-01 12:00",
    )
    assert bench.column("SELECT attributes FROM patients") == [{"home_town": "Zürich"}, {}]
    assert bench.rows(
        "SELECT kind, system, code, description FROM timeline WHERE code NOT NULL ORDER BY 1"
    ) == [("diagnosis", "ICD10CM", "F329", "Depression"), ("procedure", "ICD9Proc", "311", None)]
    assert bench.rows("SELECT value, split FROM labels ORDER BY 1") == [
        ("1", "train"),
        ("None", "validation"),
    ]
    assert summary.stored["visits"] == 2
    assert any("ward" in remark for remark in summary.remarks)
    assert bench.rows("SELECT synthetic, data_until FROM sources") == [
        (False, at("2021-01-01 12:00"))
    ]


@pytest.mark.parametrize(
    ("patients", "options", "message"),
    [
        (None, {}, "no patients.csv"),
        ("patient_id\n", {}, "found no patients"),
        (PATIENTS, {"map": "events.cod=x"}, "but no cod"),
        (PATIENTS, {"map": "patients.sex=gender"}, "no column gender"),
        (PATIENTS, {"max_rejects": 5}, "between 0 and 1"),
        (PATIENTS, {"encoding": "rot13"}, "no text encoding"),
        (PATIENTS, {"date_shifted": True, "data_until": "2020-01-01"}, "--data-until"),
    ],
)
def test_mistakes_leave_no_store(bench, patients, options, message):
    bench.write(**{"patients": patients} if patients else {})
    with pytest.raises(EhrkitError, match=message):
        bench.ingest(**options)
    assert not bench.path.exists()


def test_an_outside_adapter_can_stage_rows_made_in_python(bench):
    import pyarrow as pa

    class Ward(Adapter):
        name = "ward"

        def ingest(self, paths, staging):
            rows = staging.arrow(
                "beds", pa.table({"bed": [1, 2, 3], "empty": [False, False, True]})
            )
            staging.leave_out("beds", skipped={"cot": 2}, rejected=[("ward.json", "/4", "no bed")])
            staging.add("patients", rows, {"patient_id": "bed"}, skip={"empty bed": "empty"})

    [account] = bench.ingest(Ward, max_rejects=0.2).inputs
    assert (account.read, account.stored, account.skipped) == (6, 2, {"cot": 2, "empty bed": 1})
    assert bench.rows("FROM rejects") == [("ward", "ward.json", "/4", "no bed")]


def test_findings_count_what_is_odd_in_one_source(bench):
    bench.write(patients="patient_id,birth_date\n1,1950\n").ingest(source="clean")
    bench.write(
        patients="patient_id,birth_date,death_time,deceased\n1,1950,2020-01-05 08:00,\n2,1950,,1\n",
        visits="patient_id,visit_id,start_time,end_time\n1,a,2020-01-02,2020-01-01\n",
        events="""
            patient_id,visit_id,time,system,code
            1,,1949-12-31,LOINC,a
            1,,2020-01-05 09:00,LOINC,a
            1,,2020-01-06,LOINC,a
            1,,2020-01-06,LOINC,a
            2,a,,READ,a
        """,
        notes="patient_id,time,text\n1,2020-01-01 00:00:00,a\n",
    ).ingest()
    with reading(bench.path) as db:
        assert findings(db, "clean") == []
        assert {finding.name: finding.count for finding in findings(db, "table")} == {
            "events before birth": 1,
            "events after the day of death": 2,
            "visits that end before they start": 1,
            "events with no time at which they were known": 1,
            "notes known at exactly midnight": 1,
            "deaths with no date": 1,
            "events that repeat another exactly": 1,
            "rows that name a visit which the patient does not have": 1,
            "events in the unknown code system READ": 1,
        }


def test_every_table_and_column_of_the_store_has_a_comment(bench):
    bench.write(patients=PATIENTS).ingest()
    assert not bench.rows(
        """SELECT table_name, column_name FROM duckdb_columns() AS c JOIN duckdb_tables() AS t
           USING (table_name) WHERE c.comment IS NULL OR t.comment IS NULL"""
    )
