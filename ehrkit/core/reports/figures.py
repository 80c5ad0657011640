"""The four standard plots of a risk model, from the curves in `metrics.json`."""

from collections.abc import Mapping
from typing import Any

from ehrkit.core.reports.charts import Axis, Plot, Series

Curves = Mapping[str, Mapping[str, Any]]
"""By the name to show: the curves of one run, or of one class."""


def standard_plots(curves: Curves, *, same_outcome: bool) -> list[Plot]:
    """`same_outcome` says that all curves share a prevalence, and so a line for chance."""
    if not curves:
        return []
    plots = [_roc, _precision_recall, _calibration, _decision_curve]
    shared = next(iter(curves.values())) if same_outcome else None
    return [plot(curves, shared) for plot in plots]


def _traces(curves: Curves, curve: str, x: str, y: str) -> list[Series]:
    return [Series(name, drawn[curve][x], drawn[curve][y]) for name, drawn in curves.items()]


def _unit(title: str) -> Axis:
    return Axis.around(title, [0, 1])


def _roc(curves: Curves, shared: Mapping[str, Any] | None) -> Plot:
    traces = _traces(curves, "roc", "false_positive_rate", "sensitivity")
    from_origin = [Series(trace.name, [0, *trace.x], [0, *trace.y]) for trace in traces]
    return Plot(
        _unit("1 \N{MINUS SIGN} specificity"),
        _unit("Sensitivity"),
        [*from_origin, Series("chance", [0, 1], [0, 1], guide=True)],
        "ROC curve",
    )


def _precision_recall(curves: Curves, shared: Mapping[str, Any] | None) -> Plot:
    traces = _traces(curves, "precision_recall", "recall", "precision")
    if shared:
        traces.append(Series("chance", [0, 1], [shared["prevalence"]] * 2, guide=True))
    precision = Axis.around("Precision", [0, *(y for trace in traces for y in trace.y)])
    return Plot(_unit("Recall (sensitivity)"), precision, traces, "Precision-recall curve")


def _calibration(curves: Curves, shared: Mapping[str, Any] | None) -> Plot:
    traces, reach = [], [0.0]
    for name, drawn in curves.items():
        predicted, observed, low, high = (
            [point[key] for point in drawn["calibration"]]
            for key in ("predicted", "value", "low", "high")
        )
        whiskers = list(zip(predicted, low, high, strict=True)) if len(curves) == 1 else []
        traces.append(Series(name, predicted, observed, whiskers=whiskers))
        reach += predicted + (high if whiskers else observed)
    across, up = Axis.around("Predicted risk", reach), Axis.around("Observed rate", reach)
    perfect = Series("perfect", [0, across.high], [0, across.high], guide=True)
    return Plot(across, up, [*traces, perfect], "Calibration")


def _decision_curve(curves: Curves, shared: Mapping[str, Any] | None) -> Plot:
    traces = _traces(curves, "net_benefit", "threshold", "model")
    thresholds = Axis.around("Risk threshold", [0, *(trace.x[-1] for trace in traces)])
    if shared:
        widest = max(
            (drawn["net_benefit"] for drawn in curves.values()), key=lambda c: c["threshold"]
        )
        traces.append(Series("act on everyone", widest["threshold"], widest["treat_all"], True))
    # Net benefit falls without limit, and only the part near and above zero informs a choice.
    best = max(drawn["prevalence"] for drawn in curves.values())
    benefit = Axis.around("Net benefit (0: act on no one)", [-best / 10, best])
    return Plot(thresholds, benefit, traces, "Decision curve")
