"""Reasons to distrust a result, in sentences for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ehrkit.core.evaluation.outcomes import Scored

SUSPICIOUS_SCORE = 0.95
ENOUGH_EVENTS = 100
NOTABLE_SHARE = 0.01
NOTABLE_RATIO = 1.5
"""Miscalibration is flagged from this factor on, if its interval also excludes the ideal."""

# Each ranking metric's article, its name, and what a model without any input scores.
_RANKING = {"auroc": ("An", "AUROC", 0.5), "c_index": ("A", "C-index", 0.5), "r2": ("An", "R²", 0)}
_IMPRECISE = "Scores and calibration are imprecise, so read the intervals, not the values."


def flags(
    scored: Scored, metrics: Mapping[str, Any], split: str, censoring: Mapping[str, Any] | None
) -> list[str]:
    found = [
        _scored_on_validation(split),
        _score(scored[0][0].ranking_metric, metrics),
        _miscalibrated(scored, metrics),
        _few_events(scored, split),
        _unranked_splits(scored),
        _uncalibrated(scored),
        _seldom_followed(censoring) if censoring else "",
    ]
    return [sentence for sentence in found if sentence]


def _miscalibrated(scored: Scored, metrics: Mapping[str, Any]) -> str:
    (target, rows), *others = scored
    if others or target.kind not in ("binary", "survival"):
        return ""

    def side(name: str, ideal: float, least: float, most: float) -> int:
        """1 or -1 if the metric is notably, and beyond chance, above or below the ideal."""
        value, low, high = (metrics.get(name, {}).get(key) for key in ("value", "low", "high"))
        if value is None or low is None or high is None:
            return 0
        return int(value > most and low > ideal) - int(value < least and high < ideal)

    ratios, shift = (1, 1 / NOTABLE_RATIO, NOTABLE_RATIO), np.log(NOTABLE_RATIO)
    faults = []
    if level := side("calibration_intercept", 0, -shift, shift) or side(
        "observed_to_expected", *ratios
    ):
        faults.append(f"are too {'low' if level > 0 else 'high'} on average")
    if spread := side("calibration_slope", *ratios):
        faults.append(f"vary too {'little' if spread > 0 else 'much'} between patients")
    # A model that does not beat chance has a flag of its own.
    if target.kind == "binary" and (metrics["auroc"]["low"] or 0) > 0.5:
        prevalence = np.average(rows.truth[:, 0], weights=rows.weight)
        if metrics["brier"]["value"] > prevalence * (1 - prevalence):
            faults.append("have a worse Brier score than one constant risk for everybody")
    if not faults:
        return ""
    return (
        f"Poor calibration: the risks {'; they '.join(faults)}. Do not take them at face value for "
        "patients like these, however well the model ranks them."
    )


def _seldom_followed(censoring: Mapping[str, Any]) -> str:
    if censoring["capped_share"] < NOTABLE_SHARE:
        return ""
    return (
        f"For {censoring['capped_share']:.0%} of the examples, fewer than 1 in {censoring['cap']} "
        "like them is followed to the window's end. The risks and scores say little about such "
        "patients. A shorter window would include them."
    )


def _uncalibrated(scored: Scored) -> str:
    names = [
        target.name
        for target, outcomes in scored
        if target.kind == "binary" and np.isnan(outcomes.threshold).any()
    ]
    if not names:
        return ""
    return (
        f"The validation patients could not calibrate {', '.join(names)}: they lack an outcome "
        "or all score alike. Its risks are rough, and it has no chosen threshold."
    )


def _scored_on_validation(split: str) -> str:
    if split == "test":
        return ""
    return (
        "This run has no test patients. Its scores come from the validation patients, who also "
        "guided early stopping and calibration, so they are optimistic."
    )


def _score(metric: str, metrics: Mapping[str, Any]) -> str:
    if metric not in _RANKING:
        return ""
    article, name, chance = _RANKING[metric]
    value, low, high = (metrics[metric][key] for key in ("value", "low", "high"))
    if value is None:
        return f"The {name} is undefined: no split was scored on patients whose outcomes differ."
    if value >= SUSPICIOUS_SCORE:
        return (
            f"{article} {name} of {value:.3f} may be too good to be true. Check whether the inputs "
            "already record the outcome, or something that is done only because of it."
        )
    if high is not None and high < chance:
        return "The model does worse than one without any input would."
    if low is None or low <= chance:
        return (
            f"The interval of the {name} includes {chance}: the model is not shown to beat chance."
        )
    return ""


def _few_events(scored: Scored, split: str) -> str:
    first, rows = scored[0]
    if first.kind in ("regression", "survival"):
        timed = first.kind == "survival"
        if (
            rows.count_patients(first.positive(rows.label) if timed else slice(None))
            >= ENOUGH_EVENTS
        ):
            return ""
        what, held = ("events", "the event") if timed else ("patients", "a label")
        return (
            f"Too few {what}: fewer than {ENOUGH_EVENTS} {split} patients have {held}. "
            + _IMPRECISE
        )
    patients = [
        [
            rows.count_patients(target.strata(rows.label) == n)
            for n in range(len(target.stratum_names))
        ]
        for target, rows in scored
    ]
    if [target.kind for target, _ in scored] == ["binary"]:
        without, having = patients[0]
        if min(without, having) >= ENOUGH_EVENTS:
            return ""
        what, verb = ("events", "have") if having <= without else ("non-events", "lack")
        return (
            f"Too few {what}: fewer than {ENOUGH_EVENTS} {split} patients {verb} the outcome. "
            + _IMPRECISE
        )
    thin = sum(min(counts) < ENOUGH_EVENTS for counts in patients)
    if not thin:
        return ""
    where = f"in {thin} of {len(scored)} targets, " if len(scored) > 1 else ""
    return (
        f"Too few events: {where}a class has fewer than "
        f"{ENOUGH_EVENTS} {split} patients. One patient can move a macro average a long way."
    )


def _unranked_splits(scored: Scored) -> str:
    kinds = [
        len(np.unique(target.strata(rows.label)))
        for target, outcomes in scored
        if target.ranking_metric == "auroc"
        for rows in outcomes.by_split()
    ]
    if 1 not in kinds or max(kinds) == 1:
        return ""
    what = "splits" if len(scored) == 1 else "pairs of target and split"
    return (
        f"AUROC and AUPRC leave out {kinds.count(1)} of {len(kinds)} {what}, "
        "in which only one outcome occurs."
    )
