"""The pieces that models and studies add to a report. They are data, so text stays text."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

MIN_PATIENTS = 11
"""A word or code is shown in a report only if at least this many patients have it."""

Rows = list[list[str | int | float | None]]


class _Piece(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Table(_Piece):
    kind: Literal["table"] = "table"
    columns: list[str]
    rows: Rows
    """None is shown as undefined."""
    caption: str = ""


class Bars(_Piece):
    kind: Literal["bars"] = "bars"
    labels: list[str]
    series: dict[str, list[float | None]]
    """One value per label, for each named series."""
    errors: dict[str, list[float | None]] = {}
    axis: str = ""
    reference: float | None = None
    """Where to draw a dashed line."""
    caption: str = ""


class Lines(_Piece):
    kind: Literal["lines"] = "lines"
    x: list[float] | list[str]
    series: dict[str, list[float | None]]
    x_axis: str = ""
    y_axis: str = ""
    caption: str = ""


class Confusions(_Piece):
    """Confusion matrices, side by side."""

    kind: Literal["confusions"] = "confusions"
    classes: list[str]
    matrices: Mapping[str, Sequence[Sequence[int | None]]]
    """By title: a row for each true class, a column for each predicted one.

    A page withholds the rows that hold or would reveal a small count. They become None.
    """
    caption: str = ""


class Section(_Piece):
    title: str
    text: str = ""
    blocks: list[Table | Bars | Lines | Confusions] = []
