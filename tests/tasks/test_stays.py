"""Mortality and readmission, case by case."""

import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from ehrkit.plugins.tasks.mortality.task import Mortality
from tests.tasks.timelines import (
    Event,
    Note,
    Patient,
    Visit,
    cut,
    day,
    examples_of,
    excluded_from,
    labels_of,
    night,
    store_of,
)


def stay(first=0, last=5, died=False):
    return Visit(day(first, 8), day(last, 14), died=died)


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    notes = [Note(day(0, 9), "Admitted."), Note(day(0, 9), "Died.", "discharge_summary")]
    patients = {
        "survives": Patient([stay()]),
        "dies there": Patient([stay(died=True), Event(day(0, 9)), *notes], death=day(5)),
        "no flag, dies": Patient([stay(died=None)], death=day(5)),
        "dies that evening": Patient([stay()], death=day(5)),
        "dies on day 30": Patient([stay(), stay(30, 35, True)], death=day(35, 20)),
        "dies on day 31": Patient([stay()], death=day(36)),
        "donor": Patient([stay(died=True), Visit(day(5, 16), day(5), died=True)], death=day(5, 14)),
        "leaves early": Patient([stay(last=0)]),
        "dead on admission": Patient([stay()], death=day(-1)),
        "undated death": Patient([stay()], deceased=True),
        "lost": Patient([stay()], vital_status_until=night(34)),
        "still there": Patient([Visit(day(0, 8), None)]),
    }
    return store_of(tmp_path_factory.mktemp("hospital"), patients)


def positives(cohort):
    return {name for name, label in labels_of(cohort).items() if label}


def test_death_in_hospital(hospital):
    cohort = hospital.cohort("mortality")
    assert positives(cohort) == {"dies there", "no flag, dies", "donor"}
    assert excluded_from(cohort) == {
        "death dated before admission": 1,
        "stay has no discharge time": 1,
        "died or left within 24 hours of admission": 1,
    }


def test_who_may_be_dead_already_and_who_never_left(tmp_path):
    patients = {
        "dies on the day of the cutoff": Patient([Visit(day(0, 8), night(1))], death=night(1)),
        "dies a day later": Patient([Visit(day(0, 8), night(2))], death=night(2)),
        "leaves alive, dies that day": Patient([stay(0, 1)], death=night(1)),
        "moved twice": Patient([stay(), stay(4, 9), stay(8, 12, died=True)], death=night(12)),
        "came back": Patient([stay(), stay(6, 9, died=True)], death=night(9)),
    }
    assert labels_of(store_of(tmp_path, patients).cohort("mortality")) == {
        "dies a day later": 1,
        "leaves alive, dies that day": 0,
        "moved twice": 1,
        "came back": 0,
    }


def test_a_window_begins_when_the_patient_has_left_hospital_alive(tmp_path):
    patients = {
        "moved, leaves": Patient([stay(), stay(4, 9)], death=day(38, 12)),
        "moved, dies": Patient([stay(), stay(4, 9, died=True)], death=day(9, 14)),
        "dies on the bare date": Patient([Visit(day(0), night(5), died=False)], death=night(5)),
    }
    cohort = store_of(tmp_path, patients).cohort("mortality", window="30d")
    assert examples_of(cohort, "cutoff", "label") == {("moved, leaves", day(9, 14), 1)}


def test_death_after_discharge(hospital):
    cohort = hospital.cohort("mortality", window="30d")
    assert positives(cohort) == {"dies that evening", "dies on day 30"}
    assert excluded_from(cohort).items() >= {
        ("died in hospital", 3),
        ("death has no date", 1),
        ("censored: follow-up ends inside the window", 1),
    }
    assert "follow-up is assumed" in cohort.caveats[0]


def test_the_paper_has_cumulative_labels_and_notes_alone(hospital):
    cohort, inputs = cut(hospital, Mortality(protocol="paper", window="30d"))
    assert positives(cohort) == {"dies there", "no flag, dies", "donor", "dies that evening"}
    assert inputs.scan("texts").collect()["text"].to_list() == ["Admitted."]
    assert inputs.scan("events").collect().is_empty()
    assert inputs.scan("visits").collect().is_empty()


def test_predict_takes_the_latest_stay_that_lasted_long_enough(tmp_path):
    patients = {
        "twice": Patient([stay(), stay(10, 15), stay(16, 16), stay(20, 25)]),
        "in hospital": Patient([Visit(day(18), None)]),
        "just admitted": Patient([stay(20, 25)]),
        "dead": Patient([stay(died=True)]),
    }
    cohort, _ = cut(store_of(tmp_path, patients), Mortality(), False, day(21))
    assert examples_of(cohort, "cutoff") == {("twice", day(11, 8)), ("in hospital", day(19))}


def test_readmission(tmp_path):
    patients = {
        "day 30": Patient([stay(), stay(35, 36, died=True)]),
        "day 31": Patient([stay(), stay(36, 37, died=True)]),
        "transfer": Patient([stay(), Visit(day(5, 16), day(9, 12))]),
        "nested": Patient([stay(0, 20), stay(2, 3), stay(10, 11)]),
        "dies at home": Patient([stay()], death=day(9)),
        "lost": Patient([stay()], observed_until=night(9)),
    }
    assert examples_of(store_of(tmp_path, patients).cohort("readmission"), "cutoff", "label") == {
        ("day 30", night(5), 1),
        ("day 31", night(5), 0),
        ("transfer", night(9), 0),
        ("nested", night(20), 0),
        ("dies at home", night(5), 0),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [({"window": "36h"}, "whole days"), ({"window": "1y", "observe": "48h"}, "--observe is for")],
)
def test_mistaken_options(options, message):
    with pytest.raises(EhrkitError, match=message):
        Mortality(**options)


@pytest.mark.parametrize(
    ("adapter", "folder", "task", "counts"),
    [
        ("mimic", "mimic3-demo", "mortality", (89, 25)),
        ("table", "synpuf-tables", "depression", (33_382, 1_120)),
    ],
)
def test_independent_counts(shared_data, tmp_path, adapter, folder, task, counts):
    store = ehrkit.open(tmp_path / "store.duckdb")
    store.ingest(adapter, shared_data / folder)
    cohort = store.cohort(task)
    assert (cohort.examples, cohort.positives) == counts


def test_a_transfer_that_takes_hours_is_still_one_spell(tmp_path):
    first = Visit(day(0, 9), day(5, 10), died=False)
    patients = {
        "moved": Patient([first, Visit(day(5, 12), day(9, 12), died=True)]),
        "came back": Patient([first, Visit(day(6, 12), day(9, 12), died=True)]),
    }
    cohort = store_of(tmp_path, patients).cohort("mortality")
    assert examples_of(cohort, "label") == {("moved", 1), ("came back", 0)}
