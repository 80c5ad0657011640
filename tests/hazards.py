"""Invented patients whose hazards are known, and so their true cumulative incidence.

The event's hazard rises with time, and death competes with it. Three codes raise one or both.
"""

from datetime import datetime

import numpy as np
import polars as pl
from scipy.integrate import cumulative_trapezoid

RECORDED, CUTOFF = datetime(2014, 12, 1), datetime(2015, 1, 1)
CODES = ("I10", "E119", "N189", "J45", "M545")
_LOG_RATIOS = np.array([[0.9, 0.6, 0.0, 0.0, 0.0], [0.0, 0.5, 1.2, 0.0, 0.0]])
_SCALES, _SHAPES = np.array([1500.0, 2500.0]), np.array([1.4, 0.9])
"""Of the Weibull times to the event and to death."""


def log_ratios(codes):
    return codes @ _LOG_RATIOS.T


def followed(patients, seed=0):
    """Which codes each patient has, and their days and cause. Follow-up is lost at random."""
    random = np.random.default_rng(seed)
    codes = random.random((patients, len(CODES))) < 0.35
    waits = random.standard_exponential((patients, 2)) / np.exp(log_ratios(codes))
    ends = np.column_stack([random.uniform(0, 2500, patients), _SCALES * waits ** (1 / _SHAPES)])
    return codes, np.column_stack([ends.min(axis=1), ends.argmin(axis=1)])


def true_risks(codes, days):
    """Of shape (patients, days), by integrating the event's hazard over those still free."""
    kinds, kind = np.unique(codes, axis=0, return_inverse=True)
    grid = np.linspace(0, max(days), 4000)
    hazards = np.exp(log_ratios(kinds))[:, None] * (grid[:, None] / _SCALES) ** _SHAPES
    risks = cumulative_trapezoid(np.exp(-hazards.sum(axis=2)), hazards[..., 0], initial=0)
    return np.array([np.interp(days, grid, each) for each in risks])[kind]


def extract(patients, seed=0, prefix="p"):
    """The tables for `ingest table`, the rows for `custom`, and each patient's codes."""
    codes, labels = followed(patients, seed)
    ids = pl.Series([f"{prefix}{number:06}" for number in range(patients)])
    having, code = np.nonzero(np.column_stack([codes, np.ones(patients)]))
    events = pl.DataFrame({"patient_id": ids[having], "code": np.array([*CODES, "Z0000"])[code]})
    tables = {
        "patients": pl.DataFrame({"patient_id": ids, "sex": "F", "birth_date": "1950-01-01"}),
        "events": events.with_columns(system=pl.lit("ICD10CM"), time=RECORDED),
    }
    rows = pl.DataFrame(
        {
            "source_id": ids,
            "cutoff": CUTOFF,
            "label": labels[:, 1] == 1,
            "duration": labels[:, 0],
            "competing": labels[:, 1] == 2,
        }
    )
    return tables, rows, codes
