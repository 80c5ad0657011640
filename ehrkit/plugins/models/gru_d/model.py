"""`gru-d`."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ehrkit import Duration, NetworkModel, TrainingOptions, features, spell_duration
from ehrkit.learners import Method

if TYPE_CHECKING:
    from ehrkit import Examples, Trial
    from ehrkit.nn import Schedule
    from ehrkit.plugins.models.gru_d.network import GRUDNetwork

_PAPER = (
    "Che Z, Purushotham S, Cho K, Sontag D, Liu Y. Recurrent neural networks for multivariate "
    "time series with missing values. Sci Rep. 2018;8:6085."
)
_STEPS_IN_MEMORY = 30_000
_SHORTEST_WAIT = 30


class GRUDOptions(TrainingOptions):
    time_step: Duration | None = None
    """Values within one step are averaged: 15min, 1h or 1m, say. By default, a typical training
    history has about 48 steps."""
    tests: int = Field(100, gt=0, le=2_000)
    """The most tests to read: those that most training patients have."""
    demographics: bool = True
    """Also read sex and age."""
    hidden_size: int = Field(64, gt=0, le=4096)
    """The length of the GRU's state, which is the patient's vector."""
    dropout: float = Field(0.3, ge=0, lt=1)
    """The share of that vector which is dropped in training."""

    batch_size: int = 96
    """Sequences in each step. The examples of one patient mostly share a sequence."""
    learning_rate: float = 1e-2
    weight_decay: float = 3e-4
    averaging: float = 0.98
    check_every: int | None = None
    """Steps between validation checks, an epoch at most. By default, half an epoch."""
    patience: int = 2
    """Stop after this many checks without a lower validation loss, and at least 30 steps each."""


class GRUD(NetworkModel):
    """Vital signs and lab results over time, read by a GRU that learns how fast each goes stale."""

    name = "gru-d"
    reads = "codes"
    options: GRUDOptions

    def make_features(self) -> features.SeriesFeatures:
        options = self.options
        return features.SeriesFeatures(options.time_step, options.tests, options.demographics)

    def make_network(self) -> GRUDNetwork:
        from ehrkit.plugins.models.gru_d.network import GRUDNetwork

        tests, options = len(self.features.tests), self.options
        return GRUDNetwork(
            tests, self.features.usual_days, self.targets, options.hidden_size, options.dropout
        )

    @property
    def budget(self) -> float:
        return _STEPS_IN_MEMORY

    def schedule(self, examples: int) -> Schedule:
        # An epoch of a small cohort is a step or two: too few to judge by.
        schedule = super().schedule(examples)
        patience = max(schedule.patience, self.options.patience * _SHORTEST_WAIT)
        return replace(schedule, patience=patience)

    def steps_between_checks(self, examples: int) -> int:
        return math.ceil(super().steps_between_checks(examples) / 2)

    def method(self) -> Method:
        return self.described(
            f"GRU-D, a recurrent network of {self.options.hidden_size} units with learned decay "
            f"for missing values, on {len(self.features.tests)} tests in steps of "
            f"{spell_duration(self.features.time_step)}",
            _PAPER,
        )

    def redact(self, train: Examples) -> None:
        """Every weight belongs to a test that enough patients have."""
        features.redact(self.features, train)

    @classmethod
    def check_options(cls, trial: Trial) -> dict[str, Any]:
        return {"hidden_size": 16, "epochs": 10, "learning_rate": 0.02}
