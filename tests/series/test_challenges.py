"""Both challenges from invented files to their tables, and what their runs can do."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, recall_score

import ehrkit

SMALL = {"hidden_size": 8, "epochs": 4, "learning_rate": 0.05}


def store_of(folder, challenge, patients, prepare=lambda files: None):
    ehrkit.synth(challenge, folder / "files", patients)
    prepare(folder / "files")
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest(challenge, folder / "files")
    return store


def table(result, stem):
    return pl.read_csv(Path(result.folder, f"{stem}.csv"), infer_schema=False)


@pytest.fixture(scope="module")
def sepsis(tmp_path_factory):
    store = store_of(tmp_path_factory.mktemp("sepsis"), "physionet2019", 160)
    return store, store.reproduce("physionet2019", quick=True, models="gru-d", options=SMALL)


def test_2012_learns_from_set_a_alone_and_tests_on_set_c(tmp_path):
    def make_set_c(files):
        (files / "set-c").mkdir()
        for file in sorted((files / "set-b").iterdir())[20:]:
            shutil.move(file, files / "set-c")

    store = store_of(tmp_path, "physionet2012", 300, make_set_c)
    result = store.reproduce("physionet2012", quick=True, models="lasso")
    [run] = result.runs
    assert run.record.split_patients["test"] == 130 and run.record.cohort["patients"] == 280
    assert table(result, "cohort")["Set"].to_list() == ["A", "B", "C"]
    assert "0.5353" in table(result, "table-held-out")["Event 1"]

    [threshold] = run.results["task_metrics"]["event_1"]["thresholds"]
    assert threshold in run.predictions.filter(split="validation")["probability"]
    rows = run.predictions.filter(split="test")
    decided = rows["label"], rows["probability"] >= threshold
    expected = min(precision_score(*decided), recall_score(*decided))
    score = run.metrics["event_1"]
    assert score["low"] < score["value"] == pytest.approx(expected)


def test_2019_tests_on_hospital_b_and_hides_alarms_of_few_patients(sepsis):
    _, result = sepsis
    [run] = result.runs
    tested = run.cohort.filter(split="test")["source_id"]
    assert tested.n_unique() == 80 and tested.str.starts_with("p1").all()
    assert run.metrics["utility"]["low"] > 0
    assert any(0 < n < 11 for n in run.results["task_metrics"]["cases_caught"]["patients"])
    assert table(result, "table-held-out")["Cases caught"][0] == "withheld"
    for stem in ("alarms", "scores"):
        [line] = (x for x in (run.folder / f"paper/{stem}.csv").open() if "cases caught" in x)
        assert "withheld" in line


def test_a_task_metric_is_compared_and_keeps_its_threshold_elsewhere(sepsis, tmp_path):
    store, result = sepsis
    [run], other = (
        result.runs,
        store.run("lasso", "physionet2019", test_on="hospital=B", options={"tune": False}),
    )
    [row] = ehrkit.compare(run, other, metrics="utility")
    assert row["difference"] == pytest.approx(
        other.metrics["utility"]["value"] - run.metrics["utility"]["value"]
    )
    assert row["low"] < row["difference"] < row["high"]
    # The patients whom the model has not seen are those of its own test.
    again = run.evaluate(store)
    for name in run.results["task_metrics"]:
        assert again.metrics[name]["value"] == pytest.approx(run.metrics[name]["value"])


def test_gru_d_is_shared_and_explained(sepsis, tmp_path):
    store, result = sepsis
    [run] = result.runs
    risks = run.predict(store)
    np.testing.assert_allclose(
        run.share(store, tmp_path / "copy").predict(store)["score"], risks["score"], atol=1e-5
    )
    assert "Heart rate" in run.explain(store, risks["source_id"][0])
