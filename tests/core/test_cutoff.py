"""The promise that matters most: nothing known after the cutoff reaches a model."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ehrkit
from ehrkit.core.cohorts.build import CohortRequest
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.examples import cutoff
from ehrkit.core.examples.snapshot import SCHEMAS
from ehrkit.core.experiments.preparation import prepare
from tests.clinic import CUTOFF, QUERY, clinic_tables, store_from

TICK = timedelta(microseconds=1)


def inputs(store, query=QUERY):
    task = plugin_class("task", "custom")(query=query)
    with prepare(store.path, CohortRequest(task, Selection())) as prepared:
        return {name: prepared.examples.snapshot.scan(name).collect() for name in SCHEMAS}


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
    undated = events.with_columns(time=None, visit_id=None, code=pl.lit("798"))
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


def test_notes_sorted_in_many_blocks_equal_those_sorted_in_one(clinic, monkeypatch):
    whole = inputs(clinic)["texts"]
    monkeypatch.setattr(cutoff, "_TEXT_BLOCK_BYTES", 2000)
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
    learned = [name for name in first.record.checksums if not name.endswith("patients.json")]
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
