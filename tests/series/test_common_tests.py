"""Which of the tests that a model is used to another source lacks."""

from datetime import timedelta

import polars as pl

from ehrkit import Examples
from ehrkit.core.experiments.common_tests import common_tests, lacking_tests
from tests.series.stays import START


def measured(patients, *tests):
    """Each test is a system, a code, a unit, a value, and how many patients have it."""
    rows = [(patient, *test) for *test, count in tests for patient in range(count)]
    events = pl.DataFrame(rows, ["patient", "system", "code", "unit", "value"], orient="row")
    people = pl.DataFrame({"patient": range(patients)})
    return Examples.from_frames(
        people.with_columns(cutoff=START + timedelta(days=1)),
        events=events.with_columns(time=START, known_at=START, kind=pl.lit("measurement")),
    )


def test_tests_are_compared_under_their_standard_codes():
    trained = common_tests(
        measured(
            100,
            ("LOINC", "2160-0", "mg/dL", 1.0, 100),
            ("LOINC", "2951-2", "mmol/L", 140.0, 80),
            ("ward", "frailty", "", 3.0, 50),
            ("ward", "rare", "", 3.0, 10),
        )
    )
    assert trained == {"LOINC:2160-0": 1.0, "LOINC:2951-2": 0.8, "ward:frailty": 0.5}
    theirs = ("lab", "Creatinine", "umol/L", 90.0, 60), ("LOINC", "2951-2", "mmol/L", 140.0, 5)
    missing, rare = lacking_tests(measured(60, *theirs), trained)
    assert missing.endswith(" 3 tests that were common in training: ward:frailty.")
    assert rare.startswith("Far rarer") and rare.endswith(": Sodium.")
    # A handful of patients may lack any test by chance.
    assert lacking_tests(measured(5, theirs[1]), trained) == []
