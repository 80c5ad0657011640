"""The booster on dense matrices, its settings, and the thinning of repeated examples."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import ehrkit
from ehrkit.core.learning import thinning
from ehrkit.core.targets import Targets
from ehrkit.learners import Boosting, Problem, TuningOptions
from tests.series.stays import START

UNTUNED = TuningOptions(tune=False)


def problem_of(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns)).round(1).astype(np.float32)
    values[:, 1:] *= random.random((rows, columns - 1)) < 0.7
    risk = values[:, 0] + values[:, 1] ** 2 + (values[:, 2] == 0)
    outcome = risk + random.normal(size=rows) > 1.5
    return Problem(np.asfortranarray(values), outcome, np.arange(rows), np.ones(rows), seed)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"num_leaves": 300, "min_data_in_leaf": 1, "lambda_l2": 0, "feature_fraction": 1},
        {"zero_as_missing": False, "extra_trees": True},
        {"min_data_in_leaf": 10_000},
    ],
)
def test_scoring_a_split_at_a_time_equals_lightgbms_own(parameters):
    learner = Boosting(UNTUNED, parameters={"num_iterations": 12, **parameters})
    booster = learner.fit(problem_of(3_000, 6)).booster
    new = problem_of(2_501, 6, seed=1).matrix
    new[::7, 1], new[::11, 0] = np.nan, 0
    # On a threshold, and one step of float32 from it, which a double does not round to.
    lines = [line for line in booster.model_to_string().splitlines() if "threshold=" in line]
    edges = np.array([each for line in lines for each in line[10:].split()], float)[:2_000]
    new[: len(edges), :3] = edges.clip(-9, 9)[:, None]
    assert np.array_equal(learner.score(new), booster.predict(new, raw_score=True))


def test_dense_and_sparse_matrices_give_the_same_trees():
    dense = problem_of(600, 6)
    fits = [
        Boosting(TuningOptions(folds=2)).fit(each)
        for each in (dense, replace(dense, matrix=sparse.csr_array(dense.matrix)))
    ]
    assert fits[0].chosen == fits[1].chosen
    assert fits[0].score(dense.matrix) == pytest.approx(fits[1].score(dense.matrix))


def test_settings_follow_the_filled_columns_and_the_repeats():
    wide = problem_of(1_000, 500)
    rare = replace(wide, matrix=sparse.csr_array(wide.matrix * (wide.matrix > 2)))
    hourly = replace(wide, patients=wide.patients // 20)
    wide, rare, hourly = map(Boosting().settings, (wide, rare, hourly))
    names = "feature_fraction", "learning_rate", "num_iterations", "extra_trees", "lambda_l2"
    assert [rare[name] for name in names] == [0.4, 0.1, 75, False, 5]
    assert [wide[name] for name in names] == [0.1, 0.05, 300, True, 10]
    assert hourly["lambda_l2"] > 5 * wide["lambda_l2"]


def test_options_are_held_while_the_rest_is_tuned():
    model = ehrkit.model("lightgbm", leaves=3, penalty=0, min_leaf=7, feature_share=1, folds=2)
    learner = model.make_learner().fit(problem_of(400, 4))
    names = "Leaves", "Penalty", "Smallest leaf", "Share of features"
    assert [learner.chosen[name] for name in names] == [3, 0, 7, 1]
    assert {tree["num_leaves"] for tree in learner.booster.dump_model()["tree_info"]} == {3}
    fixed = ehrkit.model("lightgbm", trees=9, folds=2).make_learner().fit(problem_of(400, 4))
    assert fixed.booster.num_trees() == 9


@pytest.mark.parametrize(("each", "kept"), [(1, 4_000), (40, 400)])
def test_thinning_keeps_the_cases_and_the_total_weight(each, kept, monkeypatch):
    monkeypatch.setattr(thinning, "_FEWEST", 100)
    labels = (np.arange(4_000) % 50 == 0).astype(int)[:, None]
    people = pl.DataFrame({"patient": np.arange(4_000) // each, "cutoff": START})
    train = ehrkit.Examples.from_frames(people, labels=labels)
    sample = thinning.thinned(train, Targets([ehrkit.Target("outcome")]), seed=0)
    is_case = sample.labels[:, 0] == 1
    assert len(sample) == kept
    assert sample.weights[is_case].tolist() == [1] * 80
    assert sample.weights[~is_case].sum() == 3_920
    assert sample.table["patient"].n_unique() == 4_000 // each
