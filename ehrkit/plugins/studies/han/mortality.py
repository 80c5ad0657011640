"""Tables 1 and 2, and Figures 3 and 4: death at three horizons, from notes."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from ehrkit import Bars, Lines, Run, Section, Table, Workbench
from ehrkit.metrics import WITHHELD, WITHHELD_MEANS, is_small, pooled_steps, scores_by_split
from ehrkit.plugins.studies.han import design
from ehrkit.plugins.studies.han.notes import with_notes
from ehrkit.plugins.studies.han.options import HanStudyOptions

Runs = Mapping[str, Mapping[str, Run]]
"""By horizon, then by the model's label or, for the three-level HAN, its span."""


class MortalityPart:
    def __init__(self, bench: Workbench, options: HanStudyOptions, defaults: Mapping[str, Any]):
        self.bench = bench
        self.spans = design.QUICK_SPANS if options.quick else design.SPANS
        variants: dict[str, Any] = {
            label: (name, {}) for label, name in design.OTHER_MODELS.items()
        }
        variants |= {span: ("han", {"span": span}) for span in self.spans}
        self.models = bench.models(variants, defaults)
        self.tasks = {
            window: bench.task("mortality", window=window, protocol=options.protocol)
            for window in design.HORIZONS
        }
        first = with_notes(bench, self.tasks["hospital"])
        bench.settle_source(first.cohort)
        self.characters_per_fit = [first.characters] * len(self.models) * len(self.tasks)
        self.cohort_section = self._describe(first.cohort.patients, first.notes, options.protocol)

    def _describe(self, patients: int, notes: int, protocol: str) -> Section:
        rows: list[list[Any]] = [
            ["Patients", WITHHELD if is_small(patients) else f"{patients:,}", "31,259"],
            ["Notes", f"{notes:,}", "943,416"],
        ]
        cohorts = {window: self.bench.cohort(task).table for window, task in self.tasks.items()}
        died_in_hospital = cohorts["hospital"].filter(label=1)
        shown = _shown_horizons(cohorts)
        for window, name in design.HORIZONS.items():
            table, published = cohorts[window], design.PUBLISHED_DEATHS[window]
            deaths = table.filter(label=1)
            if window != "hospital":
                if protocol == "paper":
                    share = _share(deaths, table, window in shown)
                    rows.append([f"{name}: all deaths, the label", share, ""])
                deaths = deaths.join(died_in_hospital, on="source_id", how="anti")
                name += ", after discharge"
            share = _share(deaths, table, {"hospital", window} <= shown)
            rows.append([f"{name}: deaths", share, published])
        counts = Table(columns=["", "Your data", "Published"], rows=rows)
        return Section(title="The mortality cohort", text=WITHHELD_MEANS, blocks=[counts])

    def conduct(self) -> dict[str, Section]:
        runs = {
            window: self.bench.run(design.HORIZONS[window], task, self.models)
            for window, task in self.tasks.items()
        }
        validation = self._auprc_by_span(runs, "validation")
        best = {window: _best_span(by_span) for window, by_span in validation.items()}
        for window, by_model in runs.items():
            by_model[design.UNSEGMENTED] = by_model["none"]
            by_model[design.SEGMENTED] = by_model[best[window]]
        chosen = {window: by_model[design.SEGMENTED] for window, by_model in runs.items()}
        return {
            "mortality-cohort": self.cohort_section,
            "table-1": _score_table(runs, best),
            "figure-3": self._sweep(runs),
            "table-2": _from_reports(chosen, Table, "Table 2. The words with most attention"),
            "figure-4": _from_reports(chosen, Bars, "Figure 4. Attention by fifths"),
        }

    def _auprc_by_span(self, runs: Runs, split: str) -> dict[str, dict[str, float | None]]:
        def auprc(run: Run) -> float | None:
            return next(iter(scores_by_split(run.predictions.filter(split=split))["auprc"]), None)

        return {window: {span: auprc(runs[window][span]) for span in self.spans} for window in runs}

    def _sweep(self, runs: Runs) -> Section:
        figures: list[Any] = [
            Lines(
                x=list(self.spans),
                series={
                    design.HORIZONS[window]: list(by_span.values())
                    for window, by_span in self._auprc_by_span(runs, split).items()
                },
                x_axis="Longest span of a group",
                y_axis="AUPRC",
                caption=f"{split.capitalize()} patients",
            )
            for split in ("test", "validation")
        ]
        return Section(
            title="Figure 3. The span of note groups",
            text="Table 1 takes the span that did best on validation patients. Choosing it from "
            "the test curve would flatter the model.",
            blocks=figures,
        )


def _shown_horizons(cohorts: Mapping[str, pl.DataFrame]) -> set[str]:
    """One horizon's deaths less another's are the deaths between them, which must not be few."""
    dead = pl.concat(
        table.filter(label=1).select("source_id", step=step)
        for step, table in enumerate(cohorts.values())
    ).unique("source_id", keep="first")
    everyone = pl.concat(table["source_id"] for table in cohorts.values()).n_unique()
    steps = [*np.bincount(dead["step"], minlength=len(cohorts)), everyone - dead.height]
    ends = pooled_steps(steps)
    return {window for end, window in enumerate(cohorts, start=1) if end in ends}


def _share(deaths: pl.DataFrame, cohort: pl.DataFrame, shown: bool) -> str:
    dead, everyone = (table["source_id"].n_unique() for table in (deaths, cohort))
    if not shown or is_small([dead, everyone - dead]).any():
        return WITHHELD
    return f"{deaths.height / cohort.height:.2%}"


def _best_span(scores: Mapping[str, float | None]) -> str:
    """`none` and `all` are the two ways of not segmenting."""
    return max(
        (span for span in scores if span not in ("none", "all")), key=lambda s: scores[s] or 0
    )


def _score_table(runs: Runs, best: Mapping[str, str]) -> Section:
    cells = list(product(design.HORIZONS, design.METRICS))
    rows: list[list[Any]] = []
    for label, published in design.PUBLISHED_MORTALITY.items():
        found = [runs[window][label].metrics[metric]["value"] for window, metric in cells]
        rows.append([label, "your data", *(n if n is None else f"{100 * n:.2f}" for n in found)])
        rows.append([label, "published", *(f"{n:.2f}" for n in published)])
    headings = [f"{design.HORIZONS[window]} {metric.upper()}" for window, metric in cells]
    spans: list[list[Any]] = [
        [name, best[window], design.PUBLISHED_SPANS[window]]
        for window, name in design.HORIZONS.items()
    ]
    return Section(
        title="Table 1. Mortality",
        text="Per cent, on the test patients of one split. Each run's report has the intervals.",
        blocks=[
            Table(columns=["Model", "Figures", *headings], rows=rows),
            Table(columns=["Best span", "Your data", "Published"], rows=spans),
        ],
    )


def _from_reports(runs: Mapping[str, Run], kind: Any, title: str) -> Section:
    """Tables or charts from the attention section of each horizon's report."""
    sections = {design.HORIZONS[window]: run.sections[0][0] for window, run in runs.items()}
    blocks = [
        block.model_copy(update={"caption": f"{horizon}. {block.caption}".strip()})
        for horizon, section in sections.items()
        for block in section.blocks
        if isinstance(block, kind)
    ]
    return Section(title=title, text=next(iter(sections.values())).text, blocks=blocks)
