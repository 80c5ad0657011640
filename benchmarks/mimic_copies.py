"""The MIMIC-III demo copied many times under new ids, with notes added: 9.1 million rows at 100.

Run `python -m benchmarks.mimic_copies [COPIES]` to print the folder. It is built once, from the
public data that EHRKIT_TEST_DATA names, and kept in the temporary folder.
"""

import gzip
import os
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb

from ehrkit.core.base.files import build_once
from ehrkit.core.base.sql import literal

NOTE_CHARACTERS = 2000
COPIED = (
    "PATIENTS",
    "ADMISSIONS",
    "ICUSTAYS",
    "DIAGNOSES_ICD",
    "PROCEDURES_ICD",
    "CPTEVENTS",
    "PRESCRIPTIONS",
    "LABEVENTS",
)
IDS = ("ROW_ID", "SUBJECT_ID", "HADM_ID", "ICUSTAY_ID")

# Each note is two medical abstracts, cut to length, so that it compresses as prose does.
NOTES = f"""
    SELECT
        n AS ROW_ID, SUBJECT_ID, HADM_ID, date_trunc('day', written) AS CHARTDATE,
        written AS CHARTTIME, written + INTERVAL 20 MINUTE AS STORETIME, 'Nursing' AS CATEGORY,
        'Report' AS DESCRIPTION, NULL AS CGID, NULL AS ISERROR,
        left(first.text || chr(10) || second.text, {NOTE_CHARACTERS}) AS TEXT
    FROM (
        SELECT *, row_number() OVER () AS n,
            ADMITTIME::TIMESTAMP + to_hours(3 * note + 1) AS written
        FROM ADMISSIONS, range({{notes}}) AS notes(note)
    )
    JOIN abstracts AS first ON first.number = n % 2000
    JOIN abstracts AS second ON second.number = n % 2003
"""


def mimic_copies(copies: int = 100, notes_per_admission: int = 15) -> Path:
    """A folder of gzipped MIMIC-III files."""
    if not (data := os.environ.get("EHRKIT_TEST_DATA")):
        sys.exit("Set EHRKIT_TEST_DATA to the folder that holds mimic3-demo and text-abstracts.")
    folder = Path(
        tempfile.gettempdir(), "ehrkit-benchmarks", f"mimic-{copies}x{notes_per_admission}"
    )
    return build_once(folder, lambda draft: _write(Path(data), draft, copies, notes_per_admission))


def _write(data: Path, folder: Path, copies: int, notes: int) -> None:
    demo = data / "mimic3-demo"
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    for table in COPIED:
        rows = f"read_csv({literal(demo / f'{table}.csv.gz')}, all_varchar = true)"
        ids = [column for column in db.sql(f"FROM {rows}").columns if column in IDS]
        moved = ", ".join(f"{id}::BIGINT + copy * 100000000 AS {id}" for id in ids)
        db.execute(f"CREATE TABLE demo_{table} AS FROM {rows}")
        db.execute(
            f"""CREATE VIEW {table} AS SELECT demo.* REPLACE ({moved})
                FROM demo_{table} AS demo, range({copies}) AS copies(copy)"""
        )
        _save(db, f"FROM {table}", folder / f"{table}.csv")
    db.execute(
        f"""CREATE TABLE abstracts AS
            SELECT row_number() OVER () - 1 AS number, medical_abstract AS text
            FROM read_csv({literal(data / "text-abstracts" / "medical_tc_test.csv")})"""
    )
    _save(db, NOTES.format(notes=notes), folder / "NOTEEVENTS.csv")
    for dictionary in demo.glob("D_[IL]*.csv.gz"):
        shutil.copyfile(dictionary, folder / dictionary.name)


def _save(db: duckdb.DuckDBPyConnection, query: str, plain: Path) -> None:
    db.execute(f"COPY ({query}) TO {literal(plain)}")
    with plain.open("rb") as rows, gzip.open(f"{plain}.gz", "wb", compresslevel=4) as packed:
        shutil.copyfileobj(rows, packed, 2**20)
    plain.unlink()


if __name__ == "__main__":
    print(mimic_copies(*map(int, sys.argv[1:])))
