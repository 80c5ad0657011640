"""Both studies from synthetic files to their tables, with every model as small as it can be."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import ehrkit
from ehrkit.features import PAPER_MODALITIES
from ehrkit.plugins.studies.hcet import design
from tests.sharing.planted import NAME, POPULATION, found_in

TINY_HCET = {
    **{"steps": 2, "vae-rf.epochs": 1, "trees": 3},
    **{"topics.count": 3, "topics.iterations": 2, "hidden_size": 4, "embedding_size": 4},
}
TINY_HAN = {"steps": 1, "hidden_size": 4, "dimensions": 4, "max_tokens": 64, "tune": False}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    store = ehrkit.open(folder / "ehrkit.duckdb")
    for name, patients in (("mimic", 200), ("i2b2", 60)):
        ehrkit.synth(name, folder / name, patients)
        store.ingest(name, folder / name)
    return store


@pytest.fixture(scope="module")
def hcet(store):
    shown = []

    def show(display):
        shown.append((display.html(), len(store.runs())))

    return store.reproduce("hcet", quick=True, options=TINY_HCET, show=show), shown


def table(folder, stem):
    return pl.read_csv(Path(folder, f"{stem}.csv"), infer_schema=False)


@pytest.mark.slow
def test_the_cohort_and_an_estimate_come_before_any_training(hcet):
    (cohort, runs), (estimate, later_runs) = hcet[1]
    assert "Published" in cohort and "10,148" in cohort and "80 fits" in estimate
    assert runs == later_runs


@pytest.mark.slow
def test_table_4_holds_each_runs_mean_and_the_published_figure(hcet):
    study, _ = hcet
    scores = table(study.folder, "table-4")
    assert scores["Model"].unique(maintain_order=True).to_list() == list(design.MODELS)
    lasso = next(run for run in study.runs if run.record.task_options["window"] == "6m")
    splits = lasso.predictions.filter(split="test").partition_by("repeat")
    values = [roc_auc_score(own["label"], own["score"]) for own in splits]
    assert scores.filter(Model="Lasso").select("Figures", "6m AUROC").rows() == [
        ("your data", f"{np.mean(values):.2f} ({np.std(values, ddof=1):.2f})"),
        ("published", "0.63 (0.02)"),
    ]
    assert (
        table(study.folder, "table-5")
        .filter(Figures="published")
        .null_count()
        .sum_horizontal()
        .item()
        == 0
    )


@pytest.mark.slow
def test_the_scores_can_be_computed_with(hcet):
    study, _ = hcet
    numbers = pl.read_csv(study.folder / "table-4-numbers.csv")
    lasso = numbers.filter(model="Lasso", window="2w", metric="auroc")
    assert lasso["mean"].to_list() == [study.runs[0].metrics["auroc"]["value"], 0.66]
    assert numbers.height == 2 * 9 * 4 * 2
    listed = {*table(study.folder, "contents")["file"], "contents.csv"}
    assert listed == {file.name for file in study.folder.iterdir()} - {"report.html"}


@pytest.mark.slow
def test_the_page_leads_to_each_run_and_its_warnings(hcet):
    study, _ = hcet
    [folder] = table(study.folder, "runs").filter(Step="Window 2w", Model=design.PLAIN)["Run"]
    [run] = [run for run in study.runs if run.folder.name == folder]
    assert run.record.model_options["attention"] is False
    assert "40 of the 40 runs carry a warning" in (study.folder / "report.html").read_text()


@pytest.mark.slow
def test_a_users_option_overrides_the_quick_ones(hcet):
    networks = [run for run in hcet[0].runs if run.record.model in ("hcet", "mime")]
    assert {run.record.model_options["steps"] for run in networks} == {2}


@pytest.mark.slow
def test_attention_weights_sum_to_one(hcet):
    study, _ = hcet
    assert table(study.folder, "figure-4")["1y"].cast(float).sum() == pytest.approx(1)
    assert "ynthetic" in (study.folder / "report.html").read_text()


@pytest.mark.slow
def test_no_model_reads_labs_which_the_paper_lacked(hcet):
    for run in hcet[0].runs:
        assert {*run.model.options.modalities} <= {*PAPER_MODALITIES}, run.record.model


@pytest.mark.slow
def test_no_file_holds_a_small_count(hcet):
    study, _ = hcet
    counts = [*table(study.folder, "table-1")["Your data"][:4]]
    for file in study.folder.glob("figure-3*.csv"):
        counts.extend(table(study.folder, file.stem).get_column("count", default=[]))
    assert not {int(n) for cell in counts for n in re.findall(r"\d+", cell or "")} & {*range(1, 11)}


def test_a_refusal_offers_only_what_the_command_takes(cli, shared_data, tmp_path):
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    store.ingest("mimic", shared_data / "mimic3-demo")
    message = cli.refusal("reproduce", "hcet", "--quick", "--db", store.path)
    offered = re.findall(r"--[a-z-]+", re.sub("`.*?`", "", message))
    usage = cli("reproduce", "hcet", "--help").stdout
    assert offered and all(flag in usage for flag in offered)


@pytest.mark.slow
def test_a_study_reuses_only_whole_runs_of_the_very_same_work(hcet, store, tmp_path):
    study, _ = hcet
    (study.runs[0].folder / "predictions.parquet").unlink()
    again = store.reproduce(
        "hcet", quick=True, options=TINY_HCET | {"rf.trees": 4}, out=tmp_path / "b"
    )
    redone = {
        new.record.model
        for old, new in zip(study.runs, again.runs, strict=True)
        if old.folder != new.folder
    }
    assert redone == {"rf", "lasso"}


def options(values):
    return [word for key, value in values.items() for word in ("-o", f"{key}={value}")]


@pytest.mark.slow
def test_the_han_study_chooses_its_span_on_validation(store, cli):
    words = ("reproduce", "han", "--quick", "--db", store.path, "--population", POPULATION)
    result = cli(*words, *options(TINY_HAN), "--json")
    assert "31,259" in result.stderr
    study = json.loads(result.stdout)
    assert NAME in found_in(Path(study["runs"][0])) and found_in(Path(study["folder"])) == set()
    validation = {
        run.record.model_options["span"]: average_precision_score(rows["label"], rows["score"])
        for run in map(ehrkit.load_run, study["runs"])
        if run.record.model == "han" and run.record.task_options.get("window") == "hospital"
        for rows in [run.predictions.filter(split="validation")]
    }
    assert table(study["folder"], "table-1-2")["Your data"][0] == max(
        ("1h", "15h"), key=validation.get
    )
    assert table(study["folder"], "table-1").height == 10
    diseases = table(study["folder"], "table-3")
    assert diseases.height == 18 and diseases.head(17).null_count().sum_horizontal().item() == 0


def test_the_han_study_says_what_it_left_out(store, cli):
    words = ("reproduce", "han", "--quick", "--db", store.path)
    message = cli.refusal(*words, "--source", "i2b2")
    assert "Left out: mortality" in message and "Left out: phenotyping" in message
    partial = cli(*words, "--labels", "absent", *options(TINY_HAN)).stdout
    assert "Left out: phenotyping" in partial and "Table 1" in partial
    assert "None of the models" in cli.refusal(*words, "-o", "colour=red")
