"""From a MEDS data set to the store's tables."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from pathlib import Path

from ehrkit import Staging, progress
from ehrkit.adapters.meds.dataset import Dataset, open_dataset, subject
from ehrkit.ingest import InputTable, died_by_destination, notice_shifted_dates
from ehrkit.sql import literal, load_sql

_VALUES = ("boolean_value", "integer_value", "float_value", "categorical_value")
_FACTS = ("deceased", "observed_until", "vital_status_until")


def stage_dataset(paths: Sequence[Path], staging: Staging) -> None:
    dataset = open_dataset(paths, staging)
    with progress("Reading MEDS", 3 * len(dataset.shards)) as advance:
        _prepare(staging, dataset)
        for shard in dataset.shards:
            _collect_codes(staging, shard)
            advance()
        own = all(map(_is_ours, dataset.shards))
        staging.db.execute(load_sql(__package__, "meanings").format(own=own))
        for shard in dataset.shards:
            _collect_landmarks(staging, shard)
            advance()
        _add_patients(staging, dataset, own)
        _add_visits(staging, own)
        for shard in dataset.shards:
            _add_records(staging, shard)
            advance()
    _add_labels(staging, dataset)
    named = "SELECT DISTINCT system, code, description FROM meanings WHERE role = 'event'"
    columns = {name: name for name in ("system", "code", "description")}
    staging.add("codes", staging.query("Code names", f"{named} AND code <> ''"), columns)
    _note_origin(staging, dataset)


def _is_ours(shard: InputTable) -> bool:
    """ehrkit's export has both clocks: `time` is when a row was known, `event_time` the other."""
    return {"event_time", "exact_value"} <= {*shard.columns}


def _prepare(staging: Staging, dataset: Dataset) -> None:
    staging.db.execute(load_sql(__package__, "working_tables"))
    for table in dataset.codes:
        parents = f"try_cast({table.optional('parent_codes')} AS VARCHAR[])"
        _copy(staging, table, "code_metadata", f"code, {table.optional('description')}, {parents}")
    staging.db.execute(
        """CREATE OR REPLACE TEMP TABLE code_metadata AS
           SELECT written, min(description) AS description, min(parents) AS parents
           FROM code_metadata GROUP BY written"""
    )
    for table in dataset.splits:
        rows = _copy(staging, table, "splits", f"{subject(table)}, split")
        staging.leave_out(table.name, skipped={"read with the patients and labels": rows})


def _copy(staging: Staging, table: InputTable, into: str, select: str, rest: str = "") -> int:
    with table.scan(staging.db) as rows:
        statement = f"INSERT INTO {into} SELECT {select} FROM {rows} AS input {rest}"
        [(copied,)] = staging.db.execute(statement).fetchall()
    return copied


def _origin(shard: InputTable) -> str:
    """The OMOP conversion says which table a row came from."""
    return f"coalesce(lower({shard.optional('table', 'omop_table')}::VARCHAR), '')"


def _with_meaning(shard: InputTable) -> str:
    return f"""LEFT JOIN meanings AS meaning
        ON meaning.written = input.code::VARCHAR AND meaning.origin = {_origin(shard)}"""


def _collect_codes(staging: Staging, shard: InputTable) -> None:
    valued = f"count({shard.optional('numeric_value')}) > 0"
    select = f"input.code, {_origin(shard)}, {valued}"
    _copy(staging, shard, "used_codes", select, "GROUP BY ALL")
    staging.db.execute(
        """CREATE OR REPLACE TEMP TABLE used_codes AS
           SELECT written, origin, bool_or(valued) AS valued
           FROM used_codes GROUP BY ALL"""
    )


def _collect_landmarks(staging: Staging, shard: InputTable) -> None:
    """The few rows that say who a subject is, and when visits start and end."""
    _copy(staging, shard, "subjects", f"DISTINCT {subject(shard)}")
    visit = shard.optional("visit_id", "hadm_id")
    stay = f"'icu ' || {shard.optional('icustay_id', 'stay_id')}::VARCHAR"
    in_icu = f"meaning.kind = 'icu' AND NOT {_is_ours(shard)}"
    said = f"coalesce(meaning.code, {shard.optional('discharge_location')}::VARCHAR)"
    happened = "event_time" if _is_ours(shard) else "time"
    select = f"""
        {subject(shard)}, meaning.role, meaning.kind, meaning.code, {shard.time(happened)},
        {shard.time("end")},
        CASE WHEN {in_icu} THEN {stay} WHEN meaning.kind <> 'emergency' OR meaning.role = 'visit'
            OR {_is_ours(shard)} THEN {visit}::VARCHAR END,
        if({in_icu}, {visit}::VARCHAR, {shard.optional("parent_visit_id")}::VARCHAR),
        {shard.optional("source_id")},
        coalesce(read_flag({shard.optional("died")}::VARCHAR), {died_by_destination(said)})"""
    roles = "WHERE meaning.role IN ('birth', 'death', 'sex', 'start', 'end', 'visit')"
    _copy(staging, shard, "landmarks", select, f"{_with_meaning(shard)} {roles}")


def _add_patients(staging: Staging, dataset: Dataset, own: bool) -> None:
    if facts := dataset.own.get("patients"):
        known = [facts.optional(name) for name in ("source_id", *_FACTS, "attributes")]
        rows = _copy(staging, facts, "facts", ", ".join(["subject_id", *known]))
        staging.leave_out(facts.name, skipped={"read with the patients and labels": rows})
    staging.db.execute(load_sql(__package__, "patients"))
    columns = {name: name for name in (*_FACTS, "sex", "birth_date", "death_time", "attributes")}
    table = staging.query("Subjects", "FROM people")
    dates_only = [] if own else ["death_time"]
    staging.add("patients", table, columns | {"patient_id": "person"}, dates_only=dates_only)


def _add_visits(staging: Staging, own: bool) -> None:
    staging.db.execute(load_sql(__package__, "visits"))
    columns = {name: name for name in ("source_id", "start_time", "end_time", "kind", "died")}
    columns |= {"patient_id": "person", "visit_id": "key", "parent_id": "parent"}
    rows = "SELECT paired_visits.*, person FROM paired_visits LEFT JOIN people USING (subject)"
    dates_only = [] if own else ["end_time"]
    staging.add("visits", staging.query("Visits", rows), columns, dates_only=dates_only)


def _of_person(table: InputTable) -> str:
    return f"""LEFT JOIN (SELECT subject AS listed, person, split AS subject_split FROM people)
        ON listed = {subject(table)}::VARCHAR"""


def _add_records(staging: Staging, shard: InputTable) -> None:
    visit = f"{shard.optional('visit_id', 'hadm_id')}::VARCHAR"
    columns = {"patient_id": "person", "visit_id": visit, "time": "input.time"}
    # In another tool's data, a billing code may well be dated before its visit ends.
    billed, dates_only = "meaning.billed", ["time"]
    if _is_ours(shard):
        # A row that happened but was never known is one that still waits for a visit to end.
        billed, dates_only = "(input.time IS NULL AND input.event_time IS NOT NULL)", []
        columns |= {"time": "input.event_time", "known_at": "input.time"}
        columns["visit_id"] = f"coalesce({visit}, if({billed}, 'unknown', NULL))"
    join = f"{_with_meaning(shard)} {_of_person(shard)}"
    event = {
        **{name: f"meaning.{name}" for name in ("kind", "system", "code")},
        "value": shard.optional("exact_value", "numeric_value"),
        "unit": shard.optional("unit"),
        "billed": billed,
    }
    skip = {
        "read into the patients": "meaning.role IN ('birth', 'death', 'sex')",
        "read into the visits": "meaning.role IN ('start', 'end', 'visit')",
        "medication that was not given": "meaning.role = 'medication that was not given'",
    }
    note_codes = "(SELECT written FROM meanings WHERE role = 'note')"
    [(has_notes,)] = staging.db.execute(f"SELECT EXISTS {note_codes}").fetchall()
    is_note = f"coalesce(input.code::VARCHAR IN {note_codes}, false)"
    rest = _rows_where(shard, f"NOT {is_note}") if has_notes else shard
    staging.add("events", rest, columns | event, skip=skip, join=join, dates_only=dates_only)
    if has_notes:
        columns |= {"category": "meaning.code", "text": shard.optional("text_value")}
        columns["note_id"] = shard.optional("source_id", "note_id")
        staging.add("notes", _rows_where(shard, is_note), columns, join=join, dates_only=dates_only)


def _rows_where(shard: InputTable, condition: str) -> InputTable:
    part = copy(shard)
    part.relation = f"(FROM {shard.relation} AS input WHERE {condition})"
    return part


def _add_labels(staging: Staging, dataset: Dataset) -> None:
    for task, table in dataset.labels:
        values = [f"{table.optional(name)}::VARCHAR" for name in _VALUES[1:]]
        flag = f"read_flag({table.optional('boolean_value')}::VARCHAR)::INTEGER::VARCHAR"
        columns = {
            "patient_id": "person",
            "label_set": literal(task),
            "name": literal(task),
            "value": f"coalesce({flag}, {', '.join(values)})",
            "time": "prediction_time",
            "split": "read_split(subject_split)",
        }
        # Labels are often made once for all shards, of which a user may have only some.
        skip = {"subject has no data": "person IS NULL"}
        staging.add("labels", table, columns, join=_of_person(table), skip=skip)
    if table := dataset.own.get("labels"):  # type: ignore[assignment]
        names = ("label_set", "name", "value", "time", "split")
        columns = {name: table.optional(name) for name in names} | {"patient_id": "person"}
        staging.add("labels", table, columns, join=_of_person(table))


def _note_origin(staging: Staging, dataset: Dataset) -> None:
    stated = dataset.metadata.get("ehrkit")
    if not isinstance(stated, dict):
        notice_shifted_dates(staging, "SELECT start_time FROM paired_visits")
        staging.date_shifted |= "mimic" in str(dataset.metadata.get("dataset_name")).lower()
        return
    staging.synthetic |= stated.get("synthetic") is True
    staging.date_shifted = stated.get("date_shifted") is True
    staging.data_until = _moment(stated.get("data_until"))


def _moment(text: object) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(text))
    return None
