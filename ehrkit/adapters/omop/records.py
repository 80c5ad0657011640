"""Clinical events and notes."""

from ehrkit import Staging
from ehrkit.adapters.omop.layout import EVENT_TABLES, EventTable
from ehrkit.adapters.omop.tables import Tables, concept_id, moment
from ehrkit.adapters.omop.vocabulary import coding_of
from ehrkit.ingest import InputTable

_BILLING_SYSTEMS = ("ICD9CM", "ICD10CM", "ICD9Proc", "ICD10PCS", "CPT4", "HCPCS", "DRG")
_BILLING_TYPES = (32810, 32821)  # Claim, EHR billing record.
_CHARTED_TYPES = (32817, 32833, 32856)  # EHR, EHR order, Lab.
_DISCHARGE_NOTE_TYPES = (44814637, 32823, 32824)


def add_events(staging: Staging, tables: Tables) -> None:
    for name, layout in EVENT_TABLES.items():
        for table in tables[name]:
            _add_events(staging, table, layout)
    columns = {name: name for name in ("system", "code", "description")}
    named = "SELECT DISTINCT system, code, description FROM codings WHERE code IS NOT NULL"
    staging.add("codes", staging.query("Code names", named), columns)


def _add_events(staging: Staging, table: InputTable, layout: EventTable) -> None:
    standard, original, written = coding_of(table, layout.prefix)
    join = f"""
        LEFT JOIN (FROM codings WHERE domain = '{layout.prefix}') AS coding
            ON coding.standard = {standard} AND coding.original = {original}
            AND coding.written = {written}
        LEFT JOIN concepts AS unit_concept
            ON unit_concept.id = {concept_id(table, "unit_concept_id")}"""
    time, value = moment(table, layout.start), table.optional("value_as_number")
    origin = f"coalesce({concept_id(table, f'{layout.prefix}_type_concept_id')}, 0)"
    measured = f"({value} IS NOT NULL OR coding.system = 'LOINC')"
    columns = {
        "patient_id": "input.person_id",
        "visit_id": table.optional("visit_occurrence_id"),
        "time": time,
        # The model files a diagnosis under the domain of its standard concept, in any table.
        "kind": f"""CASE
            WHEN coding.system IN ('ICD9CM', 'ICD10CM') THEN 'diagnosis'
            WHEN {measured} THEN 'measurement' ELSE '{layout.kind}' END""",
        "system": "coding.system",
        "code": "coding.code",
        "value": value,
        "unit": f"coalesce(unit_concept.code, {table.optional('unit_source_value')}::VARCHAR)",
        "billed": f"""coalesce(
            coding.system IN {_BILLING_SYSTEMS}
            OR {origin} IN {_BILLING_TYPES}
            OR {_billed_by_table(layout, time, origin, measured)}, false)""",
    }
    skip = {"has no code": "coding.code IS NULL"}
    staging.add("events", table, columns, skip=skip, join=join, dates_only=["time"])


def _billed_by_table(layout: EventTable, time: str, origin: str, measured: str) -> str:
    """Conversions date what was coded after a stay at its start, so the date proves nothing."""
    timed = rf"regexp_matches({time}, '[1-9]\d?:|:0?[1-9]')"
    return {
        "condition": "true",
        "procedure": f"{origin} NOT IN {_CHARTED_TYPES} OR NOT {timed}",
        # Without the vocabulary, diagnoses and DRGs cannot be told from the other rows.
        "measurement": f"NOT {measured} AND coding.system IN ('OMOP', 'measurement_source_value')",
        "observation": f"NOT {measured}",
    }.get(layout.prefix, "false")


def add_notes(staging: Staging, tables: Tables) -> None:
    for table in tables["note"]:
        note_type = concept_id(table, "note_type_concept_id")
        join = f"""
            LEFT JOIN concepts AS class ON class.id = {concept_id(table, "note_class_concept_id")}
            LEFT JOIN concepts AS type ON type.id = {note_type}"""
        written = [
            f"{table.optional(name)}::VARCHAR" for name in ("note_source_value", "note_title")
        ]
        names = ["class.name", *written, "type.name"]
        summary = " OR ".join(f"read_category({name}) = 'discharge_summary'" for name in names)
        columns = {
            "note_id": table.optional("note_id"),
            "patient_id": "input.person_id",
            "visit_id": table.optional("visit_occurrence_id"),
            "time": moment(table, "note"),
            "category": f"""if({note_type} IN {_DISCHARGE_NOTE_TYPES} OR {summary},
                'discharge_summary', coalesce({", ".join(names)}))""",
            "text": "input.note_text",
        }
        staging.add("notes", table, columns, join=join, dates_only=["time"])
