"""The standard plots of a risk model: ROC, precision-recall, calibration and decision curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ehrkit.core.reports.bands import Bands
from ehrkit.core.reports.charts import Axis, Plot, Series

Curves = Mapping[str, Bands]
"""By the name to show: the bands of one run, or of one class."""

FEWEST_BANDS = 3
CALIBRATION_BINS = 10
_Z = 1.959964


def risk_plots(curves: Curves, *, same_outcome: bool) -> dict[str, Plot]:
    """`same_outcome` says that all curves share a prevalence, and so a line for chance."""
    if not curves:
        return {}
    first = next(iter(curves.values()))
    prevalence = (
        float(np.average(first.events, weights=first.rows.weight)) if same_outcome else None
    )
    ranked = {name: bands.ranking or bands for name, bands in curves.items()}
    return {
        "roc": _roc(
            [
                Series(name, _above(bands, ~bands.events), _above(bands, bands.events))
                for name, bands in ranked.items()
            ]
        ),
        "precision-recall": _precision_recall(ranked, prevalence),
        "calibration": calibration_plot(
            [_calibration(name, bands.merged(CALIBRATION_BINS)) for name, bands in curves.items()]
        ),
        "decision-curve": _decision_curve(curves, prevalence),
    }


def smooth_plots(scores: Mapping[str, Mapping[str, Any]]) -> dict[str, Plot]:
    """For too few patients to show steps: a curve that follows from each model's AUROC alone."""
    rates, rocs = np.linspace(0, 1, 41) ** 2, []
    for name, own in scores.items():
        if (auroc := own["auroc"]["value"]) is not None:
            shift = np.sqrt(2) * ndtri(np.clip(round(auroc, 2), 0.005, 0.995))
            rocs.append(Series(name, rates.tolist(), ndtr(shift + ndtri(rates)).tolist()))
    caption = "Not the observed curve, but the binormal one that has the same AUROC."
    return {"roc": _roc(rocs, caption)} if rocs else {}


def calibration_plot(
    traces: list[Series],
    title: str = "Calibration",
    axes: tuple[str, str] = ("Predicted risk", "Observed rate"),
    caption: str = "Bars are 95% intervals, by Wilson's method on each bin's patients.",
    origin: tuple[float, ...] = (0,),
) -> Plot:
    """Whiskers are drawn only for a single trace, since several would hide each other."""
    if len(traces) > 1:
        traces, caption = [Series(trace.name, trace.x, trace.y) for trace in traces], ""
    reach: list[float | None] = [*origin]
    for trace in traces:
        reach += [*trace.x, *trace.y, *(end for _, *ends in trace.whiskers for end in ends)]
    across, up = (Axis.around(name, reach) for name in axes)
    ends = [across.low, across.high]
    return Plot(across, up, [*traces, Series("perfect", ends, ends, guide=True)], title, caption)


def _above(bands: Bands, rows: np.ndarray) -> list[float]:
    """The share of these rows from each edge up, from the highest edge to the lowest."""
    sums = np.append(0, bands.sums(rows)[::-1].cumsum())
    return (sums / sums[-1]).tolist()


def _unit(title: str) -> Axis:
    return Axis.around(title, [0, 1])


def _roc(traces: list[Series], caption: str = "") -> Plot:
    chance = Series("chance", [0, 1], [0, 1], guide=True)
    across = _unit("1 \N{MINUS SIGN} specificity")
    return Plot(across, _unit("Sensitivity"), [*traces, chance], "ROC curve", caption)


def _precision_recall(curves: Curves, prevalence: float | None) -> Plot:
    traces = []
    for name, bands in curves.items():
        precision = bands.sums(bands.events)[::-1].cumsum() / bands.sums()[::-1].cumsum()
        traces.append(Series(name, _above(bands, bands.events)[1:], precision.tolist()))
    if prevalence is not None:
        traces.append(Series("chance", [0, 1], [prevalence] * 2, guide=True))
    up = Axis.around("Precision (PPV)", [0, *(y for trace in traces for y in trace.y)])
    return Plot(_unit("Recall (sensitivity)"), up, traces, "Precision-recall curve")


def _calibration(name: str, bins: Bands) -> Series:
    predicted, observed = bins.means(bins.predicted).tolist(), bins.means(bins.events)
    extra = _Z**2 / bins.patients
    centre = (observed + extra / 2) / (1 + extra)
    half = np.sqrt(extra * observed * (1 - observed) + extra**2 / 4) / (1 + extra)
    whiskers = zip(predicted, (centre - half).tolist(), (centre + half).tolist(), strict=True)
    return Series(name, predicted, observed.tolist(), whiskers=list(whiskers))


def _decision_curve(curves: Curves, prevalence: float | None) -> Plot:
    traces = []
    for name, bands in curves.items():
        thresholds = np.append(0, bands.edges).clip(max=0.999)
        true, false = (
            bands.sums(side)[::-1].cumsum()[::-1] / bands.sums().sum()
            for side in (bands.events, ~bands.events)
        )
        benefit = true - false * thresholds / (1 - thresholds)
        traces.append(Series(name, thresholds.tolist(), benefit.tolist()))
    across = Axis.around("Risk threshold", [x for trace in traces for x in trace.x])
    # Net benefit falls without limit, and only the part near and above zero informs a choice.
    best = max(trace.y[0] or 0 for trace in traces)
    if prevalence is not None:
        grid = np.linspace(0, min(across.high, 0.99), 40)
        everyone = prevalence - (1 - prevalence) * grid / (1 - grid)
        traces.append(Series("act on everyone", grid.tolist(), everyone.tolist(), guide=True))
    up = Axis.around("Net benefit (0: act on no one)", [-best / 10, best])
    return Plot(across, up, traces, "Decision curve")
