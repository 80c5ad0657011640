"""A run's scores, curves and decisions, as far as they may be shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ehrkit.core.base.sections import Rows, Table
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.reports import alarms, decisions, wording
from ehrkit.core.reports.bands import Bands
from ehrkit.core.reports.charts import Plot
from ehrkit.core.reports.cohort_tables import footnoted
from ehrkit.core.reports.divisions import SCORED, Divisions, divide
from ehrkit.core.reports.figures import FEWEST_BANDS, risk_plots, smooth_plots
from ehrkit.core.reports.figures_numbers import number_plots
from ehrkit.core.reports.figures_times import horizon_plots, incidence_exhibits
from ehrkit.core.reports.material import Material
from ehrkit.core.reports.wording import metric_name, rough, target_metrics
from ehrkit.core.statistics.methods import METHODS
from ehrkit.core.statistics.outcomes import Outcomes

MOST_TARGETS_DRAWN = 20
_HINTS = {
    "auroc": "Chance gives 0.5",
    "c_index": "Chance gives 0.5",
    "auroc_at_horizon": "Chance gives 0.5",
    "brier": "Lower is better",
    "integrated_brier": "Lower is better",
    "calibration_slope": "Ideally 1",
    "observed_to_expected": "Ideally 1",
    "calibration_intercept": "Ideally 0",
    "r2": "The mean gives 0",
}


class Headline(NamedTuple):
    name: str
    interval: dict[str, Any] | None
    """None where it is withheld."""
    hint: str


class TargetView(NamedTuple):
    name: str
    curves: dict[str, Any]
    decisions: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Performance:
    material: Material

    @cached_property
    def divisions(self) -> Divisions | None:
        return divide(self.material)

    @property
    def hides_scored(self) -> bool:
        """Whether the scored patients, or their outcomes, may not be counted."""
        return self.divisions is None or self.divisions.whole.hidden[SCORED]

    @cached_property
    def scores(self) -> Mapping[str, Any]:
        return self.material.scores_of()

    @cached_property
    def verdicts(self) -> dict[str, decisions.Verdict]:
        return decisions.verdicts(self.material, self.hides_scored)

    @property
    def prevalence(self) -> float | None:
        """The weighted share of positives among the scored examples, for one binary target."""
        counts = self.material.metrics["counts"]
        if self.hides_scored or not counts.get("positives"):
            return None
        return counts.get(
            "prevalence", counts["positives"] / counts["examples"]
        )  # Not in format 1.

    @property
    def interval_methods(self) -> list[str]:
        scores = self.material.metrics["metrics"]
        if "statistics" not in self.material.metrics:
            return ["a Bayesian bootstrap over patients"]
        used = dict.fromkeys(scores[name].get("method") for name in self.material.leading)
        return [METHODS[key].name for key in used if key in METHODS]

    def overall(self, metric: str) -> str:
        if metric in self.material.task_metrics:
            hidden = alarms.is_withheld(self.material, metric, self.hides_scored)
            return WITHHELD if hidden else wording.with_interval(self.scores[metric])
        return decisions.score_cell(self.scores, metric, self.verdicts.get(""))

    def headlines(self) -> list[Headline]:
        material, hints = self.material, dict(_HINTS)
        if prevalence := self.prevalence:
            hints["auprc"] = f"Chance gives {prevalence:.3f}"
            hints["brier"] = f"A constant risk gives {prevalence * (1 - prevalence):.3f}"
        if material.kind == "regression":
            units = {getattr(target, "unit", "") for target in material.targets}
            unit = units.pop() if len(units) == 1 else ""
            hints |= dict.fromkeys(("mae", "rmse"), f"In {unit}" if unit else "Lower is better")
        return [
            Headline(
                material.title_of(name),
                None if self.overall(name) == WITHHELD else self.scores[name],
                hints.get(name, ""),
            )
            for name in material.leading
        ]

    def score_table(self) -> Table:
        """Every overall metric, as numbers."""
        rows: Rows = []
        for name, score in self.scores.items():
            ends = [score[key] and round(score[key], 3) for key in ("value", "low", "high")]
            method = METHODS[score["method"]].name if score.get("method") in METHODS else ""
            shown = (
                [WITHHELD, None, None, ""] if self.overall(name) == WITHHELD else [*ends, method]
            )
            rows.append([self.material.title_of(name), *shown])
        columns = ["Metric", "Value", "95% low", "95% high", "Interval from"]
        return Table(columns=columns, rows=rows, caption=footnoted("", rows))

    def target_table(self) -> Table | None:
        material = self.material
        if len(material.targets) == 1:
            return None
        shown = target_metrics(material.kind, material.scores_of(material.record.targets[0]))
        rows: Rows = []
        for target in material.targets:
            scores, verdict = material.scores_of(target), self.verdicts.get(target.name)
            if target.name not in material.rare_names:
                cells = (decisions.score_cell(scores, name, verdict) for name in shown)
                rows.append([target.name, *cells])
        caption = "With 95% intervals."
        if material.kind == "multi-label":
            caption += " PPV, sensitivity and F1 are at a risk of 50%."
        if omitted := len(material.targets) - len(rows):
            caption += f" Labels that few patients have count in the means alone ({omitted:,})."
        columns = ["Target", *map(metric_name, shown)]
        return Table(columns=columns, rows=rows, caption=footnoted(caption, rows))

    def split_table(self) -> Table | None:
        material = self.material
        if len(splits := material.metrics["splits"]) < 2:
            return None
        # One split's share of right decisions rests on fewer patients than were checked.
        names = [name for name in material.leading if name not in decisions.SHARES_RIGHT]
        names = [name for name in names if self.overall(name) != WITHHELD]
        rows: Rows = []
        for number, split in enumerate(splits):
            values = [{"value": split[name], "low": None, "high": None} for name in names]
            values = list(map(rough, values)) if material.has_few(split=number) else values
            rows.append([f"Split {number + 1}", *map(wording.score, values)])
        spreads = (wording.score(self.scores[name], "sd") for name in names)
        return Table(
            columns=["", *map(material.title_of, names)],
            rows=[*rows, ["Standard deviation", *spreads]],
            caption="The model was fitted afresh in each split.",
        )

    def bands(self, target: Any, rows: Outcomes) -> dict[str, Bands]:
        """By class; for a target with one outcome, under its own name. Empty if too few."""
        screen, found = self.material.screen, {}
        if self.hides_scored or not len(rows.label):
            return {}
        if target.kind == "regression":
            none = np.zeros(len(rows.label), bool)
            found[target.name] = Bands.of(rows, rows.probability[:, 0], none, screen)
        elif target.kind == "survival":
            events = target.times_and_causes(rows.label)[1] == 1
            found[target.name] = Bands.of(rows, rows.probability[:, -1], events, screen)
        elif target.name in self.verdicts:
            verdict = self.verdicts[target.name]
            is_one_cut = target.is_binary and len(self.material.metrics["splits"]) == 1
            cuts = decisions.thresholds_shown(self.material, target, verdict) if is_one_cut else []
            hidden = decisions.uncounted_classes(self.material, rows, len(target.classes))
            for column, name in enumerate(target.score_names):
                events = rows.truth[:, column]
                if 0 < events.mean() < 1 and not hidden[target.scored_classes[column]]:
                    bands = Bands.of(rows, rows.probability[:, column], events, screen, cuts)
                    bands = bands.with_ranking(rows.score[:, column], screen)
                    found[target.name if target.is_binary else screen.name(name)] = bands
        fewest = FEWEST_BANDS if target.name in self.verdicts and not screen.exact else 2
        return {name: bands for name, bands in found.items() if len(bands) >= fewest}

    @cached_property
    def target_views(self) -> list[TargetView]:
        material = self.material
        scored = [pair for pair in material.scored if pair[0].name not in material.rare_names]
        if len(scored) > MOST_TARGETS_DRAWN:
            scored = sorted(scored, key=lambda pair: -pair[1].truth.sum())[:MOST_TARGETS_DRAWN]
        return [self._view(target, rows) for target, rows in scored]

    def _view(self, target: Any, rows: Outcomes) -> TargetView:
        material, bands = self.material, self.bands(target, rows)
        if target.kind != "multi-class" and bands:
            bands = {material.record.model: bands[target.name]}
        curves: dict[str, Any] = {}
        if target.kind == "survival" and bands:
            curves = incidence_exhibits(bands[material.record.model], target, material.screen)
        at_risk = curves.pop("at-risk", None)
        curves |= plots_of(target, bands, same_outcome=target.kind == "binary")
        if material.kind == "binary" and not bands:
            curves = smooth_plots({material.record.model: material.scores_of(target)})
        curves |= {"at-risk": at_risk} if at_risk else {}
        verdict = self.verdicts.get(target.name)
        decided = decisions.decision_exhibits(material, target, verdict) if verdict else {}
        # Among many targets, a table of nothing but withheld cells is only in the way.
        if len(material.targets) > 1 and "confusion" not in decided:
            decided = {}
        if table := alarms.alarm_table(material, self.hides_scored):
            decided["alarms"] = table
        return TargetView(target.name, curves, decided)


def plots_of(target: Any, curves: dict[str, Bands], *, same_outcome: bool) -> dict[str, Plot]:
    """Those on which several runs, or several classes, can stand together."""
    if target.kind == "regression":
        return number_plots(curves, target.unit)
    if target.kind == "survival":
        return horizon_plots(curves, target)
    return risk_plots(curves, same_outcome=same_outcome)
