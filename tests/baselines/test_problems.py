"""Numbers and times as problems: their losses against obvious twins, and the solvers' optima."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse

from ehrkit.learners import Boosting, Cox, Lasso, NumberProblem, TimeProblem, TuningOptions

WEIGHTS = np.array([1.0, -0.7, 0, 0, 0, 0])
UNTUNED = TuningOptions(tune=False)


def drawn(kind, size=60, seed=0):
    """Days are whole, so many are tied."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(size, 6)) * (random.random((size, 6)) < 0.6)
    rest = np.arange(size), random.uniform(0.5, 2, size)
    matrix, truth = sparse.csr_array(values, dtype=np.float32), values @ WEIGHTS
    if kind == "regression":
        return NumberProblem(matrix, truth + random.normal(size=size), *rest)
    event, lost = np.ceil(random.exponential([30 / np.exp(truth), np.full(size, 60)]))
    return TimeProblem(matrix, event <= lost, *rest, days=np.minimum(event, lost))


def efron(problem, scores):
    risks, loss = problem.weights * np.exp(scores), 0.0
    for day in np.unique(problem.days[problem.outcome]):
        struck = problem.outcome & (problem.days == day)
        loss -= problem.weights[struck] @ scores[struck]
        for gone in np.arange(struck.sum()) / struck.sum():
            left = risks[problem.days >= day].sum() - gone * risks[struck].sum()
            loss += problem.weights[struck].mean() * np.log(left)
    return loss


@pytest.mark.parametrize("seed", range(5))
def test_the_partial_likelihood_and_its_slope_equal_a_twin(seed):
    problem, scores = drawn("survival", seed=seed), np.random.default_rng(seed).normal(size=60)
    slope = optimize.approx_fprime(scores, lambda each: efron(problem, each))
    assert problem.log_loss(scores + 1e3) == pytest.approx(efron(problem, scores))
    assert problem.derivatives(scores)[0] == pytest.approx(slope, abs=1e-4)


def test_the_baseline_is_breslows():
    problem = replace(drawn("survival"), days=np.linspace(1, 50, 60))
    scores, edges = np.random.default_rng(1).normal(size=60), np.array([0, 10, 40.0])
    risks = problem.weights * np.exp(scores)
    steps = problem.outcome * problem.weights / risks[::-1].cumsum()[::-1]
    twin = np.histogram(problem.days, edges, weights=steps)[0]
    assert np.exp(problem.baseline(scores, edges)) == pytest.approx(twin)


@pytest.mark.parametrize("penalty", [0, 20])
def test_cox_reaches_the_optimum_of_the_twin(penalty):
    problem = drawn("survival")
    twin = optimize.minimize(
        lambda w: efron(problem, problem.matrix @ w) + penalty * (w @ w) / 2, np.zeros(6)
    )
    assert Cox(UNTUNED, penalty).fit(problem).weights == pytest.approx(twin.x, abs=1e-3)


@pytest.mark.parametrize("kind", ["regression", "survival"])
def test_the_lasso_meets_the_conditions_of_its_optimum(kind):
    problem = drawn(kind, 600)
    lasso = Lasso(UNTUNED).fit(problem)
    slope = problem.derivatives(lasso.score(problem.matrix))[0] @ problem.matrix * lasso.chosen["C"]
    used = lasso.weights != 0
    assert used[:2].all() and not used.all()
    assert slope[used] == pytest.approx(-np.sign(lasso.weights[used]), abs=0.1)
    assert np.abs(slope[~used]).max() < 1.1


@pytest.mark.parametrize(
    ("kind", "learner"),
    [(kind, each) for kind in ("regression", "survival") for each in (Lasso, Boosting)]
    + [("survival", Cox)],
)
def test_tuned_learners_recover_the_truth_and_bear_a_matrix_of_constants(kind, learner):
    train, new = drawn(kind, 1500), drawn(kind, 300, seed=1)
    options = TuningOptions(folds=2)
    errors = learner(options).fit(train).score(new.matrix) - new.matrix @ WEIGHTS
    assert errors.std() < (0.35 if learner is Boosting else 0.15)
    blank = replace(new, matrix=sparse.csr_array(np.ones((300, 2), np.float32)))
    assert np.ptp(learner(options).fit(blank).score(blank.matrix)) == 0
