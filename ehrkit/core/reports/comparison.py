"""Several runs side by side."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from ehrkit.core.base.sections import Table
from ehrkit.core.reports.figures import standard_plots
from ehrkit.core.reports.page import render
from ehrkit.core.reports.run import leading_metrics, scored_prevalence
from ehrkit.core.reports.wording import metric_name, with_interval
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.targets import Targets

Measured = tuple[RunRecord, Mapping[str, Any]]


def comparison_report(
    runs: Mapping[str, Measured], differences: Sequence[Mapping[str, Any]], obstacle: str = ""
) -> str:
    """`differences` come from `paired_differences`. Where there are none, `obstacle` says why."""
    records = [record for record, _ in runs.values()]
    named = [(name, *run) for name, run in runs.items()]
    curves = {
        name: curve
        for name, record, metrics in named
        if Targets(record.targets).kind == "binary"
        for curve in metrics["details"][record.targets[0].name]["curves"].values()
    }
    return render(
        "comparison.html",
        title=f"{len(runs)} runs side by side",
        synthetic=any(record.synthetic for record in records),
        runs=named,
        scored_prevalence=scored_prevalence,
        questions=list(dict.fromkeys(record.question for record in records)),
        caveats=list(
            dict.fromkeys(text for record in records for text in record.cohort["caveats"])
        ),
        scores=_score_table(runs),
        differences=_difference_table(differences, len(records[0].targets)),
        obstacle=obstacle,
        plots=standard_plots(curves, same_outcome=bool(differences)),
    )


def _score_table(runs: Mapping[str, Measured]) -> Table:
    scores = {name: results["metrics"] for name, (_, results) in runs.items()}
    leading = (leading_metrics(record.targets, scores[name]) for name, (record, _) in runs.items())
    shown = list(dict.fromkeys(chain.from_iterable(leading)))
    targets = max(len(record.targets) for record, _ in runs.values())
    return Table(
        columns=["Run", *(metric_name(metric, targets) for metric in shown)],
        rows=[
            [name, *(with_interval(found[metric]) if metric in found else "" for metric in shown)]
            for name, found in scores.items()
        ],
        caption="With 95% intervals from a bootstrap over patients.",
    )


def _difference_table(differences: Sequence[Mapping[str, Any]], targets: int) -> Table | None:
    if not differences:
        return None
    first = differences[0]["against"]
    return Table(
        columns=["Run", "Metric", f"Difference from {first}", "p"],
        rows=[
            [
                row["run"],
                metric_name(row["metric"], targets),
                with_interval(row, "difference"),
                row["p_value"],
            ]
            for row in differences
        ],
        caption="A paired bootstrap over the same patients. A lower Brier score is better. The "
        "p-values are two-sided, are not adjusted for the number of comparisons, and cannot fall "
        "below 0.002.",
    )
