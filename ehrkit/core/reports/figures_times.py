"""The plots of a time to an event: its incidence by risk group, and calibration at the horizon."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ehrkit.core.base.sections import Rows, Table
from ehrkit.core.base.suppression import WITHHELD, WITHHELD_MEANS
from ehrkit.core.reports.bands import Bands
from ehrkit.core.reports.charts import Axis, Plot, Series
from ehrkit.core.reports.figures import CALIBRATION_BINS, calibration_plot
from ehrkit.core.reports.material import patients_by_step
from ehrkit.core.reports.screen import Screen
from ehrkit.core.reports.wording import percent, spell_days, time_unit
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.statistics.survival import aalen_johansen

_GROUPS = 3
_STEPS = 40


def horizon_plots(curves: Mapping[str, Bands], target: Any) -> dict[str, Plot]:
    traces = []
    for name, bands in curves.items():
        bins = bands.merged(CALIBRATION_BINS)
        predicted = bins.means(bins.predicted).tolist()
        observed = np.hstack([_incidence(rows, [target.horizon]) for rows in _members(bins)])
        whiskers = [
            (x, low, high)
            for x, (risk, low, high) in zip(predicted, observed.T.tolist(), strict=True)
            if np.isfinite([risk, low, high]).all()
        ]
        traces.append(Series(name, predicted, observed[0].tolist(), whiskers=whiskers))
    axes = "Predicted risk", f"Observed risk ({_estimator(target)})"
    title = f"Calibration at {spell_days(target.horizon)}"
    plot = calibration_plot(traces, title, axes, "Bars are 95% intervals.")
    return {"calibration": plot} if traces else {}


def incidence_exhibits(bands: Bands, target: Any, screen: Screen) -> dict[str, Plot | Table]:
    """A curve has a point only where enough events lie before the next.

    A number at risk needs enough other exits too.
    """
    groups = bands.merged(CALIBRATION_BINS).merged(_GROUPS)
    unit, length = time_unit(target.horizon)
    across = Axis.around(f"{unit.title()}s from the prediction", [0, target.horizon / length])
    ticks = np.array([tick * length for tick in across.ticks if tick * length < target.horizon])
    grid = np.union1d(np.linspace(0, target.horizon, _STEPS + 1).round(6)[1:-1], ticks[1:].round(6))
    grid = np.append(grid, target.horizon)
    wanted = [int(np.abs(grid - tick).argmin()) + 1 for tick in ticks[1:]]
    traces, at_risk = [], list[list[Any]]()
    for name, rows in zip(_names(groups), _members(groups), strict=True):
        days, cause = rows.label.T
        step = np.searchsorted(grid, days).clip(max=len(grid) - 1)
        kind = ((cause == 1) & (days <= target.horizon)).astype(int)
        patients = patients_by_step(step, kind, rows.patient, (len(grid), 2))
        counted = set(screen.steps(patients, wanted)).intersection(wanted)
        ends = screen.steps(patients[:, 1:], fixed=sorted(counted))
        times = grid[np.array(ends, int) - 1]
        risks = _incidence(rows, times)[0]
        traces.append(Series(name, [0, *(times / length).tolist()], [0, *risks.tolist()]))
        left = [
            len(np.unique(rows.example[step >= end])) if end in (0, *counted) else WITHHELD
            for end in (0, *wanted)
        ]
        at_risk.append([name, *left])
    up = Axis.around(f"Risk of the event ({_estimator(target)})", [y for t in traces for y in t.y])
    title = "Cumulative incidence by risk group"
    caption = "Death without the event competes with it." if target.competing else ""
    table: Rows = at_risk
    return {
        "incidence": Plot(across, up, traces, title, caption),
        "at-risk": Table(
            columns=["Still at risk", *(f"{unit.title()} {tick / length:g}" for tick in ticks)],
            rows=table,
            caption=f"Examples in each group of predicted risk. {WITHHELD_MEANS}",
        ),
    }


def _members(bands: Bands) -> list[Outcomes]:
    return [bands.rows.take(bands.band == index) for index in range(len(bands))]


def _incidence(rows: Outcomes, days: Any) -> np.ndarray:
    """The risk, and its interval. An example that several splits tested counts once."""
    once = rows.take(np.unique(rows.example, return_index=True)[1])
    return np.array(aalen_johansen(once.label[:, 0], once.label[:, 1], np.asarray(days, float)))


def _estimator(target: Any) -> str:
    return "Aalen-Johansen" if target.competing else "1 \N{MINUS SIGN} Kaplan-Meier"


def _names(groups: Bands) -> list[str]:
    edges = [percent(edge) for edge in groups.edges]
    if not edges:
        return ["all patients"]
    between = [f"{low} to {high}" for low, high in pairwise(edges)]
    return [f"predicted under {edges[0]}", *between, f"{edges[-1]} or more"]
