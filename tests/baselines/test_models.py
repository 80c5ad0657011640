import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ehrkit.core.examples.examples import Examples
from ehrkit.core.targets import MISSING
from ehrkit.plugins.models.baselines import model as baselines
from tests.baselines.planted import BINARY, fitted, planted, reloaded, split
from tests.features.records import diagnosis, examples_of, lab

FLAT = {"modalities": "diagnoses,labs", "folds": 3}
MODELS = {
    "lasso": lambda: baselines.Lasso(**FLAT),
    "svm": lambda: baselines.Svm(**FLAT),
    "approximate svm": lambda: baselines.Svm(**FLAT, exact_up_to=0, landmarks=20),
    "rf": lambda: baselines.RandomForest(**FLAT, trees=20),
    "vae-rf": lambda: baselines.VaeForest(**FLAT, trees=30, epochs=8, tune=False),
    "lightgbm": lambda: baselines.LightGbm(folds=2, learning_rate=0.5, topics={"count": 2}),
    "mlp": lambda: baselines.Mlp(modalities="diagnoses", hidden=16, learning_rate=0.01, epochs=2),
    "bow-svm": lambda: baselines.BagOfWordsSvm(folds=3),
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name, examples, tmp_path_factory):
    return fitted(MODELS[name](), examples, tmp_path_factory.mktemp("fit"))


def test_the_planted_signal_is_learned_through_masked_labels(model, examples):
    test = split(examples)[2]
    scores = model.predict(test.unlabelled())
    assert scores.shape == (len(test), 5) and np.isfinite(scores).all()
    for labels, column in zip(test.labels.T, [0, 2], strict=True):
        known = labels != MISSING
        assert roc_auc_score(labels[known], scores[known, column]) > 0.9
    assert scores[:, 1:].argmax(axis=1).max() < 2, "the lone and the absent class never win"


def test_a_saved_model_scores_alike_in_any_batch(model, examples, tmp_path):
    scores = model.predict(examples.unlabelled())
    twin = reloaded(model, tmp_path / "model")
    for rows in (range(len(examples)), [200], [len(examples) - 1], []):
        rows = np.array(rows, int)
        assert twin.predict(examples.take(rows)) == pytest.approx(scores[rows], abs=1e-5)


def test_fitting_again_gives_the_same_scores(name, model, examples, tmp_path):
    again = fitted(MODELS[name](), examples, tmp_path)
    assert np.array_equal(again.predict(examples), model.predict(examples))


def test_a_model_of_icd9_scores_icd10_alike(model, examples, tmp_path):
    assert np.array_equal(model.predict(planted(tmp_path, "ICD10CM")), model.predict(examples))


def test_unseen_inputs_are_scored_and_counted(model, tmp_path):
    events = [diagnosis(0, 1, "999"), diagnosis(0, 1, "x", "local"), lab(0, 1e9, "furlongs")]
    strange = examples_of(tmp_path, 1, events, [(0, 1, "zyzzyva")])
    assert np.isfinite(model.predict(strange)).all()
    assert {(known, total > 0) for known, total in model.coverage(strange).values()} == {(0, True)}


def test_the_report_names_the_signal_and_no_rare_feature(name, model, examples):
    train, _, test = split(examples)
    sections = {section.title: section for section in model.sections(train, test)}
    assert "Tuned" in sections["Hyperparameters"].blocks[0].columns
    assert ("Top features" in sections) == (name in {"lasso", "rf", "lightgbm", "bow-svm"})
    if "Top features" in sections:
        rows = sections["Top features"].blocks[0].rows
        assert rows[0][1] == "tearful" or rows[0][2] == "Depressive disorder"
        assert min(int(row[3].rstrip("+")) for row in rows) >= 11


def test_one_positive_is_enough_to_fit(name, examples, tmp_path):
    labels = (np.arange(len(examples)) == 5).astype(int)[:, None]
    lonely = Examples(examples.snapshot, examples.ids, labels)
    model = fitted(MODELS[name](), lonely, tmp_path, BINARY)
    assert np.isfinite(model.predict(examples)).all()
    assert model.sections(lonely, lonely)
