import json
import shlex
import shutil
import stat
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ehrkit
from ehrkit import EhrkitError
from ehrkit.core.contracts.registry import registry
from tests.clinic import QUERY, clinic_tables, store_from
from tests.core import counting
from tests.core.counting import Counting, CountingOptions
from tests.core.test_cohorts import BY_VISIT

RUN = ("run", "counting", "custom", "--query", QUERY)


def test_an_outside_model_gives_a_complete_private_run(clinic, cli):
    [result] = cli.json(*RUN, "-o", "smoothing=2", "--subgroups", "site")
    run = ehrkit.load_run(result["run"])
    assert (result["model"], result["task"], result["protocol"]) == (
        "counting",
        "custom",
        "prospective",
    )
    assert result["cohort"]["examples"] == 160
    assert " ".join(run.predictions.columns) == (
        "source_id example_id patient_id cutoff target class label score probability weight "
        "split "
        "repeat fold"
    )
    test = run.predictions.filter(split="test")
    auroc = result["metrics"]["auroc"]
    assert auroc["value"] == pytest.approx(roc_auc_score(test["label"], test["score"]))
    assert 0.5 < auroc["low"] < auroc["value"] <= auroc["high"]
    assert "two-phase" in run.results["statistics"]["methods"]
    assert "at random, stratified by outcome" in (run.folder / "paper/methods.txt").read_text()
    assert "site 1" in (run.folder / "report.html").read_text()
    for path in (clinic.path, run.folder.parent, run.folder, *run.folder.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert sorted(path.name for path in clinic.path.parent.iterdir()) == ["ehrkit.duckdb", "runs"]


def test_the_recorded_command_repeats_the_run(clinic, cli):
    first = clinic.run(
        "counting", "custom", query=QUERY, options={"smoothing": 3}, seed=4, repeats=2,
        population="sex = 'F'",
    )  # fmt: skip
    [again] = cli.json(*shlex.split(first.record.command)[1:])
    assert ehrkit.load_run(again["run"]).predictions.equals(first.predictions)


def test_the_recorded_command_works_from_another_folder(clinic, cli, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(Path(counting.__file__).read_text().replace("counting", "my"))
    clinic.path.rename("other.duckdb")
    [first] = cli.json("run", "my", *RUN[2:], "--plugin", "mine.py", "--db", "other.duckdb")
    monkeypatch.chdir(tmp_path / "runs")
    registry.cache_clear()
    [again] = cli.json(*shlex.split(ehrkit.load_run(first["run"]).record.command)[1:])
    assert again["metrics"] == first["metrics"]


def test_a_path_option_takes_a_run_and_is_recorded_in_full(clinic, cli, tmp_path):
    class FollowerOptions(CountingOptions):
        earlier: Path | None = Path("unset")
        word: str = ""

    class Follower(Counting):
        name = "follower"
        options: FollowerOptions

    def recorded(**options):
        run = clinic.run(Follower, "custom", query=QUERY, options=options)
        return run.record.model_options

    first = clinic.run("counting", "custom", query=QUERY)
    options = recorded(earlier="latest", word="latest")
    assert (options["earlier"], options["word"]) == (str(first.folder), "latest")
    assert recorded(earlier=first.record.id)["earlier"] == str(first.folder)
    assert recorded(earlier="here.txt")["earlier"] == str(tmp_path / "here.txt")
    options = recorded(earlier="none", word="none")
    assert (options["earlier"], options["word"]) == (None, "none")


def test_a_warning_names_the_models_that_it_holds_for(clinic, cli):
    class Backwards(Counting):
        name = "backwards"

        def predict(self, examples):
            return -super().predict(examples)

    ehrkit.load_plugin(Backwards)
    shown = cli("run", "counting,backwards", *RUN[2:]).stdout
    assert "\nbackwards: The model does worse" in shown and "\nToo few" in shown


def test_splits_are_by_patient_stratified_and_shared_between_models(clinic):
    class Twin(Counting):
        name = "twin"

    first, second = clinic.run(["counting", Twin], "custom", query=BY_VISIT, repeats=3)
    assert first.predictions.equals(second.predictions)
    patients = first.predictions.unique(["repeat", "source_id", "split"])
    assert patients.height == 3 * 160
    shares = patients.group_by("repeat", "split").agg(pl.len(), pl.col("label").mean())
    assert set(shares.select("split", "len").rows()) == {
        ("train", 112),
        ("validation", 16),
        ("test", 32),
    }
    assert np.allclose(shares["label"], patients["label"].mean(), atol=0.04)
    assert patients.filter(split="test")["source_id"].n_unique() > 32


def test_folds_test_every_patient_once(clinic):
    run = clinic.run("counting", "custom", query=QUERY, folds=4)
    tested = run.predictions.filter(split="test")
    assert tested.height == tested["source_id"].n_unique() == 160
    assert tested["fold"].value_counts()["count"].to_list() == [40] * 4


def test_results_do_not_depend_on_file_order_or_on_the_store(clinic, tmp_path):
    shuffled = {name: table.reverse() for name, table in clinic_tables().items()}
    store_from(tmp_path / "other", clinic_tables(9, prefix="z"), source="first")
    other = store_from(tmp_path / "other", shuffled)
    runs = [own.run("counting", "custom", query=QUERY, source="clinic") for own in (clinic, other)]
    assert runs[0].record.data_fingerprint == runs[1].record.data_fingerprint
    assert runs[0].predictions.drop("patient_id").equals(runs[1].predictions.drop("patient_id"))
    assert runs[0].metrics == runs[1].metrics


def test_interrupted_work_resumes_but_never_for_other_options(clinic):
    fits = []

    class Interrupted(Counting):
        name = "interrupted"

        def fit(self, train, validation, context):
            fits.append(context.seed)
            if len(fits) == 3:
                raise KeyboardInterrupt
            super().fit(train, validation, context)

    with pytest.raises(KeyboardInterrupt):
        clinic.run(Interrupted, "custom", query=QUERY, repeats=3)
    assert clinic.runs() == []
    clinic.run(Interrupted, "custom", query=QUERY, repeats=3, population="sex = 'F'")
    whole = clinic.run("counting", "custom", query=QUERY, repeats=3)
    resumed = clinic.run(Interrupted, "custom", query=QUERY, repeats=3)
    assert fits == [0, 1, 2, 0, 1, 2, 2]
    assert resumed.predictions.equals(whole.predictions)


def test_another_model_can_run_on_the_same_cohort_meanwhile(clinic):
    class Slow(Counting):
        name = "slow"

        def fit(self, train, validation, context):
            clinic.run("counting", "custom", query=QUERY)
            super().fit(train, validation, context)

    clinic.run(Slow, "custom", query=QUERY)
    assert [run.record.model for run in clinic.runs()] == ["counting", "slow"]


def test_a_model_that_cannot_run_says_so_before_any_fit(tmp_path):
    tables = clinic_tables(30)
    del tables["notes"]
    store = store_from(tmp_path, tables)
    with pytest.raises(EhrkitError, match="bow-svm reads notes, but source clinic has none"):
        store.run("counting,bow-svm", "custom", query=QUERY)
    with pytest.raises(EhrkitError, match=r"handles binary targets.*multi-label"):
        store.run("counting", "phenotyping", labels="icd")


def test_compare_pairs_runs_and_refuses_other_patients(clinic, cli):
    a, b, other = (
        cli.json(*RUN, *extra)[0]["run"] for extra in ([], ["-o", "smoothing=50"], ["--seed", "1"])
    )
    auroc = next(row for row in cli.json("compare", a, b) if row["metric"] == "auroc")
    values = [ehrkit.load_run(run).metrics["auroc"]["value"] for run in (a, b)]
    assert auroc["difference"] == pytest.approx(values[1] - values[0])
    assert "test patients differ" in cli.refusal("compare", a, other)
    cli("report", a, b, other, "--out", "side.html")
    page = (clinic.path.parent / "side.html").read_text()
    assert page.count("counting") > 2 and "test patients differ" in page


def test_runs_can_be_listed_and_queried(clinic, cli):
    assert cli.json("sql", "FROM runs, predictions, metrics") == []
    [result] = cli.json(*RUN)
    assert cli.json("runs") == [result]
    query = "SELECT value FROM metrics JOIN runs USING (run) WHERE metric = 'auroc'"
    assert cli.json("sql", query) == [{"value": result["metrics"]["auroc"]["value"]}]
    assert cli.json("sql", "SELECT count(*) AS n FROM predictions WHERE split = 'test'") == [
        {"n": 32}
    ]


def test_a_damaged_run_does_not_hide_the_others(clinic, cli):
    good, unscored, torn = (clinic.run("counting", "custom", query=QUERY) for _ in range(3))
    (unscored.folder / "metrics.json").write_text("{")
    (torn.folder / "predictions.parquet").write_text("torn")
    listing = cli("runs")
    assert good.record.id in listing.stdout and unscored.record.id not in listing.stdout
    assert unscored.record.id in listing.stderr
    assert cli.json("sql", "SELECT DISTINCT run FROM predictions") == [{"run": good.record.id}]


@pytest.mark.parametrize(
    "words",
    [
        "sql 'FROM notes' --format csv",
        "predict latest --format json",
        "report latest",
        "explain latest p0003",
    ],
)
def test_out_never_replaces_the_store(clinic, cli, words):
    clinic.run("counting", "custom", query=QUERY)
    assert "so it is kept" in cli.refusal(*shlex.split(words), "--out", clinic.path.name)
    assert clinic.sql("FROM patients").height == 160


def rewrite_record(folder, **changes):
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "model/weights/weights.json").write_text("{}"), "has changed"),
        (lambda run: shutil.rmtree(run / "model"), "is missing"),
        (lambda run: (run / "run.json").write_text('{"format": 1'), "not a valid run record"),
        (lambda run: (run / "run.json").unlink(), "not a run folder"),
        (lambda run: rewrite_record(run, model_options={}), "run.json has changed"),
        (lambda run: rewrite_record(run, format=99), "Upgrade ehrkit"),
        (lambda run: rewrite_record(run, model="os.system"), "no model 'os.system'"),
    ],
)
def test_a_damaged_run_is_refused(clinic, cli, damage, cause):
    run = clinic.run("counting", "custom", query=QUERY)
    damage(run.folder)
    assert cause in cli.refusal("predict", run.folder)


def test_a_name_and_the_question_head_the_list_of_runs(clinic, cli):
    cli("run", "counting", "custom", "--query", QUERY, "--name", "Pilot <1>")
    [run] = cli.json("runs")
    assert run["name"] == "Pilot <1>" and "Pilot" in cli("runs").stdout
    assert "--name 'Pilot <1>'" in clinic.load_run("latest").record.command
    clinic.run("counting", "custom", query=QUERY)
    assert clinic.load_run("Pilot <1>").record.name == "Pilot <1>"


def test_too_few_events_stop_a_run_before_it_trains(clinic, cli):
    def words(events):
        rare = (
            f"SELECT patient_id, DATE '2020-07-01' AS cutoff, source_id < 'p{events:04}' AS label"
        )
        return "run", "counting", "custom", "--query", f"{rare} FROM patients"

    assert "--folds" not in cli.refusal(*words(3))
    assert "too few events" in (message := cli.refusal(*words(6))) and "--folds 5" in message
    assert not clinic.runs()
    assert "6 to test on" in cli(*words(6), "--folds", 5).stderr


def test_a_store_in_a_read_only_folder_is_refused_before_training(clinic, cli, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)
    assert "you may not write to" in cli.refusal("run", "counting", "custom", "--query", QUERY)
