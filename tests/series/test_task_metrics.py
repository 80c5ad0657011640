"""A task's own metrics and those of alarms, on cases worked out by hand."""

import numpy as np
import polars as pl
import pytest

from ehrkit import Target, Targets
from ehrkit.core.evaluation.summary import summarise
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.plugins.tasks.physionet.scores import event_1, utility
from tests.series.stays import START

SEPTIC = "0" * 14 + "1" * 12
"""Onset is at hour 20, counting from 0. The best alarms earn (0 + 1 + ... + 6) / 6 from hours 8 to
14, and spare or earn 1 + k / 9 at k hours later, up to 9: 3.5 + 14 in all."""


def hours(*stays, split="test"):
    """Each stay is its labels and its risks in tenths, a digit an hour."""
    rows = [
        (f"{split} {stay}", hour, int(label), int(risk) / 10)
        for stay, (labels, risks) in enumerate(stays)
        for hour, (label, risk) in enumerate(zip(labels, risks, strict=True))
    ]
    table = pl.DataFrame(rows, ["source_id", "hour", "label", "probability"], orient="row")
    cutoff = START + pl.duration(hours="hour")
    onset = cutoff.filter(label=1).min().over("source_id") + pl.duration(hours=6)
    return table.with_columns(cutoff=cutoff, outcome_time=onset, weight=1.0, split=pl.lit(split))


def at(*alarms):
    return "".join("9" if hour in alarms else "0" for hour in range(len(SEPTIC)))


def value(metric, rows):
    terms, patients = metric.terms(rows, 0.5), np.zeros(len(rows), int)
    return metric.estimate(terms, patients, Bootstrap(1, 0, rounds=0), 1).value


@pytest.mark.parametrize(
    ("alarms", "earned"),
    [
        ((), 0),
        (range(8, 24), 17.5),
        ((0,), -0.05),
        ((7,), -0.05),
        ((8,), 0),
        ((11,), 0.5),
        ((14,), 1),
        ((20,), 1 / 3 + 4 / 3),
        ((23,), 0 + 2),
        ((24, 25), 0),
        (range(26), 17.5 - 8 * 0.05),
    ],
)
def test_utility_of_a_septic_stay(alarms, earned):
    assert value(utility(), hours((SEPTIC, at(*alarms)))) == pytest.approx(earned / 17.5)


def test_utility_sums_over_stays_before_it_is_scaled():
    # The last stay is septic from its first hour, and ends before its onset.
    rows = hours((SEPTIC, at(14)), ("0000", "9909"), ("111", "099"))
    earned, possible = 1 - 0.15 + 10 / 9 + 11 / 9, 17.5 + 30 / 9
    assert value(utility(), rows) == pytest.approx(earned / possible)
    assert value(utility(), hours(("0000", "9909"))) is None


def test_event_1_is_the_lesser_of_sensitivity_and_ppv():
    assert value(event_1(), hours(*zip("111000", "900900", strict=True))) == pytest.approx(1 / 3)
    assert value(event_1(), hours(*zip("110000", "990999", strict=True))) == pytest.approx(2 / 5)


def test_the_best_threshold_is_the_best_of_all():
    rng = np.random.default_rng(0)
    labels = [SEPTIC] * 3 + ["0" * 26] * 20
    rows = hours(*((own, rng.integers(0, 8, 26) + 2 * (own == SEPTIC)) for own in labels))
    for metric in (utility(), event_1()):
        risks = rows["probability"]
        scores = {
            cut: value(metric, rows.with_columns(probability=risks >= cut)) for cut in {*risks}
        }
        assert metric.best_threshold(rows) == max(scores, key=scores.get)


def measured(test, *metrics, timed=True):
    validation = hours((SEPTIC, "1" * 8 + "3" * 18), ("0" * 26, "2" * 26), split="validation")
    rows = pl.concat([test, validation]).with_row_index("example_id")
    cohort = rows.select(
        "example_id",
        "source_id",
        "cutoff",
        *["outcome_time"] * timed,
        sex=pl.lit("F"),
        age=50.0,
        groups=pl.lit(None, pl.List(pl.String)),
    )
    named = {"target": pl.lit("label"), "class": pl.lit("1")}
    predictions = rows.with_columns(**named, score="probability", repeat=0, fold=0)
    targets = Targets((Target("label"),))
    return summarise(predictions, cohort, targets, seed=0, task_metrics=metrics)


def test_alarms_at_the_threshold_that_validation_chose():
    # Caught 5 hours and 1 hour ahead; alarms too early and too late; and one false alarm.
    test = hours(
        (SEPTIC, at(15, 16).replace("9", "3")),
        (SEPTIC, at(2, 19)),
        (SEPTIC, at(13, 20)),
        ("0" * 18, "9" + "2" * 17),
    )
    results = measured(test, utility())
    assert results["task_metrics"]["utility"]["thresholds"] == [0.3]
    found = {name: results["metrics"][name]["value"] for name in results["task_metrics"]}
    earned = (10 + 11 + 14 + 15) / 9 + 5 / 6 - 0.1
    assert found == pytest.approx(
        {
            "utility": earned / 52.5,
            "alarms_per_patient_day": 7 / 4,
            "cases_caught": 2 / 3,
            "lead_time_hours": 3,
        }
    )
    # Without the time of the outcome, any alarm at a positive example is in time.
    untimed = measured(test, utility(), timed=False)["metrics"]
    assert untimed["cases_caught"]["value"] == 1 and "lead_time_hours" not in untimed


def test_a_case_is_one_outcome_however_it_is_timed():
    # Two outcomes, at hours 3 and 6; then one whose time is the end of each example's window.
    test = hours(("111111", "900000"), ("000111", "000099"), ("000000", "000000"))
    times = [3, 3, 3, 6, 6, 6, None, None, None, 6, 7, 8, *[None] * 6]
    test = test.with_columns(outcome_time=START + pl.duration(hours=pl.Series(times)))
    assert measured(test)["metrics"]["cases_caught"]["value"] == pytest.approx(2 / 3)


def test_predictions_at_irregular_times_raise_no_alarms():
    test = hours(*[(SEPTIC, at(14))] * 3)
    test = test.with_columns(cutoff=START + pl.duration(hours=pl.col("hour") ** 2))
    assert measured(test)["task_metrics"] == {}


def test_a_utility_gives_no_count_away():
    # Two of the septic patients raise no alarm, which the share of cases caught would reveal.
    test = hours(*[(SEPTIC, at(15))] * 12, *[(SEPTIC, at())] * 2, *[("00", "90")] * 12)
    facts = measured(test, utility())["task_metrics"]
    assert facts["utility"]["patients"] == [12, 12]
    assert 2 in facts["cases_caught"]["patients"] and 2 in facts["lead_time_hours"]["patients"]
