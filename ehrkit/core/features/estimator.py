"""The base with which a scikit-learn classifier becomes a model. Imports quickly."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.features.columnwise import ColumnwiseModel, Problem, log_odds
from ehrkit.core.features.options import FeatureOptions

if TYPE_CHECKING:
    import numpy as np

    from ehrkit.core.models.model import Featuriser

# What scikit-learn's classifiers add when they are fitted, beyond what skops trusts by itself.
_FITTED_PARTS = (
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
)


class EstimatorModel(ColumnwiseModel):
    """A subclass sets `name` and writes `make_estimator`."""

    options: FeatureOptions
    trusted: ClassVar[Sequence[str]] = ()
    """Full names of further types that the fitted estimator holds, and that loading may build."""

    @abstractmethod
    def make_estimator(self) -> Any:
        """An unfitted classifier. Any `random_state` left at None is set to the run's seed."""

    def make_features(self) -> Featuriser:
        from ehrkit.core.features.flat import FlatFeatures

        return FlatFeatures(self.options.modalities, self.options.topics)

    def fit_scorer(self, problem: Problem) -> FittedEstimator:
        from skops import io

        estimator = self.make_estimator()
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: problem.seed})
        estimator.fit(_readable(problem.matrix, estimator), problem.positive.astype(int))
        # Better to find out now than when someone tries to use the run.
        if unknown := set(io.get_untrusted_types(data=io.dumps(estimator))) - self._trusted():
            raise EhrkitError(
                f"The fitted {self.name} model could not be loaded again. If these types are safe "
                f"to build from a file, add this to its class: trusted = {sorted(unknown)}"
            )
        return FittedEstimator(estimator)

    def load_scorer(self, path: Path) -> FittedEstimator:
        from skops import io

        path = path.with_suffix(".skops")
        if unknown := set(io.get_untrusted_types(file=path)) - self._trusted():
            raise EhrkitError(
                f"{path} holds {', '.join(sorted(unknown))}, which the {self.name} model does not "
                "use, so it was not loaded. Get a sound copy of the run, or train it again."
            )
        return FittedEstimator(io.load(path, trusted=sorted(self._trusted())))

    def _trusted(self) -> set[str]:
        """The plugin's code decides what may be built, and never the file."""
        from skops import io

        own = io.get_untrusted_types(data=io.dumps(self.make_estimator()))
        return {*own, *_FITTED_PARTS, *self.trusted}


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Any

    def score(self, matrix: Any) -> np.ndarray:
        matrix = _readable(matrix, self.estimator)
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(matrix)
        return log_odds(self.estimator.predict_proba(matrix)[:, 1])

    def save(self, path: Path) -> None:
        from skops import io

        io.dump(self.estimator, path.with_suffix(".skops"))


def _readable(matrix: Any, estimator: Any) -> Any:
    """The matrix, made dense for an estimator that needs it so."""
    from scipy.sparse import issparse
    from sklearn.utils import get_tags

    needs_dense = issparse(matrix) and not get_tags(estimator).input_tags.sparse
    return matrix.toarray() if needs_dense else matrix
