"""The options of `fusion`."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from ehrkit import CommaSeparated, Duration, TrainingOptions
from ehrkit.features import CodeLevel, TextOptions
from ehrkit.learners import any_models_names

Input = Literal[
    "diagnoses", "procedures", "medications", "other", "labs", "notes", "demographics", "visits"
]
INPUTS: tuple[Input, ...] = get_args(Input)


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
    code_level: CodeLevel = "category"
    """category groups ICD diagnoses into ICD-9 categories; code keeps each whole code apart."""
    time_step: Duration = "1d"
    """For the network, records within one step of this length form a visit: 6h, 1d or 1w, say."""
    text: TextOptions = TextOptions()
    hidden_size: int = Field(default=48, gt=0, le=2048)
    """The length of the network's vectors for codes, visits and patients."""
    dropout: float = Field(default=0.2, ge=0, lt=1)
    """The share of each visit's and patient's vector that is dropped in training."""
    max_entries: int = Field(default=60_000_000, ge=1_000)
    """The most numbers that the linear models and trees learn from, at about 30 bytes each.
    A larger cohort is sampled for them."""

    epochs: int | None = 30
    batch_size: int = 64
    learning_rate: float = 4e-3
    weight_decay: float = 1e-4
    max_gradient_norm: float | None = 5.0
    averaging: float = 0.95
    patience: int = 3
