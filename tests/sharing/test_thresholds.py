"""Blurred thresholds and pruned trees, against plain counting."""

import numpy as np
import pytest
from scipy import sparse

from ehrkit import MIN_PATIENTS
from ehrkit.core.experiments.sharing import _pooled
from ehrkit.core.features.blurring import blurred
from ehrkit.learners import Boosting, Problem, TuningOptions


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_is_no_rare_value_and_leaves_common_values_on_their_side(seed):
    rng = np.random.default_rng(seed)
    patients = rng.integers(0, 150, 400)
    values = rng.lognormal(1, 1, 400).round(seed % 3) * (rng.random(400) < 0.8)
    levels = np.unique(values)
    is_common = np.array([len({*patients[values == level]}) >= MIN_PATIENTS for level in levels])
    cuts = np.r_[levels[:-1], (levels[:-1] + levels[1:]) / 2]
    moved = blurred(cuts, values, patients)
    assert not np.isin(moved, levels[~is_common]).any()
    common = levels[is_common, None]
    assert np.array_equal(common > cuts, common > moved)
    assert np.abs((values[:, None] > cuts).mean(0) - (values[:, None] > moved).mean(0)).max() < 0.2


def test_an_outlier_does_not_move_a_cut():
    values, patients = np.r_[np.linspace(1, 2, 99), 9_000], np.arange(100)
    assert 1.7 < blurred([4_501], values, patients)[0] < 2.1


def test_one_patient_counts_once():
    assert np.isnan(blurred([1.5], np.repeat([1.0, 2.0], 50), np.arange(100) % 10)).all()


def boosted(matrix, rng):
    outcome = matrix[:, 1] - matrix[:, 2] + rng.normal(0, 1, len(matrix)) > 0
    rows = np.arange(len(matrix))
    problem = Problem(sparse.csr_array(matrix), outcome, rows, np.ones(len(rows)), 0)
    return Boosting(TuningOptions(tune=False)).fit(problem)


def test_trees_with_nothing_rare_score_as_before():
    rng = np.random.default_rng(0)
    matrix = rng.integers(-2, 3, (2_000, 5)).astype("f4")
    matrix[:, 0] = 0
    trees = boosted(matrix, rng)
    before = trees.score(matrix)
    trees.redact(np.arange(1, 5), sparse.csr_array(matrix[:, 1:]), np.arange(2_000))
    np.testing.assert_array_equal(trees.score(matrix[:, 1:]), before)


def test_enough_patients_reach_every_leaf():
    rng = np.random.default_rng(0)
    matrix, patients = rng.normal(size=(200, 4)).astype("f4"), np.arange(200) // 2
    trees = boosted(matrix, rng)

    def fewest():
        leaves = trees.booster.predict(matrix, pred_leaf=True).T
        return min(len({*patients[tree == leaf]}) for tree in leaves for leaf in {*tree})

    assert fewest() < MIN_PATIENTS
    trees.redact(np.arange(4), sparse.csr_array(matrix), patients)
    assert fewest() >= MIN_PATIENTS


def test_the_steps_of_a_calibration_curve_are_means_over_patients():
    scores = np.arange(50.0)
    curve = {"step_scores": scores.tolist(), "step_rates": (scores / 50).tolist()}
    pooled = _pooled(curve, scores, np.arange(50) // 2)
    assert pooled["step_scores"] == [10, 35]
    assert pooled["step_rates"] == pytest.approx([0.2, 0.7])
