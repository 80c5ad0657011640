"""Invented patients whose outcomes are plain from their codes, drugs, results and notes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.targets import RegressionTarget, SurvivalTarget, Target, TargetKind, Targets

_CUTOFF = datetime(2020, 7, 1, 12)


class _Sign(NamedTuple):
    diagnosis: str
    procedure: str
    drug: str
    raised: str
    """The LOINC code of a result that is high."""
    sentence: str


_SIGNS = {
    ("gout", "1"): _Sign("2749", "8191", "allopurinol", "3084-1", "Gout flare"),
    ("asthma", "1"): _Sign("49390", "9394", "montelukast", "711-2", "Asthma attack"),
    ("smoking", "former"): _Sign("V1582", "8741", "ipratropium", "2039-6", "Former smoker"),
    ("smoking", "current"): _Sign("3051", "9449", "varenicline", "10366-3", "Smokes cigarettes"),
}
_GOUT, _ASTHMA = Target("gout"), Target("asthma")
_SMOKING = Target("smoking", ("never", "former", "current"))
_OUTCOMES = (_GOUT, _ASTHMA, _SMOKING)
_LABELLED_AT_RANDOM = 0.1
TARGETS: dict[TargetKind, Targets] = {
    "binary": Targets((_GOUT,)),
    "multi-label": Targets((_GOUT, _ASTHMA)),
    "multi-class": Targets((_SMOKING, _GOUT)),
    "regression": Targets((RegressionTarget("urate", "umol/L"),)),
    "survival": Targets((SurvivalTarget("flare", horizon=365, competing=True),)),
}
"""Both the number and the time follow from gout."""
_OTHER_DIAGNOSES = ("4019", "25000", "53081", "2724", "5990", "7242")
_OTHER_SENTENCES = ("Sleeps well", "Walks daily", "Mild headache", "Rash is better", "Eats little")


@dataclass(frozen=True)
class Planted:
    """The tables of `Examples.from_frames`, with an example for each patient."""

    examples: pl.DataFrame
    """With a column of class indices for each target."""
    visits: pl.DataFrame
    events: pl.DataFrame
    notes: pl.DataFrame

    @classmethod
    def draw(cls, patients: int, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for number in range(patients):
            for table, row in _patient(number, rng):
                rows[table].append({"patient": number, **row})
        return cls(**{name: pl.DataFrame(rows[name], infer_schema_length=None) for name in rows})

    def only(self, patients: Sequence[int]) -> Self:
        kept = pl.col("patient").is_in(patients)
        return replace(self, **{name: table.filter(kept) for name, table in vars(self).items()})

    def without_history(self, chosen: pl.Expr) -> Self:
        tables = {name: vars(self)[name].remove(chosen) for name in ("visits", "events", "notes")}
        return replace(self, **tables)

    def with_future(self, other: Self) -> Self:
        """Each patient also gets a second example, a year on, and the other's record before it.

        Its events and notes keep their times: they are only written down after the first cutoff.
        """
        later = pl.col("^(known_at|start_time|end_time|cutoff)$") + timedelta(days=365)
        added = vars(other) | {"examples": self.examples}
        tables = {
            name: pl.concat([table, added[name].with_columns(later)])
            for name, table in vars(self).items()
        }
        return replace(self, **tables)

    def as_examples(self, scratch: Path, targets: Targets, whole_record: bool) -> Examples:
        return Examples.from_frames(
            **vars(self), labels=self.labels(targets), whole_record=whole_record, scratch=scratch
        )

    def labels(self, targets: Targets) -> np.ndarray:
        gout, asthma = self.examples.select("gout", "asthma").to_numpy().T
        rng = np.random.default_rng(0)
        if targets.kind == "regression":
            return rng.normal(300 + 200 * gout, 40)[:, None]
        if targets.kind == "survival":
            means = [np.full(len(gout), 1500), 1500 / 20**gout, 3000 / 5**asthma]
            # Of being censored, the event and death, in the order of their codes as causes.
            days = np.ceil(rng.exponential(means))
            ended = days.min(axis=0)
            return np.column_stack([ended.clip(max=365), days.argmin(axis=0) * (ended <= 365)])
        return self.examples.select(target.name for target in targets).to_numpy(writable=True)

    def write_tables(self, folder: Path) -> None:
        """As files for the `table` adapter, with every target in the label set `planted`."""
        labels = self.examples.select(
            "patient",
            *(pl.col(one.name).replace_strict(dict(enumerate(one.classes))) for one in _OUTCOMES),
        ).unpivot(index="patient", variable_name="name")
        tables = {
            "patients": self.examples.select("patient", "sex", "birth_date"),
            "visits": self.visits,
            "events": self.events,
            "notes": self.notes,
            "labels": labels.with_columns(label_set=pl.lit("planted")),
        }
        for name, table in tables.items():
            table.rename({"patient": "patient_id"}).write_csv(folder / f"{name}.csv")


def _patient(number: int, rng: np.random.Generator) -> list[tuple[str, dict[str, Any]]]:
    labels = _draw_labels(rng)
    classes = [(target.name, target.classes[labels[target.name]]) for target in _OUTCOMES]
    signs = [_SIGNS[shown] for shown in classes if shown in _SIGNS]
    # Gout also comes with age and with more visits, for models that read no particular code.
    age, visits = rng.integers(30, 60) + 22 * labels["gout"], rng.integers(1, 4) + labels["gout"]
    person = {"sex": "FM"[number % 2], "birth_date": datetime(_CUTOFF.year - age, 1, 1)}
    # Were the labels never wrong, no loss would level off and no training would stop early.
    if rng.random() < _LABELLED_AT_RANDOM:
        labels = _draw_labels(rng)
    rows = [("examples", {"cutoff": _CUTOFF, **person, **labels})]
    for days_before in rng.choice(np.arange(1, 150), visits, replace=False).tolist():
        rows += _visit(_CUTOFF - timedelta(days=days_before), signs, rng)
    return rows


def _draw_labels(rng: np.random.Generator) -> dict[str, int]:
    return {target.name: int(rng.integers(len(target.classes))) for target in _OUTCOMES}


def _visit(
    start: datetime, signs: list[_Sign], rng: np.random.Generator
) -> list[tuple[str, dict[str, Any]]]:
    end = start + timedelta(hours=2)
    times = {"time": start, "known_at": end}
    events: list[tuple] = [("diagnosis", "ICD9CM", str(rng.choice(_OTHER_DIAGNOSES)))]
    for sign in _SIGNS.values():
        level = round(rng.normal(9 if sign in signs else 5), 1)
        events.append(("measurement", "LOINC", sign.raised, level, "mg/dL"))
    for sign in signs:
        events.append(("diagnosis", "ICD9CM", sign.diagnosis))
        events.append(("procedure", "ICD9Proc", sign.procedure))
        events.append(("medication", "drug", sign.drug))
    sentences = [*rng.choice(_OTHER_SENTENCES, 2), *(sign.sentence for sign in signs)]
    text = " ".join(f"{sentence}." for sentence in rng.permutation(sentences))
    columns = ("kind", "system", "code", "value", "unit")
    return [
        ("visits", {"start_time": start, "end_time": end, "kind": "outpatient"}),
        ("notes", times | {"category": "physician", "text": text}),
        *(("events", times | dict(zip(columns, event, strict=False))) for event in events),
    ]
