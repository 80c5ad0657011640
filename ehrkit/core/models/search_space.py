"""The values that `--tune` may try for a model's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included. If both are integers, so is each value."""

    low: float
    high: float
    log: bool = False
    """Whether to spread the values evenly over the orders of magnitude."""


SearchSpace = Mapping[str, Range | Sequence[Any]]
"""For each option, named as for `-o`: a range, or a list of values."""
