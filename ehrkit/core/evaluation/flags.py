"""Reasons to distrust a result, in sentences for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ehrkit.core.evaluation.outcomes import Scored

SUSPICIOUS_AUROC = 0.95
ENOUGH_EVENTS = 100
NOTABLE_SHARE = 0.01


def flags(
    scored: Scored, metrics: Mapping[str, Any], split: str, censoring: Mapping[str, Any] | None
) -> list[str]:
    found = [
        _scored_on_validation(split),
        _score(metrics["auroc"]) if "auroc" in metrics else "",
        _few_events(scored, split),
        _unranked_splits(scored),
        _uncalibrated(scored),
        _seldom_followed(censoring) if censoring else "",
    ]
    return [sentence for sentence in found if sentence]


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


def _score(auroc: Mapping[str, float | None]) -> str:
    value, low, high = auroc["value"], auroc["low"], auroc["high"]
    if value is None or low is None or high is None:
        return "AUROC and AUPRC are undefined: no split was scored on both outcomes."
    if value >= SUSPICIOUS_AUROC:
        return (
            f"An AUROC of {value:.3f} may be too good to be true. Check whether the inputs "
            "already record the outcome, or something that is done only because of it."
        )
    if high < 0.5:
        return "The model ranks patients worse than chance would."
    if low <= 0.5:
        return "The interval of the AUROC includes 0.5: the model is not shown to beat chance."
    return ""


def _few_events(scored: Scored, split: str) -> str:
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
            "Scores and calibration are imprecise, so read the intervals, not the values."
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
        for rows in outcomes.by_split()
    ]
    if 1 not in kinds or max(kinds) == 1:
        return ""
    what = "splits" if len(scored) == 1 else "pairs of target and split"
    return (
        f"AUROC and AUPRC leave out {kinds.count(1)} of {len(kinds)} {what}, "
        "in which only one outcome occurs."
    )
