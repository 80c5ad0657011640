"""A challenge's cohort and scores, without any small count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ehrkit import Cohort, EhrkitError, Run, Section, Table, Task, Workbench
from ehrkit.metrics import WITHHELD, WITHHELD_MEANS, is_small, withheld_rows


def by_part(bench: Workbench, task: Task, attribute: str) -> Cohort:
    """The cohort, with each stay's set or hospital as a column."""
    try:
        return bench.cohort(task, replace(bench.selection, subgroups=(attribute,)))
    except EhrkitError as error:
        if not str(error).startswith("--subgroups"):
            raise
        raise EhrkitError(
            f"This study needs the challenge's own stays. Read them with `ehrkit ingest "
            f"{task.name}`, or name their --source."
        ) from None


def cohort_section(cohort: Cohort, attribute: str, outcome: str) -> Section:
    stays = cohort.table.group_by("source_id", attribute).agg(pl.max("label"), examples=pl.len())
    parts = stays.group_by(pl.col(attribute).fill_null("unknown")).agg(
        pl.len(), pl.sum("label"), pl.sum("examples")
    )
    parts = parts.sort(attribute)
    hidden = withheld_rows(parts.select("label", others=pl.col("len") - pl.col("label")).to_numpy())
    rows: list[list[Any]] = [
        [name, *([WITHHELD] * 3 if hide else counts)]
        for (name, *counts), hide in zip(parts.rows(), hidden, strict=True)
    ]
    table = Table(columns=[attribute.capitalize(), "Stays", outcome, "Predictions"], rows=rows)
    return Section(title="Your stays", text=WITHHELD_MEANS * any(hidden), blocks=[table])


def score_section(
    title: str,
    runs: Mapping[str, Run],
    metrics: Mapping[str, str],
    published: Sequence[Sequence[str]],
) -> Section:
    rows: list[list[Any]] = [
        [model, "yours", *(_cell(_shown(run, metric)) for metric in metrics)]
        for model, run in runs.items()
    ]
    text = "With 95% intervals." + f" {WITHHELD_MEANS}" * any(WITHHELD in row for row in rows)
    for name, data, *scores in published:
        rows.append([f"{name} (published)", data, *scores, *[""] * (len(metrics) - len(scores))])
    table = Table(columns=["Model", "Data", *metrics.values()], rows=rows)
    return Section(title=title, text=text, blocks=[table])


def score_numbers(runs: Mapping[str, Run], metrics: Mapping[str, str]) -> Table:
    rows: list[list[Any]] = [
        [model, metric, *(end and round(end, 3) for end in ends)]
        for model, run in runs.items()
        for metric in metrics
        if (ends := _shown(run, metric))
    ]
    return Table(columns=["model", "metric", "value", "low", "high"], rows=rows)


def _shown(run: Run, metric: str) -> list[float | None] | None:
    """The value and its interval, unless they would give a small count away."""
    counts = run.results["counts"]
    patients = [counts["positive_patients"], counts["patients"] - counts["positive_patients"]]
    patients += run.results["task_metrics"].get(metric, {}).get("patients", [])
    if is_small(patients).any():
        return None
    return [run.metrics.get(metric, {}).get(key) for key in ("value", "low", "high")]


def _cell(ends: list[float | None] | None) -> str | None:
    if ends is None:
        return WITHHELD
    value, low, high = ends
    if value is None:
        return None
    return f"{value:.3f}" + ("" if low is None else f" ({low:.3f} to {high:.3f})")
