"""A store of format 1 is read as it lies, and upgraded by the first write that succeeds."""

import tarfile
from pathlib import Path

import duckdb
import pytest

import ehrkit
from tests.ingest.extracts import PATIENTS

SAMPLE = Path(__file__).parents[1] / "stored" / "store-1-run-1.tar.xz"
LAYOUT = """
    SELECT table_name, column_index, column_name, data_type, comment IS NOT NULL
    FROM duckdb_columns() WHERE NOT internal AND schema_name = 'main' ORDER BY ALL"""
CONTENT = "SELECT count(*), sum(hash(timeline)) FROM timeline WHERE source <> 'table'"


@pytest.fixture
def old(bench):
    with tarfile.open(SAMPLE) as archive:
        bench.path.write_bytes(archive.extractfile("ehrkit.duckdb").read())
    return bench


def test_reading_leaves_the_file_alone(old):
    with duckdb.connect(old.path) as db:
        db.execute("CREATE TABLE mine AS SELECT 1 AS n; CREATE MACRO twice(n) AS 2 * n")
        [(events,)] = db.sql("SELECT count(*) FROM events").fetchall()
    old.path.chmod(0o400)
    before = old.path.read_bytes()
    store = ehrkit.open(old.path)
    assert store.sql("SELECT count(*), count(result) AS results FROM events").row(0) == (events, 0)
    assert store.sql("FROM periods").is_empty() and store.sql("FROM identifiers").is_empty()
    assert store.sql("SELECT twice(n) FROM mine").item() == 2
    assert store.sql("FROM cohorts.deaths").height > 0
    assert old.path.read_bytes() == before


def test_the_first_write_upgrades_it_or_changes_nothing(old, tmp_path):
    store = ehrkit.open(old.path)
    content = store.sql(CONTENT).row(0)
    with pytest.raises(ehrkit.EhrkitError, match="not among the patients"):
        old.write(patients=PATIENTS, events="patient_id,code\n9,a\n").ingest()
    assert old.column("FROM store_format") == [1]
    assert "result" not in [column[2] for column in old.rows(LAYOUT)]

    old.write(events="patient_id,code,value\n1,a,POS\n").ingest()
    assert old.column("FROM store_format") == [2]
    assert store.sql(CONTENT).row(0) == content
    ehrkit.open(tmp_path / "new.duckdb").ingest("table", old.folder)
    with duckdb.connect(tmp_path / "new.duckdb") as new:
        assert old.rows(LAYOUT) == new.sql(LAYOUT).fetchall()


def test_a_source_can_be_replaced_by_the_first_write(old):
    old.write(patients=PATIENTS, events="patient_id,code,value\n1,a,POS\n")
    old.ingest(source="mimic", replace=True, allow_loss=True)
    assert old.rows("SELECT code, result FROM events") == [("a", "POS")]


@pytest.mark.parametrize(("days_later", "ended"), [(0, 0), (200, 40)])
def test_follow_up_that_merely_spanned_omop_records_is_dropped(old, days_later, ended):
    with duckdb.connect(old.path) as db:
        db.execute(
            f"""UPDATE sources SET adapter = 'omop' WHERE source = 'mimic';
                UPDATE patients SET observed_until = INTERVAL {days_later} DAY + (
                    SELECT max(end_time) FROM visits WHERE patient_id = patients.patient_id)"""
        )
    query = "SELECT count(observed_until) FROM patients"
    assert ehrkit.open(old.path).sql(query).item() == ended
    old.write(patients=PATIENTS).ingest()
    assert old.column(query) == [ended]
