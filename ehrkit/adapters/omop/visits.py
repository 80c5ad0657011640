"""Visits, and the stays in intensive care inside them."""

from ehrkit import Staging
from ehrkit.adapters.omop.tables import Tables, concept_id, moment
from ehrkit.adapters.omop.vocabulary import name_of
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
_STILL_PATIENT = 32220
# OHDSI's conversion of MIMIC writes subject_id|hadm_id for an admission, whatever its concept.
_MIMIC_ADMISSION = r"1\d{7}\|2\d{7}"


def add_visits(staging: Staging, tables: Tables, options: VisitKindOptions) -> None:
    """Also fill the temporary table `arrivals`: when each visit started."""
    staging.db.execute("CREATE TEMP TABLE arrivals (person VARCHAR, written VARCHAR, day DATE)")
    if not tables["visit_occurrence"]:
        if not staging.is_appending:
            staging.remark(
                "There is no visit_occurrence table, so no task that needs visits can run."
            )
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
    staging.db.execute(
        "INSERT INTO arrivals SELECT patient, written_start, started FROM decided_visits"
    )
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
        {moment(table, "visit_start")} AS written_start,
        {moment(table, "visit_end")} AS written_end,
        {table.read_time("written_start")} AS started,
        {table.read_time("written_end")} AS ended,
        concat_ws(' ', coalesce({concept}, 0), {name_of(concept)}) AS class,
        [{written}, coalesce({concept}, 0)::VARCHAR] AS codes,
        CASE {kinds} WHEN {concept} IS NULL THEN read_visit_kind({written}) END AS kind_by_class,
        if(regexp_full_match({written}, '{_MIMIC_ADMISSION}'), 'inpatient', NULL) AS kind_by_type,
        {origin_concept} IS NOT NULL OR tidy_id({origin}::VARCHAR) <> '0' IS TRUE AS admitted"""


def _add_visits(staging: Staging, table: InputTable, decided: str) -> None:
    rows = staging.query(table.name, decided)
    rows.spelling = table.spelling
    went = table.optional("discharged_to_source_value", "discharge_to_source_value")
    went_concept = concept_id(table, "discharged_to_concept_id", "discharge_to_concept_id")
    destination = f"concat_ws(' ', {went}, {name_of(went_concept)})"
    # The model requires an end, so a stay that goes on is given the day of the extract.
    goes_on = f"""{_STILL_PATIENT} IN ({concept_id(table, "visit_type_concept_id")}, {went_concept})
        OR regexp_matches({destination}, '(?i)still.*patient|in.?house|not.*discharged')
        OR starts_with({table.optional("visit_end_date")}::VARCHAR, '2099-12-31')"""
    columns = {
        "patient_id": "person_id",
        "visit_id": "visit_occurrence_id",
        "start_time": moment(table, "visit_start"),
        "end_time": f"if({goes_on}, NULL, {moment(table, 'visit_end')})",
        "kind": "decided_kind",
        "died": f"""CASE WHEN {went_concept} = {_PATIENT_DIED} THEN true WHEN {goes_on} THEN NULL
            ELSE {died_by_destination(destination)} END""",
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
