"""The saved arrays and shortcuts against scikit-learn itself."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from ehrkit.learners import Lasso, LinearSvm
from ehrkit.plugins.models.baselines import forest
from ehrkit.plugins.models.baselines.kernel import KernelSvm
from ehrkit.plugins.models.baselines.options import ForestOptions, SvmOptions
from ehrkit.plugins.models.baselines.words import BagOfWords
from tests.baselines.problems import either, exactly_one, random_problem, through_a_file
from tests.features.records import context_in, examples_of


@pytest.mark.parametrize("filled", [0.05, 0.9])
@pytest.mark.parametrize("penalty", [0.5, 5])
def test_the_logistic_lasso_agrees_with_liblinear(filled, penalty):
    random = np.random.default_rng(0)
    values = random.normal(1, 1, (600, 30)) * (random.random((600, 30)) < filled)
    outcome = values[:, :4] @ [2, -2, 1, -1] + random.logistic(size=600) > 2
    problem = random_problem(either, size=600)
    weights = random.uniform(0.5, 2, 600)
    problem = replace(problem, matrix=sparse.csr_array(values), outcome=outcome, weights=weights)
    solver = {"solver": "liblinear", "intercept_scaling": 1000, "tol": 1e-9, "max_iter": 10_000}
    twin = LogisticRegression(C=1 / penalty, l1_ratio=1, **solver).fit(values, outcome, weights)
    ours = Lasso(penalty=penalty).fit(problem)
    assert ours.weights == pytest.approx(twin.coef_[0], abs=0.01)
    assert ours.bias == pytest.approx(twin.intercept_[0], abs=0.01)


def test_linear_arrays_score_as_scikit_learn(tmp_path):
    train, new = random_problem(either), random_problem(either, seed=1)
    saved = through_a_file(LinearSvm().fit(train), tmp_path)
    twin = saved.estimator(saved.chosen["C"], train.seed).fit(train.matrix, train.outcome)
    assert saved.score(new.matrix) == pytest.approx(twin.decision_function(new.matrix), abs=1e-5)


def test_the_lasso_is_penalised_more_where_there_is_only_noise():
    noise = random_problem(lambda has: np.arange(len(has)) % 2 == 0)
    fits = [Lasso().fit(each) for each in (noise, random_problem(either))]
    assert np.abs(fits[0].weights).max() < 0.3 and fits[1].weights[:2].min() > 1.5


def test_kernel_arrays_score_as_scikit_learn(tmp_path):
    train, new = random_problem(either), random_problem(either, size=600, seed=1)
    saved = through_a_file(KernelSvm(SvmOptions(folds=2)).fit(train), tmp_path)
    twin = SVC(C=saved.chosen["C"], gamma=saved.chosen["gamma"], class_weight="balanced")
    twin.fit(train.matrix, train.outcome)
    assert saved.score(new.matrix) == pytest.approx(twin.decision_function(new.matrix), abs=5e-3)


@pytest.mark.parametrize("exact_up_to", [0, 1000])
def test_both_kernels_learn_what_no_linear_model_can(exact_up_to):
    train, new = (random_problem(exactly_one, columns=6, seed=seed) for seed in (0, 1))
    options = SvmOptions(folds=2, exact_up_to=exact_up_to, landmarks=60)
    scores = KernelSvm(options).fit(train).score(new.matrix)
    assert roc_auc_score(new.outcome, scores) > 0.85


@pytest.mark.parametrize("dense", [False, True])
def test_forest_arrays_vote_as_scikit_learn(dense, tmp_path):
    train, new = random_problem(exactly_one), random_problem(exactly_one, seed=1)
    saved = through_a_file(forest.Forest(ForestOptions(trees=9, tune=False)).fit(train), tmp_path)
    twin = forest.grow(train, 9, saved.chosen["Features per split"], saved.chosen["Smallest split"])
    votes = expit(saved.score(new.matrix.toarray() if dense else new.matrix)) * 10 - 0.5
    assert votes / 9 == pytest.approx(twin.predict_proba(new.matrix)[:, 1])


def test_a_pruned_tree_stops_at_the_first_small_node():
    train = random_problem(exactly_one)
    [estimator] = forest.grow(train, trees=1, features=5, smallest=2).estimators_
    tree, paths = estimator.tree_, estimator.decision_path(train.matrix).tolil().rows
    stops = [next((n for n in path if tree.n_node_samples[n] < 30), path[-1]) for path in paths]
    pruned = forest.pruned(tree, 30)[estimator.apply(train.matrix)]
    assert np.array_equal(pruned, tree.value[stops, 0, 1])


def test_tuning_a_forest_beats_its_fixed_settings_where_few_features_matter():
    train, new = (random_problem(exactly_one, 600, 40, seed) for seed in (0, 1))
    fits = [forest.Forest(ForestOptions(trees=40, tune=on)).fit(train) for on in (False, True)]
    fixed, tuned = (roc_auc_score(new.outcome, fit.score(new.matrix)) for fit in fits)
    assert tuned > fixed + 0.02


def test_tf_idf_equals_scikit_learn(tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(list("abcdefgh"), random.integers(1, 12))) for _ in range(40)]
    examples = examples_of(tmp_path / "data", 41, notes=[(i, 1, t) for i, t in enumerate(texts)])
    bags = BagOfWords(100)
    bags.fit(examples, context_in(tmp_path))
    twin = TfidfVectorizer(analyzer=str.split, sublinear_tf=True, vocabulary=bags.columns["name"])
    expected = twin.fit_transform([*texts, ""]).toarray()
    assert bags.transform(examples).matrix.toarray() == pytest.approx(expected, abs=1e-6)
