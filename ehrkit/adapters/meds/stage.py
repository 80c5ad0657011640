"""From a MEDS data set to the store's tables."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from pathlib import Path

from ehrkit import Staging, progress
from ehrkit.adapters.meds.dataset import Dataset, open_dataset, subject
from ehrkit.adapters.meds.landmarks import (
    LANDMARKS,
    add_patients,
    add_periods,
    add_visits,
    collect_landmarks,
)
from ehrkit.adapters.meds.rows import copy_rows, is_ours, of_person, origin, visit_of, with_meaning
from ehrkit.ingest import (
    InputTable,
    VisitKindOptions,
    notice_shifted_dates,
)
from ehrkit.sql import literal, load_sql

_VALUES = ("boolean_value", "integer_value", "float_value", "categorical_value")

_SECOND_CODE = ("alt_system", "alt_code")


def stage_dataset(paths: Sequence[Path], staging: Staging, options: VisitKindOptions) -> None:
    dataset = open_dataset(paths, staging)
    with progress("Reading MEDS", 3 * len(dataset.shards)) as advance:
        staging.db.execute(load_sql(__package__, "working_tables"))
        for shard in dataset.shards:
            _collect_codes(staging, shard)
            advance()
        _collect_metadata(staging, dataset)
        own = all(map(is_ours, dataset.shards))
        staging.db.execute(load_sql(__package__, "meanings").format(own=own))
        for shard in dataset.shards:
            collect_landmarks(staging, shard)
            advance()
        add_patients(staging, dataset, own)
        add_visits(staging, own, options)
        staging.expect_systems("SELECT system FROM meanings WHERE role = 'event'")
        for shard in dataset.shards:
            _add_records(staging, shard)
            advance()
    add_periods(staging, dataset)
    _add_labels(staging, dataset)
    named = "SELECT DISTINCT system, code, description FROM meanings WHERE role = 'event'"
    columns = {name: name for name in ("system", "code", "description")}
    staging.add("codes", staging.query("Code names", f"{named} AND code <> ''"), columns)
    _note_origin(staging, dataset)


def _collect_metadata(staging: Staging, dataset: Dataset) -> None:
    # Some conversions describe a whole vocabulary, of millions of codes.
    used = "WHERE code::VARCHAR IN (SELECT written FROM used_codes)"
    for table in dataset.codes:
        parents = f"try_cast({table.optional('parent_codes')} AS VARCHAR[])"
        select = f"code, {table.optional('description')}, {parents}"
        copy_rows(staging, table, "code_metadata", select, used)
    staging.db.execute(
        """CREATE OR REPLACE TEMP TABLE code_metadata AS
           SELECT written, min(description) AS description, min(parents) AS parents
           FROM code_metadata GROUP BY written"""
    )
    for table in dataset.splits:
        rows = copy_rows(staging, table, "splits", f"{subject(table)}, split")
        staging.leave_out(table.name, skipped={"read with the patients and labels": rows})


def _collect_codes(staging: Staging, shard: InputTable) -> None:
    text = f"{shard.optional('text_value')}::VARCHAR"
    select = f"""input.code, {origin(shard)}, count({shard.optional("numeric_value")}) > 0,
        count({text}) > 0, coalesce(avg(strlen({text})) > 200, false)"""
    copy_rows(staging, shard, "used_codes", select, "GROUP BY ALL")
    staging.db.execute(
        """CREATE OR REPLACE TEMP TABLE used_codes AS
           SELECT written, origin, bool_or(COLUMNS(* EXCLUDE (written, origin)))
           FROM used_codes GROUP BY written, origin"""
    )


def _add_records(staging: Staging, shard: InputTable) -> None:
    visit, text = visit_of(shard), shard.optional("text_value")
    columns = {"patient_id": "person", "visit_id": visit}
    event = {name: f"meaning.{name}" for name in ("kind", "system", "code")}
    if is_ours(shard):
        # A row that happened but was never known is one that still waits for a visit to end.
        billed, dates_only = "(input.time IS NULL AND input.event_time IS NOT NULL)", []
        columns |= {"time": "input.event_time", "known_at": "input.time"}
        columns["visit_id"] = f"coalesce({visit}, if({billed}, 'unknown', NULL))"
        event |= {name: shard.optional(name) for name in ("unit", "comparator", *_SECOND_CODE)}
        event |= {"value": "exact_value", "result": text, "billed": billed}
    else:
        # In another tool's data, a billing code may well be dated before its visit ends.
        columns["time"], dates_only = "input.time", ["time"]
        unit = f"replace(nullif({shard.optional('unit')}::VARCHAR, '0'), 'UCUM/', '')"
        event |= {
            "value": shard.optional("numeric_value"),
            "value_text": f"if(meaning.kind IN ('measurement', 'other'), {text}::VARCHAR, NULL)",
            "unit": f"coalesce({unit}, meaning.unit)",
            "billed": "meaning.billed",
        }
        if staging.db.execute("FROM meanings WHERE alt_code IS NOT NULL LIMIT 1").fetchall():
            event |= {name: f"meaning.{name}" for name in _SECOND_CODE}
    join = f"{with_meaning(shard)} {of_person(shard)}"
    skip = {
        **{f"read into the {to}": f"meaning.role IN {roles}" for to, roles in LANDMARKS.items()},
        "medication that was not given": "meaning.role = 'not given'",
        "era, which is derived from other rows": "meaning.role = 'era'",
    }
    note_codes = "(SELECT origin || ' ' || written FROM meanings WHERE role = 'note')"
    [(has_notes,)] = staging.db.execute(f"SELECT EXISTS {note_codes}").fetchall()
    is_note = f"coalesce({origin(shard)} || ' ' || input.code IN {note_codes}, false)"
    rest = _rows_where(shard, f"NOT {is_note}") if has_notes else shard
    staging.add("events", rest, columns | event, skip=skip, join=join, dates_only=dates_only)
    if has_notes:
        columns |= {"category": "meaning.code", "text": text}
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
        staging.add("labels", table, columns, join=of_person(table), skip=skip)
    if table := dataset.own.get("labels"):  # type: ignore[assignment]
        names = ("label_set", "name", "value", "time", "split")
        columns = {name: table.optional(name) for name in names} | {"patient_id": "person"}
        staging.add("labels", table, columns, join=of_person(table))


def _note_origin(staging: Staging, dataset: Dataset) -> None:
    stated = dataset.metadata.get("ehrkit")
    if not isinstance(stated, dict):
        notice_shifted_dates(staging, "SELECT start_time FROM paired_visits")
        return
    staging.synthetic |= stated.get("synthetic") is True
    staging.date_shifted = stated.get("date_shifted") is True
    staging.stays_unordered = stated.get("stays_unordered") is True
    staging.data_until = _moment(stated.get("data_until"))


def _moment(text: object) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(text))
    return None
