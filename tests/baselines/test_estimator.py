import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from skops import io

from ehrkit import EhrkitError, EstimatorModel
from tests.baselines.planted import BINARY, fitted, planted, reloaded, split

ESTIMATORS = {
    "random": lambda: ExtraTreesClassifier(10),
    "dense only": lambda: HistGradientBoostingClassifier(max_iter=5),
    "centred": lambda: make_pipeline(StandardScaler(), LinearSVC()),
    "with a function": lambda: make_pipeline(SelectKBest(chi2, k=4), BernoulliNB()),
    "searched": lambda: GridSearchCV(BernoulliNB(), {"alpha": [0.1, 1]}, cv=2),
}


class Memo:
    pass


class Hoarder(ClassifierMixin, BaseEstimator):
    def fit(self, matrix, labels):
        self.memo_ = Memo()
        return self


def wrapped(make):
    class Wrapped(EstimatorModel):
        name = "wrapped"

        def make_estimator(self):
            return make()

    return Wrapped(modalities="diagnoses")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("data"))


@pytest.mark.filterwarnings("ignore::UserWarning")  # The lone class cannot be cross-validated.
@pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)
def test_a_wrapped_estimator_learns_repeats_and_reloads(make, examples, tmp_path):
    model, again = (fitted(wrapped(make), examples, tmp_path / name) for name in "ab")
    test = split(examples)[2]
    scores, labels = model.predict(test), test.labels[:, 0]
    assert roc_auc_score(labels[labels >= 0], scores[labels >= 0, 0]) > 0.9
    assert np.array_equal(reloaded(again, tmp_path / "model").predict(test), scores)


def test_a_file_holding_a_foreign_type_is_refused(examples, tmp_path):
    model = fitted(wrapped(BernoulliNB), examples, tmp_path)
    reloaded(model, tmp_path / "model")
    io.dump(Memo(), tmp_path / "model" / "scorer-0.skops")
    with pytest.raises(EhrkitError, match=r"holds .*Memo, which the wrapped model does not use"):
        model.load(tmp_path / "model")


def test_an_estimator_that_could_not_be_reloaded_is_refused_when_fitted(examples, tmp_path):
    with pytest.raises(EhrkitError, match=r"trusted = \['.*Memo'\]"):
        fitted(wrapped(Hoarder), examples, tmp_path, BINARY)
