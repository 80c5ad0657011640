"""A run, taken to other patients."""

import shutil

import polars as pl
import pytest

import ehrkit
from ehrkit import EhrkitError
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from


@pytest.fixture
def run(clinic):
    return clinic.run("counting", "custom", query=QUERY)


def test_a_copy_without_patient_data_repeats_the_predictions(clinic, run, cli, tmp_path):
    copy = shutil.copytree(
        run.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.parquet")
    )
    result = cli("predict", copy, "--at", CUTOFF, "--out", "scores.parquet")
    scores = pl.read_parquet(tmp_path / "scores.parquet")
    columns = ["source_id", "score", "probability"]
    assert scores.select(columns).equals(run.predictions.select(columns))
    assert scores["trained_on"].equals(run.predictions["split"] != "test", check_names=False)
    assert "knows 100%" in result.stderr


def test_missing_predictors_are_warned_of_and_stand_in_the_methods(clinic, tmp_path):
    options = {"tune": False, "modalities": "demographics,diagnoses"}
    run = clinic.run("lasso", "custom", query=QUERY, options=options)
    tables = clinic_tables(60, seed=1, prefix="new")
    tables["patients"] = tables["patients"].drop("sex", "birth_date")
    validation = run.evaluate(store_from(tmp_path / "new", tables))
    sentence = "This data lacks age and sex for every patient."
    assert sentence in validation.results["flags"][0]
    assert sentence in (validation.folder / "paper" / "methods.txt").read_text(encoding="utf-8")
    assert not run.evaluate(clinic).record.cohort["missing_predictors"]


def test_predict_needs_no_labels(run, tmp_path):
    tables = clinic_tables(20, seed=1, prefix="new")
    del tables["labels"]
    scores = run.predict(store_from(tmp_path / "new", tables))
    assert scores.height == 20 and scores["cutoff"].min() > CUTOFF
    assert not scores["trained_on"].any()


def test_predict_refuses_data_that_the_model_does_not_know(run, tmp_path):
    tables = clinic_tables(20)
    tables["events"] = tables["events"].with_columns(code=pl.lit("X1"), system=pl.lit("local"))
    with pytest.raises(EhrkitError, match="knows almost none"):
        run.predict(store_from(tmp_path / "foreign", tables))


def test_evaluate_leaves_out_the_patients_trained_on(run, cli, tmp_path):
    store = store_from(tmp_path / "larger", clinic_tables(200), source="renamed")
    [result] = cli.json("evaluate", run.folder, "--db", store.path)
    validation = ehrkit.load_run(result["run"])
    assert result["cohort"]["attrition"][-1]["excluded"] == 128
    assert validation.predictions["split"].to_list() == ["test"] * 72
    columns = ["source_id", "label", "probability"]
    assert (
        validation.predictions.select(columns)
        .head(32)
        .equals(run.predictions.filter(split="test").select(columns))
    )
    assert run.record.id in (validation.folder / "report.html").read_text()


def test_strangers_with_the_same_ids_are_not_taken_for_training_patients(run, tmp_path):
    tables = clinic_tables(40)
    tables["patients"] = tables["patients"].with_columns(birth_date=pl.lit("1935-01-01"))
    assert run.evaluate(store_from(tmp_path / "other", tables)).record.cohort["patients"] == 40


def test_explain_shows_only_the_record_up_to_the_cutoff(clinic, run, cli, tmp_path):
    cli("explain", "latest", "p0003", "--at", CUTOFF)
    page = (tmp_path / "explain-p0003.html").read_text()
    days = clinic.sql(
        "SELECT start_time FROM visits JOIN patients p USING (patient_id) "
        "WHERE p.source_id = 'p0003'"
    )["start_time"]
    assert [str(day.date()) in page for day in days] == [day <= CUTOFF for day in days]
    assert "no patient whose source_id is 'nobody'" in cli.refusal("explain", "latest", "nobody")


def test_a_model_without_vectors_says_so(run, cli):
    assert "no patient vectors" in cli.refusal("embed", run.record.id)


def test_evaluate_says_so_when_it_must_drop_a_class(tmp_path):
    def judged(folder, prefix, questionable):
        tables = clinic_tables(60, seed=questionable, prefix=prefix)
        judgment = pl.col("value").replace_strict({0: "N", 1: "Y"})
        tables["labels"] = tables["labels"].with_columns(
            value=pl.when(pl.int_range(pl.len()) < questionable)
            .then(pl.lit("Q"))
            .otherwise(judgment)
        )
        return store_from(tmp_path / folder, tables)

    run = judged("here", "p", 0).run("counting", "phenotyping", labels="outcome")
    validation = run.evaluate(judged("there", "q", 7))
    assert validation.results["counts"]["examples"] == 53
    assert "7 labels are of a class" in validation.record.remarks[-1]
    assert str(run.folder) in validation.record.command


def test_a_scorer_gives_each_patient_their_rows_of_the_batch(clinic):
    run = clinic.run("counting", "custom", query=QUERY)
    batch = run.predict(clinic)
    with run.scorer(clinic) as scorer:
        assert scorer.patients == batch["source_id"].to_list()
        assert pl.concat(map(scorer.predict, scorer.patients[::9])).equals(batch[::9])
        with pytest.raises(EhrkitError, match="not among those"):
            scorer.predict("a stranger")
    with pytest.raises(EhrkitError, match="closed"):
        scorer.predict(scorer.patients[0])
    assert not [*clinic.path.parent.glob("*.scratch")]
