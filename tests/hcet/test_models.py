from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import ehrkit
from ehrkit.core.networks.checkpoints import Checkpoint
from ehrkit.core.networks.training import Trainer
from ehrkit.core.targets import MISSING, Target, Targets
from ehrkit.plugins.models.hcet.model import HCET, MiME
from tests.clinic import CUTOFF, QUERY, store_from
from tests.features.records import context_in, diagnosis, examples_of, lab

SMALL = {"embedding_size": 16, "hidden_size": 16, "learning_rate": 0.01, "steps": 120}
FILLER = ["401", "250", "715", "530", "493"]
WORDS = ["knee", "rash", "cough", "fever", "ankle", "throat", "wrist", "sinus"]
MOODS = [["cheerful", "active", "rested", "hopeful"], ["tearful", "withdrawn", "sleepless", "numb"]]


def planted_store(folder, signal):
    """Everyone has the codes 410 and 571 once. The label lies in their order, or in the notes."""
    random, events, notes = np.random.default_rng(0), [], []
    patients, labels = [f"p{number}" for number in range(400)], random.integers(2, size=400)
    for patient, label in zip(patients, labels, strict=True):
        codes = random.choice(FILLER, 5)
        reversed_order = label if signal == "order" else random.integers(2)
        codes[np.sort(random.choice(5, 2, replace=False))] = np.roll(["410", "571"], reversed_order)
        for day, code in enumerate(codes):
            time = CUTOFF - timedelta(days=50 - 10 * day)
            events.append({"patient_id": patient, "time": time, "code": str(code)})
            if signal == "notes":
                text = " ".join([*random.choice(WORDS, 6), *random.choice(MOODS[label], 4)])
                notes.append({"patient_id": patient, "time": time, "text": text})
    tables = {
        "patients": pl.DataFrame({"patient_id": patients}),
        "events": pl.DataFrame(events).with_columns(
            kind=pl.lit("diagnosis"), system=pl.lit("ICD9CM")
        ),
        "labels": pl.DataFrame({"patient_id": patients, "name": "outcome", "value": labels}),
    }
    return store_from(folder, tables | ({"notes": pl.DataFrame(notes)} if notes else {}))


def auroc(run):
    return run.metrics["auroc"]["value"]


def test_hcet_learns_the_order_of_visits_and_lasso_cannot(tmp_path):
    options = {f"hcet.{name}": value for name, value in SMALL.items()}
    store = planted_store(tmp_path, "order")
    hcet, lasso = store.run(["hcet", "lasso"], "custom", query=QUERY, options=options)
    assert auroc(hcet) > 0.95
    assert auroc(lasso) < 0.65


def test_hcet_learns_from_notes_and_mime_cannot(tmp_path):
    store, options = planted_store(tmp_path, "notes"), SMALL | {"topics.count": 6}
    hcet, mime = store.run(["hcet", "mime"], "custom", query=QUERY, options=options)
    assert auroc(hcet) > 0.95
    assert auroc(mime) < 0.65

    section = hcet.sections[0][0]
    attention, drops, _ = section.blocks
    assert (section.title, attention.labels) == ("Modality attention", ["diagnoses", "topics"])
    assert sum(attention.series["attention"]) == pytest.approx(1)
    without_diagnoses, without_topics = drops.series["AUROC drop"]
    assert abs(without_diagnoses) < 0.05 and without_topics > 0.3
    assert [section.title for section in mime.sections[0]] == ["Modalities", "Training"]


def test_an_interrupted_run_resumes_to_the_same_predictions(clinic, monkeypatch):
    def run():
        return clinic.run("mime", "custom", query=QUERY, options=SMALL | {"steps": 12})

    def step(trainer):
        steps.append(trainer.counters.step)
        if len(steps) == 12 + 8:
            raise KeyboardInterrupt
        real_step(trainer)

    real_step, steps = Trainer.step, []
    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr(Checkpoint, "due", True)
    whole = run()
    with pytest.raises(KeyboardInterrupt):
        run()
    resumed = run()
    assert steps[12:] == [*range(8), *range(7, 12)]
    assert resumed.predictions.equals(whole.predictions)
    assert ehrkit.load_run(resumed.folder).model.history == whole.model.history


def fitted(model, examples, folder, *targets):
    model.targets, context = Targets(targets or (Target("label"),)), context_in(folder / "fit")
    rows = np.arange(len(examples))
    model.fit(examples.take(rows % 4 > 0), examples.take(rows % 4 == 0), context)
    return model, context


def test_labs_are_a_sixth_modality_and_absent_ones_are_remarked(tmp_path):
    values = np.random.default_rng(0).normal(100, 20, 200)
    events = [lab(example, value) for example, value in enumerate(values)]
    examples = examples_of(tmp_path / "data", 200, events, labels=(values > np.median(values)) * 1)
    model, context = fitted(HCET(modalities="diagnoses,labs", **SMALL), examples, tmp_path)
    assert model.network.modalities == ["labs"]
    assert "no diagnoses" in context.remarks[0]
    assert ((model.predict(examples) > 0) == examples.labels).mean() > 0.85


@pytest.mark.parametrize(
    ("options", "visits", "codes"),
    [({}, 2, 1), ({"time_step": "6h"}, 3, 1), ({"code_level": "code"}, 2, 2)],
)
def test_time_step_and_code_level_shape_the_visits(tmp_path, options, visits, codes):
    history = [(30, "4280"), (2.1, "4280"), (2.4, "4281")]
    events = [diagnosis(row, *entry) for row in range(20) for entry in history]
    examples = examples_of(tmp_path / "data", 20, events, labels=np.arange(20) % 2)
    model, _ = fitted(MiME(**SMALL | {"steps": 1}, **options), examples, tmp_path)
    assert set(model.features.transform(examples).lengths) == {visits}
    assert model.network.codes.num_embeddings == codes


def test_several_targets_with_gaps_and_empty_histories_survive_saving(tmp_path):
    classes = np.arange(90) % 3
    events = [diagnosis(row, 5, FILLER[kind]) for row, kind in enumerate(classes) if kind]
    labels = np.stack([classes, np.where(np.arange(90) % 5, classes == 0, MISSING)], axis=1)
    examples = examples_of(tmp_path / "data", 90, events, labels=labels)
    targets = Target("kind", ("none", "a", "b")), Target("empty")
    model, _ = fitted(MiME(**SMALL), examples, tmp_path, *targets)
    scores = model.predict(examples)
    np.testing.assert_array_equal(scores[:, :3].argmax(axis=1), classes)
    np.testing.assert_array_equal(scores[:, 3] > 0, classes == 0)
    assert model.sections(examples, examples)[0].blocks[0].series["AUROC drop"] == [
        pytest.approx(0.5)
    ]

    (tmp_path / "saved").mkdir()
    model.save(tmp_path / "saved")
    loaded = MiME(**SMALL)
    loaded.targets = model.targets
    loaded.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict(examples), scores)
    assert loaded.embed(examples).shape == (90, 16)
    assert loaded.coverage(examples) == {"diagnoses": (60, 60)}


@pytest.mark.parametrize(
    ("examples", "options", "steps", "check_every", "patience"),
    [
        (7_104, {}, 2_000, 100, 500),
        (71_040, {}, 20_000, 1_000, 5_000),
        (120, {}, 2_000, 3, 500),
        (120, {"epochs": 4}, 12, 3, 500),
        (71_040, {"steps": 50, "check_every": 10}, 50, 10, 50),
    ],
)
def test_the_schedule_follows_the_cohort(examples, options, steps, check_every, patience):
    schedule = HCET(**options).schedule(examples)
    assert (schedule.steps, schedule.check_every, schedule.patience) == (
        steps,
        check_every,
        patience,
    )


def test_a_restated_default_keeps_its_help_and_bounds(cli, clinic):
    assert all(field.description for field in MiME.options_class().model_fields.values())
    assert "batch_size" in cli.refusal(
        "run", "mime", "custom", "--query", QUERY, "-o", "batch_size=0"
    )
    assert "diagnoses" in cli.refusal(
        "run", "mime", "custom", "--query", QUERY, "-o", "modalities=x"
    )
