"""Whole models on numbers, times and many labels, and what they say of themselves."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import ehrkit
from ehrkit import EhrkitError, EstimatorModel, Target, Targets
from ehrkit.authoring.planted import TARGETS, Planted
from ehrkit.core.models.redaction import redact
from tests.baselines.planted import reloaded
from tests.features.records import context_in

TOPICS = {"topics": {"count": 2, "iterations": 5}}
QUICK = {
    "lasso": TOPICS | {"folds": 2},
    "cox": TOPICS | {"folds": 2},
    "lightgbm": TOPICS | {"tune": False},
    "rf": TOPICS | {"tune": False, "trees": 10},
    "hcet": TOPICS | {"embedding_size": 8, "hidden_size": 8, "epochs": 2},
    "fusion": {"hidden_size": 4, "epochs": 1},
}
MANY = Targets(tuple(Target(f"label {number}") for number in range(4)))


@pytest.fixture(scope="module")
def patients():
    return Planted.draw(240, seed=2)


@pytest.fixture(scope="module")
def fit(patients, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    examples, context = patients.as_examples(folder, TARGETS["binary"], False), context_in(folder)

    def fit(model, targets, labels=None):
        model = ehrkit.model(model, **QUICK[model]) if isinstance(model, str) else model
        model.targets = targets
        labels = patients.labels(targets) if labels is None else labels
        labelled = replace(examples, known_labels=labels)
        train = labelled.take(slice(200))
        model.fit(train, labelled.take(slice(200, None)), context)
        return model, train

    return fit


@pytest.mark.parametrize(
    ("name", "kind"),
    [("lasso", "multi-class"), ("lasso", "regression"), ("lasso", "survival"), ("cox", "survival")],
)
def test_the_coefficients_of_a_loaded_model_give_its_scores(fit, name, kind, tmp_path):
    model, train = fit(name, TARGETS[kind])
    table = reloaded(model, tmp_path / "model").coefficients()
    names, matrix = model.features.columns["name"], model.features.transform(train).matrix
    scores = []
    for own in table.partition_by("target"):
        terms = own.drop_nulls("patients")
        weights = names.replace_strict(terms["feature"], terms["coefficient"], default=0.0)
        constants = own.filter(pl.col("patients").is_null())["coefficient"].to_numpy()
        scores.append((matrix @ weights.to_numpy())[:, None] + constants)
        assert terms["unit"].null_count() == 0
    assert np.hstack(scores) == pytest.approx(model.predict(train), rel=1e-5, abs=1e-5)


def test_cox_is_linear_in_a_lab_value_and_reports_hazard_ratios(fit):
    model, train = fit(ehrkit.model("cox", modalities="labs", penalty=1), TARGETS["survival"])
    assert not model.features.columns["name"].str.contains("level").any()
    table = model.sections(train, train)[0].blocks[0]
    rows = pl.DataFrame(table.rows, table.columns, orient="row").filter(Target="flare")
    urate = pl.col("Feature").str.contains("3084-1.*latest value")
    ratio, weight = (
        rows.filter(urate)["Hazard ratio"].item(),
        model.coefficients().rename({"feature": "Feature"}).filter(urate, target="flare"),
    )
    assert ratio == pytest.approx(np.exp(weight["coefficient"].item())) and ratio > 2


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "survival") for name in ("cox", "lightgbm", "hcet", "fusion")]
    + [(name, "regression") for name in ("lasso", "lightgbm", "rf")],
)
def test_a_redacted_model_loads_and_scores_nearly_alike(fit, name, kind, tmp_path):
    model, train = fit(name, TARGETS[kind])
    before = model.predict(train)
    redact(model, train.unlabelled())
    copy = reloaded(model, tmp_path / "model")
    assert np.abs(copy.predict(train) - before).mean() < 0.25 * before.std(axis=0).mean()

    read = ["diagnoses", "procedures", "medications", "labs", "demographics", "visits", "notes"]
    paper = [each for each in read if each not in ("labs", "visits")]
    assert copy.inputs() == (paper if name == "hcet" else read)
    assert copy.method().references


def test_numbers_keep_their_unit_however_large_or_small(fit, patients):
    labels = patients.labels(TARGETS["regression"])
    for name in ("lightgbm", "hcet"):
        model, train = fit(name, TARGETS["regression"])
        for factor in (1e-6, 1e9):
            scaled = fit(name, TARGETS["regression"], labels * factor)[0].predict(train) / factor
            assert scaled == pytest.approx(model.predict(train), rel=1e-3)


def test_a_cause_that_no_training_patient_met_has_a_constant_hazard(fit, patients):
    labels = patients.labels(TARGETS["survival"])
    labels[labels[:, 1] == 2, 1] = 0
    model, train = fit("cox", TARGETS["survival"], labels)
    death = model.predict(train)[:, 10:]
    assert model.unlearned == ["death without flare"]
    assert np.ptp(death) == 0 and death.max() < -5


@pytest.mark.parametrize("name", ["lasso", "lightgbm", "fusion"])
def test_many_labels_share_a_setting_and_each_learns_its_own_signs(
    fit, patients, name, tmp_path, monkeypatch
):
    monkeypatch.setattr("ehrkit.core.learning.columnwise.MANY_TARGETS", 3)
    labels = np.tile(patients.labels(TARGETS["multi-label"]), 2)
    labels[:, -1], labels[::5, 0] = 0, ehrkit.MISSING
    model, train = fit(name, MANY, labels)
    scores = model.predict(train)
    assert roc_auc_score(train.labels[:, 1:-1], scores[:, 1:-1], average=None).min() > 0.9
    assert getattr(model, "stack", model).shares_setting
    assert model.sections(train, train)
    assert reloaded(model, tmp_path / "model").predict(train) == pytest.approx(scores, abs=1e-5)
    redact(model, train.unlabelled())
    moved = reloaded(model, tmp_path / "copy").predict(train) - scores
    assert np.abs(moved).mean() < 0.25 * scores.std(axis=0).mean()


class Wrapped(EstimatorModel):
    name = "wrapped"
    estimator = Ridge

    def make_estimator(self):
        return self.estimator()


def test_a_wrapped_regressor_learns_numbers_and_nothing_else(fit, tmp_path):
    model, train = fit(Wrapped(modalities="diagnoses"), TARGETS["regression"])
    errors = reloaded(model, tmp_path / "model").predict(train) - train.labels
    assert np.abs(errors).mean() < 0.5 * train.labels.std()
    with pytest.raises(EhrkitError, match="wraps Ridge, which cannot learn"):
        fit(model, TARGETS["binary"])
    model.estimator = LogisticRegression
    with pytest.raises(EhrkitError, match="wraps LogisticRegression, which cannot learn"):
        fit(model, TARGETS["regression"])


@pytest.mark.parametrize(("method", "kind"), [("loss", "survival"), ("forward", "regression")])
def test_a_network_written_for_classes_is_refused(fit, monkeypatch, method, kind):
    from ehrkit.plugins.models.hcet.network import HCETNetwork

    monkeypatch.setattr(HCETNetwork, method, lambda *_: None)
    with pytest.raises(EhrkitError, match=f"has a `{method}` of its own"):
        fit("hcet", TARGETS[kind])
