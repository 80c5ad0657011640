"""The options of `fusion`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from ehrkit import CommaSeparated, Duration, TrainingOptions
from ehrkit.features import CodeLevel, TextOptions
from ehrkit.learners import any_models_names

Input = Literal[
    "diagnoses", "procedures", "medications", "other", "labs", "notes", "demographics", "visits"
]
INPUTS: tuple[Input, ...] = get_args(Input)
Member = Literal["trees", "networks", "ridges"]


def _not_all(left_out: tuple[Member, ...]) -> tuple[Member, ...]:
    if {*left_out} == {*get_args(Member)}:
        raise ValueError("leave at least one member in")
    return left_out


def _in_standard_order(chosen: tuple[Input, ...]) -> tuple[Input, ...]:
    if not set(chosen) - {"visits"}:
        raise ValueError(f"name at least one of {', '.join(INPUTS[:-1])}")
    return tuple(each for each in INPUTS if each in chosen)


Inputs = Annotated[
    tuple[Input, ...], any_models_names(INPUTS), CommaSeparated, AfterValidator(_in_standard_order)
]


class FusionOptions(TrainingOptions):
    modalities: Inputs = INPUTS
    """Inputs: any of diagnoses, procedures, medications, other, labs, notes, demographics and
    visits (their number, kind and length)."""
    code_level: CodeLevel = "all"
    """all reads a code with its category and group; category, only its ICD-9 category; code, only
    itself. Drugs go by ingredient, except with code."""
    time_step: Duration = "1d"
    """A code counts once within each step of this length: 6h, 1d or 1w, say."""
    text: TextOptions = TextOptions()
    encoder: Path | None = None
    """The run folder of `ehrkit pretrain`. Its vector of each timeline is one more input."""
    folds: int | None = Field(default=None, ge=2, le=20)
    """The folds whose held-out scores weigh the members: 5, or 3 where there is much to fit."""
    without: Annotated[tuple[Member, ...], CommaSeparated, AfterValidator(_not_all)] = ()
    """Members to leave out: any of trees, networks and ridges."""
    weighted_cox: bool = True
    """For a time to an event: count early days more, for the C-index. false counts all alike."""
    leaves: int | None = Field(default=None, ge=2, le=1024)
    """The leaves of each tree. By default they follow the number of cases."""
    hidden_size: int = Field(default=64, gt=0, le=2048)
    """The units in each of a network's two hidden layers."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of a network's inputs dropped in training. By default, more of many."""
    max_entries: int = Field(default=60_000_000, ge=1_000)
    """The most numbers to learn from, at about 30 bytes each. A larger cohort is sampled."""

    epochs: int | None = None
    """The networks' passes over their examples. By default 18, within 60 to 900 steps."""
    batch_size: int = 256
    learning_rate: float = 4e-3
    averaging: float = 0.98
    patience: int | None = None  # type: ignore[assignment]
    """Stop a network after this many epochs without a lower loss on its held-out fold."""
