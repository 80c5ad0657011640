"""The options of models that read notes word by word, apart so that listing them stays quick."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from ehrkit.core.base.durations import tidy_duration
from ehrkit.core.contracts.options import Options


def _tidy_span(text: str) -> str:
    if text.lower() in ("auto", "none", "all"):
        return text.lower()
    try:
        return tidy_duration(text)
    except ValueError as error:
        raise ValueError(f"{error}; or give none, all or auto") from None


Span = Annotated[str, AfterValidator(_tidy_span)]
"""A duration, `none`, `all` or `auto`."""


class NoteOptions(Options):
    max_tokens: int = Field(default=50_000, ge=64)
    """The most tokens read per example. The latest sentences are kept."""
    dimensions: int = Field(default=300, ge=1, le=4096)
    """The size of the word vectors that are learned from the training notes."""
    word_vectors: Path | None = None
    """A GloVe or word2vec file to start from instead (text, or binary as *.bin; may be gzipped)."""
