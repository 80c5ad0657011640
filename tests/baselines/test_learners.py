"""The shared learners: their folds, their out-of-fold scores, and their stack."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

from ehrkit.learners import (
    Boosting,
    CrossValidation,
    Lasso,
    LinearSvm,
    OnColumns,
    Problem,
    Ridge,
    Screened,
    Stack,
)
from tests.baselines.problems import either, exactly_one, random_problem


def coin_toss(has):
    return np.random.default_rng(5).random(len(has)) < 0.5


@pytest.mark.parametrize("seed", range(20))
def test_samples_and_folds_keep_patients_whole_and_hold_both_outcomes(seed):
    random = np.random.default_rng(seed)
    patients = random.integers(150, size=400)
    outcome = np.isin(np.arange(400), random.choice(400, 1 + seed))
    sample = Problem(np.arange(400), outcome, patients, random.uniform(1, 5, 400), seed).sample(200)
    folds = sample.folds(5)

    assert 150 < len(sample) < 300
    assert len(sample) == np.isin(patients, sample.patients).sum()
    with_outcome = len(set(patients[outcome]))
    assert len(folds) == (min(with_outcome, 5) if with_outcome > 1 else 0)
    assert not folds or (np.sum(folds, axis=0) == 1).all()
    for train, held in CrossValidation(sample, folds).splits():
        assert not set(train.patients) & set(held.patients)
        assert set(train.outcome) == set(held.outcome) == {False, True}


@pytest.mark.parametrize("seed", range(5))
def test_the_losses_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    problem = replace(random_problem(either, seed=seed), weights=random.uniform(1, 5, 400))
    scores, weights = random.integers(4, size=400) - 2.0, {"sample_weight": problem.weights}
    area = roc_auc_score(problem.outcome, scores, **weights)
    loss = log_loss(problem.outcome, special.expit(scores), normalize=False, **weights)
    assert [problem.rank_loss(scores), problem.log_loss(scores)] == pytest.approx([1 - area, loss])


def test_out_of_fold_scores_equal_scikit_learns():
    problem = random_problem(either)
    ridge = Ridge().fit(problem)
    splits = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in problem.folds(5)]
    exact = PlainRidge(alpha=1 / ridge.chosen["C"])
    twin = cross_val_predict(exact, problem.matrix.toarray(), problem.outcome * 1.0, cv=splits)
    assert ridge.out_of_fold == pytest.approx(twin, abs=0.02)


@pytest.mark.parametrize("kind", [Lasso, LinearSvm, Ridge, Boosting])
def test_screening_many_noise_columns_earns_no_out_of_fold_accuracy(kind):
    problem = random_problem(coin_toss, size=300, columns=2000)
    screened = Screened(kind(), np.ones(2000), fewest=5).fit(problem)
    assert 0.4 < roc_auc_score(problem.outcome, screened.out_of_fold) < 0.6
    if kind is Ridge:
        assert roc_auc_score(problem.outcome, screened.score(problem.matrix)) > 0.8


def test_a_stack_relies_on_the_member_that_is_right_and_reloads(tmp_path):
    def stack():
        noise = OnColumns(Ridge(), np.arange(2, 6), np.ones(6), pivot=1.0)
        return Stack({"lasso": Lasso(), "noise": noise, "trees": Boosting(tune_leaves=False)})

    train, new = (random_problem(exactly_one, columns=6, seed=seed) for seed in (0, 1))
    fitted = stack().fit(train)
    assert fitted.chosen["trees"] > 5 * max(fitted.chosen["lasso"], fitted.chosen["noise"])
    assert roc_auc_score(new.outcome, fitted.score(new.matrix)) > 0.85
    fitted.save(tmp_path / "stack")
    assert np.array_equal(
        stack().load(tmp_path / "stack").score(new.matrix), fitted.score(new.matrix)
    )
