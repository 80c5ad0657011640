"""The options that choose a model's structured inputs. Imports quickly."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from ehrkit.core.contracts.options import CommaSeparated, Duration, Options
from ehrkit.core.features.topics_options import TopicOptions
from ehrkit.core.models.description import any_models_names

Modality = Literal[
    "diagnoses", "procedures", "medications", "demographics", "topics", "labs", "other", "visits"
]
CodeLevel = Literal["all", "category", "code"]
ALL_MODALITIES: tuple[Modality, ...] = get_args(Modality)
PAPER_MODALITIES = ALL_MODALITIES[:5]


def _in_standard_order(chosen: tuple[Modality, ...]) -> tuple[Modality, ...]:
    if not set(chosen) - {"visits"}:
        raise ValueError(f"name at least one of {', '.join(ALL_MODALITIES[:-1])}")
    return tuple(modality for modality in ALL_MODALITIES if modality in chosen)


Modalities = Annotated[
    tuple[Modality, ...],
    any_models_names(ALL_MODALITIES),
    CommaSeparated,
    AfterValidator(_in_standard_order),
]


class FeatureOptions(Options):
    modalities: Modalities = ALL_MODALITIES
    """Inputs: any of diagnoses, procedures, medications, demographics, topics (of notes), labs,
    other and visits (their number, kind and length, for models that read a flat matrix)."""
    topics: TopicOptions = TopicOptions()
    """How notes are turned into topics."""
    code_level: CodeLevel = "all"
    """all reads a code with its category and group; category, only its ICD-9 category; code, only
    itself. Drugs go by ingredient, except with code."""


class VisitOptions(FeatureOptions):
    code_level: CodeLevel = "category"
    """category reads a diagnosis as its ICD-9 category; all, with its whole code and group too;
    code, as itself. Drugs go by ingredient, except with code."""
    time_step: Duration = "1d"
    """Records within one step of this length form a visit: 6h, 1d or 1w, say."""
