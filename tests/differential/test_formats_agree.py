"""One population through every adapter, with hospitals' habits switched on at random.

Each format is compared with the population's own truth, and so with all the others: its
cohorts, the inputs visible at each cutoff, and whom a model trained on another extract recognises.
EHRKIT_TEST_SEEDS=50 tries more seeds.
"""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime, time, timedelta

import polars as pl
import pytest

import ehrkit
from ehrkit import EhrkitError
from tests.differential import truth
from tests.differential.formats import WRITERS
from tests.differential.habits import FIRST_ID, Export, Habits
from tests.differential.population import END, LABS, invent

SEEDS = range(int(os.environ.get("EHRKIT_TEST_SEEDS", 1)))
TRAINED = 150
WINDOWS = {
    "mortality": None,
    "readmission": truth.READMISSION_WINDOW,
    "depression": truth.DEPRESSION_WINDOW,
}
# The end of the source is inferred from its last visits, and so may be found a little early.
SURELY_FOLLOWED = END - timedelta(days=60)
EVERYONE = """
    SELECT patient_id, min(start_time) + INTERVAL 1 DAY AS cutoff, patient_id % 2 AS label
    FROM visits GROUP BY patient_id"""
RECORDS = """
    SELECT source_id, known_at, code, value, result, comparator
    FROM events JOIN patients USING (patient_id)
    UNION ALL
    SELECT source_id, known_at, text, NULL, NULL, NULL
    FROM notes JOIN patients USING (patient_id)"""


def ingest(format, out):
    """The only refusal allowed is of times that the files leave open, and its advice must work."""
    store, habits = ehrkit.open(out.folder.parent / f"{format}.duckdb"), out.habits
    if habits.clock == "UTC among local times" and format not in ("mimic", "meds"):
        with pytest.raises(EhrkitError, match="--timezone"):
            store.ingest(format, out.folder)
    elif habits.clock != "UTC" or format == "mimic":
        store.ingest(format, out.folder)
        return store
    store.ingest(format, out.folder, timezone=habits.zone)
    return store


def as_held_by(format, people, habits):
    """MIMIC has only stays. Elsewhere, a death by date may have come at any hour of that day."""
    for person in people:
        if format == "mimic":
            yield replace(person, visits=truth.stays(person))
        elif person.death and habits.deaths_by_date:
            yield replace(person, death=datetime.combine(person.death, time.min))
        else:
            yield person


@pytest.fixture(scope="module", params=SEEDS, ids=lambda seed: f"seed{seed}")
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def habits(seed):
    return Habits.draw(seed)


@pytest.fixture(scope="module")
def population(seed, habits):
    return invent(seed, 250, habits.worded_results)


@pytest.fixture(scope="module")
def run(population, tmp_path_factory):
    """Trained on a plain extract of the first patients."""
    out = Export(tmp_path_factory.mktemp("trained") / "files", Habits(), 0)
    WRITERS["table"](population[:TRAINED], out)
    return ingest("table", out).run(
        "rf", "custom", query=EVERYONE, options={"tune": False, "trees": 3}
    )


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_truth(tmp_path, seed, habits, population, run, format):
    people = list(as_held_by(format, population, habits))
    out = Export(tmp_path / "files", habits, seed)
    WRITERS[format](people, out)
    store = ingest(format, out)
    numbers = {str(out.id(person.id)): person.id for person in people}

    # MIMIC's dates are shifted, so it has no end.
    cutoffs = check_cohorts(store, people, numbers, has_end=format != "mimic")
    check_inputs(store, people, numbers, cutoffs)

    scored = {numbers[id] for id in run.evaluate(store).predictions["source_id"]}
    fitted = run.cohort.filter(pl.col("split") != "test")
    learned_from = {int(id) - FIRST_ID for id in fitted["source_id"]}
    assert scored == {*numbers.values()} - learned_from


def check_cohorts(store, people, numbers, has_end):
    """Return each example's patient and cutoff."""
    cutoffs = set()
    for task, window in WINDOWS.items():
        cohort = store.cohort(task, **({"window": f"{window.days}d"} if window else {}))
        rows = cohort.table.select("source_id", "cutoff", "label").rows()
        found = {(numbers[id], cutoff): bool(label) for id, cutoff, label in rows}
        assert len(found) == len(rows)
        if window and has_end:
            assert max(cutoff for _, cutoff in found) + window <= truth.end_of_day(END), task
        found, expected = (
            {key: label for key, label in examples.items() if is_followed(key[1], window)}
            for examples in (found, getattr(truth, task)(people))
        )
        assert found == expected, task
        assert {*expected.values()} == {False, True}, task
        cutoffs |= {*found}
    return cutoffs


def check_inputs(store, people, numbers, cutoffs):
    stored, loinc = defaultdict(list), {item: code for code, item in LABS.items()}
    for id, known_at, code, *result in store.sql(RECORDS).rows():
        stored[numbers[id]].append((known_at, loinc.get(code, code), *result))
    for number, cutoff in sorted(cutoffs):
        true_records = truth.records(people[number - 1])
        assert visible(stored[number], cutoff) == visible(true_records, cutoff), (number, cutoff)


def is_followed(cutoff, window):
    return cutoff + (window or timedelta()) < SURELY_FOLLOWED


def visible(records, cutoff):
    return Counter(tuple(rest) for known_at, *rest in records if known_at and known_at <= cutoff)
