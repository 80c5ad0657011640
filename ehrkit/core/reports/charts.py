"""Where the marks of a chart go. The templates draw them, and escape their text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, Self, TypeGuard

from ehrkit.core.base.sections import Bars, Lines

LEFT, RIGHT, TOP, BOTTOM = 54, 386, 10, 258
"""The plotting area, inside a view box of 400 by 304."""
MOST_TICKS = 6
MOST_DOTS = 16
_COLOURS = "#15629b #d55e00 #009e73 #b5569a #e0a100 #56b4e9 #332288 #882255 #6b7a1f"
"""They stay apart under the common kinds of colour blindness."""


def colour(series: int, guide: bool = False) -> str:
    colours = _COLOURS.split()
    return "#8894a3" if guide else colours[series % len(colours)]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def around(cls, title: str, values: Sequence[float | None]) -> Self:
        """The shortest axis with round ticks that holds these values."""
        drawn = list(filter(_drawable, values)) or [0, 1]
        low, high = min(drawn), max(drawn)
        if math.isclose(low, high):
            low, high = min(low, 0), max(high, 0) if high else 1
        power = math.floor(math.log10((high - low) / MOST_TICKS))
        steps = (size * 10.0**exponent for exponent in count(power) for size in (1, 2, 5))
        step = next(step for step in steps if (high - low) / step <= MOST_TICKS)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        ticks = {index * step: _tick(index * step) for index in range(first, last + 1)}
        return cls(title, first * step, last * step, ticks)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    guide: bool = False
    """Drawn grey and dashed: what chance or a perfect model would give."""
    whiskers: Sequence[tuple[float, float, float]] = ()
    """An x, with the low and high ends of its interval."""

    @property
    def points(self) -> list[tuple[float, float]]:
        pairs = zip(self.x, self.y, strict=False)
        return [(x, y) for x, y in pairs if _drawable(x) and _drawable(y)]

    @property
    def dots(self) -> list[tuple[float, float]]:
        return [] if self.guide or len(self.x) > MOST_DOTS else self.points


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: list[Series]
    title: str = ""
    caption: str = ""
    kind: str = field(default="plot", init=False)
    area = (LEFT, RIGHT, TOP, BOTTOM)

    @classmethod
    def of(cls, lines: Lines) -> Self:
        places = [x if isinstance(x, float) else float(index) for index, x in enumerate(lines.x)]
        across = Axis.around(lines.x_axis, places)
        if any(isinstance(x, str) for x in lines.x):
            names = list(enumerate(map(str, lines.x)))[:: math.ceil(len(places) / MOST_TICKS)]
            across = Axis(lines.x_axis, -0.5, len(places) - 0.5, dict(names))
        up = Axis.around(lines.y_axis, [y for values in lines.series.values() for y in values])
        series = [Series(name, places, values) for name, values in lines.series.items()]
        return cls(across, up, series, caption=lines.caption)

    def across(self, x: float) -> float:
        return round(LEFT + self.x.share(x) * (RIGHT - LEFT), 1)

    def up(self, y: float) -> float:
        return round(BOTTOM - self.y.share(y) * (BOTTOM - TOP), 1)

    def path(self, series: Series) -> str:
        return " ".join(f"{self.across(x):g},{self.up(y):g}" for x, y in series.points)


class Span(NamedTuple):
    """A stretch of an axis, in percent of its length."""

    start: float
    length: float


@dataclass(frozen=True)
class BarChart:
    """Bars lie on their side, so that long labels have room to wrap."""

    bars: Bars

    @property
    def axis(self) -> Axis:
        ends = [
            value + side * (error or 0)
            for index in range(len(self.bars.labels))
            for value, error in self.row(index)
            if value is not None
            for side in (-1, 1)
        ]
        return Axis.around(self.bars.axis, [0, self.bars.reference, *ends])

    def row(self, index: int) -> list[tuple[float | None, float | None]]:
        """One label's value and error in each series."""

        def pick(values: Sequence[float | None]) -> float | None:
            return values[index] if index < len(values) and _drawable(values[index]) else None

        series, errors = self.bars.series, self.bars.errors
        return [(pick(values), pick(errors.get(name, []))) for name, values in series.items()]


def span(axis: Axis, one_end: float, other_end: float) -> Span:
    start, end = sorted(100 * axis.share(value) for value in (one_end, other_end))
    return Span(round(start, 2), round(end - start, 2))


def _drawable(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _tick(value: float) -> str:
    return f"{value:z,.10g}".replace("-", "\N{MINUS SIGN}")
