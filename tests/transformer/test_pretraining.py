"""`ehrkit pretrain`: whom it learns from, and what may be done with its run."""

import os
import shutil
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest

import ehrkit
from ehrkit import EhrkitError, model
from ehrkit.core.networks.checkpoints import Checkpoint
from ehrkit.core.networks.training import Trainer
from tests.clinic import QUERY, clinic_tables, store_from, write_tables

CODES = {"modalities": "diagnoses,demographics"}
SMALL = CODES | {"hidden_size": 8, "layers": 1, "steps": 6}
FLAGS = [word for name, value in SMALL.items() for word in ("-o", f"{name}={value}")]
LABELLED = f"{QUERY} JOIN patients USING (patient_id) WHERE source_id < 'p0120'"


def weights(run):
    return np.concatenate(
        [each.ravel() for each in run.model.network.encoder.state_dict().values()]
    )


@pytest.fixture(scope="module")
def store(clinic_original, tmp_path_factory):
    return ehrkit.open(shutil.copy(clinic_original.path, tmp_path_factory.mktemp("pretraining")))


@pytest.fixture(scope="module")
def encoder(store):
    return store.pretrain("custom", query=LABELLED, seed=3, options=SMALL)


@pytest.fixture(scope="module")
def trained(store, encoder):
    options = {"encoder": encoder, "steps": 4, "learning_rate": 1e-9}
    return store.run("transformer", "custom", query=LABELLED, seed=3, options=options)


def test_it_reads_everyone_but_the_held_out_and_the_run_remembers_them(store, encoder, trained):
    held = trained.cohort.filter(pl.col("split") != "train")["source_id"]
    assert encoder.record.cohort["patients"] == 160 - len(held) > 120
    scored = trained.predict(store)
    tested = trained.cohort.filter(split="test")["source_id"]
    assert {*scored.remove("trained_on")["source_id"]} == {*tested}
    # The 40 patients without a label in that run were seen in pre-training alone.
    assert trained.evaluate(store).record.cohort["patients"] == len(tested)


def test_a_run_starts_from_the_encoder_and_says_so(encoder, trained):
    np.testing.assert_allclose(weights(trained), weights(encoder), atol=1e-6)
    assert "1-layer causal transformer of 8 units" in trained.record.method.text
    assert "pre-trained" in trained.record.method.text


@pytest.mark.slow
def test_nothing_of_a_held_out_patient_reaches_the_weights(encoder, trained, tmp_path):
    held, tables = trained.cohort.filter(pl.col("split") != "train")["source_id"], clinic_tables()
    is_held = pl.col("patient_id").is_in(held.implode())
    tables["events"] = tables["events"].with_columns(
        code=pl.when(is_held).then(pl.lit("410")).otherwise("code")
    )
    again = store_from(tmp_path, tables).pretrain("custom", query=LABELLED, seed=3, options=SMALL)
    np.testing.assert_array_equal(weights(again), weights(encoder))


@pytest.mark.parametrize(
    ("settings", "remedy"), [({"seed": 4}, "same task options"), ({"seed": 3, "folds": 3}, "folds")]
)
def test_another_split_is_refused(store, encoder, settings, remedy):
    with pytest.raises(EhrkitError, match=f"of the test patients were used to train.*{remedy}"):
        store.run("transformer", "custom", query=LABELLED, options={"encoder": encoder}, **settings)


def test_a_labelled_encoder_may_not_know_what_judges_the_model(store, encoder, trained):
    with pytest.raises(EhrkitError, match="learned this outcome from"):
        store.run(model("transformer", encoder=trained), "custom", query=LABELLED, seed=3, tune=2)
    query = QUERY.replace("' AS cutoff", "' + to_days((patient_id % 3 = 0)::INT * 9) AS cutoff")
    early = store.run(
        "transformer", "custom", query=query, population="patient_id % 3 <> 0", options=SMALL
    )
    with pytest.raises(EhrkitError, match="records from after 2020-07-05"):
        store.run(
            "transformer",
            "custom",
            query=query,
            test_after="2020-07-05",
            options={"encoder": early},
        )
    latest = {"encoder": "latest", "steps": 1}
    run = store.run("transformer", "custom", query=LABELLED, seed=3, options=latest)
    assert run.record.model_options["encoder"] == str(encoder.folder)


def test_vectors_that_learned_from_labels_are_not_stacked(store, trained):
    with pytest.raises(EhrkitError, match="has learned from labels"):
        store.run("fusion", "custom", query=LABELLED, seed=3, options=CODES | {"encoder": trained})
    with pytest.raises(EhrkitError, match="has learned from labels"):
        store.pretrain(options={"encoder": trained})


@pytest.mark.slow
def test_going_on_with_other_patients_remembers_the_first(store, encoder, tmp_path):
    other = store_from(tmp_path, clinic_tables(40, seed=1, prefix="q"))
    further = other.pretrain(options={"encoder": encoder, "steps": 2})
    assert 0 < np.abs(weights(further) - weights(encoder)).max() < 0.05
    with pytest.raises(EhrkitError, match="of the test patients were used to train"):
        store.run("transformer", "custom", query=LABELLED, seed=4, options={"encoder": further})


def test_the_same_patients_are_refused_in_another_store(encoder, tmp_path):
    other = store_from(tmp_path, clinic_tables(prefix="renamed"), source="extract")
    with pytest.raises(EhrkitError, match="of the test patients were used to train"):
        other.run("transformer", "custom", query=QUERY, options={"encoder": encoder})


@pytest.mark.slow
def test_a_held_out_site_and_a_second_id_of_its_patients_are_left_out(tmp_path):
    tables, store = clinic_tables(), ehrkit.open(tmp_path / "ehrkit.duckdb")
    # A test patient is there again, without a label, under another id and at the other site.
    for name in ("patients", "visits", "events", "notes"):
        again = tables[name].filter(patient_id="p0001").with_columns(patient_id=pl.lit("twin"))
        again = again.with_columns(
            pl.col("^visit_id$") + "b", pl.col("^site$").str.replace("1", "0")
        )
        tables[name] = pl.concat([tables[name], again])
    store.ingest("table", write_tables(tmp_path / "files", tables), attributes="site")
    run = store.pretrain("custom", query=LABELLED, test_on="site=site 1", options=SMALL)
    trained = store.run(
        "transformer",
        "custom",
        query=LABELLED,
        test_on="site=site 1",
        options={"encoder": run, "steps": 1},
    )
    seen = trained.predict(store).filter("trained_on")["source_id"]
    assert {*seen} == {f"p{number:04}" for number in range(0, 160, 2)}


@pytest.mark.slow
def test_records_after_the_test_date_are_not_read(store):
    query = QUERY.replace("' AS cutoff", "' + to_days((patient_id % 3 = 0)::INT * 9) AS cutoff")
    task = {"query": query, "test_after": "2020-07-05"}
    run = store.pretrain("custom", options=SMALL, **task)
    assert date(2020, 6, 1) < run.record.pretraining.read_until <= date(2020, 7, 5)
    early = store.pretrain(population="patient_id % 3 <> 0", options=SMALL)
    with pytest.raises(EhrkitError, match="records from after 2020-07-05"):
        store.run("transformer", "custom", options={"encoder": early}, **task)


@pytest.mark.slow
def test_it_serves_a_source_with_other_codes_for_the_same_things(encoder, tmp_path):
    tables = clinic_tables(80, seed=1, prefix="q")
    codes = {
        "401": "I10",
        "250": "E119",
        "428": "I509",
        "715": "M199",
        "530": "K219",
        "493": "J45909",
    }
    events = tables["events"].with_columns(pl.col("code").replace(codes), system=pl.lit("ICD10CM"))
    other = store_from(tmp_path, tables | {"events": events})
    run = other.run(
        "transformer",
        "custom",
        query=QUERY,
        options={"encoder": encoder, "steps": 60, "learning_rate": 0.01},
    )
    failing = events.filter(code="I509")["patient_id"].implode()
    scores = run.predictions.group_by(pl.col("source_id").is_in(failing)).agg("score")
    without, having = scores.sort("source_id")["score"]
    assert np.quantile(having, 0.1) > np.quantile(without, 0.9)
    local = events.with_columns(system=pl.lit("local"))
    other.ingest(
        "table", write_tables(tmp_path / "local", tables | {"events": local}), source="local"
    )
    with pytest.raises(EhrkitError, match=r"knows almost nothing .*0% of the diagnoses"):
        other.run(
            "transformer", "custom", query=QUERY, source="local", options={"encoder": encoder}
        )


@pytest.mark.slow
def test_the_time_step_suits_the_task_and_not_whole_records(store, encoder):
    query = QUERY.replace(" AS cutoff", " AS cutoff, cutoff - INTERVAL 30 DAY AS start")
    run = store.pretrain("custom", query=query, options=SMALL)
    assert (run.model.features.step, encoder.model.features.step) == ("2d", "2w")


def test_the_command_and_what_its_run_cannot_do(cli, clinic):
    made = cli.json("pretrain", "--for", "custom", "--query", QUERY, *FLAGS)
    assert made["pretraining"]["for_task"] == "custom"
    assert [run["run"] for run in cli.json("runs")] == [made["run"]]
    assert "loss" in cli("runs").stdout
    cli("embed", "latest")
    assert pl.read_parquet("embeddings.parquet")["vector"].to_numpy().shape == (160, 8)
    for words in (["predict"], ["evaluate"], ["report"], ["explain", "p0001"], ["share", "copy"]):
        assert "is a pre-training run" in cli.refusal(words[0], "latest", *words[1:])
    run = ["run", "transformer", "custom", "--query", QUERY, "-o", "encoder=latest"]
    assert "settles the option layers" in cli.refusal(*run, "-o", "layers=3")
    assert "give --for TASK" in cli.refusal("pretrain", "--test-after", "2020-01-01")
    assert "at least 22 patients" in cli.refusal("pretrain", "--population", "source_id < 'p0010'")


def test_a_shared_copy_needs_no_encoder_and_gives_the_same_risks(store, encoder, trained, tmp_path):
    copy = trained.share(store, tmp_path / "copy")
    assert encoder.folder.name not in (copy.folder / "run.json").read_text(encoding="utf-8")
    np.testing.assert_allclose(*(run.predict(store)["score"] for run in (copy, trained)), atol=1e-6)
    assert "p0001" in trained.explain(store, "p0001")


def test_an_interrupted_run_goes_on_to_the_same_weights(store, encoder, monkeypatch):
    steps, step = [], Trainer.step

    def interrupted(trainer):
        steps.append(trainer.counters.step)
        if steps == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        step(trainer)

    monkeypatch.setattr(Checkpoint, "due", True)
    monkeypatch.setattr(Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        store.pretrain("custom", query=LABELLED, seed=3, options=SMALL)
    resumed = store.pretrain("custom", query=LABELLED, seed=3, options=SMALL)
    assert steps == [0, 1, 2, 3, 4, 4, 5]
    np.testing.assert_array_equal(weights(resumed), weights(encoder))


@pytest.mark.slow
def test_two_processes_under_torchrun_make_one_run_like_that_of_one(clinic):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "ehrkit", "pretrain", "--db", clinic.path, *FLAGS, "-o", "masking=0"]
    interface = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": interface, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*launcher, *loopback, *command], env=environment, check=True, timeout=300)
    [together], alone = clinic.runs(), clinic.pretrain(options=SMALL | {"masking": 0})
    losses = (run.results["history"]["validation_loss"] for run in (together, alone))
    np.testing.assert_allclose(*losses, rtol=1e-3)
