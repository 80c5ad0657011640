"""Where the boxes and words of a diagram go: a task's timeline, and the flow of patients."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any, NamedTuple

from ehrkit.core.reports.charts import BarChart, colour
from ehrkit.core.reports.flow import Flow
from ehrkit.core.reports.wording import cell

LINE = 16
_PALE, _ORANGE, _GREY = "#e4eff8", "#fbe3cf", "#eef1f5"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str


class Words(NamedTuple):
    x: float
    y: float
    lines: list[str]
    anchor: str = "middle"
    bold: bool = False


@dataclass
class Drawing:
    title: str
    width: int
    height: float = 0
    caption: str = ""
    boxes: list[Box] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    words: list[Words] = field(default_factory=list)
    kind: str = field(default="drawing", init=False)

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, text: list[str]
    ) -> None:
        self.boxes.append(Box(x, y, width, height, fill))
        self.words.append(Words(x + width / 2, y + (height - LINE * len(text)) / 2 + 12, text))


def timeline_drawing(timeline: Mapping[str, Any]) -> Drawing:
    """From a `Design.timeline`."""
    drawing, cutoff = Drawing("One prediction", 600, caption="Not to scale."), 290
    gap = 90 if timeline.get("gap") else 0
    history = f"the last {timeline['history']}" if timeline.get("history") else "the whole past"
    outcome = wrap(f"Outcome: {timeline['outcome']}", 40 - gap // 7)
    outcome += wrap(f"within {timeline['window']}", 40 - gap // 7)
    top, height = 48, LINE * max(len(outcome), 2) + 16
    drawing.box(6, top, cutoff - 6, height, _PALE, ["Inputs: what is known of", history])
    if gap:
        drawing.box(cutoff, top, gap, height, _GREY, ["Gap:", timeline["gap"]])
    drawing.box(cutoff + gap, top, 594 - cutoff - gap, height, _ORANGE, outcome)

    after, every, axis = timeline.get("after"), timeline.get("every"), top + height + 14
    when = [f"after {after}" if after else "", f"then every {every}" if every else ""]
    drawing.words += [
        Words(cutoff, 16, ["Prediction"], bold=True),
        Words(cutoff, 32, [", ".join(filter(None, when))]),
        Words(594, axis + 22, ["time"], "end"),
    ]
    anchor, name = cutoff - 110 * bool(after), wrap(timeline["anchor"], 44)
    drawing.words.append(Words(anchor, axis + 22, name))
    drawing.paths += [
        f"M6 {axis}H594m-7 -4l7 4l-7 4",
        f"M{cutoff} {38 if any(when) else 22}V{axis}",
        f"M{anchor} {axis - 6}v13",
    ]
    drawing.height = axis + 14 + LINE * len(name)
    return drawing


def flow_drawing(flow: Flow) -> Drawing:
    drawing, y = Drawing(flow.title, 600, caption=flow.note), 4.0
    for number, stage in enumerate(flow.stages):
        if number:
            reasons = wrap(f"{stage.loss}: {stage.reason}", 52)
            height = LINE * len(reasons) + 10
            drawing.box(230, y + 6, 364, height, _GREY, reasons)
            drawing.paths.append(f"M100 {y}v{height + 12}M100 {y + 6 + height / 2}H230")
            y += height + 12
        size = stage.size if number else [*stage.size, stage.reason.removeprefix("patients ")]
        drawing.box(6, y, 188, LINE * len(size) + 12, _PALE, size)
        y += LINE * len(size) + 12
    for number, (name, size) in enumerate(flow.part_sizes.items()):
        drawing.paths.append(f"M100 {y}v12H{100 + 200 * number}v12")
        drawing.box(6 + 200 * number, y + 24, 188, 2 * LINE + 12, _PALE, [*size, name])
    drawing.height = y + 2 * LINE + 40
    return drawing


def bars_drawing(chart: BarChart) -> Drawing:
    bars, axis, left, length = chart.bars, chart.axis, 240, 290
    drawing, y = Drawing("", 600, caption=bars.caption), 4.0

    def at(value: float) -> float:
        return round(left + axis.share(value) * length, 1)

    for number, name in enumerate(bars.series if len(bars.series) > 1 else ()):
        drawing.boxes.append(Box(left, y + 2, 12, 12, colour(number)))
        drawing.words.append(Words(left + 18, y + 12, [name], "start"))
        y += LINE
    top = y = y + 6
    for index, label in enumerate(bars.labels):
        lines = wrap(label, 34)
        drawing.words.append(Words(left - 10, y + 12, lines, "end"))
        for number, (value, error) in enumerate(chart.row(index)):
            row = y + LINE * number
            drawing.words.append(Words(594, row + 12, [cell(value)], "end"))
            if value is not None:
                start, end = sorted((at(0), at(value)))
                drawing.boxes.append(Box(start, row + 1, end - start, LINE - 2, colour(number)))
            if value is not None and error:
                drawing.paths.append(f"M{at(value - error)} {row + LINE / 2}H{at(value + error)}")
        y += LINE * max(len(lines), len(bars.series)) + 6
    marks = [0] if bars.reference is None else [0, bars.reference]
    drawing.paths += [f"M{left} {y}h{length}", *(f"M{at(mark)} {top}V{y}" for mark in marks)]
    drawing.words += [Words(at(value), y + 16, [text]) for value, text in axis.ticks.items()]
    drawing.words.append(Words(left + length / 2, y + 34, [axis.title]))
    drawing.height = y + 42
    return drawing
