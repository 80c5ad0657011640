"""A shared copy holds nothing that few patients have, and still predicts."""

import numpy as np
import pytest

import ehrkit
from tests.clinic import CUTOFF
from tests.sharing.planted import FEW, NAME, PLANTED_QUERY, POPULATION, RECORD, found_in

EVERYTHING = {
    "modalities": "diagnoses,procedures,medications,demographics,topics,labs,other",
    "topics": {"count": 4, "iterations": 10},
}
NETWORK = {"steps": 20, "learning_rate": 0.02}
WORDS = NETWORK | {"dimensions": 8, "averaging": 0}
MODELS = {
    "lasso": EVERYTHING | {"tune": False},
    "lightgbm": EVERYTHING | {"tune": False},
    "rf": EVERYTHING | {"tune": False, "trees": 10},
    "vae-rf": EVERYTHING | {"tune": False, "trees": 10, "latent": 4, "epochs": 5},
    "mlp": EVERYTHING | NETWORK | {"tune": False, "hidden": 8},
    "hcet": EVERYTHING | NETWORK | {"embedding_size": 8, "hidden_size": 8},
    "bow-svm": {"tune": False},
    "han": WORDS | {"hidden_size": 4},
    "fusion": NETWORK | {"hidden_size": 4},
}
SETTINGS = {"query": PLANTED_QUERY, "population": POPULATION, "subgroups": "site", "name": NAME}


@pytest.fixture(scope="module")
def runs(hospital):
    models = [ehrkit.model(name, **options) for name, options in MODELS.items()]
    return dict(zip(MODELS, hospital.run(models, "custom", **SETTINGS), strict=True))


def check_copy(run, store, folder):
    copy = run.share(store, folder)
    assert NAME in found_in(run.folder / "model")
    assert found_in(folder) == set()

    # The stated change is the one that a user of the copy meets.
    risks = copy.predict(store, at=CUTOFF, population="true")
    both = run.predictions.join(risks, on="source_id", suffix="_copy")
    assert len(both) == len(run.predictions)
    both = both.remove(split="validation") if run.record.out_of_fold else both
    change = np.abs((both["probability"] - both["probability_copy"]).to_numpy())
    shared = copy.record.shared
    assert shared.mean_change == pytest.approx(change.mean(), abs=2e-4)
    assert shared.largest_change == pytest.approx(change.max(), abs=2e-4)
    assert shared.score_before == round(run.metrics["auroc"]["value"], 3)
    assert shared.score_after > shared.score_before - 0.05
    assert risks["trained_on"].is_null().all()
    if run.model.reads == "notes":
        # Only those whose notes have a rare word lose anything.
        assert 0 < (np.abs((both["score"] - both["score_copy"]).to_numpy()) > 1e-5).sum() <= FEW
    else:
        # A forest of so few patients loses many of its leaves.
        assert shared.mean_change < (0.1 if run.record.model.endswith("rf") else 0.05)


@pytest.mark.parametrize("model", MODELS)
def test_nothing_planted_is_in_a_copy(runs, hospital, model, tmp_path):
    check_copy(runs[model], hospital, tmp_path / "copy")


def test_the_search_finds_what_an_original_holds(runs):
    for model in ("lightgbm", "fusion"):
        assert found_in(runs[model].folder / "model") >= {NAME, RECORD, "value"}


def test_nothing_planted_is_in_the_encoder_of_a_transfer_run(hospital, tmp_path):
    vectors = hospital.path.parent / "vectors.txt"
    vectors.write_text("breathless 1 0 1 0\ncough 0 1 0 1\n")
    earlier = hospital.run(
        ehrkit.model("cnn2", **WORDS, word_vectors=vectors), "custom", **SETTINGS
    )
    model = ehrkit.model("transfer", encoder=earlier.folder, tune=False)
    check_copy(hospital.run(model, "custom", **SETTINGS), hospital, tmp_path / "copy")
