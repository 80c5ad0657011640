"""Records in which the label follows from one kind of sign, amid noise of every kind."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import FitContext
from ehrkit.core.targets import Target, Targets
from ehrkit.plugins.models.fusion.model import Fusion

CUTOFF = datetime(2021, 1, 1)
BINARY = Targets((Target("outcome"),))
_FILLER = ["walks", "daily", "eats", "well", "sleeps", "poorly", "mild", "cough", "knee", "pain"]


class Record:
    def __init__(self):
        self.events, self.notes = [], []

    def code(self, code, days, kind="diagnosis"):
        self.events.append((CUTOFF - timedelta(days=days), kind, code, None, None))

    def lab(self, code, days, value, unit="mg/dL"):
        self.events.append((CUTOFF - timedelta(days=days), "measurement", code, value, unit))

    def note(self, text, days):
        self.notes.append((CUTOFF - timedelta(days=days), text))


def order_within_a_day(record, positive, rng):
    day = rng.integers(1, 90)
    for hours, drug in enumerate(["a", "b"] if positive else ["b", "a"]):
        record.code(drug, day + 0.5 - hours / 24, "medication")


def recency(record, positive, rng):
    record.code("sign", rng.uniform(0, 20) if positive else rng.uniform(60, 180))


def lab_trend(record, positive, rng):
    level = rng.normal(100, 30)
    record.lab("sign", 30, level)
    record.lab("sign", 10, level + (3 if positive else -3))


def lab_extremes_in_two_units(record, positive, rng):
    value = 10 + (rng.choice([-3, 3]) if positive else 0) + rng.normal(0, 0.5)
    factor, unit = [(1, "mg/dL"), (88, "umol/L")][rng.integers(2)]
    record.lab("sign", 5, value * factor, unit)


def denial(record, positive, rng):
    denied, present = ["fever", "dyspnea"] if positive else ["dyspnea", "fever"]
    record.note(f"Denies any real new {denied}. Has some real new {present}.", 3)


def interaction(record, positive, rng):
    """Either code alone, but not both."""
    first = rng.random() < 0.5
    for code in ["a"] * first + ["b"] * (first != positive):
        record.code(code, 7)


SIGNS = [order_within_a_day, recency, lab_trend, lab_extremes_in_two_units, denial, interaction]


def planted(folder, sign, patients=400, noise=True):
    rng = np.random.default_rng(0)
    labels = rng.random(patients) < 0.4
    events, notes = [], []
    for patient, positive in enumerate(labels.tolist()):
        record = Record()
        for days in rng.uniform(0, 180, 3 * noise):
            record.code(f"c{rng.integers(30)}", days)
            record.lab(f"l{rng.integers(3)}", days, rng.normal())
            record.note(" ".join(rng.choice(_FILLER, 6)), days)
        sign(record, positive, rng)
        events += [(patient, *event) for event in record.events]
        notes += [(patient, *note) for note in record.notes]
    return examples_of(folder, events, notes, labels[:, None].astype(int))


def examples_of(folder, events, notes, labels):
    def table(rows, names):
        frame = pl.DataFrame(rows, names.split(), orient="row", infer_schema_length=None)
        return frame.with_columns(known_at="time", system=pl.lit("local"))

    return Examples.from_frames(
        pl.DataFrame({"patient": np.arange(len(labels)), "cutoff": CUTOFF}),
        events=table(events, "patient time kind code value unit"),
        notes=table(notes, "patient time text"),
        labels=labels,
        whole_record=True,
        scratch=folder,
    )


def fitted(folder, examples, targets=BINARY, **options):
    """The model, the test examples, and the remarks of the fit."""
    part = np.arange(len(examples)) % 10
    model = Fusion(**{"epochs": 2, "folds": 3, "hidden_size": 8} | options)
    model.targets = targets
    context = FitContext(0, folder / "scratch", folder / "shared")
    model.fit(examples.take(part < 6), examples.take(part == 6), context)
    return model, examples.take(part > 6), context.remarks
