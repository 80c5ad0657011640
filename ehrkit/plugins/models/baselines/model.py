"""The baselines. Each imports its library only when it is used."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import ehrkit
from ehrkit import EhrkitError, Featuriser, FitContext, NetworkModel, Range, features, learners
from ehrkit.learners import ALL_KINDS, CLASS_KINDS, Method, references
from ehrkit.plugins.models.baselines.options import (
    BagOfWordsOptions,
    BoostingOptions,
    CoxOptions,
    ForestOptions,
    LassoOptions,
    MlpOptions,
    SvmOptions,
    VaeForestOptions,
)

if TYPE_CHECKING:
    from ehrkit import Examples, Network, SearchSpace, Section, Trial
    from ehrkit.learners import Learner
    from ehrkit.nn import Schedule

_QUICK = {"folds": 2, "trees": 20, "latent": 8, "epochs": 5, "learning_rate": 0.5}
_PENALTY = {"penalty": "the penalty's strength"}


class Baseline(learners.ColumnwiseModel):
    handles: ClassVar[Sequence[Any]] = (*CLASS_KINDS, "regression")
    tunable: ClassVar[Mapping[str, str]] = {}
    """The options that are tuned unless they are set, each with its name in the Methods."""

    @property
    def tuned(self) -> str:
        unset = (name for key, name in self.tunable.items() if getattr(self.options, key) is None)
        return " and ".join(unset)

    @property
    def tuning(self) -> Any:
        """The options, without a search if that has nothing left to choose."""
        return self.options.model_copy(update={"tune": self.options.tune and bool(self.tuned)})

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {key: _QUICK[key] for key in cls.options_class().model_fields if key in _QUICK}


class Lasso(Baseline, learners.LinearModel):
    """Logistic, linear or Cox regression with an L1 penalty, on the window's flat features."""

    name = "lasso"
    handles = ALL_KINDS
    options: LassoOptions
    tunable = _PENALTY
    search_space: ClassVar[SearchSpace] = {
        "penalty": Range(0.3, 300.0, log=True),
        "class_weight": ["none", "balanced"],
    }
    thins = True

    def make_features(self) -> Featuriser:
        groups = (
            features.Indicators(),
            features.Totals(),
            features.LatestValues(),
            features.VisitCounts(),
            features.LookBacks(self.options.durations),
        )
        return ehrkit.FlatFeatures.from_options(self.options, groups=groups)

    def make_learner(self) -> Learner:
        return learners.Lasso(self.tuning, self.options.penalty)

    def method(self) -> Method:
        family = {"regression": "linear", "survival": "Cox"}.get(self.targets.kind, "logistic")
        cited = references.COX_LASSO if family == "Cox" else references.LASSO
        return self.described(f"{family} regression with an L1 penalty (lasso)", self.tuned, cited)


class Cox(Baseline, learners.LinearModel):
    """Cox proportional hazards regression with a ridge penalty, linear in age and lab values."""

    name = "cox"
    handles = ("survival",)
    calibrated = True
    options: CoxOptions
    tunable = _PENALTY
    search_space: ClassVar[SearchSpace] = {"penalty": Range(0.01, 10_000.0, log=True)}

    def make_features(self) -> Featuriser:
        groups = (
            features.Indicators(levels=False),
            features.Totals(),
            features.LatestValues(),
            features.VisitCounts(),
        )
        return ehrkit.FlatFeatures.from_options(self.options, groups=groups)

    def make_learner(self) -> Learner:
        return learners.Cox(self.tuning, self.options.penalty)

    def method(self) -> Method:
        model = "Cox proportional hazards regression with Efron's method for ties"
        if self.options.penalty == 0:
            return self.described(model, "", references.COX)
        cited = references.COX, references.RIDGE_COX
        return self.described(f"{model} and a ridge penalty", self.tuned, *cited)


class Svm(Baseline):
    """A support vector machine with an RBF kernel, on the window's flat features."""

    name = "svm"
    options: SvmOptions
    tunable: ClassVar[Mapping[str, str]] = {"cost": "C", "gamma": "gamma"}
    search_space: ClassVar[SearchSpace] = {
        "cost": Range(0.03, 100.0, log=True),
        "gamma": Range(0.05, 10.0, log=True),
    }

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        super().fit(train, validation, context)
        context.remark(
            "A kernel SVM keeps the features of some training examples, so treat this run's "
            "model folder as patient data."
        )

    def redact(self, train: Examples) -> None:
        raise EhrkitError(
            "This run cannot be shared: a kernel SVM predicts by comparing each patient with the "
            "rows of training patients. Share a lasso or lightgbm run instead."
        )

    def make_learner(self) -> Learner:
        from ehrkit.plugins.models.baselines.kernel import KernelSvm

        return KernelSvm(self.tuning)

    def method(self) -> Method:
        cited = references.SVR if self.targets.kind == "regression" else references.SVM
        return self.described("a support vector machine with an RBF kernel", self.tuned, cited)


class RandomForest(Baseline):
    """A random forest on the window's flat features."""

    name = "rf"
    options: ForestOptions
    tunable: ClassVar[Mapping[str, str]] = {
        "breadth": "the features per split",
        "smallest_split": "the smallest split",
    }
    search_space: ClassVar[SearchSpace] = {
        "smallest_split": Range(2, 512, log=True),
        "breadth": Range(0.3, 10.0, log=True),
    }
    importance_name = "Share of impurity decrease"

    def make_learner(self) -> Learner:
        from ehrkit.plugins.models.baselines.forest import Forest, RegressionForest

        return (RegressionForest if self.targets.kind == "regression" else Forest)(self.tuning)

    def method(self) -> Method:
        return self._forest_method("", references.FOREST)

    def _forest_method(self, inputs: str, *cited: str) -> Method:
        forest = f"a random forest of {self.options.trees} trees{inputs}"
        return self.described(forest, self.tuned, *cited)


class VaeForest(RandomForest):
    """A random forest on the code that a variational autoencoder gives the flat features."""

    name = "vae-rf"
    options: VaeForestOptions
    importance_name = ""

    def make_features(self) -> Featuriser:
        from ehrkit.plugins.models.baselines.encoding import EncodedFeatures

        return EncodedFeatures(self.options)

    def method(self) -> Method:
        inputs = f" on the {self.options.latent} latent means of a variational autoencoder"
        return self._forest_method(inputs, references.FOREST, references.AUTOENCODER)


class LightGbm(Baseline):
    """Gradient-boosted trees on counts, recency and summaries of lab results."""

    name = "lightgbm"
    handles = ALL_KINDS
    options: BoostingOptions
    importance_name = "Share of gain"
    thins = True
    search_space: ClassVar[SearchSpace] = {
        "tune": [False],
        "leaves": Range(4, 128, log=True),
        "trees": Range(50, 1_000, log=True),
        "min_leaf": Range(5, 500, log=True),
        "penalty": Range(0.5, 500.0, log=True),
        "feature_share": Range(0.05, 0.8, log=True),
    }

    def make_features(self) -> Featuriser:
        groups = features.tree_groups(self.options.durations)
        return ehrkit.FlatFeatures.from_options(self.options, groups=groups, may_be_dense=True)

    def make_learner(self) -> Learner:
        return learners.Boosting(self.options, parameters=self.options.parameters)

    def method(self) -> Method:
        losses = {"regression": "squared error", "survival": "Cox partial likelihood"}
        loss = losses.get(self.targets.kind, "log loss")
        free = {
            "trees": self.options.trees is None,
            "their leaves": self.options.leaves is None and not self.shares_setting,
        }
        names = " and of ".join(name for name, is_free in free.items() if is_free)
        settings = names and f"the number of {names}"
        model = f"gradient-boosted trees (LightGBM) on the {loss}"
        return self.described(model, settings, references.LIGHTGBM)


class BagOfWordsSvm(Baseline, learners.LinearModel):
    """A linear support vector machine on the TF-IDF of the notes' words."""

    name = "bow-svm"
    reads = "notes"
    options: BagOfWordsOptions
    tunable = _PENALTY
    search_space: ClassVar[SearchSpace] = {
        "penalty": Range(0.03, 100.0, log=True),
        "words": Range(2_000, 100_000, log=True),
    }

    def make_features(self) -> Featuriser:
        from ehrkit.plugins.models.baselines.words import BagOfWords

        return BagOfWords(self.options.words)

    def make_learner(self) -> Learner:
        return learners.LinearSvm(self.tuning, self.options.penalty)

    @property
    def score_name(self) -> str:
        return super().score_name if self.targets.kind == "regression" else "weight"

    def method(self) -> Method:
        model, cited = "a linear support vector machine", references.SVM
        if self.targets.kind == "regression":
            model, cited = "ridge regression", references.RIDGE
        return self.described(f"{model} on the TF-IDF of the notes' words", self.tuned, cited)


class Mlp(NetworkModel):
    """Two tanh layers on the window's flat features."""

    name = "mlp"
    options: MlpOptions
    chosen: dict[str, Any]

    def make_features(self) -> Featuriser:
        return ehrkit.FlatFeatures.from_options(self.options)

    def make_network(self) -> Network:
        from ehrkit.plugins.models.baselines.networks import Perceptron

        return Perceptron(len(self.features.columns), self.options.hidden, self.targets)

    def initialise(self, train: Examples, inputs: Any, context: FitContext) -> None:
        from ehrkit.plugins.models.baselines.networks import choose_weight_decay

        super().initialise(train, inputs, context)
        self.chosen = {"Weight decay": self.options.weight_decay, "Tuned": "no"}
        if self.options.tune:
            self.chosen |= choose_weight_decay(self, train, inputs, context)

    def schedule(self, examples: int) -> Schedule:
        # An epoch of a small cohort is a step or two: too few to learn from, or to judge by.
        schedule = super().schedule(max(examples, 20 * self.options.batch_size))
        return replace(schedule, weight_decay=self.chosen["Weight decay"])

    def method(self) -> Method:
        units = self.options.hidden
        return self.described(f"a multilayer perceptron with two tanh layers of {units} units")

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        return [learners.settings_section({"all": self.chosen}), *super().sections(train, test)]

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden": 16, "epochs": 10, "learning_rate": 0.03, "tune": False}


BASELINES = Lasso, Cox, Svm, Mlp, RandomForest, VaeForest, LightGbm, BagOfWordsSvm
