"""Any scikit-learn classifier or regressor as a learner, saved with skops."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from skops import io

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation

# What scikit-learn's estimators add when they are fitted, beyond what skops trusts by itself.
_FITTED_PARTS = (
    "scipy.sparse._csr.csr_array",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._classification.log_loss",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._ranking.average_precision_score",
    "sklearn.metrics._ranking.roc_auc_score",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)


class Estimator(Learner):
    def __init__(self, estimator: Any, model: str, trusted: Sequence[str]) -> None:
        super().__init__()
        self.estimator, self.model = estimator, model
        # The plugin's code decides what may be built, and never the file.
        self.trusted = {*io.get_untrusted_types(data=io.dumps(estimator)), *_FITTED_PARTS, *trusted}

    def fit(self, problem: Problem) -> Self:
        self.learn(problem, CrossValidation(problem, []))
        return self

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        estimator = self.estimator
        self._require_suitable(problem)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: problem.seed})
        data = self._readable(problem.matrix), 1 * problem.outcome
        if np.ptp(problem.weights) == 0:
            estimator.fit(*data)
        else:
            try:
                estimator.fit(*data, **{_weight_keyword(estimator): problem.weights})
                self.chosen = {"Censoring weights": "used"}
            # A wrapper's signature does not tell whether what it wraps takes weights. Any
            # other fault comes up again in the second fit.
            except (TypeError, ValueError):
                estimator.fit(*data)
                self.chosen = {"Censoring weights": "not taken by this estimator"}
        # Better to find out now than when someone tries to use the run.
        if unknown := set(io.get_untrusted_types(data=io.dumps(estimator))) - self.trusted:
            raise EhrkitError(
                f"The fitted {self.model} model could not be loaded again. If these types are safe "
                f"to build from a file, add this to its class: trusted = {sorted(unknown)}"
            )

    def _require_suitable(self, problem: Problem) -> None:
        suits = "regression" if is_regressor(self.estimator) else "binary"
        if problem.kind != suits:
            raise EhrkitError(
                f"The {self.model} model wraps {type(self.estimator).__name__}, which cannot learn "
                'this kind of target. For a regressor, set `handles = ("regression",)`; for a '
                "classifier, keep the default. For survival use cox, lasso or lightgbm."
            )

    def score(self, matrix: Any) -> np.ndarray:
        if is_regressor(self.estimator):
            return self.estimator.predict(self._readable(matrix)).ravel()
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(self._readable(matrix))
        probabilities = self.estimator.predict_proba(self._readable(matrix))[:, 1]
        return special.logit(probabilities.astype(float).clip(1e-12, 1 - 1e-12))

    def _readable(self, matrix: Any) -> Any:
        needs_dense = sparse.issparse(matrix) and not get_tags(self.estimator).input_tags.sparse
        return matrix.toarray() if needs_dense else matrix

    def save(self, path: Path) -> None:
        io.dump(self.estimator, path.with_suffix(".skops"))

    def load(self, path: Path) -> Self:
        path = path.with_suffix(".skops")
        if unknown := set(io.get_untrusted_types(file=path)) - self.trusted:
            raise EhrkitError(
                f"{path} holds {', '.join(sorted(unknown))}, which the {self.model} model does not "
                "use, so it was not loaded. Get a sound copy of the run, or train it again."
            )
        self.estimator = io.load(path, trusted=sorted(self.trusted))
        return self


def _weight_keyword(estimator: Any) -> str:
    """A pipeline hands weights to its last step, and a search to the estimator that it tunes."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return _weight_keyword(estimator.estimator) if is_search else "sample_weight"
