"""Figures 3 and 4: confusion matrices, and the attention that each modality gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ehrkit import Bars, Confusions, Run, Section, Table
from ehrkit.plugins.studies.hcet import design
from ehrkit.plugins.studies.hcet.score_tables import Runs


def confusions(runs: Mapping[str, Run]) -> Section:
    by_model = {label: _matrices(run) for label, run in runs.items()}
    groups = list(by_model[design.ATTENTION])
    blocks: list[Any] = [
        Confusions(
            classes=["not depressed", "depressed"],
            matrices={f"{label}, {group}": by_group[group] for label, by_group in by_model.items()},
            caption=group.capitalize(),
        )
        for group in groups
    ]
    rows: list[list[Any]] = [
        [label, "your data", *_precision_and_recall(np.array(list(by_group.values())))]
        for label, by_group in by_model.items()
    ]
    rows.append([design.ATTENTION, "published", 0.88, 0.76])
    summary = Table(
        columns=["Model", "Figures", "Precision", "Recall"],
        rows=rows,
        caption="Mean over the groups",
    )
    return Section(
        title="Figure 3. Confusion matrices at two weeks",
        text=f"Pooled over {runs[design.ATTENTION].record.folds} folds, so that each patient is "
        "tested once. A calibrated probability of 0.5 or more predicts depression.",
        blocks=[*blocks, summary],
    )


def _matrices(run: Run) -> dict[str, list[list[int]]]:
    groups = [group for group in run.results["subgroups"] if group["by"] == "group"]
    [overall] = run.results["details"].values()
    found = {group["name"].replace("_", " "): group["confusion"] for group in groups}
    return found or {"all patients": overall["confusion"]}


def _precision_and_recall(matrices: np.ndarray) -> list[float | None]:
    found = matrices[:, 1, 1]
    totals = (matrices[:, :, 1].sum(axis=1), matrices[:, 1].sum(axis=1))
    return [float(np.mean(found / total)) if total.all() else None for total in totals]


def attention(runs: Runs) -> Section:
    weights = pl.DataFrame(
        [
            {"window": window, "modality": modality, "weight": weight}
            for window, by_model in runs.items()
            for sections in by_model[design.ATTENTION].sections
            for bars in sections[0].blocks[:1]
            if isinstance(bars, Bars)
            for modality, weight in zip(bars.labels, bars.series["attention"], strict=True)
        ]
    )
    modalities = weights["modality"].unique(maintain_order=True).to_list()

    def by_window(statistic: pl.Expr) -> dict[str, list[float | None]]:
        return {
            window: [
                weights.filter(window=window, modality=modality).select(statistic).item()
                for modality in modalities
            ]
            for window in runs
        }

    bars = Bars(
        labels=modalities,
        series=by_window(pl.col("weight").mean()),
        errors=by_window(pl.col("weight").std()),
        axis="Attention weight",
        reference=1 / len(modalities),
    )
    return Section(
        title="Figure 4. Attention by modality",
        text="Mean and SD over the splits; the dashed line is equal weight. Embeddings can grow to "
        "make up for a low weight, so see each run's report for the loss without a modality. "
        "Published: procedures rank first at every window, medications and demographics stay below "
        "one fifth, and the weight of topics rises with the window.",
        blocks=[bars],
    )
