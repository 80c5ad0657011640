"""The page of `ehrkit explain`: one patient's prediction, and the record behind it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ehrkit.core.base.sections import Table
from ehrkit.core.evaluation.attribution import Part, Record, parts_of, scores_without
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.reports.explanation_notes import shaded_notes
from ehrkit.core.reports.explanation_timeline import Timeline
from ehrkit.core.reports.page import render
from ehrkit.core.reports.wording import percent
from ehrkit.core.targets import AnyTarget, RegressionTarget, SurvivalTarget, Targets

if TYPE_CHECKING:
    import polars as pl

    from ehrkit.core.runs.saved import SavedRun

MOST_FINDINGS = 3
MOST_MOVERS = 10
ROUNDING_NOISE = 1e-5
"""Relative to the score. Single-precision sums differ by about this much between batches."""


class Mover(NamedTuple):
    name: str
    detail: str
    change: float
    """With this part, less without it: the log-odds of the risk, or the predicted number."""
    without: str
    """The prediction without this part."""


class Finding(NamedTuple):
    """One outcome, explained."""

    name: str
    prediction: str
    unit: str
    """Of the movers' changes."""
    movers: dict[str, list[Mover]]
    """For each kind of part that was tried, those that moved the score most."""
    contributions: list[Mover]
    """The inputs that added or took away most, by the model's own account."""


def explain(run: SavedRun, examples: Examples, source_id: str) -> str:
    """The page for a single example. Unlike a report, it holds a patient's record."""
    score = partial(checked_scores, run.model)
    record = Record.of(examples)
    timeline = Timeline(record)
    parts = parts_of(record, run.model.reads, "demographics" in (run.record.inputs or ()))
    # The variants are patient data, so they go where the snapshot is: beside the store.
    without = scores_without(parts, record, score, examples.snapshot.folder)
    targets, raw = run.targets, np.vstack([score(examples), *without])
    calibrated = run.calibration.apply(raw)
    columns = targets.items[0].prediction_columns(raw, calibrated)
    scores, predicted = (
        columns[name].reshape(len(raw), -1) for name in ("score", targets.predicted)
    )
    findings, added = [], run.model.contributions(examples)
    for name, column, target in _likeliest(targets, predicted[0]):
        shown = [_written(target, value) for value in predicted[:, column]]
        unit, values = _on_scale(target, predicted[:, column])
        movers = _movers(parts, scores[:, column], values, shown, timeline)
        findings.append(Finding(name, shown[0], unit, movers, _largest(added, column)))
    single, cohort = predicted.shape[1] == 1, run.record.cohort
    groups, unshaded = shaded_notes(run.model.attend(examples), record.notes)
    return render(
        "explanation.html",
        title=f"Patient {source_id}",
        synthetic=run.record.synthetic,
        run=run.record,
        person=timeline.person,
        noun="prediction" if targets.kind == "regression" else "risk",
        usual=_usual(targets.items[0], cohort) if single else None,
        horizon=getattr(targets.items[0], "horizon", None),
        risks=_table(targets, calibrated[0]),
        single=single,
        findings=findings,
        untried=_untried(parts, record),
        timeline=timeline,
        groups=groups,
        unshaded=unshaded,
    )


def _written(target: AnyTarget, value: float) -> str:
    if isinstance(target, RegressionTarget):
        return f"{float(f'{value:.3g}'):,.10g} {target.unit}".strip()
    return percent(value)


def _on_scale(target: AnyTarget, predicted: np.ndarray) -> tuple[str, np.ndarray]:
    """A unit for effects, and the predictions in it. A raw score may have no unit at all."""
    if isinstance(target, RegressionTarget):
        return target.unit or "the outcome's unit", predicted
    risks = predicted.astype(float).clip(1e-12, 1 - 1e-12)
    return "log-odds", np.log(risks / (1 - risks))


def _usual(target: AnyTarget, cohort: dict[str, Any]) -> str | None:
    """The cohort's risk or mean label, if the run holds it."""
    usual = (cohort.get("label") or {}).get("mean", cohort.get("prevalence"))
    if usual is None and cohort.get("positives"):  # Format 1 has no prevalence.
        usual = cohort["positives"] / cohort["examples"]
    return None if usual is None else _written(target, usual)


def _likeliest(targets: Targets, risks: np.ndarray) -> list[tuple[str, int, AnyTarget]]:
    """Names, columns and targets. Of several targets, only the positive class is a finding."""
    outcomes = [(target, name) for target in targets for name in target.outcome_names]
    named = [
        (target.name if name in ("1", "value") else f"{target.name}: {name}", column, target)
        for column, (target, name) in enumerate(outcomes)
        if len(targets) == 1 or name == target.outcome_names[-1]
    ]
    return sorted(named, key=lambda each: -risks[each[1]])[:MOST_FINDINGS]


def _movers(
    parts: list[Part], scores: np.ndarray, values: np.ndarray, shown: list[str], timeline: Timeline
) -> dict[str, list[Mover]]:
    """The three sequences have the whole record's first, then those without each part."""
    changes, moved = values[0] - values[1:], np.abs(scores[0] - scores[1:])
    noise = ROUNDING_NOISE * np.abs(scores).max()
    movers: dict[str, list[Mover]] = {part.kind: [] for part in parts}
    for index in np.lexsort((-moved, -np.abs(changes))):
        found = movers[parts[index].kind]
        if moved[index] > noise and len(found) < MOST_MOVERS:
            found.append(Mover(*timeline.describe(parts[index]), changes[index], shown[1 + index]))
    return movers


def _largest(contributions: pl.DataFrame | None, outcome: int) -> list[Mover]:
    if contributions is None:
        return []
    own = contributions.filter(outcome=outcome).select("name", "description", "contribution")
    largest = own.sort(own["contribution"].abs(), descending=True, maintain_order=True)
    return [
        Mover(name, description or "", change, "")
        for name, description, change in largest.head(2 * MOST_MOVERS).rows()
    ]


def _untried(parts: list[Part], record: Record) -> list[str]:
    sentences = []
    totals = {"code": record.events.select("system", "code").unique().height}
    for kind, total in (totals | {"note": record.notes.height}).items():
        tried = sum(part.kind == kind for part in parts)
        if 0 < tried < total:
            sentences.append(
                f"The record is long, so {tried:,} of its {total:,} {kind}s were tried."
            )
    return sentences


def _table(targets: Targets, risks: np.ndarray) -> Table | None:
    """All that is predicted of the patient, where that is more than one number."""
    if len(risks) == 1:
        return None
    if isinstance(first := targets.items[0], SurvivalTarget):
        days, risks = first.times[3::4], risks[3::4]
        columns = [f"By day {day:,.{0 if days[0] >= 10 else 2}f}" for day in days]
        return Table(columns=["", *columns], rows=[["Risk", *map(percent, risks)]])
    if isinstance(first, RegressionTarget):
        pairs = zip(targets, risks, strict=True)
        return Table(
            columns=["Target", "Prediction"],
            rows=[[one.name, _written(one, value)] for one, value in pairs],
        )
    each = [
        dict(zip(target.score_names, map(percent, risks[columns]), strict=True))
        for target, columns in zip(targets, targets.columns, strict=True)
    ]
    classes = list(dict.fromkeys(name for own in each for name in own))
    return Table(
        columns=["Target", *("Risk" if name == "1" else f"Risk of {name}" for name in classes)],
        rows=[
            [target.name, *(own.get(name, "") for name in classes)]
            for target, own in zip(targets, each, strict=True)
        ],
    )
