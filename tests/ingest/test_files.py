"""Files as people save them, and files that are damaged."""

import bz2
import gzip
import io
import random
import tarfile
import zipfile

import duckdb
import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.ingest import inputs
from tests.ingest.extracts import PATIENTS, at

CLEAN = """patient_id,time,system,code,value,unit
1,2020-01-02,ICD9CM,0389,,
2,2020-03-25,LOINC,718-7,1234.5,µé
"""
EXPECTED = [
    (1, at("2020-01-02"), "ICD9CM", "0389", None, None),
    (2, at("2020-03-25"), "LOINC", "718-7", 1234.5, "µé"),
]
SAVED = {
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n", 2)).encode(),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r").encode("utf-16"),
    "German Excel": """sep=;
Export, März
 Patient ID ;TIME;System;Code;Value;Unit;
1.0;02.01.2020;ICD-9;38.9;;;
;;;;;;

  \t
2.0;25.03.2020;loinc;718-7;1.234,5; µe\u0301 ;
""".encode(),
    "two exports joined": """"patient_id","time","system","code","value","unit"
"1","Jan 2, 2020","icd9cm","038.9","NA",""
"patient_id","time","system","code","value","unit"
"2","3/25/2020","LOINC","718-7","1,234.5","µé\"""".encode(),
}
EVENTS = "SELECT patient_id, time, system, code, value, unit FROM events ORDER BY 1"


def with_events(bench, content, name="events.csv"):
    bench.write(patients=PATIENTS)
    (bench.folder / name).write_bytes(content)
    return bench


def refused(bench, match, **options):
    with pytest.raises(EhrkitError, match=match) as error:
        bench.ingest(**options)
    assert [path.name for path in bench.path.parent.iterdir()] == ["files"]
    return str(error.value)


def many_events(rows=30_000):
    dice = random.Random(0)
    lines = (f"1,2020-01-02,LOINC,{dice.random()},,\n" for _ in range(rows))
    return (CLEAN + "".join(lines)).encode()


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_gives_the_clean_result(bench, way):
    with_events(bench, SAVED[way]).ingest()
    assert bench.rows(EVENTS) == EXPECTED


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.replace("2020-01-02", "2/1/2020").encode(), "--date-order", {"date_order": "dmy"}),
        (
            CLEAN.replace("2020-03-25", "3/25/20").encode(),
            "--earliest-year",
            {"earliest_year": 1950},
        ),
    ],
    ids=["encoding", "order", "century"],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(bench, content, flag, options):
    refused(with_events(bench, content), f"events.csv.*{flag}")
    bench.ingest(**options)
    assert bench.rows(EVENTS) == EXPECTED


def test_an_ambiguous_number(bench):
    refused(with_events(bench, b"patient_id;code;value\n1;296.2;1.234\n"), "1.234.*--decimal")
    bench.ingest(decimal="comma")
    assert bench.column("SELECT value FROM events") == [1234]


def test_codes_saved_as_numbers_are_refused(bench):
    refused(with_events(bench, CLEAN.replace("0389", "42").encode()), "leading zeros")


def test_parquet_in_a_folder_with_an_awkward_name(bench):
    folder = bench.folder / "Ann's [2020] *=é"
    folder.mkdir()
    events = """SELECT 1.0::DOUBLE AS "Patient ID", 'x' AS code, DATE '2020-01-02' AS time,
        TIMESTAMPTZ '2020-01-03 10:00:00+02' AS known_at, 1.234 AS value"""
    duckdb.sql(events).write_parquet(str(folder / "events.parquet"))
    (folder / "Patients.CSV.bz2").write_bytes(bz2.compress(PATIENTS.encode()))
    bench.ingest("table", folder, decimal="comma", source="it's; --")
    assert bench.rows("SELECT source, known_at, value FROM timeline") == [
        ("it's; --", at("2020-01-03 08:00"), 1.234)
    ]


def test_ambiguity_in_parquet_is_not_taken_for_damage(bench):
    events = "SELECT 1 AS patient_id, 'x' AS code, '01/02/2020' AS time"
    duckdb.sql(events).write_parquet(str(bench.folder / "events.parquet"))
    refused(bench.write(patients=PATIENTS), "--date-order")


@pytest.mark.parametrize("kind", ["zip", "tgz"])
def test_archives(bench, kind):
    members = {
        "../../patients.csv": PATIENTS.encode(),
        "data/events.csv.gz": gzip.compress(CLEAN.encode()),
        "__MACOSX/data/events.csv": b"\0\5",
        "data/synthetic.json": b"{}",
    }
    if kind == "zip":
        with zipfile.ZipFile(bench.folder / "all.zip", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(bench.folder / "all.tgz", "w:gz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    assert bench.ingest().synthetic
    assert bench.rows(EVENTS) == EXPECTED
    assert not list(bench.path.parent.rglob("patients.csv"))


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda gz: gz[:-5000], lambda gz: flipped(gz, len(gz) - 6), lambda gz: flipped(gz, 90_000)],
    ids=["cut short", "checksum", "content"],
)
def test_a_damaged_gzip_fails(bench, damage):
    content = damage(gzip.compress(many_events(), 1))
    refused(with_events(bench, content, "events.csv.gz"), "events.csv.gz is damaged", max_rejects=1)


@pytest.mark.parametrize("name", ["events.parquet", "events.csv.gz", "all.zip", "all.tar"])
def test_a_file_that_is_not_what_its_name_says(bench, name):
    refused(with_events(bench, CLEAN.encode(), name), f"{name} is damaged")


@pytest.mark.parametrize(
    "rows",
    [
        '1,,,"secret,,\n2,,,b,,\n',
        '1,,,"secret,,\n2,,,"b",,\n',
        '1,,,"secret,,\n2,,,b,,\n2,,,5",,\n',
        '1,,,"secret,,\n2,,,b,,5"\n',
    ],
    ids=["never closed", "closed by the next", "two in a column", "two in different columns"],
)
def test_a_stray_quote_fails_however_many_rejects_are_allowed(bench, rows):
    message = refused(with_events(bench, (CLEAN + rows).encode()), "a quote", max_rejects=1)
    assert "secret" not in message


@pytest.mark.parametrize("rows_after", [0, 3, 3_000_000])
def test_a_note_that_is_never_closed(bench, rows_after):
    bench.write(patients=PATIENTS)
    notes = 'patient_id,text\n1,a\n1,"secret' + "\n2,b" * rows_after
    (bench.folder / "notes.csv").write_text(notes)
    assert "secret" not in refused(bench, "a quote", max_rejects=1)


def test_an_early_failure_does_not_wait_for_the_rest_of_the_file(bench):
    start = CLEAN.replace("2020-01-02", "1/2/2020")
    refused(with_events(bench, (start + "1,,,a,,\n" * 4_000_000).encode()), "--date-order")


@pytest.mark.parametrize("megabytes", [5, 30])
def test_a_note_past_the_limit(bench, megabytes):
    bench.write(patients=PATIENTS, notes=f"patient_id,text\n1,{'secret ' * 150_000 * megabytes}\n")
    assert "secret" not in refused(bench, "limit of 4 MB", max_rejects=1)


def test_notes_whose_lines_look_like_rows_survive_every_buffer_boundary(bench):
    note = "1,stable\n2,improving\n" * 500
    bench.write(patients=PATIENTS)
    (bench.folder / "notes.csv").write_text("patient_id,text\n" + f'1,"{note}"\n' * 2500)
    ehrkit.open(bench.path, threads=2).ingest("table", bench.folder)
    assert bench.rows("SELECT text, count(*) FROM notes GROUP BY text") == [(note, 2500)]


def test_a_file_of_many_buffers_read_by_several_threads(bench):
    rows = [f"1,{n:0100}\n" for n in range(250_000)]
    rows[200_000], rows[240_000] = "1,too,many\n", "9,orphan\n"
    with_events(bench, "".join(["patient_id,code\n", *rows]).encode())
    ehrkit.open(bench.path, threads=2).ingest("table", bench.folder)
    assert bench.rows("SELECT count(*), count(DISTINCT code) FROM events") == [(249_998, 249_998)]
    assert bench.column("SELECT place FROM rejects ORDER BY 1") == ["data row 240000", "row 200002"]


def test_a_file_that_expands_too_far(bench, monkeypatch):
    monkeypatch.setattr(inputs, "FREE_EXPANSION_BYTES", 0)
    content = bz2.compress(CLEAN.encode() + b"\n" * 2_000_000)
    refused(with_events(bench, content, "events.csv.bz2"), "expands to more than 500 times")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "events.csv is empty"),
        (b"patient_id,icd\n1,2\n", "no column code; it has patient_id, icd.*--map events.code="),
        (b"patient_id,code,Code\n", "two columns called code"),
        (b"patient_id,code\n" + b"1,1,2\n" * 200, "most rows do not have the 2 values"),
        (b"patient_id,code,time\n1,a,43833\n", "spreadsheet's day number.*data row 1, '43833'"),
    ],
    ids=["empty", "missing column", "repeated column", "short header", "day numbers"],
)
def test_files_that_cannot_be_used(bench, content, message):
    refused(with_events(bench, content), message)


def test_two_files_for_one_table(bench):
    with_events(bench, gzip.compress(CLEAN.encode()), "events.csv.gz").write(events=CLEAN)
    refused(bench, "Both events.csv and events.csv.gz")
