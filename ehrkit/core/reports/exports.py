"""A page's tables as CSV files, and its figures as SVG files with their numbers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import wrap
from typing import Any

from ehrkit.core.base.sections import Bars, Confusions, Lines, Rows, Section, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.charts import BarChart, Plot
from ehrkit.core.reports.drawings import Drawing, bars_drawing, flow_drawing
from ehrkit.core.reports.flow import Flow
from ehrkit.core.reports.page import render
from ehrkit.core.reports.spreadsheets import write_csv
from ehrkit.core.reports.wording import HINDSIGHT

Exhibit = Table | Bars | Lines | Confusions | Plot | Drawing | Flow
Exhibits = dict[str, tuple[str, Exhibit]]
"""By the name of its files: a title, and the table or figure."""


def section_exhibits(sections: Mapping[str, Section]) -> Exhibits:
    """From sections by the name of their first file."""
    return {
        f"{stem}-{number}" if number > 1 else stem: (section.title, block)
        for stem, section in sections.items()
        for number, block in enumerate(section.blocks, start=1)
    }


def write_exhibits(folder: Path, exhibits: Exhibits, notices: Sequence[str] = ()) -> None:
    """`contents.csv` says which file is which. Each figure carries the `notices`."""
    contents: Rows = []
    taken = {"contents"}
    for name, (title, exhibit) in exhibits.items():
        stem = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:80]
        stem = f"{stem}-{len(taken)}" if stem in taken else stem
        taken.add(stem)
        title, caption = getattr(exhibit, "title", "") or title, getattr(exhibit, "caption", "")
        if (table := _as_table(exhibit)) is not None:
            # A table that is passed on alone must still say that it was made with hindsight.
            rows = [*table.rows, *([notice] for notice in notices if notice == HINDSIGHT)]
            write_csv(table.model_copy(update={"rows": rows}), folder / f"{stem}.csv")
            contents.append([f"{stem}.csv", title, " ".join([caption, *notices]).strip()])
        if figure := _as_figure(exhibit):
            footer = [line for notice in notices for line in wrap(notice, 74)]
            svg = render("figure.svg", figure=figure, title=title, footer=footer)
            (folder / f"{stem}.svg").write_text(svg, encoding="utf-8")
            contents.append([f"{stem}.svg", title, caption])
    write_csv(Table(columns=["file", "title", "caption"], rows=contents), folder / "contents.csv")


def _as_figure(exhibit: Exhibit) -> Plot | Drawing | None:
    if isinstance(exhibit, Lines):
        return Plot.of(exhibit)
    if isinstance(exhibit, Bars):
        return bars_drawing(BarChart(exhibit))
    if isinstance(exhibit, Flow):
        return flow_drawing(exhibit)
    return exhibit if isinstance(exhibit, Plot | Drawing) else None


def _as_table(exhibit: Exhibit) -> Table | None:
    """The numbers behind a figure."""
    rows: list[list[Any]]
    columns: dict[str, Any]
    if isinstance(exhibit, Table | Drawing):
        return exhibit if isinstance(exhibit, Table) else None
    if isinstance(exhibit, Flow):
        return exhibit.as_table()
    if isinstance(exhibit, Plot):
        rows = []
        for series in (each for each in exhibit.series if not each.guide):
            bars = {x: ends for x, *ends in series.whiskers}
            points = ([x, y, *bars.get(x, [])] for x, y in series.points)
            rows += [[series.name, *(float(f"{n:.4g}") for n in point)] for point in points]
        width = max(map(len, rows), default=3)
        names = ["series", exhibit.x.title, exhibit.y.title, "low", "high"]
        return Table(columns=names[:width], rows=rows)
    if isinstance(exhibit, Confusions):
        rows = [
            [title, actual, predicted, WITHHELD if count is None else count]
            for title, matrix in exhibit.matrices.items()
            for actual, counts in zip(exhibit.classes, matrix, strict=True)
            for predicted, count in zip(exhibit.classes, counts, strict=True)
        ]
        return Table(columns=["matrix", "actual", "predicted", "count"], rows=rows)
    if isinstance(exhibit, Lines):
        columns = {exhibit.x_axis: exhibit.x, **exhibit.series}
    else:
        errors = {f"{name} (error bar)": values for name, values in exhibit.errors.items()}
        columns = {"label": exhibit.labels, **exhibit.series, **errors}
    return Table(columns=list(columns), rows=list(map(list, zip(*columns.values(), strict=False))))
