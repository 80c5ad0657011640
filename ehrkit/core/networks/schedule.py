"""How a network is to be trained, and the record of how that went. Neither needs torch."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Schedule:
    """The settings of one fit. `TrainingOptions` explains those that it shares."""

    steps: int
    """The most steps to take."""
    batch_size: int = 32
    learning_rate: float = 1e-3
    learning_rate_decay: float = 1.0
    """The factor applied after each epoch."""
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None
    averaging: float = 0.0
    """The decay per step of the moving average of weights that is validated and kept. 0 is none."""
    check_every: int = 100
    """Steps between measurements of the validation loss."""
    patience: float = math.inf
    """Steps after the best check at which to stop."""
    budget: float = math.inf
    """The most of `Network.costs` to hold in memory at once. It does not change the gradient."""
    sparse_updates: bool = False
    mixed_precision: bool = True


@dataclass
class History:
    """The mean loss at each check, and which check's weights were kept."""

    steps: list[int] = field(default_factory=list)
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float | None] = field(default_factory=list)
    best_step: int = 0
    lazy_updates: bool = False
    """Whether `sparse_updates` applied to any table."""
