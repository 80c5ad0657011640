"""The measurements that a model is used to. Where a source lacks one, it takes it for not done."""

import polars as pl

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.standards import Standards
from ehrkit.core.vocabulary.analytes import analytes

_COMMON = 0.1
FAR = 4
"""A predictor is scarce if it is this many times rarer than in training."""
_MOST_NAMED = 12
_SAMPLE = 250
"""Patients, who are enough to tell a common test."""


def common_tests(train: Examples) -> dict[str, float]:
    """By standard code, the rounded share of patients who have each common test."""
    patient = train.table["patient"].rank("dense").to_numpy()
    patients, counts = _patients_by_test(
        train.take(patient % max(patient.max() // _SAMPLE, 1) == 0)
    )
    least = max(_COMMON * patients, MIN_PATIENTS)
    return {test: round(count / patients, 1) for test, count in counts.items() if count >= least}


def lacking_tests(examples: Examples, trained: dict[str, float]) -> list[str]:
    """A sentence on the `trained` tests that these examples lack, and one on the rare ones.

    A test counts only if so many patients should have had it that chance is no explanation.
    """
    if not trained or len(examples) < MIN_PATIENTS:
        return []
    patients, counts = _patients_by_test(examples)
    expected = {test: share * patients for test, share in trained.items()}
    scarce = [
        test
        for test in sorted(trained, key=lambda test: (-trained[test], test))
        if expected[test] >= MIN_PATIENTS and counts.get(test, 0) < expected[test] / FAR
    ]
    groups = {
        "This data lacks": [test for test in scarce if test not in counts],
        "Far rarer in this data are": [test for test in scarce if test in counts],
    }
    return [
        f"{how} {len(tests):,} of the {len(trained):,} tests that were common in training: "
        f"{_listed(tests)}."
        for how, tests in groups.items()
        if tests
    ]


def _patients_by_test(examples: Examples) -> tuple[int, dict[str, int]]:
    standards = Standards()
    standards.learn(examples)
    counts = (
        standards.measurements(examples)
        .group_by("system", "code")
        .agg(pl.col("patient").n_unique())
        .select(pl.format("{}:{}", "system", "code").alias("test"), "patient")
        .sort("test")
        .collect(engine="streaming")
    )
    return examples.table["patient"].n_unique(), dict(counts.rows())


def _listed(tests: list[str]) -> str:
    names = {f"LOINC:{code}": analyte.name for code, analyte in analytes().by_loinc.items()}
    named = [names.get(test, test.removeprefix("column:")) for test in tests[:_MOST_NAMED]]
    return "; ".join(named + [f"and {len(tests) - len(named):,} more"] * (len(tests) > len(named)))
