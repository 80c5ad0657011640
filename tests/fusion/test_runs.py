import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_curve

import ehrkit
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from

QUICK = {"epochs": 3, "folds": 3}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_from(tmp_path_factory.mktemp("fusion"), clinic_tables())


@pytest.fixture(scope="module")
def run(store):
    return store.run("fusion", "custom", query=QUERY, options=QUICK)


def test_the_report_names_what_matters(run):
    assert run.metrics["auroc"]["value"] > 0.8
    sections = {section.title: section for section in run.sections[0]}
    assert "Parts of the model" in sections
    strongest = sections["How risk varies with the strongest inputs"].blocks[0]
    [risks] = strongest.series.values()
    assert strongest.labels == ["Not recorded", "Recorded"]
    assert abs(risks[1] - risks[0]) > 20
    [table] = sections["Top features"].blocks
    assert any("428" in row[0] or "breathless" in row[0] for row in table.rows[:2])
    assert min(int(row[2].rstrip("+")) for row in table.rows) >= 11


def test_a_moved_run_predicts_embeds_and_explains(store, run, tmp_path):
    moved = ehrkit.load_run(shutil.copytree(run.folder, tmp_path / "moved"))
    again = moved.predict(store, at=CUTOFF).join(run.predictions, on="source_id")
    assert len(again) == 160
    # It learned from the validation patients, so the run keeps their out-of-fold scores.
    is_same = (again["score"] - again["score_right"]).abs() < 1e-5
    assert is_same.to_list() == (again["split"] != "validation").to_list()
    assert len(moved.embed(store, at=CUTOFF)) == 160
    patient = run.predictions.sort("score")["source_id"][-1]
    page = moved.explain(store, patient, at=CUTOFF)
    assert "breathless" in page
    assert "What each input contributes" in page


def test_the_threshold_comes_from_every_patient_but_the_tested(run):
    rows = run.predictions
    assert rows["out_of_fold"].is_null().to_list() == (rows["split"] == "test").to_list()
    held = rows.drop_nulls("out_of_fold")
    false, true, cuts = roc_curve(held["label"], held["out_of_fold"])
    [details] = run.results["details"].values()
    alarms = held["out_of_fold"] >= details["threshold"]
    assert (alarms == (held["out_of_fold"] >= cuts[(true - false).argmax()])).all()


def test_the_order_of_rows_changes_nothing(run, tmp_path):
    tables = {name: table.reverse() for name, table in clinic_tables().items()}
    other = store_from(tmp_path, tables).run("fusion", "custom", query=QUERY, options=QUICK)
    scores = (each.predictions.select("source_id", "score") for each in (run, other))
    assert_frame_equal(*scores, check_exact=True)


@pytest.mark.parametrize("kept", [["events"], ["notes"], []])
def test_a_source_may_lack_whole_tables(tmp_path, kept):
    tables = clinic_tables(60)
    store = store_from(tmp_path, {name: tables[name] for name in ["patients", "labels", *kept]})
    run = store.run("fusion", "custom", query=QUERY, options=QUICK)
    read = ["diagnoses"] * ("events" in kept) + ["demographics"] + ["notes"] * ("notes" in kept)
    assert run.record.inputs == read
    assert run.predictions.select(pl.col("score").is_finite().all()).item()
    assert not kept or run.metrics["auroc"]["value"] > 0.75
