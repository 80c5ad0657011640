"""Figures 3 and 4: confusion matrices, and the attention that each modality gets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from sklearn.isotonic import IsotonicRegression

from ehrkit import Bars, Confusions, Run, Section, Table
from ehrkit.metrics import WITHHELD, WITHHELD_MEANS, is_small
from ehrkit.plugins.studies.hcet import design
from ehrkit.plugins.studies.hcet.cohort_tables import members, withheld_groups
from ehrkit.plugins.studies.hcet.score_tables import Runs


def confusions(runs: Mapping[str, Run]) -> Section:
    hidden = withheld_groups(runs[design.ATTENTION].cohort)
    groups = [group for group in hidden if not hidden[group]] if hidden else [None]
    matrices: dict[str, dict[str, Any]] = {}
    rows: list[list[Any]] = []
    for label, run in runs.items():
        decided = _decided(run)
        parts = [members(decided, group) if group else decided for group in groups]
        counts = np.array([_cells(part, pl.sum("weight")) for part in parts]).round().astype(int)
        small = [is_small(_cells(part, pl.n_unique("source_id"))) for part in parts]
        for group, matrix, few in zip(groups, counts, small, strict=True):
            # The page withholds small cells itself, but it counts examples, not patients.
            if (few == is_small(matrix)).all():
                name = (group or "all patients").replace("_", " ")
                matrices.setdefault(name, {})[f"{label}, {name}"] = matrix.tolist()
        means = [WITHHELD] * 2 if np.any(small) or not groups else _precision_and_recall(counts)
        rows.append([label, "your data", *means])
    blocks: list[Any] = [
        Confusions(classes=["not depressed", "depressed"], matrices=each, caption=name.capitalize())
        for name, each in matrices.items()
    ]
    rows.append([design.ATTENTION, "published", 0.88, 0.76])
    summary = Table(
        columns=["Model", "Figures", "Precision", "Recall"],
        rows=rows,
        caption="Mean over the groups that are shown",
    )
    return Section(
        title="Figure 3. Confusion matrices at two weeks",
        text=f"Pooled over {runs[design.ATTENTION].record.folds} folds, so that each patient is "
        "tested once. A probability of 0.5 or more predicts depression, after isotonic regression "
        f"on each fold's validation patients. {WITHHELD_MEANS} Such a group is left out.",
        blocks=[*blocks, summary],
    )


def _decided(run: Run) -> pl.DataFrame:
    """The test rows with their `groups`, and the paper's decision: `yes`, 1 or 0."""
    folds = []
    for rows in run.predictions.partition_by("fold"):
        validation, test = (rows.filter(split=split) for split in ("validation", "test"))
        curve = IsotonicRegression(out_of_bounds="clip")
        curve.fit(*validation.select("score", "label", "weight").to_numpy().T)
        folds.append(test.with_columns(yes=(curve.predict(test["score"].to_numpy()) >= 0.5) * 1))
    return pl.concat(folds).join(run.cohort.select("example_id", "groups"), on="example_id")


def _cells(rows: pl.DataFrame, count: pl.Expr) -> list[list[float]]:
    return [
        [rows.filter(label=label, yes=yes).select(count).item() for yes in (0, 1)]
        for label in (0, 1)
    ]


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
