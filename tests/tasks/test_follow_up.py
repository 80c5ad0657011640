"""Censoring: who is followed until their label is settled, and for how long the others were."""

import random

import pytest

from tests.tasks.timelines import (
    Patient,
    Period,
    Visit,
    day,
    examples_of,
    excluded_from,
    night,
    store_of,
)


def stay(first, last, died=False):
    return Visit(day(first, 8), day(last, 14), died=died)


def enrolled(first, last):
    return Period(day(first), night(last))


def first_discharges(table):
    rows = table.filter(cutoff=night(5)).select("source_id", "label", "followed_days").rows()
    return {name: rest for name, *rest in rows}


def test_periods_decide_who_is_censored(tmp_path):
    patients = {
        "followed": [enrolled(0, 35)],
        "touching": [enrolled(0, 10), enrolled(11, 99)],
        "readmitted, then lost": [enrolled(0, 12), stay(12, 13)],
        "gap": [enrolled(0, 10), enrolled(12, 99)],
        "readmitted after the gap": [enrolled(0, 10), enrolled(20, 99), stay(25, 26)],
        "spans the records": [Period(day(0), night(5), "records")],
        "enrolled later": [enrolled(6, 99)],
        "never enrolled": [],
    }
    store = store_of(
        tmp_path, {name: Patient([stay(0, 5), *rows]) for name, rows in patients.items()}
    )
    cohort = store.cohort("readmission", save="kept")
    assert first_discharges(cohort.table) == {
        "followed": [0, 30],
        "touching": [0, 30],
        "readmitted, then lost": [1, 7],
        "spans the records": [0, 30],
    }
    assert first_discharges(cohort.censored) == {
        "gap": [None, 5],
        "readmitted after the gap": [None, 5],
    }
    assert excluded_from(cohort)["censored: follow-up ends inside the window"] == 2
    assert cohort.censored["example_id"].to_list() == [cohort.examples, cohort.examples + 1]
    assert store.sql("FROM cohorts.kept").height == cohort.examples == cohort.table.height


def test_follow_up_equals_a_count_of_observed_days(tmp_path):
    draw = random.Random(0)
    patients, labelled, censored = {}, {}, {}
    for name in map(str, range(300)):
        spans = [(first, first + draw.randrange(25)) for first in draw.sample(range(-9, 30), 3)]
        back, death = draw.randrange(6, 60), draw.randrange(6, 120)
        rows = [stay(0, 5), *(enrolled(*span) for span in spans)]
        rows += [stay(back, back)] if back < death else []
        patients[name] = Patient(rows, death=night(death))
        observed = {number for first, last in spans for number in range(first, last + 1)}
        settled = min(back, death, 35)
        lost = next(
            (number - 1 for number in range(5, settled + 1) if number not in observed), None
        )
        if lost is None:
            labelled[name] = [int(back < death and back <= 35), settled - 5]
        elif lost >= 5:
            censored[name] = [None, lost - 5]
    cohort = store_of(tmp_path, patients).cohort("readmission")
    assert min(len(labelled), len(censored)) > 30
    assert (first_discharges(cohort.table), first_discharges(cohort.censored)) == (
        labelled,
        censored,
    )


@pytest.fixture(scope="module")
def deaths(tmp_path_factory):
    patients = {
        "dies after the loss": Patient([stay(0, 5)], death=day(20), observed_until=night(9)),
        "lost": Patient([stay(0, 5)], observed_until=night(9)),
        "in a register": Patient(
            [stay(0, 5), enrolled(0, 9)], observed_until=night(9), vital_status_until=night(99)
        ),
    }
    return store_of(tmp_path_factory.mktemp("deaths"), patients)


def test_a_death_after_the_loss_is_censored_except_in_the_paper(deaths):
    cohort = deaths.cohort("mortality", window="30d")
    assert examples_of(cohort, "label") == {("in a register", 0)}
    assert cohort.censored["followed_days"].to_list() == [4, 4]
    paper = deaths.cohort("mortality", window="30d", protocol="paper")
    assert examples_of(paper, "label") == {("in a register", 0), ("dies after the loss", 1)}
    assert paper.censored.is_empty()


def test_a_query_with_a_window_is_censored_too(deaths):
    query = """
        SELECT source_id, TIMESTAMP '2020-01-06' AS cutoff, cutoff + INTERVAL 30 DAY AS window_end,
            source_id = 'lost' AS label, if(label, cutoff + INTERVAL 2 DAY, NULL) AS outcome_time
        FROM patients"""
    cohort = deaths.cohort("custom", query=query)
    assert examples_of(cohort, "label", "followed_days") == {("lost", 1, 2)}
    assert cohort.censored.height == 2


def test_training_windows_end_by_the_date_of_test_after(tmp_path):
    ends = {"settled": 10, "unsettled": 11, "later": 50}
    patients = {name: Patient([stay(last - 2, last)]) for name, last in ends.items()}
    cohort = store_of(tmp_path, patients, night(99)).cohort(
        "readmission", test_after=day(40).date()
    )
    assert examples_of(cohort, "split") == {("settled", "train"), ("later", "test")}
