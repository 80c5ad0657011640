"""Hand-made and random examples for the tests of features and baselines."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import FitContext

CUTOFF = datetime(2020, 6, 1, 23, 59)


def when(days_before):
    return None if days_before is None else CUTOFF - timedelta(days=days_before)


def event(example, days_before, kind, system, code, value=None, unit=None):
    time = when(days_before)
    fields = {"kind": kind, "system": system, "code": code, "value": value, "unit": unit}
    return {"patient": example, "time": time, "known_at": time, **fields}


def diagnosis(example, days_before, code, system="ICD9CM"):
    return event(example, days_before, "diagnosis", system, code)


def lab(example, value, unit="mg/dL", days_before=1, code="2345-7"):
    return event(example, days_before, "measurement", "LOINC", code, value, unit)


def examples_of(folder, count, events=(), notes=(), codes=(), labels=None, **columns):
    """Whole records. `notes` are (patient, days before, text); `codes`, (system, code, words)."""
    dated = [
        {"patient": patient, "time": when(days), "known_at": when(days), "text": text}
        for patient, days, text in notes
    ]
    return Examples.from_frames(
        pl.DataFrame({"patient": np.arange(count), "cutoff": [CUTOFF] * count, **columns}),
        events=pl.DataFrame(list(events), infer_schema_length=None),
        notes=pl.DataFrame(dated),
        codes=pl.DataFrame(list(codes), ["system", "code", "description"], orient="row"),
        labels=None if labels is None else np.reshape(labels, (count, -1)),
        whole_record=True,
        scratch=folder,
    )


def context_in(folder, seed=0):
    (folder / "scratch").mkdir(parents=True)
    return FitContext(seed, folder / "scratch", folder / "shared")
