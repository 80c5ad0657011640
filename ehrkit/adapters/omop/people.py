"""Persons, with their deaths and observation periods, and their visits."""

from collections.abc import Mapping

from ehrkit import Staging
from ehrkit.adapters.omop.tables import Tables, concept_id, moment
from ehrkit.ingest import (
    InputTable,
    VisitKindOptions,
    decide_kinds,
    died_by_destination,
    notice_shifted_dates,
)
from ehrkit.sql import literal

_INTENSIVE_CARE = (32037, 581379, 581382, 4148981)
_KINDS = {
    "inpatient": (9201, 262, 8717, 8971, 581385),
    "outpatient": (9202, 8756, 8782, 8883, 8940, 581477, 38004207, 5083, 5084),
    "emergency": (9203, 8870, 581381),
    "icu": _INTENSIVE_CARE,
    "other": (42898160, 8863, 8827, 8546, 581476),
}
_PATIENT_DIED = 4216643
# OHDSI's conversion of MIMIC writes subject_id|hadm_id for an admission, whatever its concept.
_MIMIC_ADMISSION = r"1\d{7}\|2\d{7}"


def add_people(staging: Staging, tables: Tables) -> None:
    _gather(staging, tables, "death", {"death": "death"})
    period = {"first_day": "observation_period_start", "last_day": "observation_period_end"}
    _gather(staging, tables, "observation_period", period)
    # A time that cannot be read goes on as it was written, so that the core rejects it.
    join = """
        LEFT JOIN (
            SELECT person AS dead,
                first(death ORDER BY death_parsed::DATE, death_parsed DESC) AS died
            FROM death_rows GROUP BY ALL
        ) ON dead = tidy_id(input.person_id::VARCHAR)
        LEFT JOIN (
            SELECT person AS observed, first(last_day ORDER BY last_day_parsed DESC) AS observed_to
            FROM observation_period_rows GROUP BY ALL
        ) ON observed = tidy_id(input.person_id::VARCHAR)"""
    for table in tables["person"]:
        sex = concept_id(table, "gender_concept_id")
        attributes = {name: _named(table, name) for name in ("race", "ethnicity")}
        columns = {
            "patient_id": "input.person_id",
            "sex": f"""CASE {sex} WHEN 8507 THEN 'M' WHEN 8532 THEN 'F'
                ELSE {table.optional("gender_source_value")}::VARCHAR END""",
            "birth_date": _birth(table),
            "deceased": "dead IS NOT NULL" if tables["death"] else "NULL::BOOLEAN",
            "death_time": "died",
            "observed_until": "observed_to",
            "attributes": f"MAP {{{', '.join(f'{k!r}: {v}' for k, v in attributes.items())}}}",
        }
        staging.add(
            "patients", table, columns, join=join, dates_only=["death_time", "observed_until"]
        )
    if not tables["death"]:
        staging.remark("There is no death table, so only deaths that end a visit are known.")
    _remark_on_gaps(staging)


def _gather(staging: Staging, tables: Tables, name: str, times: Mapping[str, str]) -> None:
    """Copy a table whose rows become facts about a person into the temporary table NAME_rows."""
    columns = ", ".join(f"{time} VARCHAR, {time}_parsed TIMESTAMP" for time in times)
    staging.db.execute(f"CREATE TEMP TABLE {name}_rows (person VARCHAR, {columns})")
    for table in tables[name]:
        loaded = staging.load(f"{name}_shard", table)
        select = ", ".join(_as_iso(loaded, moment(loaded, time)) for time in times.values())
        [(rows,)] = staging.db.execute(
            f"""INSERT INTO {name}_rows SELECT tidy_id(person_id::VARCHAR), {select}
                FROM {name}_shard AS input WHERE person_id IS NOT NULL"""
        ).fetchall()
        [(total,)] = staging.db.execute(f"SELECT count(*) FROM {name}_shard").fetchall()
        staging.db.execute(f"DROP TABLE {name}_shard")
        staging.leave_out(table.name, skipped={"read with person": rows, "empty row": total - rows})


def _as_iso(table: InputTable, text: str) -> str:
    """Two columns: the time in ISO form, however its file spells it, and as a timestamp."""
    parsed = table.read_time(text)
    return f"coalesce({parsed}::VARCHAR, {text}), {parsed}"


def _named(table: InputTable, name: str) -> str:
    key = concept_id(table, f"{name}_concept_id")
    written = table.optional(f"{name}_source_value")
    return f"coalesce({_name_of(key)}, {written}::VARCHAR, {key}::VARCHAR)"


def _name_of(concept: str) -> str:
    return f"(SELECT name FROM concepts WHERE id = {concept})"


def _birth(table: InputTable) -> str:
    year, month, day = (
        f"nullif(tidy_id({table.optional(f'{part}_of_birth')}::VARCHAR), '0')"
        for part in ("year", "month", "day")
    )
    parts = f"concat_ws('-', {year}, {month}, if({month} IS NULL, NULL, {day}))"
    return f"if({year} IS NULL, {table.optional('birth_datetime')}::VARCHAR, {parts})"


def _remark_on_gaps(staging: Staging) -> None:
    [(interrupted,)] = staging.db.execute(
        """SELECT count(DISTINCT person) FROM (
               FROM observation_period_rows
               QUALIFY first_day_parsed - INTERVAL 1 DAY > max(last_day_parsed)
                   OVER (PARTITION BY person ORDER BY first_day_parsed
                         ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))"""
    ).fetchall()
    if interrupted:
        staging.remark(
            f"{interrupted:,} persons have gaps between their observation periods. They count as "
            "followed until the end of the last one."
        )


def add_visits(staging: Staging, tables: Tables, options: VisitKindOptions) -> None:
    if not tables["visit_occurrence"]:
        staging.remark("There is no visit_occurrence table, so no task that needs visits can run.")
        return
    shards = {
        staging.load(f"visits_{number}", table).relation: table
        for number, table in enumerate(tables["visit_occurrence"])
    }
    evidence = " UNION ALL ".join(
        f"SELECT {_evidence(table)}, {literal(table.name)} AS file, rowid + 1 AS data_line "
        f"FROM {rows} AS input"
        for rows, table in shards.items()
    )
    decide_kinds(staging, evidence, options)
    for rows, table in shards.items():
        decided = f"""SELECT original.*, decided.kind AS decided_kind
            FROM {rows} AS original LEFT JOIN decided_visits AS decided
                ON decided.file = {literal(table.name)} AND data_line = original.rowid + 1"""
        _add_visits(staging, table, decided)
    for table in tables["visit_detail"]:
        _add_intensive_care(staging, table)
    notice_shifted_dates(staging, "SELECT started FROM decided_visits")


def _evidence(table: InputTable) -> str:
    concept = concept_id(table, "visit_concept_id")
    written = f"{table.optional('visit_source_value')}::VARCHAR"
    kinds = " ".join(f"WHEN {concept} IN {ids} THEN '{kind}'" for kind, ids in _KINDS.items())
    origin = table.optional("admitted_from_source_value", "admitting_source_value")
    origin_concept = concept_id(table, "admitted_from_concept_id", "admitting_source_concept_id")
    return f"""
        person_id::VARCHAR AS patient, visit_occurrence_id::VARCHAR AS key, NULL::VARCHAR AS parent,
        {table.read_time(moment(table, "visit_start"))} AS started,
        {table.read_time(moment(table, "visit_end"))} AS ended,
        concat_ws(' ', coalesce({concept}, 0), {_name_of(concept)}) AS class,
        [{written}, coalesce({concept}, 0)::VARCHAR] AS codes,
        CASE {kinds} WHEN {concept} IS NULL THEN read_visit_kind({written}) END AS kind_by_class,
        if(regexp_full_match({written}, '{_MIMIC_ADMISSION}'), 'inpatient', NULL) AS kind_by_type,
        {origin_concept} IS NOT NULL OR tidy_id({origin}::VARCHAR) <> '0' IS TRUE AS admitted"""


def _add_visits(staging: Staging, table: InputTable, decided: str) -> None:
    rows = staging.query(table.name, decided)
    rows.spelling = table.spelling
    went = table.optional("discharged_to_source_value", "discharge_to_source_value")
    went_concept = concept_id(table, "discharged_to_concept_id", "discharge_to_concept_id")
    columns = {
        "patient_id": "person_id",
        "visit_id": "visit_occurrence_id",
        "start_time": moment(table, "visit_start"),
        "end_time": moment(table, "visit_end"),
        "kind": "decided_kind",
        "died": f"""if({went_concept} = {_PATIENT_DIED}, true,
            {died_by_destination(f"{went}::VARCHAR")})""",
    }
    filler = table.filler(["person_id", "visit_occurrence_id"])
    staging.add("visits", rows, columns, skip=filler, dates_only=["end_time"])


def _add_intensive_care(staging: Staging, table: InputTable) -> None:
    concept = concept_id(table, "visit_detail_concept_id")
    columns = {
        "patient_id": "person_id",
        "visit_id": "'detail ' || tidy_id(visit_detail_id::VARCHAR)",
        "source_id": "visit_detail_id",
        "parent_id": table.optional("visit_occurrence_id"),
        "start_time": moment(table, "visit_detail_start"),
        "end_time": moment(table, "visit_detail_end"),
        "kind": "'icu'",
    }
    skip = {"not intensive care": f"coalesce({concept}, 0) NOT IN {_INTENSIVE_CARE}"}
    staging.add("visits", table, columns, skip=skip, dates_only=["end_time"])
