"""Patients, visits and periods, from the few rows that mark their beginnings and ends."""

from ehrkit import Staging
from ehrkit.adapters.meds.dataset import Dataset, subject
from ehrkit.adapters.meds.rows import copy_rows, is_ours, of_person, visit_of, with_meaning
from ehrkit.ingest import InputTable, VisitKindOptions, decide_kinds, died_by_destination
from ehrkit.sql import load_sql

LANDMARKS = {
    "patients": ("birth", "death", "sex"),
    "visits": ("start", "end"),
    "periods": ("period start", "period end"),
}
"""The roles of the rows that make up each table."""
_FACTS = ("deceased", "observed_until", "vital_status_until")


def collect_landmarks(staging: Staging, shard: InputTable) -> None:
    copy_rows(staging, shard, "subjects", f"DISTINCT {subject(shard)}")
    visit = visit_of(shard)
    if is_ours(shard):
        details = f"{shard.time('event_time')}, NULL, {visit}, parent_visit_id, source_id, died"
    else:
        unit = f"meaning.kind || ' ' || {shard.optional('icustay_id', 'stay_id')}::VARCHAR"
        went = f"concat_ws(' ', meaning.destination, {shard.optional('discharge_location')})"
        details = f"""{shard.time("time")}, {shard.time("end")},
            if(meaning.is_part, {unit}, {visit}),
            if(meaning.is_part AND meaning.kind = 'icu', {visit}, NULL), NULL,
            {died_by_destination(went)}"""
    select = f"{subject(shard)}, meaning.role, meaning.kind, meaning.code, {details}"
    roles = f"WHERE meaning.role IN {sum(LANDMARKS.values(), ())}"
    copy_rows(staging, shard, "landmarks", select, f"{with_meaning(shard)} {roles}")


def add_patients(staging: Staging, dataset: Dataset, own: bool) -> None:
    if facts := dataset.own.get("patients"):
        known = [facts.optional(name) for name in ("source_id", *_FACTS, "attributes")]
        rows = copy_rows(staging, facts, "facts", ", ".join(["subject_id", *known]))
        staging.leave_out(facts.name, skipped={"read with the patients and labels": rows})
    staging.db.execute(load_sql(__package__, "patients"))
    columns = {name: name for name in (*_FACTS, "sex", "birth_date", "death_time", "attributes")}
    table = staging.query("Subjects", "FROM people")
    dates_only = [] if own else ["death_time"]
    staging.add("patients", table, columns | {"patient_id": "person"}, dates_only=dates_only)


def add_visits(staging: Staging, own: bool, options: VisitKindOptions) -> None:
    staging.db.execute(load_sql(__package__, "visits"))
    visits = "FROM paired_visits"
    if not own:
        staging.db.execute(load_sql(__package__, "parents"))
        evidence = """SELECT * EXCLUDE (kind), subject AS patient, start_time AS started,
                end_time AS ended, kind AS kind_by_class, NULL AS kind_by_type, false AS admitted,
                regexp_replace(code, '_ADMISSION//.*', '_ADMISSION') AS class,
                [code] || list_reverse(string_split_regex(code, '/+')) AS codes
            FROM paired_visits"""
        decide_kinds(staging, evidence, options)
        visits = "FROM decided_visits"
    columns = {name: name for name in ("source_id", "start_time", "end_time", "kind", "died")}
    columns |= {"patient_id": "person", "visit_id": "key", "parent_id": "parent"}
    rows = f"SELECT visit.*, person FROM ({visits}) AS visit LEFT JOIN people USING (subject)"
    dates_only = [] if own else ["end_time"]
    staging.add("visits", staging.query("Visits", rows), columns, dates_only=dates_only)


def add_periods(staging: Staging, dataset: Dataset) -> None:
    columns = {"patient_id": "person", "start_time": "start_time", "end_time": "end_time"}
    if table := dataset.own.get("periods"):
        staging.add("periods", table, columns | {"kind": "kind"}, join=of_person(table))
    # A subject's periods do not overlap, so the nth end belongs to the nth start.
    rows = """SELECT person, min(happened) FILTER (role = 'period start') AS start_time,
            min(happened) FILTER (role = 'period end') AS end_time
        FROM (
            SELECT *, row_number() OVER (PARTITION BY subject, role ORDER BY happened) AS number
            FROM landmarks WHERE starts_with(role, 'period')
        ) JOIN people USING (subject) GROUP BY person, number"""
    if staging.db.execute(rows).fetchone():
        staging.add("periods", staging.query("Periods", rows), columns, dates_only=["end_time"])
