"""What could identify a patient enters the store only if asked for, and leaves with them."""

import os
from pathlib import Path

import duckdb
import pytest

import ehrkit
from ehrkit import EhrkitError
from ehrkit.core.store import scratch

NAME, RECORD, RARE = "Zyxwquist", "MRN-90417733", "Qq7734.219"


def in_bytes(path):
    held = path.read_bytes()
    return [text for text in (NAME, RECORD, RARE) if text.encode() in held]


def test_only_subgroups_become_attributes(bench):
    rows = [
        f"{n},{NAME},{n:09},{'ab'[n % 2]},{RARE if n == 0 else 'none'},{20 + n / 7},{n // 59}"
        for n in range(60)
    ]
    bench.write(patients="\n".join(["patient_id,Last Name,ref,ward,comment,bmi,Site", *rows]))
    remarks = " ".join(bench.ingest().remarks)
    assert "could identify a patient: bmi, last_name, ref." in remarks
    assert bench.column("SELECT attributes FROM patients WHERE patient_id IN (0, 59)") == [
        {"ward": "a", "comment": "other", "site": "0"},
        {"ward": "b", "comment": "none", "site": "1"},
    ]
    assert not in_bytes(bench.path)
    bench.ingest(replace=True, attributes="BMI,comment")
    assert bench.rows("SELECT attributes['bmi'], attributes['comment'] FROM patients")[0] == (
        "20.0",
        RARE,
    )
    with pytest.raises(EhrkitError, match=r"names weight.*bmi, comment"):
        bench.ingest(replace=True, attributes="weight")


def test_a_replacement_leaves_no_byte_of_a_removed_patient(bench):
    bench.write(patients="patient_id\nb\n", notes="patient_id,text\nb,Elsewhere\n")
    bench.ingest(source="other")
    bench.write(
        patients=f"patient_id,site\na,north\n{RECORD},{NAME}\n",
        notes=f"patient_id,time,text\n{RECORD},2019-01-01,{NAME} has {RARE}\n",
        events=f"patient_id,system,code,result\n{RECORD},drug,{NAME},{RARE}\n",
        codes=f"system,code,description\ndrug,{NAME},{RARE}\n",
        labels=f"patient_id,value\n{RECORD},{NAME}\n",
    ).ingest()
    everyone = (
        "SELECT patient_id, DATE '2020-01-01' AS cutoff, source_id = 'a' AS label FROM patients"
    )
    store = ehrkit.open(bench.path)
    store.cohort("custom", source="table", save="mine", query=everyone)
    with duckdb.connect(bench.path) as db:
        db.execute("CREATE TABLE own AS SELECT 'table' AS source; CREATE MACRO twice(x) AS 2 * x")
    assert in_bytes(bench.path) == [NAME, RECORD, RARE]
    used = bench.column("SELECT patient_id FROM patients")
    bench.path.chmod(0o640)

    for table in ("notes", "events", "codes", "labels"):
        (bench.folder / f"{table}.csv").unlink()
    link = bench.folder.parent / "link.duckdb"
    link.symlink_to(bench.path)
    bench.write(patients="patient_id\na\n")
    ehrkit.open(link).ingest("table", bench.folder, replace=True)
    assert not in_bytes(bench.path) and link.is_symlink()
    assert bench.path.stat().st_mode & 0o777 == 0o640
    assert bench.column("SELECT source_id FROM cohorts.mine") == ["a"]
    assert bench.rows("SELECT text, source, twice(2) FROM notes, own") == [
        ("Elsewhere", "table", 4)
    ]
    described = "SELECT comment FROM duckdb_columns() WHERE table_name = 'events'"
    assert all(bench.column(described))
    bench.write(patients="patient_id\na\nnew\n").ingest(replace=True)
    assert bench.column("SELECT patient_id FROM patients WHERE source_id = 'new'")[0] not in used


def test_work_on_a_read_only_store_is_swept_up_after_a_kill(bench, tmp_path, monkeypatch):
    bench.write(patients="patient_id\na\n").ingest()
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    home.mkdir()
    # Permissions do not bind a superuser.
    access, shared = os.access, bench.path.parent
    monkeypatch.setattr(
        os, "access", lambda at, how: (Path(at), how) != (shared, os.W_OK) and access(at, how)
    )
    with scratch.scratch_folder(bench.path) as folder:
        assert folder.is_relative_to(home)
    folder.mkdir(parents=True)
    (folder / "texts.parquet").write_text(NAME)
    assert ehrkit.open(bench.path).sql("FROM patients").height == 1
    assert not list(home.rglob("*.parquet"))
