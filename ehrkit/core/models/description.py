"""What a fitted model says of itself: what it read, its method, and its coefficients."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

INPUTS = (
    "diagnoses",
    "procedures",
    "medications",
    "labs",
    "other",
    "demographics",
    "visits",
    "notes",
)
"""The kinds of input by which models are compared."""
INTERCEPT = "(intercept)"


class Method(BaseModel):
    """A model's part of a Methods paragraph."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    text: str
    """A noun phrase that completes "We fitted ...", without a full stop."""
    references: list[str] = []
    """Whole citations."""


def inputs_of(modalities: Iterable[str]) -> list[str]:
    """The kinds of input behind some modalities, in the order of `INPUTS`."""
    read = {"notes" if modality == "topics" else modality for modality in modalities}
    return [kind for kind in INPUTS if kind in read]


def any_models_names(modalities: Sequence[str]) -> BeforeValidator:
    """Lets one `-o modalities` serve all models: `all` is these, and notes and topics are one."""
    text = [name for name in modalities if name in ("notes", "topics")]
    meanings = {"all": modalities, "notes": text, "topics": text}

    def spelled_out(chosen: Any) -> Any:
        if not isinstance(chosen, list | tuple):
            return chosen
        return [meant for name in chosen for meant in meanings.get(str(name), [name])]

    return BeforeValidator(spelled_out)
