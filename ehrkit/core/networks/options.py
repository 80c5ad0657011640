"""The options that all networks share."""

from typing import Any

from pydantic import Field

from ehrkit.core.contracts.options import Options

EPOCHS = 50


class TrainingOptions(Options):
    """To change a default, restate the field in a subclass. Its help and bounds carry over."""

    epochs: int | None = Field(EPOCHS, gt=0)
    """The most passes over the training examples."""
    steps: int | None = Field(None, gt=0)
    """The most training steps. It takes the place of epochs."""
    batch_size: int = Field(32, gt=0)
    """Examples in each step."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's step size."""
    learning_rate_decay: float = Field(1.0, gt=0, le=1)
    """The factor applied to the learning rate after each epoch."""
    weight_decay: float = Field(0.0, ge=0)
    """The L2 penalty on weight matrices."""
    max_gradient_norm: float | None = Field(None, gt=0)
    """Clip the gradient to this norm."""
    averaging: float = Field(0.0, ge=0, lt=1)
    """The decay per step of an exponential moving average of the weights, such as 0.99; 0: none."""
    sparse_updates: bool = False
    """On a CPU, update only the vectors of the codes or words in each batch (lazy Adam)."""
    mixed_precision: bool = True
    """Train with 16-bit products where the processor is quicker at them. Scoring never does."""
    check_every: int | None = Field(None, gt=0)
    """Steps between checks of the validation loss. It is checked at least once an epoch."""
    patience: int = Field(5, gt=0)
    """Stop after this many epochs without a lower validation loss (or spans of check_every)."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for base in cls.__bases__:
            for name, inherited in getattr(base, "model_fields", {}).items():
                restated = cls.model_fields[name]
                restated.description = restated.description or inherited.description
                restated.metadata = restated.metadata or inherited.metadata
