"""The options of the baselines."""

from typing import Annotated, Literal

from pydantic import Field

from ehrkit import CommaSeparated, Duration, FeatureOptions, TrainingOptions
from ehrkit.features import CodeLevel
from ehrkit.learners import TuningOptions


class LookBackOptions(FeatureOptions):
    look_backs: Annotated[tuple[Literal["none"] | Duration, ...], CommaSeparated] = ()
    """The windows over which each test is summarised, such as 6h,1d, or none. By default three
    that suit the training histories, for the tests that are often repeated."""

    @property
    def durations(self) -> list[str] | None:
        return [each for each in self.look_backs if each != "none"] if self.look_backs else None


class LassoOptions(TuningOptions, LookBackOptions):
    penalty: float | None = Field(None, gt=0, le=1e9)
    """The L1 penalty on the summed loss, 1 / C. It is otherwise tuned."""


class CoxOptions(TuningOptions, FeatureOptions):
    code_level: CodeLevel = "category"
    """category gives a diagnosis one hazard ratio, that of its ICD-9 category; code, that of the
    whole code. all reads both and the group too, which then share the effect."""
    penalty: float | None = Field(None, ge=0, le=1e9)
    """The ridge penalty, which is otherwise tuned. 0 gives ordinary Cox regression."""


class SvmOptions(TuningOptions, FeatureOptions):
    tuning_examples: int = Field(2_500, ge=100, le=10_000)
    """Tune on a sample of about this many examples. The final fit uses all of them."""
    exact_up_to: int = Field(8_000, ge=0, le=50_000)
    """With more training examples than this, the kernel is approximated."""
    landmarks: int = Field(1_000, ge=1, le=10_000)
    """The training examples through which the kernel is approximated."""
    cost: float | None = Field(None, gt=0, le=1e6)
    """C, the cost of an error. It is otherwise tuned."""
    gamma: float | None = Field(None, gt=0, le=1e6)
    """How narrow the kernel is, as a multiple of the usual gamma. It is otherwise tuned."""


class ForestOptions(TuningOptions, FeatureOptions):
    tuning_examples: int = Field(8_000, ge=100)
    """Tune on a sample of about this many examples. The final fit uses all of them."""
    trees: int = Field(200, ge=1)
    """Trees in the final forest. Those grown for tuning have a tenth as many."""
    smallest_split: int | None = Field(None, ge=2)
    """The fewest examples in a node that is split further. It is otherwise tuned."""
    breadth: float | None = Field(None, gt=0)
    """Features tried at each split, in square roots of their number. It is otherwise tuned."""


class VaeForestOptions(ForestOptions):
    latent: int = Field(64, ge=1)
    """The size of the autoencoder's code, from which the forest learns."""
    inputs: int = Field(2_000, ge=1)
    """The autoencoder reads this many features: those that most training patients have."""
    epochs: int = Field(20, ge=1)
    """The most epochs of the autoencoder, each of 10 to 200 batches of 128 examples."""


class BoostingOptions(TuningOptions, LookBackOptions):
    folds: int = Field(3, ge=2, le=20)
    """The folds of the cross-validation that chooses the numbers of leaves and trees."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The weight of each new tree. By default 0.1, and down to 0.05 with many measurements."""
    leaves: int | None = Field(None, ge=2, le=4_096)
    """The most leaves of a tree. It is otherwise tuned."""
    trees: int | None = Field(None, ge=1, le=100_000)
    """The number of trees. It is otherwise tuned."""
    min_leaf: int | None = Field(None, ge=1, le=1_000_000_000)
    """The fewest examples in a leaf. By default it follows the size of the cohort."""
    penalty: float | None = Field(None, ge=0, le=1e9)
    """The L2 penalty on a leaf's value. By default 5, and more if patients have many examples."""
    feature_share: float | None = Field(None, gt=0, le=1)
    """The share of features offered to each tree. By default 0.4, and down to 0.1 with many
    measurements."""

    @property
    def parameters(self) -> dict[str, float]:
        """Those that were given, under LightGBM's names."""
        named = {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "num_iterations": self.trees,
            "min_data_in_leaf": self.min_leaf,
            "lambda_l2": self.penalty,
            "feature_fraction": self.feature_share,
        }
        return {name: value for name, value in named.items() if value is not None}


class MlpOptions(TrainingOptions, FeatureOptions):
    batch_size: int = 128
    learning_rate: float = 3e-4
    weight_decay: float = 1e-2
    patience: int = 3
    tune: bool = True
    """Also try smaller weight decays, judged on a fifth of the training patients."""
    hidden: int = Field(256, ge=1)
    """Units in each of the two tanh layers."""


class BagOfWordsOptions(TuningOptions):
    words: int = Field(50_000, ge=1)
    """The size of the vocabulary: the words that most training patients have."""
    penalty: float | None = Field(None, gt=0, le=1e9)
    """The L2 penalty, 1 / C. It is otherwise tuned."""
