"""The baselines. Each imports its library only when it is used."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import ehrkit
from ehrkit import EhrkitError, Featuriser, FitContext, NetworkModel, features, learners
from ehrkit.plugins.models.baselines.options import (
    BagOfWordsOptions,
    BoostingOptions,
    ForestOptions,
    LassoOptions,
    MlpOptions,
    SvmOptions,
    VaeForestOptions,
)

if TYPE_CHECKING:
    from ehrkit import Examples, Network, Section, Trial
    from ehrkit.learners import Learner
    from ehrkit.nn import Schedule

_QUICK = {"folds": 2, "trees": 20, "latent": 8, "epochs": 5, "learning_rate": 0.5}


class Baseline(learners.ColumnwiseModel):
    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {key: _QUICK[key] for key in cls.options_class().model_fields if key in _QUICK}


class Lasso(Baseline):
    """Logistic regression with an L1 penalty, on the window's multi-hot features."""

    name = "lasso"
    options: LassoOptions
    importance_name = "Log-odds"

    def make_learner(self) -> Learner:
        return learners.Lasso(self.options)


class Svm(Baseline):
    """A support vector machine with an RBF kernel, on the window's multi-hot features."""

    name = "svm"
    options: SvmOptions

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

        return KernelSvm(self.options)


class RandomForest(Baseline):
    """A random forest on the window's multi-hot features."""

    name = "rf"
    options: ForestOptions
    importance_name = "Share of impurity decrease"

    def make_learner(self) -> Learner:
        from ehrkit.plugins.models.baselines.forest import Forest

        return Forest(self.options)


class VaeForest(RandomForest):
    """A random forest on the code that a variational autoencoder gives the multi-hot features."""

    name = "vae-rf"
    options: VaeForestOptions
    importance_name = ""

    def make_features(self) -> Featuriser:
        from ehrkit.plugins.models.baselines.encoding import EncodedFeatures

        return EncodedFeatures(self.options)


class LightGbm(Baseline):
    """Gradient-boosted trees on counts, recency and summaries of lab results."""

    name = "lightgbm"
    options: BoostingOptions
    importance_name = "Share of gain"

    def make_features(self) -> Featuriser:
        groups = features.Summaries(), features.Totals()
        return ehrkit.FlatFeatures.from_options(self.options, groups=groups)

    def make_learner(self) -> Learner:
        return learners.Boosting(self.options, self.options.learning_rate)


class BagOfWordsSvm(Baseline):
    """A linear support vector machine on the TF-IDF of the notes' words."""

    name = "bow-svm"
    reads = "notes"
    options: BagOfWordsOptions
    importance_name = "Weight"

    def make_features(self) -> Featuriser:
        from ehrkit.plugins.models.baselines.words import BagOfWords

        return BagOfWords(self.options.words)

    def make_learner(self) -> Learner:
        return learners.LinearSvm(self.options)


class Mlp(NetworkModel):
    """Two tanh layers on the window's multi-hot features."""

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

    def sections(self, train: Examples, test: Examples) -> list[Section]:
        return [learners.settings_section({"all": self.chosen}), *super().sections(train, test)]

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden": 16, "epochs": 10, "learning_rate": 0.03, "tune": False}


BASELINES = Lasso, Svm, Mlp, RandomForest, VaeForest, LightGbm, BagOfWordsSvm
