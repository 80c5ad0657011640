"""The page of `ehrkit explain`: one patient's risk, and the record behind it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ehrkit.core.base.sections import Table
from ehrkit.core.evaluation.attribution import Part, Record, parts_of, scores_without
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.scoring import checked_scores
from ehrkit.core.reports.explanation_notes import shaded_notes
from ehrkit.core.reports.explanation_timeline import Timeline
from ehrkit.core.reports.page import render
from ehrkit.core.reports.wording import percent
from ehrkit.core.targets import Targets

if TYPE_CHECKING:
    from ehrkit.core.runs.saved import SavedRun

MOST_FINDINGS = 3
MOST_MOVERS = 10
ROUNDING_NOISE = 1e-5
"""Relative to the score. Single-precision sums differ by about this much between batches."""


class Mover(NamedTuple):
    name: str
    detail: str
    change: float
    """The score with this part, less the score without it."""
    risk_without: float


class Finding(NamedTuple):
    """One score column, explained."""

    name: str
    risk: float
    movers: dict[str, list[Mover]]
    """For each kind of part that was tried, those that moved the score most."""


def explain(run: SavedRun, examples: Examples, source_id: str) -> str:
    """The page for a single example. Unlike a report, it holds a patient's record."""
    score = partial(checked_scores, run.model)
    record = Record.of(examples)
    timeline = Timeline(record)
    parts = parts_of(record, run.model.reads)
    # The variants are patient data, so they go where the snapshot is: beside the store.
    without = scores_without(parts, record, score, examples.snapshot.folder)
    scores = np.vstack([score(examples), *without])
    risks = run.calibration.apply(scores)
    findings = [
        Finding(
            name, risks[0, column], _movers(parts, scores[:, column], risks[:, column], timeline)
        )
        for name, column in _likeliest(run.targets, risks[0])
    ]
    binary = run.targets.kind == "binary"
    return render(
        "explanation.html",
        title=f"Patient {source_id}",
        synthetic=run.record.synthetic,
        run=run.record,
        person=record.person.row(0, named=True),
        binary=binary,
        risks=None if binary else _risk_table(run.targets, risks[0]),
        findings=findings,
        untried=_untried(parts, record),
        timeline=timeline,
        groups=shaded_notes(run.model.attend(examples), record.notes),
    )


def _likeliest(targets: Targets, risks: np.ndarray) -> list[tuple[str, int]]:
    """Names and score columns. Of several targets, only the last, positive class is a finding."""
    named = [
        (f"{target.name}: {name}".removesuffix(": 1"), column)
        for target, columns in zip(targets, targets.columns, strict=True)
        for column, name in enumerate(target.score_names, columns.start)
        if len(targets) == 1 or column == columns.stop - 1
    ]
    return sorted(named, key=lambda pair: -risks[pair[1]])[:MOST_FINDINGS]


def _movers(
    parts: list[Part], scores: np.ndarray, risks: np.ndarray, timeline: Timeline
) -> dict[str, list[Mover]]:
    """`scores` and `risks` are the whole record's, followed by those without each part."""
    changes = scores[0] - scores[1:]
    noise = ROUNDING_NOISE * np.abs(scores).max()
    movers: dict[str, list[Mover]] = {part.kind: [] for part in parts}
    for index in np.argsort(-np.abs(changes), kind="stable"):
        found = movers[parts[index].kind]
        if abs(changes[index]) > noise and len(found) < MOST_MOVERS:
            found.append(Mover(*timeline.describe(parts[index]), changes[index], risks[1 + index]))
    return movers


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


def _risk_table(targets: Targets, risks: np.ndarray) -> Table:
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
