"""`report.html`: one run, as a reviewer would want to see it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ehrkit.core.base.sections import Confusions, Rows, Section, Table
from ehrkit.core.reports import cohort_tables
from ehrkit.core.reports.censoring import censoring_section
from ehrkit.core.reports.charts import Plot
from ehrkit.core.reports.figures import standard_plots
from ehrkit.core.reports.page import render
from ehrkit.core.reports.wording import cell, metric_name, percent, with_interval
from ehrkit.core.runs.record import RunRecord
from ehrkit.core.targets import Target, Targets

_RATES = ("sensitivity", "specificity", "precision")
_F1 = ("macro_precision", "macro_recall", "macro_f1", "micro_f1")


class Headline(NamedTuple):
    name: str
    interval: Mapping[str, float | None]
    hint: str


class TargetView(NamedTuple):
    name: str
    plots: list[Plot]
    decisions: list[Table | Confusions]


def run_report(record: RunRecord, metrics: Mapping[str, Any], sections: Sequence[Section]) -> str:
    """`metrics` is the content of `metrics.json`; `sections` are the model's own."""
    binary = Targets(record.targets).kind == "binary"
    described = metrics["characteristics"]
    return render(
        "run.html",
        title=f"{record.model} on {record.task}",
        synthetic=record.synthetic,
        record=record,
        metrics=metrics,
        binary=binary,
        headlines=_headlines(record, metrics),
        scores=[] if binary else _target_tables(record, metrics),
        views=[
            _view(target, record, metrics)
            for target in record.targets
            if metrics["details"][target.name]
        ],
        censoring=censoring_section(metrics, record.cohort["positives"]),
        splits=_split_table(record, metrics),
        subgroups=cohort_tables.subgroup_table(metrics),
        characteristics=cohort_tables.characteristics_table(described),
        counts_of_cohort=[
            *([] if binary else [cohort_tables.prevalence_table(described)]),
            *cohort_tables.breakdown_tables(record.cohort),
        ],
        sections=sections,
    )


def leading_metrics(targets: Sequence[Target], measured: Mapping[str, Any]) -> list[str]:
    """Those of the `measured` metrics by which a task with these targets is judged first."""
    headlines = targets[0].headlines
    if Targets(tuple(targets)).kind == "binary":
        return [*headlines, "calibration_slope", "calibration_intercept"]
    overall = ["pooled_macro_f1", "pooled_micro_f1"] if len(targets) > 1 else ["micro_f1"]
    return [name for name in ("macro_f1", *overall, *headlines[:2]) if name in measured]


def scored_prevalence(metrics: Mapping[str, Any]) -> float | None:
    """The weighted share of positives among the scored examples, for one binary target."""
    counts = metrics["counts"]
    if not counts.get("positives"):
        return None
    return counts.get("prevalence", counts["positives"] / counts["examples"])  # Format 1 has none.


def _headlines(record: RunRecord, metrics: Mapping[str, Any]) -> list[Headline]:
    hints = {
        "auroc": "Chance gives 0.5",
        "brier": "Lower is better",
        "calibration_slope": "Ideally 1",
        "calibration_intercept": "Ideally 0",
    }
    if prevalence := scored_prevalence(metrics):
        hints["auprc"] = f"Chance gives {prevalence:.3f}"
        hints["brier"] = f"A constant risk gives {prevalence * (1 - prevalence):.3f}"
    return [
        Headline(
            metric_name(name, len(record.targets)), metrics["metrics"][name], hints.get(name, "")
        )
        for name in leading_metrics(record.targets, metrics["metrics"])
    ]


def _target_tables(record: RunRecord, metrics: Mapping[str, Any]) -> list[Table]:
    each = dict(metrics.get("targets", {record.targets[0].name: metrics["metrics"]}))
    shown = [
        name for name in (*_F1, *record.targets[0].headlines[:2]) if name in metrics["metrics"]
    ]
    rows: Rows = [
        [name, *(with_interval(scores[metric]) for metric in shown)]
        for name, scores in each.items()
    ]
    if len(each) > 1:
        overall = metrics["metrics"]
        for name, prefix in (("mean of targets", ""), ("targets pooled by class", "pooled_")):
            scores = (overall.get(prefix + metric) for metric in shown)
            rows.append([f"Overall: {name}", *(with_interval(s) if s else "" for s in scores)])
    return [
        Table(
            columns=["Target", *map(metric_name, shown)],
            rows=rows,
            caption="With 95% intervals. A macro score weighs classes equally, and leaves out one "
            "that is neither true nor predicted for anyone.",
        )
    ]


def _view(target: Target, record: RunRecord, metrics: Mapping[str, Any]) -> TargetView:
    details = metrics["details"][target.name]
    scores = metrics.get("targets", {}).get(target.name, metrics["metrics"])
    curves = {
        record.model if target.is_binary else f"class {name}": curve
        for name, curve in details["curves"].items()
    }
    matrices = {
        "Risk of 50% or more" if target.is_binary else "Likeliest class": details["confusion"]
    }
    if details["threshold"] is not None:
        chosen = f"Risk of {percent(details['threshold'])} or more, chosen on validation"
        matrices[chosen] = details["confusion_at_threshold"]
    several = len(metrics["splits"]) > 1
    caption = "Examples, summed over the splits; the threshold is their mean. " if several else ""
    if metrics.get("censoring"):
        caption += "The counts are weighted, so they include the examples lost to follow-up."
    classes = ["no", "yes"] if target.classes == ("0", "1") else list(target.classes)
    decisions: list[Table | Confusions] = [
        Confusions(classes=classes, matrices=matrices, caption=caption.strip())
    ]
    if target.is_binary:
        rows: Rows = [
            [rule, *(with_interval(scores[rate + suffix]) for rate in _RATES)]
            for rule, suffix in zip(matrices, ("", "_at_threshold"), strict=False)
        ]
        decisions.append(Table(columns=["Predict yes at", *map(str.title, _RATES)], rows=rows))
    return TargetView(target.name, standard_plots(curves, same_outcome=target.is_binary), decisions)


def _split_table(record: RunRecord, metrics: Mapping[str, Any]) -> Table | None:
    if len(metrics["splits"]) < 2:
        return None
    names = leading_metrics(record.targets, metrics["metrics"])
    rows: Rows = [
        [f"Split {number}", *(split[name] for name in names)]
        for number, split in enumerate(metrics["splits"], 1)
    ]
    rows.append(["Standard deviation", *(cell(metrics["metrics"][name]["sd"]) for name in names)])
    return Table(
        columns=["", *(metric_name(name, len(record.targets)) for name in names)],
        rows=rows,
        caption="The model was fitted afresh in each split.",
    )
