"""What a released ehrkit wrote must open, whole, in every later one."""

import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pytest

import ehrkit
from ehrkit.core.runs.record import RUN_FORMAT
from ehrkit.core.store.connection import STORE_FORMAT

SAMPLES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(scope="module", params=SAMPLES, ids=lambda sample: sample.name)
def store(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return ehrkit.open(folder / "ehrkit.duckdb")


def test_the_present_formats_have_a_sample():
    assert f"store-{STORE_FORMAT}-run-{RUN_FORMAT}.tar.xz" in [sample.name for sample in SAMPLES]


def test_the_store_gives_the_cohort_that_was_saved_in_it(store):
    columns = ["source_id", "cutoff", "label"]
    saved = store.sql("FROM cohorts.deaths ORDER BY example_id").select(columns)
    assert store.cohort("mortality", window="1y").table.select(columns).equals(saved)
    counted = [source["patients"] for source in store.info()["sources"]]
    assert counted == [40, {1: 40, 2: 52}[store.runs()[0].record.format]]


def test_every_run_repeats_its_predictions_and_reports(store, tmp_path):
    runs = store.runs()
    assert len(runs) >= 12
    for run in runs:
        again = run.evaluate(store, source=run.record.source).predictions
        before = run.predictions.filter(split="test")
        assert again["source_id"].equals(before["source_id"])
        np.testing.assert_allclose(again["score"], before["score"], atol=1e-4)
        assert run.record.id in ehrkit.report(run, out=tmp_path / "report.html").read_text()


def test_the_store_takes_more_data(store, tmp_path):
    ehrkit.synth("i2b2", tmp_path / "more", patients=10)
    assert store.ingest("i2b2", tmp_path / "more", source="more").stored["patients"] == 10


def test_a_source_of_format_1_that_leaks_its_billing_is_not_trained_on(tmp_path):
    with tarfile.open(SAMPLES[0]) as archive:
        archive.extract("ehrkit.duckdb", tmp_path, filter="data")
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    assert "0.1.0" in store.cohort("mortality").caveats[-1]
    with duckdb.connect(store.path) as db:
        db.execute("""UPDATE events SET visit_id = NULL, known_at = start_time FROM visits
            WHERE events.visit_id = visits.visit_id AND events.kind = 'diagnosis'""")
    with pytest.raises(ehrkit.EhrkitError, match="before the end of their stay"):
        store.cohort("mortality")
    assert store.cohort("mortality", allow_gaps=True).examples
