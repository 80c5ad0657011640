"""The options of a tuned learner. Imports quickly."""

from typing import Literal

from pydantic import Field

from ehrkit.core.contracts.options import Options


class TuningOptions(Options):
    tune: bool = True
    """Choose hyperparameters by cross-validation on the training patients, else use fixed ones."""
    folds: int = Field(default=5, ge=2, le=20)
    """The folds of that cross-validation; fewer are used if a class has fewer patients."""
    tuning_examples: int = Field(default=30_000, ge=100)
    """Tune on a sample of about this many examples. The final fit uses all of them."""
    class_weight: Literal["none", "balanced"] = "none"
    """balanced gives both outcomes the same total weight in training. Risks are still calibrated
    to how common each really is."""
