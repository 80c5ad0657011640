"""The promise that matters most: nothing known after the cutoff reaches a model."""

import pickle
import sys
from contextlib import contextmanager
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ehrkit
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.examples import cutoff, snapshot, texts
from ehrkit.core.examples.snapshot import SCHEMAS, TIMELINES
from ehrkit.core.experiments.preparation import prepare
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from

TICK = timedelta(microseconds=1)


@contextmanager
def examples_of(store, query=QUERY):
    task = plugin_class("task", "custom")(query=query)
    with prepare(store.path, CohortRequest(task, Selection())) as prepared:
        yield prepared.examples


def inputs(store, query=QUERY):
    with examples_of(store, query) as examples:
        return {name: examples.snapshot.scan(name).collect() for name in SCHEMAS}


def seen_by(examples):
    """All that a model can ask for. A note's number means nothing, so its text stands for it."""
    notes = examples.notes().join(examples.texts(), on="note", maintain_order="left")
    tables = examples.visits(), examples.events(), notes.drop("note")
    return [examples.table, *pl.collect_all(tables)]


def query_of(windows):
    """An example for each patient and (start, cutoff)."""
    values = ", ".join(f"(try_cast('{start}' AS TIMESTAMP), '{end}')" for start, end in windows)
    return f"""
        SELECT patient_id, start, cutoff::TIMESTAMP AS cutoff, value::INT AS label
        FROM labels, (VALUES {values}) AS windows(start, cutoff)"""


def rewrite_the_future(tables, rng):
    """Add, change and drop rows that become known after the cutoff, and shuffle all the files."""

    def later(count):
        return pl.Series([CUTOFF + TICK * int(10 ** rng.uniform(0, 13)) for _ in range(count)])

    def thinned(table, column):
        return table.filter((pl.col(column) <= CUTOFF) | pl.Series(rng.random(len(table)) < 0.5))

    events, notes, visits = tables["events"], tables["notes"], tables["visits"]
    is_late = pl.col("time") > CUTOFF
    # These happened before the cutoff, but were written down after it.
    backdated_events = events.with_columns(known_at=later(len(events)), code=pl.lit("799"))
    backdated_notes = notes.with_columns(known_at=later(len(notes)), text=pl.lit("Died."))
    undated = events.with_columns(time=None, known_at=None, visit_id=None, code=pl.lit("798"))
    changed_notes = notes.with_columns(text=pl.when(is_late).then(pl.lit("New")).otherwise("text"))
    new_visits = visits.with_columns(
        pl.col("visit_id") + "b", start_time=later(len(visits)), end_time=None, died=True
    )
    rewritten = {
        "patients": [tables["patients"].with_columns(death_time=later(len(tables["patients"])))],
        "events": [thinned(events, "time"), backdated_events, undated],
        "notes": [thinned(changed_notes, "time"), backdated_notes],
        "visits": [visits.with_columns(died=pl.col("end_time") > CUTOFF), new_visits],
        "labels": [tables["labels"].with_columns(value=1 - pl.col("value"))],
    }
    return {
        name: pl.concat(parts, how="diagonal_relaxed").sample(fraction=1, shuffle=True, seed=1)
        for name, parts in rewritten.items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_rows_known_after_the_cutoff_change_no_input(tmp_path, seed):
    tables = clinic_tables(25, seed)
    rewritten = rewrite_the_future(tables, np.random.default_rng(seed))
    before = inputs(store_from(tmp_path / "before", tables))
    after = inputs(store_from(tmp_path / "after", rewritten))
    assert before["events"].height and before["texts"].height and before["visits"].height
    for name in SCHEMAS:
        assert_frame_equal(before[name], after[name])


def test_a_later_example_of_the_same_patient_changes_no_input(tmp_path):
    tables = clinic_tables(25)
    # These visits go on at the first cutoff, and have ended by the second.
    ends = pl.col("end_time") + pl.when(pl.col("visit_id").hash() % 2 == 0).then(
        timedelta(days=190)
    ).otherwise(timedelta(0))
    tables["visits"] = tables["visits"].with_columns(ends)
    tables["events"] = tables["events"].with_columns(known_at="time")
    rewritten = rewrite_the_future(tables, np.random.default_rng(0))
    rewritten["patients"] = tables["patients"]
    query = query_of([(None, CUTOFF), (None, CUTOFF + timedelta(days=400))])
    with examples_of(store_from(tmp_path / "before", tables)) as alone:
        expected = seen_by(alone)
    with examples_of(store_from(tmp_path / "after", rewritten), query) as both:
        earlier = both.take((both.table["cutoff"] == CUTOFF).to_numpy())
        for found, wanted in zip(seen_by(earlier), expected, strict=True):
            assert_frame_equal(found, wanted)
        assert "799" in both.events().collect()["code"]
        assert "799" not in earlier.timeline("events").collect()["code"]
        assert both.snapshot.scan("visits").collect()["end_time"].max() > CUTOFF
    assert expected[1]["end_time"].has_nulls()


@pytest.mark.parametrize("seed", range(3))
def test_ranges_equal_a_filter_for_each_example_in_a_store_and_in_memory(
    tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(snapshot, "_ROWS_AT_ONCE", 25)
    random = np.random.default_rng(seed)

    def days(most, size=None):
        return random.integers(0, 2 * most, size) * timedelta(hours=12)

    tables, first = clinic_tables(12, seed), datetime(2020, 1, 1)
    for name in ("events", "notes"):
        delays = pl.Series(days(20, len(tables[name])).tolist())
        tables[name] = tables[name].with_columns(known_at=pl.col("time") + delays)
    start = pl.col("start_time")
    tables["visits"] = tables["visits"].with_columns(
        pl.when(start.dt.day() % 2 == 0).then(start.dt.truncate("1d")).otherwise(start),
        end_time=start + timedelta(days=15),
    )
    store = store_from(tmp_path, tables)
    numbers = "SELECT patient_id, source_id[2:]::INT AS patient FROM patients"
    stored = {
        name: store.sql(f"FROM {name} JOIN ({numbers}) USING (patient_id)") for name in TIMELINES
    }
    cutoffs = sorted({first + timedelta(hours=9) + days(250) for _ in range(8)})
    windows = [(end - days(60) if random.random() < 0.5 + seed else None, end) for end in cutoffs]
    people = pl.DataFrame(
        [(patient, *window) for patient in range(12) for window in windows],
        {"patient": int, "start": datetime, "cutoff": datetime},
        orient="row",
    )

    def twin(name, clock):
        rows = people.with_row_index("row").join(stored[name], on="patient")
        return rows.filter(clock <= pl.col("cutoff"), clock >= pl.col("start").fill_null(first))

    known_at, end = pl.col("known_at"), pl.col("end_time")
    events = twin("events", known_at).select("row", "time", known_at, "code").sort(pl.all())
    notes = twin("notes", known_at).select("row", "time", "text").sort(pl.all())
    visits = (
        twin("visits", start)
        .filter((start.dt.hour() > 0) | (start.dt.date() < pl.col("cutoff").dt.date()))
        .select("row", start, pl.when(end <= pl.col("cutoff")).then(end))
        .sort("row", start)
    )
    with examples_of(store, query_of(windows)) as cut:
        for examples in (cut, ehrkit.Examples.from_frames(people, **stored)):
            for found, wanted in zip(seen_by(examples)[1:], (visits, events, notes), strict=True):
                assert len(wanted) > 10
                assert_frame_equal(found.select(wanted.columns), wanted, check_dtypes=False)
            counts = np.bincount(events["row"], minlength=len(people))
            assert examples.extent()["events"].to_list() == counts.tolist()
            known = pl.concat(
                twin(name, known_at)["row", "known_at"] for name in ("events", "notes")
            )
            since = known.group_by("row").min().sort("row")["known_at"]
            assert examples.extent()["since"].drop_nulls().equals(since)
        for name in ("events", "notes"):
            written = cut.snapshot.scan(name).collect()
            assert len(written) == len(cut.timeline(name).collect()) < len(stored[name])


def test_frames_may_hold_other_patients_and_must_say_when_a_row_is_known():
    people = pl.DataFrame({"patient": [2**62 + 1, 5], "cutoff": CUTOFF})
    events = pl.DataFrame({"patient": [2**62 + 2, 2**62 + 1, 2**62, 7, 5, 1], "time": CUTOFF})
    with pytest.raises(ValueError, match="events needs the column known_at"):
        ehrkit.Examples.from_frames(people, events=events)
    events = events.with_columns(known_at="time", code=pl.col("patient").cast(str))
    found = ehrkit.Examples.from_frames(people, events=events).events().collect()
    assert found["row", "code"].rows() == [(0, str(2**62 + 1)), (1, "5")]


def test_more_cutoffs_add_no_copies(clinic):
    one = inputs(clinic)
    many = inputs(clinic, query_of([(None, CUTOFF - timedelta(days=n)) for n in range(200)]))
    assert len(many["examples"]) == 200 * len(one["examples"])
    for name in ("visits", "events", "notes", "texts"):
        assert_frame_equal(many[name], one[name])


def test_examples_that_have_been_read_can_go_to_a_worker(clinic, monkeypatch):
    monkeypatch.setitem(sys.modules, "cloudpickle", None)
    with examples_of(clinic) as examples:
        read = examples.timeline("events").collect()
        assert_frame_equal(pickle.loads(pickle.dumps(examples)).timeline("events").collect(), read)


def test_notes_sorted_in_many_blocks_equal_those_sorted_in_one(clinic, monkeypatch):
    whole = inputs(clinic)["texts"]
    monkeypatch.setattr(texts, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(cutoff, "_NOTES_PER_PART", (30, 30))
    assert whole["text"].str.len_bytes().sum() > 10 * 2000
    assert whole["note"].to_list() == list(range(len(whole)))
    assert_frame_equal(inputs(clinic)["texts"], whole)


def test_both_ends_are_inclusive_and_a_stay_in_progress_has_no_end(tmp_path):
    start, hour = CUTOFF - timedelta(days=9, hours=3), timedelta(hours=1)
    times = {"early": start - TICK, "first": start, "last": CUTOFF, "late": CUTOFF + TICK}
    events = [("a", None, time, "measurement", code) for code, time in times.items()]
    events.append(("a", "stay", CUTOFF - hour, "diagnosis", "billed at discharge"))
    tables = {
        "patients": pl.DataFrame({"patient_id": ["a"]}),
        "visits": pl.DataFrame(
            {
                "patient_id": "a",
                "visit_id": ["stay", "some time that day"],
                "start_time": [str(CUTOFF - 5 * hour), str(CUTOFF.date())],
                "end_time": [str(CUTOFF + hour), None],
            }
        ),
        "events": pl.DataFrame(
            events, ["patient_id", "visit_id", "time", "kind", "code"], orient="row"
        ).with_columns(system=pl.lit("local")),
    }
    query = (
        f"SELECT patient_id, TIMESTAMP '{CUTOFF}' AS cutoff, TIMESTAMP '{start}' AS start, "
        "1 AS label FROM patients"
    )
    cut = inputs(store_from(tmp_path, tables), query)
    assert cut["events"]["code"].to_list() == ["first", "last"]
    assert cut["visits"].select("start_time", "end_time").rows() == [(CUTOFF - 5 * hour, None)]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("hcet", {"steps": 6, "topics.count": 4, "topics.iterations": 10}),
        ("lasso", {"topics.count": 4, "topics.iterations": 10}),
        ("han", {"steps": 3}),
    ],
)
def test_changing_test_patients_changes_nothing_that_is_learned(tmp_path, model, options):
    tables = clinic_tables(60)
    query = (
        f"SELECT q.*, if(source_id >= 'p0045', 'test', 'train') AS split "
        f"FROM ({QUERY}) AS q JOIN patients USING (patient_id)"
    )
    tested = pl.col("patient_id") >= "p0045"
    changes = {
        "events": {"code": pl.lit("999")},
        "notes": {"text": pl.lit("Aardvark words never seen. Tired tired tired.")},
        "labels": {"value": 1 - pl.col("value")},
        "patients": {"birth_date": pl.lit("1920-01-01")},
    }
    changed = tables | {
        name: tables[name].with_columns(
            pl.when(tested).then(value).otherwise(column).alias(column)
            for column, value in columns.items()
        )
        for name, columns in changes.items()
    }
    first, second = (
        store_from(tmp_path / name, own).run(model, "custom", query=query, options=options)
        for name, own in (("first", tables), ("second", changed))
    )
    # The list of patients is salted afresh for each run.
    learned = [name for name in first.record.checksums if not name.endswith("patients.npz")]
    assert len(learned) > 2
    assert [first.record.checksums[name] for name in learned] == [
        second.record.checksums[name] for name in learned
    ]
    assert not first.predictions["score"].equals(second.predictions["score"])


def test_a_model_is_given_no_labels_when_it_predicts(clinic):
    class Peeking(ehrkit.Model):
        name = "peeking"
        fit = save = load = lambda *arguments: None

        def predict(self, examples):
            return examples.labels

    with pytest.raises(RuntimeError, match="carry no labels"):
        clinic.run(Peeking, "custom", query=QUERY)
