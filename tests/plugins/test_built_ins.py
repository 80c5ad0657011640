import shutil
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ehrkit
from ehrkit.authoring.planted import Planted
from ehrkit.learners import CLASS_KINDS


def built_in(*kinds):
    listing = ehrkit.list_plugins()
    plugins = [plugin for kind in kinds for plugin in listing[kind]]
    return sorted({plugin["name"] for plugin in plugins if plugin["provider"][:7] == "ehrkit-"})


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """One for all plugins, as when they are checked in one command."""
    return ehrkit.Trial(tmp_path_factory.mktemp("trial"))


# Each of these shares its code with a model that is always checked.
RELATIVES = {"cnn", "cnn2", "han2", "mime", "mlp", "rf", "svm", "transfer", "vae-rf"}
RELATIVES |= {"fusion", "transformer"}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in RELATIVES))
        for name in built_in("adapters", "tasks", "models", "studies")
    ],
)
def test_passes_every_check(name, trial, monkeypatch):
    monkeypatch.setattr("ehrkit.authoring.checking.Trial", lambda folder: trial)
    others = {one.check for one in ehrkit.check_plugin(name) if one.outcome != "passed"}
    assert others == ({f"{kind} targets" for kind in CLASS_KINDS} if name == "cox" else set())


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Its ids differ from those of a trial's patients, on whom an encoder is trained."""
    folder, patients = tmp_path_factory.mktemp("planted"), Planted.draw(80, seed=4)
    tables = vars(patients).items()
    renumbered = {name: table.with_columns(pl.col("patient") + 1000) for name, table in tables}
    replace(patients, **renumbered).write_tables(folder)
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest("table", folder)
    return store


@pytest.mark.parametrize("model", sorted({*built_in("models")} - {"cox"}))
@pytest.mark.slow
def test_a_run_copied_elsewhere_reproduces_its_test_predictions(model, store, tmp_path, cli):
    (tmp_path / "trial").mkdir()
    options = ehrkit.Trial(tmp_path / "trial").options_of(model)
    run = store.run(model, "phenotyping", labels="planted", options=options)
    columns = ["source_id", "target", "class", "score", "probability"]
    expected = run.predictions.filter(split="test").select(columns)
    shutil.copytree(run.folder, tmp_path / "elsewhere")
    for original in (run.folder, tmp_path / "trial"):
        shutil.rmtree(original)
    for patient_data in (tmp_path / "elsewhere").glob("*.parquet"):
        patient_data.unlink()

    cli("predict", "elsewhere", "--db", store.path, "--out", "scores.parquet")

    found = pl.read_parquet("scores.parquet").filter(~pl.col("trained_on")).select(columns)
    assert expected["score"].n_unique() > 1
    assert_frame_equal(found, expected, abs_tol=1e-5)
