"""`--population` sees what was known at each cutoff, and never mistakes one id for another."""

from datetime import time
from statistics import mean, median

import pytest

from ehrkit import EhrkitError
from ehrkit.core.cohorts import population as judging
from tests.tasks.timelines import (
    Event,
    Label,
    Note,
    Patient,
    Period,
    Visit,
    as_known,
    day,
    examples_of,
    labels_of,
    night,
    random_patients,
    store_of,
)

DISCHARGES = "SELECT DISTINCT patient_id, end_of_day(end_time) AS cutoff, 0 AS label FROM visits"


def events(patient):
    return len(patient.of(Event))


def has(patient, code):
    return any(event.code == code for event in patient.of(Event))


def born_early(patient, everybody):
    return patient.born and patient.born.toordinal() <= median(
        p.born.toordinal() for p in everybody if p.born
    )


INFARCT = "patient_id IN (SELECT patient_id FROM events WHERE code = '41071')"
TWINS = {
    INFARCT: lambda p, _: has(p, "ICD9CM:41071"),
    "SELECT source_id FROM timeline WHERE code = '41071'": lambda p, _: has(p, "ICD9CM:41071"),
    "NOT EXISTS (FROM notes WHERE notes.patient_id = patients.patient_id)": lambda p, _: (
        not p.of(Note)
    ),
    "deceased": lambda p, _: p.death,
    "SELECT patient_id FROM visits WHERE died OR end_time IS NULL": lambda p, _: any(
        visit.died or not visit.end for visit in p.of(Visit)
    ),
    f"birth_date <= (SELECT median(birth_date) FROM patients) AND {INFARCT}": lambda p, everybody: (
        has(p, "ICD9CM:41071") and born_early(p, everybody)
    ),
    """WITH counts AS (SELECT patient_id, count(*) AS n FROM events GROUP BY 1)
    FROM counts WHERE n > (SELECT avg(n) FROM counts)""": lambda p, everybody: (
        events(p) and events(p) > mean(filter(None, map(events, everybody)))
    ),
    "SELECT patient_id FROM events GROUP BY 1 QUALIFY rank() OVER (ORDER BY count(*) DESC) <= 9": (
        lambda p, everybody: events(p) and sum(events(o) > events(p) for o in everybody) < 9
    ),
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    patients = {
        name: patient
        for name, patient in random_patients(5, 120).items()
        if all(v.start and v.start <= (v.end or v.start) for v in patient.of(Visit))
    }
    store = store_of(tmp_path_factory.mktemp("world"), patients)
    everyone = examples_of(store.cohort("custom", query=DISCHARGES), "cutoff")
    assert all(cutoff.time() == time.max for _, cutoff in everyone)
    then = {at: {n: as_known(p, at) for n, p in patients.items()} for _, at in everyone}
    return store, everyone, then


@pytest.mark.parametrize("rows_per_pass", [10**9, 30_000], ids=["few cutoffs", "many"])
@pytest.mark.parametrize("population", TWINS)
def test_it_equals_a_look_at_the_store_of_each_day(world, population, rows_per_pass, monkeypatch):
    monkeypatch.setattr(judging, "_ROWS_PER_PASS", rows_per_pass // 10)
    store, everyone, then = world
    expected = {(n, at) for n, at in everyone if TWINS[population](then[at][n], then[at].values())}
    assert 0 < len(expected) < len(everyone)
    cohort = store.cohort("custom", query=DISCHARGES, population=population)
    assert examples_of(cohort, "cutoff") == expected


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """`patient_id` is 0, 1 and 2, as an earlier release may have numbered them."""
    visit = Visit(day(0, 8), day(5, 14))
    later = [Event(day(9), "ICD9CM:41071"), Label("x", "Y", time=day(9))]
    patients = {
        "001": Patient([visit, Event(day(1), "ICD9CM:41071"), Label("x", "Y", time=day(1))]),
        "002": Patient([visit, *later, Period(day(0), night(99))], death=day(50)),
        "777": Patient([visit, Label("x", "N"), Period(day(0), night(1), "records")]),
    }
    return store_of(tmp_path_factory.mktemp("store"), patients)


def chosen(store, population, **options):
    return set(
        labels_of(store.cohort("custom", query=DISCHARGES, population=population, **options))
    )


@pytest.mark.parametrize(
    ("population", "then", "ever"),
    [
        (INFARCT, {"001"}, {"001", "002"}),
        ("SELECT patient_id FROM labels", {"001", "777"}, {"001", "002", "777"}),
        ("death_time IS NULL", {"001", "002", "777"}, {"001", "777"}),
        ("FROM periods WHERE end_time::DATE <= '2020-01-06'", {"002", "777"}, {"777"}),
    ],
)
def test_hindsight_must_be_asked_for_and_is_stated(store, population, then, ever):
    assert chosen(store, population) == then
    assert chosen(store, population, hindsight=True) == ever
    cohort = store.cohort("custom", query=DISCHARGES, population=population, hindsight=True)
    assert "--hindsight" in cohort.caveats[0]


def test_a_population_may_name_the_cutoff_but_not_the_whole_store(store):
    assert len(chosen(store, "age_at(birth_date, cutoff) = 60")) == 3
    with pytest.raises(EhrkitError, match="holds the future too"):
        chosen(store, "SELECT patient_id FROM main.events")


def test_a_whole_record_has_no_cutoff_to_judge_at(store):
    cohort = store.cohort("phenotyping", labels="set", population="deceased")
    assert set(labels_of(cohort)) == {"002"}


@pytest.mark.parametrize(
    "population",
    [
        "patient_id IN ('001')",
        "patient_id = 1",
        "patient_id IN (2, 777)",
        "patient_id <> 1",
        "SELECT unnest([1]) AS patient_id",
        "SELECT source_id::INTEGER AS patient_id FROM patients",
        "FROM '{file}'",
        "SELECT patient_id FROM visits JOIN '{file}' USING (patient_id)",
    ],
)
def test_own_ids_are_not_taken_for_the_stores(store, population, tmp_path):
    (tmp_path / "ids.csv").write_text("patient_id\n1\n")
    with pytest.raises(EhrkitError, match="your own ids as patient_id"):
        chosen(store, population.format(file=tmp_path / "ids.csv"))


def test_a_query_is_held_to_the_same(store):
    with pytest.raises(EhrkitError, match="your own ids as patient_id"):
        store.cohort("custom", query=DISCHARGES.replace("0 AS", "patient_id IN (1) AS"))


@pytest.mark.parametrize(
    ("population", "patients"),
    [
        ("source_id IN ('001')", {"001"}),
        ("patient_id % 2 = 1", {"002"}),
        ("SELECT patient_id FROM events GROUP BY 1 HAVING count(*) = 1", {"001"}),
    ],
)
def test_other_uses_of_the_same_numbers_are_left_alone(store, population, patients):
    assert chosen(store, population) == patients


def test_a_saved_cohort_is_no_way_round_hindsight(tmp_path):
    visits = [Visit(day(0), day(1)), Visit(day(50), day(51))]
    store = store_of(tmp_path, {"a": Patient([*visits, Event(day(50), "ICD9CM:41071")])})
    store.cohort("custom", query=DISCHARGES, save="everybody")
    store.cohort("custom", query=DISCHARGES, population=INFARCT, save="infarcts")

    def chosen(population, **options):
        return store.cohort("custom", query=DISCHARGES, population=population, **options).examples

    assert chosen("FROM cohorts.everybody") == 2
    for population in ("FROM cohorts.infarcts", "FROM cohorts.everybody WHERE label = 0"):
        with pytest.raises(EhrkitError, match=r"1 examples by what the saved .* --hindsight"):
            chosen(population)
        assert chosen(population, hindsight=True) == 2
