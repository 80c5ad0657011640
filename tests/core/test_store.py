import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta

import duckdb
import polars as pl
import pytest

import ehrkit
from ehrkit.core.store import scratch
from tests.clinic import clinic_tables, store_from


@contextmanager
def opened_elsewhere(path, seconds):
    code = f"import duckdb, time; db = duckdb.connect({str(path)!r}); "
    code += f"print(flush=True); time.sleep({seconds})"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder.pid
        holder.kill()


def test_a_locked_store_names_its_holder(clinic, cli, monkeypatch):
    monkeypatch.setattr(scratch, "LOCK_WAIT_SECONDS", 0.2)
    with opened_elsewhere(clinic.path, 60) as pid:
        assert f"PID {pid}" in cli.refusal("info")
    with duckdb.connect(clinic.path):
        assert "another connection of this program" in cli.refusal("info")


def test_a_command_waits_for_a_lock(clinic):
    with opened_elsewhere(clinic.path, 0.5):
        assert clinic.sql("FROM patients").height == 160


def test_older_clients_can_open_the_store(clinic):
    with duckdb.connect(clinic.path, read_only=True) as db:
        [(tags,)] = db.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert tags["storage_version"].startswith("v1.4.0")


def test_what_is_not_our_store_is_refused_and_left_alone(clinic, cli, tmp_path):
    assert "no store at" in cli.refusal("info", "--db", "absent.duckdb")
    (tmp_path / "text.duckdb").write_text("not a database, but precious" * 999)
    assert "cannot be opened as a store" in cli.refusal("info", "--db", "text.duckdb")
    duckdb.connect(tmp_path / "plain.duckdb").close()
    assert "not an ehrkit store" in cli.refusal("info", "--db", "plain.duckdb")
    with duckdb.connect(clinic.path) as db:
        db.execute("UPDATE store_format SET version = 99")
    assert "Upgrade ehrkit" in cli.refusal("info")
    assert not (tmp_path / "absent.duckdb").exists()


@pytest.mark.parametrize(
    "query", ["DELETE FROM patients", "SELECT 1; DROP TABLE notes", "COPY notes TO 'x.csv'", ""]
)
def test_sql_is_read_only(clinic, cli, query):
    assert "one SELECT" in cli.refusal("sql", query)


def test_sql_errors_quote_no_note(clinic, cli):
    message = cli.refusal("sql", "SELECT text::INT FROM notes WHERE text LIKE '%breathless%'")
    assert "Conversion" in message and "breathless" not in message
    assert "patients" in cli.refusal("sql", "FROM patient")


def test_sql_formats(clinic, cli, tmp_path):
    query = "SELECT '=1+1' AS text, -2 AS n, [1, 2] AS list, sum(1) AS total, 1.5 AS part;"
    assert cli("sql", query, "--format", "csv").stdout.splitlines() == [
        "text,n,list,total,part",
        '\'=1+1,-2,"[1,2]",1,1.5',
    ]
    assert cli.json("sql", query) == [
        {"text": "=1+1", "n": -2, "list": [1, 2], "total": 1, "part": 1.5}
    ]
    cli("sql", "FROM patients", "--out", "patients.parquet")
    assert pl.read_parquet(tmp_path / "patients.parquet").height == 160
    assert cli.json("sql", "SELECT attributes FROM patients ORDER BY source_id LIMIT 1") == [
        {"attributes": {"site": "site 0"}}
    ]
    assert "--out" in cli.refusal("sql", query, "--format", "parquet")


def test_sql_takes_intervals_equal_names_and_types_that_polars_lacks(clinic, cli):
    stay = "SELECT max(end_time - start_time) AS a, 1 AS a, [INTERVAL 1 DAY] AS b FROM visits"
    assert clinic.sql(stay).row(0) == (timedelta(hours=2), 1, "[1 day]")
    assert cli.json("sql", stay) == [{"a": "PT2H", "a_1": 1, "b": "[1 day]"}]
    assert cli.json("sql", "SELECT histogram(7) AS h") == [{"h": [{"key": 7, "value": 1}]}]
    assert cli("sql", f"{stay} LIMIT 0", "--format", "csv").stdout == "a,a_1,b\n"


def test_a_long_result_is_written_in_batches_and_shown_in_part(clinic, cli):
    query = "SELECT range AS n FROM range(70000) ORDER BY n DESC"
    for suffix, read in (
        ("csv", pl.read_csv),
        ("json", pl.read_json),
        ("parquet", pl.read_parquet),
    ):
        assert cli.json("sql", query, "--out", f"long.{suffix}")["rows"] == 70_000
        assert read(f"long.{suffix}")["n"].to_list() == list(range(69_999, -1, -1))
    assert "first 200 rows" in cli("sql", "FROM range(1000000000000)").stdout
    late = "SELECT if(range < 3000000, '1', 'sec' || 'ret')::INT FROM range(3000001)"
    message = cli.refusal("sql", late, "--out", "late.parquet")
    assert "Conversion" in message and "secret" not in message


def test_results_are_utf8_in_any_locale(clinic):
    words = ["sql", "SELECT chr(233) AS a", "--format", "csv", "--db", clinic.path]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "ehrkit", *words], env=environment)
    assert printed.decode() == "a\né\n"


def test_markup_and_escape_sequences_stay_text(tmp_path, cli):
    name = "[bold]<b>x"
    store = store_from(tmp_path, clinic_tables(5), source=name)
    assert name in cli("info").stdout
    assert "&lt;b&gt;" in store._repr_html_() and "<b>" not in store._repr_html_()
    shown = cli("sql", "SELECT '[red]a' || chr(27) || '[2J' AS b").stdout
    assert "[red]a" in shown and "\x1b" not in shown


def test_limits_reach_duckdb(clinic):
    query = "SELECT current_setting('threads'), current_setting('memory_limit')"
    assert ehrkit.open(clinic.path, threads=3, memory="1GiB").sql(query).row(0) == (3, "614.3 MiB")


def test_scratch_left_by_a_killed_command_is_removed(clinic):
    left = clinic.path.with_name("ehrkit.duckdb.scratch") / "temporary-dead"
    left.mkdir(parents=True)
    left.with_name("temporary-stillborn.lock").touch()
    with scratch.scratch_folder(clinic.path) as live:
        clinic.info()
        assert live.exists() and not left.exists()
    assert not left.parent.exists()


def test_a_run_that_cannot_fit_in_memory_is_refused_before_it_trains(clinic):
    query = """SELECT patient_id, TIMESTAMP '2030-01-01' + to_hours(range) AS cutoff,
        patient_id % 2 AS label FROM patients, range(100000 // (SELECT count(*) FROM patients))"""
    with pytest.raises(ehrkit.EhrkitError, match=r"reporting on .* Give --memory 0\.7GB"):
        ehrkit.open(clinic.path, memory="400MB").run("lasso", "custom", query=query)
