"""The options of the hierarchical networks."""

from pydantic import Field

from ehrkit import NoteOptions, TrainingOptions
from ehrkit.features import Span


class HierarchyOptions(TrainingOptions, NoteOptions):
    learning_rate_decay: float = 0.99
    max_gradient_norm: float | None = 5.0
    averaging: float = 0.95
    sparse_updates: bool = True
    check_every: int | None = None
    """Steps between checks of the validation loss: by default a quarter epoch, and at least 20."""
    patience: int = 4
    """Stop after this many spans of check_every without a lower validation loss."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of each pooled vector that is dropped in training."""
    tune_vectors: bool = True
    """Let training move the word vectors."""
    step_tokens: int | None = Field(None, ge=64)
    """The most tokens held in memory at once; it does not change what is learned. By default
    it follows the device. --memory may lower it."""


class ThreeLevelOptions(HierarchyOptions):
    span: Span = "auto"
    """The longest time that a group of notes covers. none keeps notes apart and all joins them.
    auto takes the task's suggestion: 1h, or 15h for one-year mortality."""


class Han2Options(HierarchyOptions):
    hidden_size: int = Field(200, ge=1, le=2048)
    """LSTM units in each direction, at every level."""


class HanOptions(ThreeLevelOptions, Han2Options):
    pass
