"""The options of `transformer`, and of its pre-training."""

from pathlib import Path

from pydantic import Field

from ehrkit import Duration, TrainingOptions
from ehrkit.features import FeatureOptions

OF_ENCODER = {
    *("modalities", "topics", "code_level", "time_step", "tests", "max_steps"),
    *("hidden_size", "layers"),
}
"""The options that an earlier run has settled."""


class TransformerOptions(FeatureOptions, TrainingOptions):
    encoder: Path | None = None
    """The folder of a run of `ehrkit pretrain`, or of transformer, to start from. It settles the
    inputs and the size of the network."""
    time_step: Duration | None = None
    """Records within one step form a token: 1h, 1d or 1m, say. By default, a typical training
    history has about 16 steps."""
    tests: int = Field(100, gt=0, le=2_000)
    """The most tests whose values are read: those that most training patients have."""
    max_steps: int = Field(64, ge=4, le=1_024)
    """The most whole steps of one history to read apart. Earlier ones are pooled into the first."""
    hidden_size: int = Field(64, gt=0, le=2_048, multiple_of=4)
    """The length of each token's vector, and of the patient's."""
    layers: int = Field(2, gt=0, le=24)
    """Layers of self-attention."""
    masking: float = Field(0.2, ge=0, lt=1)
    """The share of a patient's tests and codes that is hidden in training."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of the patient's vector that is dropped in training."""

    batch_size: int | None = None  # type: ignore[assignment]
    """Sequences in each step: 32, rising to 128 in a large cohort. The examples of one patient
    mostly share a sequence."""
    learning_rate: float | None = None  # type: ignore[assignment]
    """Adam's step size. By default 0.001, or 0.0002 with an encoder."""
    max_gradient_norm: float | None = 1.0
    averaging: float = 0.98
    patience: int = 3
    """Stop after this many checks without a lower validation loss, and at least 20 steps each."""


class PretrainingOptions(TransformerOptions):
    """The defaults that differ in `ehrkit pretrain`."""

    epochs: int | None = 10
    batch_size: int = 48
    learning_rate: float | None = 4e-3
    averaging: float = 0.99
