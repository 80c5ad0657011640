"""What a shared copy can do, what it says that it cannot, and which runs are refused."""

import tarfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

import ehrkit
from ehrkit import EhrkitError
from ehrkit.core.runs.population import is_common, is_plain
from ehrkit.core.store.connection import reading
from ehrkit.plugins.models.baselines.model import Lasso
from tests.clinic import QUERY, clinic_tables, store_from, write_tables
from tests.sharing.planted import NAME, POPULATION, RECORD

LASSO = ehrkit.model("lasso", tune=False, modalities="diagnoses")
WORDS = {"steps": 2, "dimensions": 4}


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    return store_from(tmp_path_factory.mktemp("elsewhere"), clinic_tables(80, seed=1, prefix="q"))


def test_a_copy_is_listed_and_keeps_a_plain_population(cli, clinic, elsewhere):
    run = clinic.run(LASSO, "phenotyping", labels="outcome", population="sex = 'F'")
    shared = cli.json("share", "latest", "runs/copy")["shared"]
    assert (shared["run"], shared["largest_change"]) == (run.record.id, 0)
    assert "Mean change in risk" in cli("share", run.folder, "again").stdout
    assert len(cli.json("runs")) == len(clinic.sql("FROM runs")) == 2
    assert "shared copy" in cli.refusal("report", "copy")
    assert "shared copy already" in cli.refusal("share", "copy", "third")
    assert "already exists" in cli.refusal("share", run.folder, "again")

    copy = ehrkit.load_run("again")
    assert "Mean change in risk" in copy._repr_html_()
    assert (
        copy.predict(elsewhere).drop("trained_on").equals(run.predict(elsewhere).drop("trained_on"))
    )
    with pytest.raises(EhrkitError, match="cannot recognise its training patients"):
        copy.evaluate(clinic)
    validation = copy.evaluate(elsewhere)
    assert "cannot recognise its training patients" in validation.results["flags"][0]
    with pytest.raises(EhrkitError, match="external validation"):
        validation.share(elsewhere, "fourth")


def test_what_is_withheld_is_asked_for(cli, hospital, elsewhere):
    run = hospital.run(LASSO, "custom", query=hospital.sql(QUERY), population=POPULATION)
    assert "--population may name" in cli("share", run.folder, "copy", "--db", hospital.path).stdout
    assert "could not be shared" in cli.refusal("predict", "copy", "--db", elsewhere.path)
    assert "does not hold the query" in cli.refusal("evaluate", "copy", "--db", elsewhere.path)


@pytest.mark.parametrize(
    ("population", "plain"),
    [
        ("sex = 'F' AND birth_date < DATE '1960-01-01'", True),
        ("attributes['site'] = 'site 1'", True),
        ("SELECT patient_id FROM events WHERE code LIKE '42%'", True),
        (f"attributes['site'] <> '{NAME}'", False),
        (f"SELECT patient_id FROM events WHERE code LIKE '428{RECORD[:3]}%'", False),
        (f'SELECT patient_id FROM events AS "{NAME}"', False),
        ("SELECT patient_id FROM patients WHERE patient_id <> 17", False),
        ("birth_date <> '1950-03-01'", False),
        ("source_id <> 12", False),
        ("true -- 12 34", False),
    ],
)
def test_only_a_plain_population_is_shared(hospital, population, plain):
    with reading(hospital.path) as db:
        assert is_plain(population, lambda text: is_common(db, NAME, text)) is plain


def test_a_model_built_on_a_copy_knows_that_its_patients_are_unlisted(clinic, elsewhere, tmp_path):
    run = clinic.run(ehrkit.model("cnn2", **WORDS), "custom", query=QUERY)
    model = ehrkit.model(
        "transfer", encoder=run.share(clinic, tmp_path / "copy").folder, tune=False
    )
    with pytest.raises(EhrkitError, match="cannot recognise its training patients"):
        clinic.run(model, "custom", query=QUERY)
    built = elsewhere.run(model, "custom", query=QUERY)
    assert "cannot recognise its training patients" in built.results["flags"][0]
    assert set(built.predict(elsewhere)["trained_on"]) == {True, None}


class Diary(Lasso):
    """It saves a file of its own."""

    name = "diary"

    def save(self, folder):
        super().save(folder)
        (folder / "diary.txt").write_text(NAME)


def test_models_that_keep_rows_or_unknown_files_are_refused(cli, clinic, fresh_registry):
    quick = {"tune": False, "modalities": "diagnoses"}
    models = [ehrkit.model("svm", **quick), ehrkit.model(Diary, **quick)]
    reasons = ["rows of training patients", "cannot tell what Diary keeps"]
    for run, reason in zip(clinic.run(models, "custom", query=QUERY), reasons, strict=True):
        assert reason in cli.refusal("share", run.folder, "copy")
        assert not Path("copy").exists()


def test_a_class_of_few_patients_is_refused(cli, clinic):
    label = f"if(patient_id % 16 = 0, '{NAME}', value::VARCHAR)"
    run = clinic.run(LASSO, "custom", query=QUERY.replace("value::INT", label))
    assert f"fewer than 11 training patients have label = {NAME}" in cli.refusal(
        "share", run.folder, "copy"
    )


def test_patients_are_counted_only_in_the_runs_own_data(cli, clinic, elsewhere, tmp_path):
    run = clinic.run(LASSO, "custom", query=QUERY)
    assert "is not that data" in cli.refusal("share", run.folder, "copy", "--db", elsewhere.path)
    clinic.ingest(
        "table",
        write_tables(tmp_path / "new", clinic_tables(seed=2)),
        source="clinic",
        replace=True,
    )
    assert "is not that data" in cli.refusal("share", run.folder, "copy")


def test_only_the_built_in_rules_are_shared(cli, tmp_path):
    tables = clinic_tables(80)
    tables["labels"] = tables["labels"].with_columns(name=pl.lit("Asthma"))
    store = store_from(tmp_path, tables)
    run = store.run("rules", "phenotyping", labels="outcome")
    assert run.share(store, "copy").record.shared.largest_change == 0
    Path("own.csv").write_text(f"target,keywords\nAsthma,{NAME}\n")
    store.run(ehrkit.model("rules", file="own.csv"), "phenotyping", labels="outcome")
    assert "your file of rules" in cli.refusal("share", "latest", "other")


def test_runs_of_the_first_format_are_shared_or_refused(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "store-1-run-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    runs = {run.record.model: run for run in store.runs()}
    with pytest.raises(EhrkitError, match="fewer than 11 training patients have death = 1"):
        runs["lightgbm"].share(store, tmp_path / "copy")
    # The sample has too few deaths to get any further otherwise.
    monkeypatch.setattr("ehrkit.core.experiments.sharing._require_common_classes", lambda run: None)
    with pytest.raises(EhrkitError, match="kept pairs of words"):
        runs["fusion"].share(store, tmp_path / "copy")
    copy = runs["lightgbm"].share(store, tmp_path / "copy")
    assert len(copy.predict(store, source="mimic")) > 30
    assert not (copy.folder / "model" / "patients.json").exists()


def test_a_drug_is_still_known_by_a_name_that_the_copy_does_not_hold(hospital, tmp_path):
    model = ehrkit.model("lasso", tune=False, modalities="medications")
    copy = hospital.run(model, "custom", query=QUERY).share(hospital, tmp_path / "copy")
    day, drugs = datetime(2020, 1, 1), [f"as told by {NAME}", "unheard of"]
    events = {"patient": [0, 1], "known_at": day, "kind": "medication", "system": "drug"}
    examples = ehrkit.Examples.from_frames(
        pl.DataFrame({"patient": [0, 1], "cutoff": day}),
        events=pl.DataFrame(events | {"code": drugs}),
    )
    known, unknown = copy.model.predict(examples)[:, 0]
    assert known > unknown + 1
