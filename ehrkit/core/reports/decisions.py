"""Confusion matrices, and the rates from which their cells could be worked out again."""

from typing import Any, NamedTuple

import numpy as np

from ehrkit.core.base.sections import Confusions, Rows, Table
from ehrkit.core.base.suppression import WITHHELD, WITHHELD_MEANS
from ehrkit.core.reports.material import Material, patients_by
from ehrkit.core.reports.screen import without_rows
from ehrkit.core.reports.wording import metric_name, percent, with_interval
from ehrkit.core.statistics.outcomes import Outcomes

_RATES = ("sensitivity", "specificity", "precision")
SHARES_RIGHT = ("accuracy", "micro_f1", "pooled_micro_f1")
_RANKING = ("auroc", "auprc", "brier", "calibration")


class Verdict(NamedTuple):
    """What is withheld of one target's decisions."""

    rows: list[bool]
    """Of the matrix at 50%, or of the likeliest class."""
    at_threshold: bool
    share_right: bool

    def withholds(self, metric: str) -> bool:
        if metric.startswith(_RANKING):
            return False
        if metric.endswith("_at_threshold"):
            return self.at_threshold
        # Any two of a yes-or-no target's rates would give its four cells.
        return (
            any(self.rows) if len(self.rows) == 2 else self.share_right and metric in SHARES_RIGHT
        )


def verdicts(material: Material, totals_hidden: bool) -> dict[str, Verdict]:
    """By target; and under "", for the scores of all targets together."""
    screen, found, cells = material.screen, {}, {}
    for target in material.record.targets:
        if "confusion" in material.metrics["details"][target.name]:
            found[target.name] = Verdict([not screen.exact] * len(target.stratum_names), True, True)
    for target, rows in material.scored if not totals_hidden else ():
        if target.name not in found:
            continue
        details = material.metrics["details"][target.name]
        if target.kind == "binary":
            cells[target.name], found[target.name] = _binary(material, rows, details)
            continue
        matrix = _patients(rows, rows.score.argmax(axis=1), details["confusion"])
        hidden = screen.rows(matrix, uncounted_classes(material, rows, len(matrix)))
        right = matrix.diagonal()[hidden].sum()
        share_right = screen.small([right, matrix[hidden].sum() - right])
        found[target.name] = Verdict(hidden, True, share_right)
    if len(material.targets) == 1 or not found:
        return found | dict(zip([""], found.values(), strict=False))
    if material.kind != "multi-label" or not cells:
        overall = Verdict([], True, any(each.share_right for each in found.values()))
        return found | {
            "": overall._replace(rows=[not cells] * 2) if not material.scored else overall
        }
    # A mean over the labels would give away one whose scores alone were withheld.
    table = np.array([matrix.ravel() for matrix in cells.values()])
    hidden = screen.rows(table, [any(found[name].rows) for name in cells], overlapping=True)
    found |= {name: found[name]._replace(rows=[hide] * 2) for name, hide in zip(cells, hidden)}  # noqa: B905
    return found | {"": Verdict([screen.small(table.sum(axis=0))] * 2, True, False)}


def uncounted_classes(material: Material, rows: Outcomes, classes: int) -> list[bool]:
    """Those whose scored patients neither a matrix nor a curve may count."""
    patients = patients_by(rows.label, rows.patient, classes)
    return material.screen.rows(patients, overlapping=patients.sum() > rows.count_patients())


def thresholds_shown(material: Material, target: Any, verdict: Verdict) -> list[float]:
    """The risks at which a table cuts this binary target's patients."""
    chosen = material.metrics["details"][target.name]["threshold"]
    return [chosen] * (not verdict.at_threshold) + [0.5] * (not any(verdict.rows))


def decision_exhibits(material: Material, target: Any, verdict: Verdict) -> dict[str, Any]:
    details, scores = material.metrics["details"][target.name], material.scores_of(target)
    notes = []
    if len(material.metrics["splits"]) > 1:
        notes.append("Examples, summed over the splits.")
        notes += ["The threshold is their mean."] * (details["threshold"] is not None)
    if material.metrics.get("censoring"):
        notes.append("The counts are weighted, so they include the examples lost to follow-up.")
    rules = {"": "Risk of 50% or more" if target.is_binary else "Likeliest class"}
    hidden = {"": verdict.rows, "_at_threshold": [verdict.at_threshold] * 2}
    if details["threshold"] is not None:
        rules["_at_threshold"] = (
            f"Risk of {percent(details['threshold'])} or more, chosen on validation"
        )
    matrices = {
        title: without_rows(details[f"confusion{suffix}"], hidden[suffix])
        for suffix, title in rules.items()
        if not all(hidden[suffix])
    }
    names = ["no", "yes"] if target.classes == ("0", "1") else target.classes
    footnote = WITHHELD_MEANS if any(any(hidden[suffix]) for suffix in rules) else ""
    exhibits: dict[str, Any] = {}
    if matrices:
        caption = " ".join([*notes, "" if target.is_binary else footnote]).strip()
        classes = list(map(material.screen.name, names))
        exhibits["confusion"] = Confusions(classes=classes, matrices=matrices, caption=caption)
    if target.is_binary:
        rows: Rows = [
            [title, *(score_cell(scores, rate + suffix, verdict) for rate in _RATES)]
            for suffix, title in rules.items()
        ]
        columns = ["Predict yes at", *map(metric_name, _RATES)]
        exhibits["decisions"] = Table(columns=columns, rows=rows, caption=footnote)
    return exhibits


def score_cell(scores: Any, metric: str, verdict: Verdict | None) -> str:
    if metric not in scores:
        return ""
    return WITHHELD if verdict and verdict.withholds(metric) else with_interval(scores[metric])


def _binary(material: Material, rows: Outcomes, details: Any) -> tuple[np.ndarray, Verdict]:
    risk, threshold, small = rows.probability[:, 0], details["threshold"], material.screen.small
    at_half = _patients(rows, risk >= 0.5, details["confusion"])
    hide_half, hide_chosen = small(at_half), True
    if threshold is not None:
        hide_chosen = small(_patients(rows, risk >= threshold, details["confusion_at_threshold"]))
        between = (risk >= 0.5) != (risk >= threshold)
        apart = patients_by(rows.label[between], rows.patient[between], 2)
        gaps = np.abs(np.subtract(details["confusion"], details["confusion_at_threshold"]))
        hide_half |= not hide_chosen and (small(apart) or small(gaps))
    return at_half, Verdict([hide_half] * 2, hide_chosen, hide_half)


def _patients(rows: Outcomes, decided: np.ndarray, counts: list[list[int]]) -> np.ndarray:
    """Behind each cell of a confusion matrix. Its own count, where each split cut elsewhere."""
    size, stated = len(counts), np.array(counts)
    patients = patients_by(rows.label * size + decided, rows.patient, size**2).reshape(size, size)
    return np.where(stated > 0, np.minimum(stated, patients.clip(1)), 0)
