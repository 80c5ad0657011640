"""The counts in the studies' tables and figures, from invented cohorts and predictions."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import confusion_matrix

from ehrkit.plugins.studies.han.mortality import _shown_horizons
from ehrkit.plugins.studies.hcet import cohort_tables, design, figures
from tests.evaluation.frames import cohort_of, simulated


def cohort(**sizes):
    """A letter for each group that these patients are in, and their cases and controls."""
    rows = [
        (list(groups), label)
        for groups, counts in sizes.items()
        for label, count in zip((1, 0), counts, strict=True)
        for _ in range(count)
    ]
    table = pl.DataFrame(rows, schema=["groups", "label"], orient="row")
    return table.with_row_index("source_id").with_columns(sex=pl.lit("F"), age=60.0)


@pytest.mark.parametrize(
    ("sizes", "withheld"),
    [
        ({"a": (40, 90), "b": (20, 30), "c": (11, 11)}, ""),
        ({"a": (40, 90), "b": (20, 30), "c": (3, 50)}, "bc"),
        ({"a": (40, 90), "b": (20, 30), "ab": (15, 15)}, ""),
        # The groups' sum, less the total, would show the two patients who have both.
        ({"a": (40, 90), "b": (20, 30), "ab": (0, 2)}, "b"),
        # The total, less group a, would show the five who are only in b.
        ({"a": (40, 90), "b": (0, 5), "ab": (30, 30)}, "a"),
    ],
)
def test_no_small_group_follows_by_subtraction(sizes, withheld):
    [table] = cohort_tables.patients(SimpleNamespace(table=cohort(**sizes))).blocks
    assert "".join(row[0][-1] for row in table.rows if row[1] == "withheld") == withheld


def test_a_few_men_or_cases_are_withheld_with_their_complement():
    people = cohort(a=(4, 96)).with_columns(sex=pl.Series(["M"] * 3 + ["F"] * 97))
    [table] = cohort_tables.patients(SimpleNamespace(table=people)).blocks
    shown = {row[0]: row[1] for row in table.rows}
    assert shown["Patients"] == "100 (withheld)"
    assert shown["Male"] == shown["Female"] == shown["With a"] == "withheld"


def test_a_few_deaths_between_two_horizons_withhold_one_of_them():
    deaths = {"hospital": 30, "30d": 33, "1y": 60}
    cohorts = {window: cohort(a=(dead, 200 - dead)) for window, dead in deaths.items()}
    assert _shown_horizons(cohorts) == {"hospital", "1y"}


def test_figure_3_decides_by_plain_isotonic_regression():
    rows = simulated(900, split=["validation", "test", "test"] * 300, weight=1.0, probability=0.0)
    run = SimpleNamespace(
        predictions=rows,
        cohort=cohort_of(rows, groups=[["a"], ["b"]] * 450),
        record=SimpleNamespace(folds=1),
    )
    first, *_ = figures.confusions({design.ATTENTION: run}).blocks
    validation, test = rows[::3], rows[::2].filter(split="test")
    curve = IsotonicRegression(out_of_bounds="clip").fit(validation["score"], validation["label"])
    expected = confusion_matrix(test["label"], curve.predict(test["score"]) >= 0.5)
    assert np.array_equal(first.matrices[f"{design.ATTENTION}, a"], expected)
