"""All that is measured of a run: the content of `metrics.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.progress import progress
from ehrkit.core.evaluation.flags import flags
from ehrkit.core.evaluation.outcomes import Scored, held_out, numbered, read_outcomes
from ehrkit.core.evaluation.strata import Stratum, strata
from ehrkit.core.statistics.bootstrap import Bootstrap, Metrics, mean_of
from ehrkit.core.statistics.outcomes import effective_size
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
) -> dict[str, Any]:
    """Score the test rows, or the validation rows of a run that has none.

    Each split's decision threshold is chosen on its validation rows, unless `thresholds` gives one.
    `censoring` says how the rows' weights were made.
    """
    scored_on = held_out(predictions)
    rows = numbered(predictions, scored_on)
    scored = _with_thresholds(read_outcomes(rows, targets), predictions, targets, thresholds)
    patients = rows["patient"].n_unique()
    bootstrap, plain = Bootstrap(patients, seed), Bootstrap(patients, seed, rounds=0)
    fits = rows.select("fit", "repeat", "fold").unique(maintain_order=True).rows()
    divisions = strata(cohort, subgroups)

    with progress("Scoring", 1 + len(divisions)) as advance:
        overall, each = measure(scored, bootstrap)
        by_split = [
            measure([(target, one.take(one.split == fit)) for target, one in scored], plain)
            for fit, _, _ in fits
        ]
        details = {target.name: target.details(one, bootstrap) for target, one in scored}
        advance()
        by_stratum = []
        for stratum in divisions:
            by_stratum.append(_within(stratum, scored, bootstrap))
            advance()

    summary: dict[str, Any] = {"metrics": _intervals(overall, [mean for mean, _ in by_split])}
    if len(targets) > 1:
        summary["targets"] = {
            target.name: _intervals(each[index], [apart[index] for _, apart in by_split])
            for index, target in enumerate(targets)
        }
    return summary | {
        "scored_on": scored_on,
        "counts": _counts(scored),
        "censoring": censoring and {**censoring, "effective_size_scored": _effective_size(rows)},
        "flags": flags(scored, summary["metrics"], scored_on, censoring),
        "splits": [
            {"repeat": repeat, "fold": fold} | {name: mean[name].value for name in mean}
            for (_, repeat, fold), (mean, _) in zip(fits, by_split, strict=True)
        ],
        "subgroups": by_stratum,
        "details": details,
    }


def measure(scored: Scored, bootstrap: Bootstrap) -> tuple[Metrics, list[Metrics]]:
    """The metrics of all targets together, and of each."""
    each = [target.metrics(outcomes, bootstrap) for target, outcomes in scored]
    pooled = scored[0][0].pooled_metrics(scored, bootstrap) if len(scored) > 1 else {}
    return mean_of(each) | pooled, each


def _with_thresholds(
    tested: Scored,
    predictions: pl.DataFrame,
    targets: Targets,
    given: Mapping[str, float] | None,
) -> Scored:
    fits, scored = range(predictions.n_unique(["repeat", "fold"])), []
    validated = read_outcomes(numbered(predictions, "validation"), targets)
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


def _intervals(metrics: Metrics, by_split: Sequence[Metrics] = ()) -> dict[str, dict[str, Any]]:
    intervals = {name: estimate.interval() for name, estimate in metrics.items()}
    if len(by_split) > 1:
        for name, interval in intervals.items():
            values = [split[name].values[0] for split in by_split if split[name].is_defined]
            interval["sd"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return intervals


def _within(stratum: Stratum, scored: Scored, bootstrap: Bootstrap) -> dict[str, Any]:
    inside = [(target, one.take(np.isin(one.example, stratum.examples))) for target, one in scored]
    metrics = mean_of([target.headline_metrics(one, bootstrap) for target, one in inside])
    result = {"by": stratum.by, "name": stratum.name, **_counts(inside)}
    if len(inside) == 1:
        result |= inside[0][0].details(inside[0][1], None)
    return result | {"metrics": _intervals(metrics)}


def _effective_size(rows: pl.DataFrame) -> float:
    """An example counts once, at its mean weight over the splits that hold it."""
    examples = rows.group_by("example_id", maintain_order=True).agg(pl.mean("weight"))
    return effective_size(examples["weight"].to_numpy())


def _counts(scored: Scored) -> dict[str, Any]:
    """An example counts once, however many splits hold it."""
    counts: dict[str, Any] = {
        "examples": len(np.unique(np.concatenate([one.example for _, one in scored]))),
        "patients": len(np.unique(np.concatenate([one.patient for _, one in scored]))),
    }
    (target, only), *others = scored
    if target.kind == "binary" and not others:
        counts["positives"] = len(np.unique(only.example[only.truth[:, 0]]))
        counts["positive_patients"] = only.count_patients(only.truth[:, 0])
        total = only.weight.sum()
        counts["prevalence"] = float(only.weight @ only.truth[:, 0] / total) if total else None
    return counts
