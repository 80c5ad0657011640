"""All that is measured of a run: the content of `metrics.json`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.progress import progress
from ehrkit.core.evaluation.flags import flags
from ehrkit.core.evaluation.outcomes import Scored, deciding, held_out, numbered, read_outcomes
from ehrkit.core.evaluation.resampling import Resampling, SplitSizes
from ehrkit.core.evaluation.strata import RARE, UNKNOWN, Stratum, strata
from ehrkit.core.evaluation.task_scores import TaskScores
from ehrkit.core.statistics.bootstrap import ROUNDS, Bootstrap
from ehrkit.core.statistics.estimates import Metrics
from ehrkit.core.statistics.methods import described
from ehrkit.core.statistics.outcomes import effective_size
from ehrkit.core.statistics.task_metric import TaskMetric
from ehrkit.core.targets import Targets


def summarise(
    predictions: pl.DataFrame,
    cohort: pl.DataFrame,
    targets: Targets,
    *,
    subgroups: Sequence[str] = (),
    seed: int,
    thresholds: Mapping[str, float] | None = None,
    censoring: Mapping[str, Any] | None = None,
    stratified: bool = False,
    task_metrics: Sequence[TaskMetric] = (),
) -> dict[str, Any]:
    """Score the test rows, or the validation rows of a run that has none.

    Each split's decision threshold is chosen on its validation rows, unless `thresholds` gives one.
    `censoring` says how the rows' weights were made, and `stratified` that the test patients were
    drawn at random within each outcome.
    """
    scored_on = held_out(predictions)
    rows = numbered(predictions, scored_on)
    scored = with_thresholds(read_outcomes(rows, targets), predictions, targets, thresholds)
    resampling = Resampling(scored, SplitSizes.of(predictions), seed, stratified)
    task_scores = TaskScores(task_metrics, scored, predictions, cohort)
    resampling.further = task_scores.measure
    fits = rows.select("fit", "repeat", "fold").unique(maintain_order=True).rows()
    divisions = strata(cohort, subgroups)

    with progress("Scoring", 1 + len(divisions)) as advance:
        overall, *each = resampling.measure(scored)
        # Curves pool the splits, so their intervals always come from a bootstrap.
        bootstrap = Bootstrap(resampling.bootstrap.patients, seed)
        details = {target.name: target.details(one, bootstrap) for target, one in scored}
        advance()
        by_stratum = []
        for _, division in groupby(divisions, lambda stratum: stratum.by):
            by_stratum += _subgroups(list(division), scored, resampling, advance)

    summary: dict[str, Any] = {"metrics": _summaries(overall)}
    if len(targets) > 1:
        summary["targets"] = {
            target.name: _summaries(metrics) for target, metrics in zip(targets, each, strict=True)
        }
    tables = [summary["metrics"], *summary.get("targets", {}).values()]
    tables += [part[key] for part in by_stratum for key in ("metrics", "differences")]
    used = {interval["method"] for table in tables for interval in table.values()}
    if any(estimate.design_effect < 1 for metrics in each for estimate in metrics.values()):
        used.add("two-phase")
    return summary | {
        "statistics": {
            "about": "method" if len(resampling.splits) > 1 else "model",
            "rounds": ROUNDS if resampling.test_to_train is None else 0,
            "test_to_train": resampling.test_to_train,
            "methods": described([*overall, *used]),
        },
        "scored_on": scored_on,
        "counts": _counts(scored),
        "censoring": censoring and {**censoring, "effective_size_scored": _effective_size(rows)},
        "flags": flags(scored, summary["metrics"], scored_on, censoring),
        "splits": [
            {"repeat": repeat, "fold": fold} | _in_split(overall, position)
            for position, (_, repeat, fold) in enumerate(fits)
        ],
        "subgroups": by_stratum,
        "details": details,
        "task_metrics": task_scores.summary(),
    }


def with_thresholds(
    tested: Scored,
    predictions: pl.DataFrame,
    targets: Targets,
    given: Mapping[str, float] | None,
) -> Scored:
    """Those `given`, else the ones that each split's validation rows choose."""
    fits, scored = range(predictions.n_unique(["repeat", "fold"])), []
    validated = read_outcomes(deciding(predictions), targets)
    for (target, test), (_, validation) in zip(tested, validated, strict=True):
        if given is None:
            splits = (validation.take(validation.split == fit) for fit in fits)
            chosen = [
                target.threshold(rows.probability, rows.label, rows.weight) for rows in splits
            ]
        else:
            chosen = [given.get(target.name)] * len(fits)
        scored.append((target, replace(test, threshold=np.array(chosen, float)[test.split])))
    return scored


def _summaries(metrics: Metrics) -> dict[str, dict[str, Any]]:
    return {name: estimate.summary() for name, estimate in metrics.items()}


def _in_split(metrics: Metrics, position: int) -> dict[str, float | None]:
    values = {
        name: estimate.values[0] if estimate.by_split is None else estimate.by_split[position]
        for name, estimate in metrics.items()
    }
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}


def _subgroups(
    division: Sequence[Stratum], scored: Scored, resampling: Resampling, advance: Callable[[], None]
) -> list[dict[str, Any]]:
    """The subgroups of one division, each with its differences from the one with most patients."""
    parts, measured = [], []
    for stratum in division:
        inside = [(one, rows.take(np.isin(rows.example, stratum.examples))) for one, rows in scored]
        part = {"by": stratum.by, "name": stratum.name, **_counts(inside)}
        if len(inside) == 1:
            part |= inside[0][0].details(inside[0][1], None)
        parts.append(part)
        measured.append(resampling.measure(inside, headlines_only=len(inside) > 1)[0])
        advance()
    # A real subgroup is a better reference than the patients who are left over.
    ranks = [(part["name"] not in (UNKNOWN, RARE), part["patients"]) for part in parts]
    largest = ranks.index(max(ranks))
    reference = measured[largest]
    for part, metrics in zip(parts, measured, strict=True):
        compared = () if metrics is reference else metrics
        part["metrics"] = _summaries(metrics)
        part["reference"] = parts[largest]["name"]
        part["differences"] = {
            name: (metrics[name] - reference[name]).summary() for name in compared
        }
    return parts


def _effective_size(rows: pl.DataFrame) -> float:
    """An example counts once, at its mean weight over the splits that hold it."""
    examples = rows.group_by("example_id", maintain_order=True).agg(pl.mean("weight"))
    return effective_size(examples["weight"].to_numpy())


def _distinct(*numbers: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(np.concatenate(numbers))))


def _counts(scored: Scored) -> dict[str, Any]:
    """An example counts once, however many splits hold it."""
    counts: dict[str, Any] = {
        "examples": _distinct(*(one.example for _, one in scored)),
        "patients": _distinct(*(one.patient for _, one in scored)),
    }
    (target, only), *others = scored
    if target.kind == "binary" and not others:
        counts["positives"] = len(np.unique(only.example[only.truth[:, 0]]))
        counts["positive_patients"] = only.count_patients(only.truth[:, 0])
        total = only.weight.sum()
        counts["prevalence"] = float(only.weight @ only.truth[:, 0] / total) if total else None
    return counts
