"""Weights for loss to follow-up, on real stores whose uncensored truth is known."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import ehrkit
from benchmarks.censoring import KINDS, LabValue, at_rate, measure, simulate
from ehrkit.core.censoring.kaplan_meier import FollowUp, Strata, still_followed
from ehrkit.core.censoring.weights import censoring_weights
from tests.evaluation.frames import BINARY
from tests.reports.pages import Page

TASK = {"task": "readmission", "window": "365d"}


@pytest.mark.parametrize("seed", range(5))
def test_kaplan_meier_equals_scipys_however_the_periods_fall(seed):
    random = np.random.default_rng(seed)
    days, lost = random.integers(12, size=60).astype(float), random.random(60) < 0.4
    days[1:3], lost[1:3] = 12, False
    training, group = np.arange(60) % 6 > 0, np.arange(60) % 2
    strata = Strata(np.array([0, 4, 5, np.inf]), np.stack([group] * 3))
    found = still_followed(FollowUp(days, lost, np.arange(60), ~lost), training, strata, days)
    for members in (group == 0, group == 1):
        known = members & training
        # A loss comes at the end of its day, after any label that was settled on it.
        data = stats.CensoredData(days[known & lost] + 0.5, right=days[known & ~lost])
        assert found[members] == pytest.approx(
            stats.ecdf(data).sf.evaluate(days[members]), abs=1e-5
        )


@pytest.mark.slow
def test_the_truth_is_recovered_where_loss_depends_on_a_measured_value(tmp_path):
    errors = measure(tmp_path, KINDS["lab-extremes"], seed=0, size=4000)
    assert abs(errors["prevalence"]) < 0.01 < 0.025 < errors["crude prevalence"]
    assert abs(errors["AUROC"]) < 0.015 and abs(errors["AUROC"]) < abs(errors["crude AUROC"])
    assert abs(errors["coin toss"]) < 0.03


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("small"), KINDS["random"], seed=0, size=600)[0]


def test_the_weights_reach_the_model_the_predictions_and_the_report(small):
    class Mean(LabValue):
        def fit(self, train, validation, context):
            seen.append(np.average(train.labels[:, 0], weights=train.weights))

    seen = []
    run = small.run(Mean, **TASK)
    censoring, weight = run.results["censoring"], run.predictions["weight"].to_numpy()
    train = run.predictions.filter(split="train")
    assert seen == [pytest.approx(np.average(train["label"], weights=train["weight"]))]
    # Kaplan-Meier hands on exactly the weight of the lost, so this is the training part's size.
    assert train["weight"].sum() == pytest.approx(0.7 * 600, abs=3)
    assert (censoring["method"], censoring["test_method"]) == ("kaplan-meier", None)
    assert censoring["labelled"] + censoring["censored"] == 600
    size = weight.sum() ** 2 / (weight**2).sum()
    page = Page((run.folder / "report.html").read_text())
    assert page.row("Effective sample size") == [f"{size:.0f}"]
    assert f"Estimated risk{censoring['prevalence']:.1%}" in page.text


def test_without_loss_there_are_no_weights(tmp_path):
    store, _, readmitted = simulate(tmp_path, lambda *_: np.full(200, 999), seed=0, size=200)
    run = store.run(LabValue, **TASK)
    assert run.results["censoring"] is None and (run.predictions["weight"] == 1).all()
    assert store.cohort(**TASK).summary()["prevalence"] == pytest.approx(readmitted.mean())
    assert "Loss to follow-up" not in (run.folder / "report.html").read_text()


def test_a_loss_after_the_last_training_label_blows_up_no_weight():
    days, labels = [181, 181, 20, 184, 183], [0, 0, 1, 0]
    rows = pl.DataFrame({"source_id": list("abcde"), "followed_days": np.array(days, float)})
    cohort = SimpleNamespace(
        table=rows[:4], censored=rows[4:], examples=4, labels=np.c_[labels], targets=BINARY
    )
    weights, _ = censoring_weights(cohort, None, training=np.arange(5) != 3)
    assert weights.tolist() == [1, 1, 1, 1]


def test_later_test_patients_who_are_lost_more_often_get_weights_of_their_own(tmp_path):
    loss = at_rate(lambda people: np.where(people.day >= 730, 1.5, 0.02))
    store, people, readmitted = simulate(tmp_path, loss, seed=0, size=1500)
    run = store.run(LabValue, **TASK, test_after="2016-12-31")
    truth = readmitted[people.day >= 730].mean()
    assert run.results["censoring"]["test_method"]
    assert run.results["counts"]["prevalence"] == pytest.approx(truth, abs=0.05)
    assert run.predictions.filter(split="test")["label"].mean() > truth + 0.1


def test_an_external_validation_is_weighted_by_its_own_follow_up(small, tmp_path):
    loss = at_rate(lambda people: np.full(800, 2.0))
    other, _, _ = simulate(tmp_path, loss, seed=1, size=800)
    validation = small.run(LabValue, **TASK).evaluate(other)
    assert validation.predictions["weight"].sum() == pytest.approx(800)


def test_patients_who_are_never_followed_to_the_end_do_not_all_look_ill(tmp_path):
    def loss(people, random):
        return np.where(people.has[:, 0], random.uniform(100, 300, 2000), 9999)

    store, _, _ = simulate(tmp_path, loss, seed=0, size=2000, coin_toss=True)
    run = store.run(ehrkit.model("lasso", tune=False), **TASK)
    assert run.predictions["label"].mean() > 0.56
    assert run.results["censoring"]["prevalence"] == pytest.approx(0.5, abs=0.03)
    assert run.predictions.select(pl.max("weight")).item() <= run.results["censoring"]["cap"]
    assert any("followed to the window's end" in flag for flag in run.results["flags"])
