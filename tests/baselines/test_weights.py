"""Two codes each decide the label of half the examples. The weights say which half counts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import ehrkit
from ehrkit.learners import Lasso, OnColumns, Ridge, Stack
from tests.baselines.planted import BINARY, fitted, split
from tests.baselines.problems import random_problem
from tests.baselines.test_estimator import wrapped
from tests.baselines.test_models import MODELS
from tests.features.records import diagnosis, examples_of

SIZE = 240
HALF = np.arange(SIZE) % 2
HAS = np.random.default_rng(0).random((SIZE, 2)) < 0.5
SIGNS = [("311", "tearful"), ("41401", "angina")]


def scaled(last):
    return make_pipeline(MaxAbsScaler(), last)


def searched(estimator, name):
    return GridSearchCV(estimator, {name: [1, 3]}, cv=2)


WEIGHTED = MODELS | {
    "fusion": lambda: ehrkit.model("fusion", epochs=2),
    "estimator": lambda: wrapped(LogisticRegression),
    "nested pipelines": lambda: wrapped(lambda: scaled(scaled(LogisticRegression()))),
    "searched pipeline": lambda: wrapped(
        lambda: searched(scaled(LogisticRegression()), "logisticregression__C")
    ),
    "voting": lambda: wrapped(
        lambda: VotingClassifier([("a", LogisticRegression())], voting="soft")
    ),
}
UNWEIGHTED = {
    "plain": KNeighborsClassifier,
    "pipeline": lambda: scaled(KNeighborsClassifier()),
    "search": lambda: searched(KNeighborsClassifier(), "n_neighbors"),
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    events, notes = [], []
    for row, has in enumerate(HAS):
        signs = [("700", "seen"), *(sign for sign, held in zip(SIGNS, has, strict=True) if held)]
        events += [diagnosis(row, 9, code) for code, _ in signs]
        notes.append((row, 3, " ".join(word for _, word in signs)))
    labels = HAS[np.arange(SIZE), HALF].astype(int)
    return examples_of(tmp_path_factory.mktemp("data"), SIZE, events, notes, labels=labels)


def favouring(half, examples):
    return replace(examples, known_weights=np.where(half == HALF, 1.8, 0.2))


@pytest.mark.filterwarnings("ignore::UserWarning")  # A search says that it scores unweighted.
@pytest.mark.parametrize("name", WEIGHTED)
def test_a_model_follows_the_examples_that_weigh_more(name, examples, tmp_path):
    for half in (0, 1):
        model = fitted(WEIGHTED[name](), favouring(half, examples), tmp_path / str(half), BINARY)
        scores = model.predict(examples)[:, 0]
        assert roc_auc_score(HAS[:, half], scores) > 0.99


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", UNWEIGHTED.values(), ids=UNWEIGHTED)
def test_an_estimator_that_takes_no_weights_runs_and_the_report_says_so(make, examples, tmp_path):
    plain = fitted(wrapped(make), examples, tmp_path / "plain", BINARY)
    model = fitted(wrapped(make), favouring(0, examples), tmp_path / "weighted", BINARY)
    assert np.array_equal(model.predict(examples), plain.predict(examples))
    train, _, test = split(examples)
    assert model.sections(train, test)[0].blocks[0].rows == [
        ["label", "not taken by this estimator"]
    ]


def test_weighing_cases_gives_the_weighted_prevalence():
    problem = random_problem(lambda has: np.arange(len(has)) % 2 == 0)
    problem = replace(problem, weights=np.where(problem.outcome, 0.4, 1.6))
    prevalence = np.average(problem.outcome, weights=problem.weights)
    for learner in (Lasso(), Stack({"ridge": Ridge()})):
        risks = special.expit(learner.fit(problem).score(problem.matrix))
        assert risks.mean() == pytest.approx(prevalence, abs=0.02)


@pytest.mark.parametrize("half", [0, 1])
def test_the_stack_follows_the_weights(half):
    weights = np.where(half == HALF, 1.8, 0.2)
    problem = random_problem(lambda has: has[np.arange(SIZE), HALF], SIZE)
    members = {
        str(column): OnColumns(Ridge(), np.array([column]), np.ones(20)) for column in (0, 1)
    }
    chosen = Stack(members).fit(replace(problem, weights=weights)).chosen
    assert chosen[str(half)] > 3 * chosen[str(1 - half)]
