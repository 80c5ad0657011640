"""A run stays with the data that it was made from."""

import polars as pl
import pytest

import ehrkit
from tests.clinic import QUERY, clinic_tables, store_from, write_tables

JOINED = "SELECT count(*) FROM predictions JOIN patients USING (patient_id)"


@pytest.fixture
def run(clinic):
    return clinic.run("counting", "custom", query=QUERY)


def replace(store, tables, folder):
    store.ingest(
        "table", write_tables(folder, tables), source="clinic", replace=True, allow_loss=True
    )


def test_a_run_is_not_joined_to_replaced_data(clinic, run, cli, tmp_path):
    assert clinic.sql(JOINED).item() == 160
    replace(clinic, clinic_tables(seed=1), tmp_path / "others")
    assert "replaced since" in cli.refusal("export", "meds", "latest", "out")
    assert not (tmp_path / "out").exists()
    assert clinic.sql(JOINED).item() == 0
    assert clinic.sql("SELECT stale FROM runs").item()


def test_the_same_data_ingested_again_still_exports(clinic, run, cli, tmp_path):
    replace(clinic, clinic_tables(), tmp_path / "again")
    cli("export", "meds", "latest", "out")
    assert (
        sum(len(pl.read_parquet(file)) for file in tmp_path.glob("out/labels/**/*.parquet")) == 160
    )


def test_latest_is_this_stores_and_predict_names_it(clinic, run, cli, tmp_path):
    other = ehrkit.open(tmp_path / "other.duckdb")
    other.ingest("table", write_tables(tmp_path / "other", clinic_tables(seed=2)))
    assert run.record.id in cli.refusal("predict", "latest", "--db", other.path)
    theirs = other.run("counting", "custom", query=QUERY)
    assert other.load_run("latest").folder == theirs.folder
    result = cli("predict", "latest", "--format", "csv")
    assert run.record.id in result.stderr
    assert result.stdout.startswith("source_id,")


def test_predict_stops_on_histories_far_shorter_than_in_training(run, cli, tmp_path):
    tables = clinic_tables(60, seed=3, prefix="new")
    for name in ("events", "notes"):
        time = pl.col("time")
        tables[name] = tables[name].filter(time == time.max().over("patient_id"))
    store = store_from(tmp_path / "recent", tables)
    words = ("predict", run.folder, "--db", store.path)
    assert "far shorter than in training" in cli.refusal(*words)
    assert len(cli.json(*words, "--allow-short-histories")) == 60
    assert run.predict(store, population="source_id = 'new0001'").height == 1
