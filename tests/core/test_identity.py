"""Patients whom a model has learned from are recognised, however an extract has changed."""

import numpy as np
import polars as pl
import pytest

import ehrkit
from ehrkit.core.cohorts.sources import open_source
from ehrkit.core.runs.identity import Identities, SeenPatients
from ehrkit.core.store.connection import reading
from tests.clinic import store_from, write_tables

PATIENTS = 400


def hospital(seed, clock):
    """Patients numbered from 1, each with a stay and a few common drugs."""
    rng = np.random.default_rng(seed)

    def drawn(low, high, unit):
        return rng.integers(low, high, PATIENTS) * np.timedelta64(1, unit).astype("timedelta64[us]")

    start = pl.Series(np.datetime64("2020-01-01") + drawn(0, 600 * 1440, "m"))
    end = start + pl.Series(drawn(3000, 12000, "m"))
    born = pl.Series(np.datetime64("1930-01-01") + drawn(0, 20000, "D"))
    rows = pl.DataFrame(
        {
            "patient_id": np.arange(1, PATIENTS + 1),
            "sex": rng.choice(["F", "M"], PATIENTS),
            "birth_date": born.dt.date(),
            "start_time": start if clock else start.dt.date(),
            "end_time": end if clock else end.dt.date(),
            "died": (rng.random(PATIENTS) < 0.3).astype(int),
            "code": [[f"drug{n}" for n in rng.choice(12, 3, replace=False)] for _ in start],
        }
    )
    stay = {"visit_id": pl.lit(1), "kind": pl.lit("inpatient")}
    return {
        "patients": rows.select("patient_id", "sex", "birth_date"),
        "visits": rows.select("patient_id", "start_time", "end_time", "died", **stay),
        "events": rows.explode("code").select(
            "patient_id", "code", time="start_time", system=pl.lit("drug")
        ),
    }


def renumbered(tables):
    """The same ids, dealt out to other people."""
    ids = pl.col("patient_id") * 7 % PATIENTS + 1
    return {name: table.with_columns(patient_id=ids) for name, table in tables.items()}


def without(*columns):
    return lambda tables: tables | {"patients": tables["patients"].drop(columns)}


def refreshed(tables):
    later = tables["events"].with_columns(pl.col("time").dt.offset_by("40d"), code=pl.lit("drug1"))
    return tables | {"events": pl.concat([tables["events"], later])}


def moved_on(tables):
    """A later year's extract, which shares no record with the first."""
    times = pl.col("^.*time$").dt.offset_by("3y")
    return {name: table.with_columns(times) for name, table in tables.items()}


def padded(tables):
    ids = pl.col("patient_id").cast(pl.String).str.zfill(8)
    return {name: table.with_columns(ids) for name, table in tables.items()}


@pytest.fixture(scope="module", params=[True, False], ids=["times", "dates"])
def trained(request, tmp_path_factory):
    tables = hospital(0, request.param)
    store = store_from(tmp_path_factory.mktemp("trained"), tables)
    return store.run("rf", "mortality", options={"tune": False, "trees": 3}), request.param


def recognised(run, store):
    seen = run.evaluate(store).record.cohort["attrition"][-1]
    return seen["excluded"] if "train" in seen["step"] else 0


@pytest.mark.parametrize(
    "changes",
    [
        [],
        [refreshed, without("sex")],
        [refreshed, without("sex", "birth_date"), padded],
        [refreshed, renumbered],
        [renumbered, without("birth_date")],
        [moved_on],
    ],
)
def test_trained_patients_are_left_out(trained, changes, tmp_path):
    run, clock = trained
    tables = hospital(0, clock)
    for change in changes:
        tables = change(tables)
    parts = run.record.split_patients
    seen = parts["train"] + parts["validation"]
    assert seen <= recognised(run, store_from(tmp_path, tables)) <= seen + 3


@pytest.mark.parametrize("changes", [[], [without("sex", "birth_date")]])
def test_strangers_who_are_numbered_alike_are_kept(trained, changes, tmp_path):
    run, clock = trained
    tables = hospital(1, clock)
    for change in changes:
        tables = change(tables)
    assert recognised(run, store_from(tmp_path, tables)) == 0


@pytest.mark.parametrize("same_people", [True, False])
def test_an_identifier_finds_a_patient_with_a_new_id_and_new_records(tmp_path, same_people):
    def omop(name, tables, numbers):
        patients, visits = tables["patients"], tables["visits"]
        files = {
            "person": patients.select(
                person_id="patient_id",
                gender_concept_id=pl.col("sex").replace_strict({"F": 8532, "M": 8507}),
                year_of_birth=pl.col("birth_date").dt.year(),
                person_source_value=numbers,
            ),
            "visit_occurrence": visits.select(
                person_id="patient_id",
                visit_occurrence_id="patient_id",
                visit_concept_id=9201,
                visit_start_date="start_time",
                visit_end_date="end_time",
            ),
            "death": visits.filter(died=1).select(person_id="patient_id", death_date="end_time"),
        }
        store = ehrkit.open(tmp_path / name / "ehrkit.duckdb")
        store.ingest("omop", write_tables(tmp_path / name / "files", files))
        return store

    numbers = pl.Series(range(5001, 5001 + PATIENTS))
    options = {"tune": False, "modalities": "demographics"}
    run = omop("a", hospital(0, False), numbers).run("lightgbm", "mortality", options=options)
    others = renumbered(moved_on(hospital(0 if same_people else 1, False)))
    seen = run.record.split_patients["train"] + run.record.split_patients["validation"]
    assert recognised(run, omop("b", others, numbers)) == pytest.approx(seen * same_people, abs=3)


def test_the_same_demo_in_another_format_is_not_external(shared_data, tmp_path):
    store = ehrkit.open(tmp_path / "ehrkit.duckdb")
    store.ingest("mimic", shared_data / "mimic4-demo")
    store.ingest("fhir", shared_data / "mimic4-demo-fhir")
    run = store.run("lasso", "readmission", source="mimic", options={"tune": False})
    parts = run.record.split_patients
    scored = run.predict(store, source="fhir")
    assert run.evaluate(store, source="fhir").record.cohort["patients"] <= parts["test"] + 2
    assert scored["trained_on"].mean() > 0.7


def surge(folder, seed, clock, daily):
    """The marks of patients with no sex or age, who are numbered in order of admission."""
    rng = np.random.default_rng(seed)
    minutes = np.arange(120) // daily * 1440 + clock * rng.integers(0, 1440, 120)
    start = pl.Series(np.datetime64("2020-02-01", "us") + minutes.astype("timedelta64[m]"))
    rows = pl.DataFrame({"patient_id": range(1, 121), "start_time": start})
    tables = {
        "patients": rows.select("patient_id"),
        "visits": rows.with_columns(visit_id=1, kind=pl.lit("inpatient")),
    }
    with reading(store_from(folder, tables).path) as db:
        open_source(db, "clinic")
        db.execute("CREATE TEMP TABLE candidates AS SELECT patient_id FROM patients")
        return Identities.of_candidates(db)


@pytest.mark.parametrize(("clock", "their_daily"), [(True, 12), (False, 13), (False, 200)])
def test_strangers_of_a_surge_share_ids_and_days_and_are_kept(tmp_path_factory, clock, their_daily):
    ours = surge(tmp_path_factory.mktemp("ours"), 0, clock, 12)
    theirs = surge(tmp_path_factory.mktemp("theirs"), 1, clock, their_daily)
    trained = ours.marks["patient_id"].unique().sort().gather_every(2)
    seen = SeenPatients.of(ours, trained)
    assert seen.among(theirs).is_empty()
    assert {*seen.among(ours)} == {*trained}


def test_commonplace_first_results_on_an_invented_date_make_nobody_a_training_patient(tmp_path):
    rng, day = np.random.default_rng(0), pl.datetime(2100, 1, 1, 12)
    patients = pl.DataFrame({"patient_id": range(400), "sex": "F", "birth_date": "2040-01-01"})
    weights = pl.Series(rng.integers(50, 500, 400), dtype=float)
    events = patients.select("patient_id", time=day, code=pl.lit("weight"), value=weights)
    events = events.with_columns(kind=pl.lit("measurement"), system=pl.lit("local"))
    store = store_from(tmp_path, {"patients": patients, "events": events})
    with reading(store.path) as db:
        open_source(db, "clinic")
        db.execute("CREATE TEMP TABLE candidates AS SELECT patient_id FROM patients")
        everyone = Identities.of_candidates(db)
    ids = everyone.marks["patient_id"].unique().sort()
    seen = SeenPatients.of(everyone, ids[:200])
    for first in (150, 200):
        marks = everyone.marks.filter(pl.col("patient_id") >= ids[first])
        assert {*seen.among(Identities(marks, everyone.format1))} == {*ids[first:200]}
