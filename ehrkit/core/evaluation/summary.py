"""All that is measured of a run: the content of `metrics.json`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.progress import progress
from ehrkit.core.evaluation import decisions
from ehrkit.core.evaluation.bootstrap import Bootstrap
from ehrkit.core.evaluation.calibration import best_threshold
from ehrkit.core.evaluation.curves import curves
from ehrkit.core.evaluation.flags import flags
from ehrkit.core.evaluation.metrics import Metrics, calibration_metrics, headline_metrics, mean_of
from ehrkit.core.evaluation.outcomes import Outcomes, held_out, numbered, read_outcomes
from ehrkit.core.evaluation.strata import Stratum, strata
from ehrkit.core.targets import Targets

Cuts = dict[str, np.ndarray]
"""For each binary target, the decision threshold of every split; NaN where it has none."""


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
    """
    scored_on = held_out(predictions)
    rows = numbered(predictions, scored_on)
    outcomes = read_outcomes(rows, targets)
    patients = rows["patient"].n_unique()
    bootstrap, plain = Bootstrap(patients, seed), Bootstrap(patients, seed, rounds=0)
    cuts = _choose_cuts(predictions, targets, thresholds)
    fits = rows.select("fit", "repeat", "fold").unique(maintain_order=True).rows()
    divisions = strata(cohort, subgroups)

    with progress("Scoring", 1 + len(divisions)) as advance:
        overall, each = _measure(outcomes, cuts, bootstrap)
        by_split = [
            _measure([own.take(own.split == fit) for own in outcomes], cuts, plain)
            for fit, _, _ in fits
        ]
        details = {own.target.name: _details(own, cuts, bootstrap) for own in outcomes}
        advance()
        by_stratum = []
        for stratum in divisions:
            by_stratum.append(_within(stratum, outcomes, bootstrap))
            advance()

    metrics = _intervals(overall, [mean for mean, _ in by_split])
    uncut = [name for name, cut in cuts.items() if np.isnan(cut).any()]
    summary: dict[str, Any] = {"metrics": metrics}
    if len(targets) > 1:
        summary["targets"] = {
            target.name: _intervals(each[index], [own[index] for _, own in by_split])
            for index, target in enumerate(targets)
        }
    return summary | {
        "scored_on": scored_on,
        "counts": _counts(outcomes),
        "censoring": censoring,
        "flags": flags(outcomes, metrics["auroc"], scored_on, uncut),
        "splits": [
            {"repeat": repeat, "fold": fold} | {name: own.value for name, own in mean.items()}
            for (_, repeat, fold), (mean, _) in zip(fits, by_split, strict=True)
        ],
        "subgroups": by_stratum,
        "details": details,
    }


def _choose_cuts(
    predictions: pl.DataFrame, targets: Targets, given: Mapping[str, float] | None
) -> Cuts:
    fits = range(predictions.n_unique(["repeat", "fold"]))
    cuts = {}
    for own in read_outcomes(numbered(predictions, "validation"), targets):
        if not own.target.is_binary:
            continue
        if given is None:
            splits = (own.take(own.split == fit) for fit in fits)
            chosen = [best_threshold(one.probability[:, 0], one.label == 1) for one in splits]
        else:
            chosen = [given.get(own.target.name)] * len(fits)
        cuts[own.target.name] = np.array(chosen, dtype=float)
    return cuts


def _with_cut(outcomes: Outcomes, cuts: Cuts) -> tuple[Outcomes, np.ndarray]:
    """The rows whose split has a decision threshold, and the threshold of each."""
    cut = cuts[outcomes.target.name][outcomes.split]
    return outcomes.take(np.isfinite(cut)), cut[np.isfinite(cut)]


def _measure(
    outcomes: list[Outcomes], cuts: Cuts, bootstrap: Bootstrap
) -> tuple[Metrics, list[Metrics]]:
    """The metrics of all targets together, and of each."""
    each, tallies = [], []
    for own in outcomes:
        tallies.append(decisions.tally(own, decisions.decide(own), bootstrap))
        metrics = headline_metrics(own, bootstrap)
        if own.target.is_binary:
            cut_rows, cut = _with_cut(own, cuts)
            at_cut = decisions.tally(cut_rows, decisions.decide(cut_rows, cut), bootstrap)
            metrics |= calibration_metrics(own, bootstrap)
            metrics |= decisions.binary_metrics(tallies[-1])
            metrics |= decisions.binary_metrics(at_cut, "_at_threshold")
        each.append(metrics | decisions.f1_metrics(tallies[-1]))
    pooled = decisions.pooled_f1_metrics(tallies) if len(outcomes) > 1 else {}
    return mean_of(each) | pooled, each


def _intervals(metrics: Metrics, by_split: Sequence[Metrics] = ()) -> dict[str, dict[str, Any]]:
    intervals = {name: estimate.interval() for name, estimate in metrics.items()}
    if len(by_split) > 1:
        for name, interval in intervals.items():
            values = [split[name].values[0] for split in by_split if split[name].is_defined]
            interval["sd"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return intervals


def _details(outcomes: Outcomes, cuts: Cuts, bootstrap: Bootstrap) -> dict[str, Any]:
    details = {
        "classes": list(outcomes.target.classes),
        "confusion": decisions.confusion(outcomes, decisions.decide(outcomes)),
        "threshold": None,
        "confusion_at_threshold": None,
    }
    if outcomes.target.is_binary:
        rows, cut = _with_cut(outcomes, cuts)
        if len(cut):
            details["threshold"] = float(cut[np.unique(rows.split, return_index=True)[1]].mean())
            details["confusion_at_threshold"] = decisions.confusion(
                rows, decisions.decide(rows, cut)
            )
    return details | {"curves": curves(outcomes, bootstrap)}


def _within(stratum: Stratum, outcomes: list[Outcomes], bootstrap: Bootstrap) -> dict[str, Any]:
    inside = [own.take(np.isin(own.example, stratum.examples)) for own in outcomes]
    metrics = mean_of([headline_metrics(own, bootstrap) for own in inside])
    result = {"by": stratum.by, "name": stratum.name, **_counts(inside)}
    if len(inside) == 1:
        result["confusion"] = decisions.confusion(inside[0], decisions.decide(inside[0]))
    return result | {"metrics": _intervals(metrics)}


def _counts(outcomes: list[Outcomes]) -> dict[str, int]:
    """An example counts once, however many splits hold it."""
    counts = {
        "examples": len(np.unique(np.concatenate([own.example for own in outcomes]))),
        "patients": len(np.unique(np.concatenate([own.patient for own in outcomes]))),
    }
    only, *others = outcomes
    if only.target.is_binary and not others:
        counts["positives"] = len(np.unique(only.example[only.label == 1]))
        counts["positive_patients"] = only.count_patients(only.label == 1)
    return counts
