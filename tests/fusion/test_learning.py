from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special
from sklearn.metrics import roc_auc_score

from ehrkit import MISSING, Target, Targets
from ehrkit.learners import Lasso, Problem, TimeProblem, TuningOptions
from ehrkit.plugins.models.fusion.options import Member
from tests.fusion.planted import SIGNS, denial, fitted, planted, recency


def auroc(model, test):
    return roc_auc_score(test.labels[:, 0], model.predict(test)[:, 0])


@pytest.mark.parametrize("sign", SIGNS)
def test_finds_each_kind_of_sign(tmp_path, sign):
    model, test, _ = fitted(tmp_path, planted(tmp_path, sign))
    assert auroc(model, test) > 0.95


@pytest.mark.parametrize("member", get_args(Member))
def test_each_member_learns_by_itself(tmp_path, member):
    others = [each for each in get_args(Member) if each != member]
    examples = planted(tmp_path, recency, 100, noise=False)
    model, test, _ = fitted(tmp_path, examples, without=others, epochs=10)
    assert auroc(model, test) > 0.9
    assert {name.split()[0] for name in model.learners[0].members} <= {member, member[:-1]}


def test_a_new_word_counts_by_its_parts(tmp_path):
    def sign(record, positive, rng):
        stem = "".join(rng.choice([*"bcdfghjklmnp"], 6))
        record.note(f"Has {stem}{'carcinoma' if positive else 'dermatitis'}.", 3)

    assert auroc(*fitted(tmp_path, planted(tmp_path, sign, 100, noise=False))[:2]) > 0.95


def test_contributions_add_up_to_the_score(tmp_path):
    def signs(*given):
        for sign in (denial, SIGNS[2], recency):
            sign(given[0], given[1] != (given[2].random() < 0.25), given[2])

    model, test, _ = fitted(tmp_path, planted(tmp_path, signs, 300), epochs=20)
    assert np.count_nonzero(model.learners[0].weights) > 3
    sums = [model.contributions(test.take([row]))["contribution"].sum() for row in range(5)]
    scores = model.predict(test)[:5, 0]
    assert np.ptp(scores - sums) < 1e-3 < np.ptp(scores)


def test_records_far_more_recent_than_any_in_training_are_not_extrapolated(tmp_path):
    def aged(days):
        def sign(record, positive, rng):
            for code in np.flatnonzero(rng.random(5) < 0.3 + 0.3 * positive * (np.arange(5) < 2)):
                record.code(f"c{code}", days)
            record.code("seen", days)

        return planted(tmp_path / str(days), sign, 400, noise=False)

    model, test, _ = fitted(tmp_path, aged(30))
    today = aged(0).take(test.ids)
    assert model.predict(today) == pytest.approx(model.predict(test), abs=0.2)


def test_noise_earns_no_confidence(tmp_path):
    model, test, _ = fitted(tmp_path, planted(tmp_path, lambda *_: None))
    assert model.predict(test).std() < 0.4
    learned, scores = model.out_of_fold
    assert len(learned) == 280  # The validation patients too.
    assert roc_auc_score(learned.labels[:, 0], scores[:, 0]) < auroc(model, learned) - 0.1


@pytest.mark.parametrize(
    ("sign", "read"), [(denial, "notes"), (SIGNS[0], "medications"), (SIGNS[2], "labs")]
)
def test_one_modality_is_enough(tmp_path, sign, read):
    model, test, _ = fitted(tmp_path, planted(tmp_path, sign, 100, noise=False))
    assert auroc(model, test) > 0.95
    assert {*model.inputs()} - {"demographics"} == {read}


def test_identical_records_get_the_prevalence(tmp_path):
    examples = planted(tmp_path, lambda record, *_: record.code("a", 1), 100, noise=False)
    model, test, _ = fitted(tmp_path, examples)
    np.testing.assert_allclose(special.expit(model.predict(test)), 0.4, atol=0.1)


def test_a_modality_that_is_left_out_is_not_read(tmp_path):
    model, test, _ = fitted(tmp_path, planted(tmp_path, denial), modalities="diagnoses,labs")
    assert auroc(model, test) < 0.7
    assert model.attend(test) is None


def test_a_sampled_cohort_keeps_its_prevalence(tmp_path):
    examples = planted(tmp_path, lambda *_: None, 1000)
    examples.labels[np.random.default_rng(1).random(1000) < 0.75] = 0
    model, test, remarks = fitted(tmp_path, examples, max_entries=20_000)
    assert any("max_entries" in remark for remark in remarks)
    assert special.expit(model.predict(test)).mean() == pytest.approx(0.1, abs=0.05)


def test_classes_gaps_and_targets_that_cannot_be_learned(tmp_path):
    examples = planted(tmp_path, denial, 150)
    truth = examples.labels[:, 0]
    gappy = np.where(np.arange(150) % 3 == 0, MISSING, truth)
    labels = np.column_stack([2 * truth, gappy, np.arange(150) == 0, np.full(150, MISSING)])
    targets = Targets((Target("class", ("N", "Q", "Y")), *map(Target, ["gaps", "lone", "blank"])))
    examples = type(examples)(examples.snapshot, examples.ids, labels)
    model, test, _ = fitted(tmp_path, examples, targets)
    scores = model.predict(test)
    assert np.isfinite(scores).all()
    assert (scores[:, :3].argmax(axis=1) == test.labels[:, 0]).all()
    assert ((scores[:, 3] > 0) == (test.labels[:, 0] == 2)).all()
    assert "class = Q, lone, blank" in model.sections(test, test)[1].text


def test_a_score_ignores_its_batch(tmp_path):
    model, test, _ = fitted(tmp_path, planted(tmp_path, SIGNS[0], 150))
    alone = np.vstack([model.predict(test.take([row])) for row in range(3)])
    np.testing.assert_allclose(alone, model.predict(test)[:3], atol=1e-5)
    assert model.predict(test.take(np.zeros(0, int))).shape == (0, 1)


def test_the_telling_words_are_the_shaded_ones(tmp_path):
    model, test, _ = fitted(tmp_path, planted(tmp_path, denial, 200))
    tokens = model.attend(test)
    weight = tokens["group_weight"] * tokens["sentence_weight"] * tokens["word_weight"]
    tokens = tokens.with_columns(weight=weight)
    np.testing.assert_allclose(tokens.group_by("row").agg(pl.sum("weight"))["weight"], 1, atol=1e-4)
    assert set(tokens.sort("weight").unique("row", keep="last")["word"]) <= {"fever", "dyspnea"}


def test_an_outcome_does_not_resume_from_the_networks_of_another(tmp_path, monkeypatch):
    monkeypatch.setattr("ehrkit.core.networks.checkpoints.SECONDS_BETWEEN_SAVES", 0)
    examples = planted(tmp_path, recency, 100, noise=False)
    labels, learned = examples.labels.repeat(2, axis=1), np.arange(100) % 10 < 7
    # As common as the first, so that its networks start from the very same weights.
    labels[learned, 1] = np.roll(labels[learned, 1], 1)
    examples = replace(examples, known_labels=labels)
    others = [each for each in get_args(Member) if each != "networks"]
    model, _, _ = fitted(tmp_path, examples, Targets((Target("a"), Target("b"))), without=others)
    first, second = (each.members["networks"].learner for each in model.learners.values())
    assert not np.array_equal(first.first, second.first)


def test_weighted_cox_counts_each_day_by_the_share_who_reach_it():
    days, died, ones = np.array([1.0, 2, 2, 3, 4]), np.array([1, 1, 1, 0, 1], bool), np.ones(5)
    problem = TimeProblem(ones, died, np.arange(5), ones, days=days).averaged()
    assert problem.emphasis / problem.emphasis[0] == pytest.approx([1, 0.8, 0.8, 0.4, 0.4])
    scores = np.random.default_rng(0).normal(size=5)
    slopes = optimize.approx_fprime(scores, problem.log_loss)
    assert problem.derivatives(scores)[0] == pytest.approx(slopes, abs=1e-5)


def test_balanced_classes_and_a_fixed_penalty():
    rng = np.random.default_rng(0)
    matrix, outcome = rng.normal(size=(400, 2)), np.arange(400) % 10 == 0
    problem = Problem(matrix, outcome, np.arange(400), np.ones(400))
    for weight, risk in {"none": 0.1, "balanced": 0.5}.items():
        lasso = Lasso(TuningOptions(class_weight=weight), penalty=50).fit(problem)
        assert lasso.chosen["C"] == 1 / 50
        assert special.expit(lasso.score(matrix)).mean() == pytest.approx(risk, abs=0.02)
