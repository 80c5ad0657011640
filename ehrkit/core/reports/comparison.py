"""Several runs side by side."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from ehrkit.core.base.sections import Rows, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports.charts import Plot
from ehrkit.core.reports.cohort_tables import footnoted
from ehrkit.core.reports.figures import smooth_plots
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.page import render
from ehrkit.core.reports.performance import plots_of
from ehrkit.core.reports.run import RunReport
from ehrkit.core.reports.wording import (
    difference_note,
    inputs_read,
    p_value,
    rough,
    unequal_inputs,
    with_interval,
)


def comparison_report(
    runs: Mapping[str, Material], differences: Sequence[Mapping[str, Any]], obstacle: str = ""
) -> str:
    """`differences` come from `paired_differences`. Where there are none, `obstacle` says why."""
    reports = {name: RunReport(material) for name, material in runs.items()}
    records, first = [run.record for run in runs.values()], next(iter(runs.values()))
    caveats = (
        run.screen.text(text) for run in runs.values() for text in run.record.cohort["caveats"]
    )
    return render(
        "comparison.html",
        title=f"{len(runs)} runs side by side",
        synthetic=any(record.synthetic for record in records),
        exact=first.exact,
        reports=reports,
        records=records,
        questions=list(dict.fromkeys(record.question for record in records)),
        caveats=list(dict.fromkeys(caveats)),
        unequal=unequal_inputs(record.inputs for record in records),
        scores=_score_table(reports),
        differences=_difference_table(differences, reports),
        obstacle=first.screen.text(obstacle),
        plots=list(_plots(reports, same_outcome=bool(differences)).values()),
    )


def _plots(reports: Mapping[str, RunReport], same_outcome: bool) -> dict[str, Plot]:
    """Of the runs with one target of the first run's kind."""
    first = next(iter(reports.values())).material
    if len(first.targets) > 1 or first.kind == "multi-class":
        return {}
    target = first.record.targets[0]
    scale = [getattr(target, name, None) for name in ("kind", "horizon", "unit")]
    alike = {
        name: report
        for name, report in reports.items()
        for own in report.material.record.targets
        if len(report.material.targets) == 1
        and [getattr(own, key, None) for key in ("kind", "horizon", "unit")] == scale
    }
    curves = {
        name: bands
        for name, report in alike.items()
        for scored in report.material.scored
        for bands in report.bands(*scored).values()
    }
    if first.kind == "binary" and not curves:
        return smooth_plots({name: one.material.metrics["metrics"] for name, one in alike.items()})
    return plots_of(target, curves, same_outcome=same_outcome)


def _score_table(reports: Mapping[str, RunReport]) -> Table:
    materials = [report.material for report in reports.values()]
    shown = list(dict.fromkeys(chain.from_iterable(each.leading for each in materials)))
    widest = max(materials, key=lambda each: len(each.targets))
    rows: Rows = [
        [name, inputs_read(report.material.record.inputs), *map(report.overall, shown)]
        for name, report in reports.items()
    ]
    methods = dict.fromkeys(chain.from_iterable(each.interval_methods for each in reports.values()))
    return Table(
        columns=["Run", "Inputs", *map(widest.title_of, shown)],
        rows=rows,
        caption=footnoted(f"With 95% intervals, from {' or '.join(methods)}.", rows),
    )


def _difference_table(
    differences: Sequence[Mapping[str, Any]], reports: Mapping[str, RunReport]
) -> Table | None:
    if not differences:
        return None
    first = differences[0]["against"]
    rows: Rows = []
    for row in differences:
        hidden = WITHHELD in (reports[name].overall(row["metric"]) for name in (first, row["run"]))
        shown = rough(row) if reports[first].material.has_few() else row
        cells = [with_interval(shown, "difference"), p_value(row["p_value"])]
        title = reports[first].material.title_of(row["metric"])
        rows.append([row["run"], title, *([WITHHELD, ""] if hidden else cells)])
    return Table(
        columns=["Run", "Metric", f"Difference from {first}", "p"],
        rows=rows,
        caption=footnoted(difference_note(differences), rows),
    )
