"""Clinical events and notes."""

from ehrkit import Staging
from ehrkit.adapters.omop.layout import EVENT_TABLES, EventTable
from ehrkit.adapters.omop.tables import Tables, concept_id, moment
from ehrkit.adapters.omop.vocabulary import coding_of
from ehrkit.ingest import InputTable
from ehrkit.sql import load_sql

# EHR billing record and discharge record, and every kind of claim but the pharmacy's.
_BILLING_TYPES = (
    *(32821, 32823, 32810, 32812, 32844, 32845, 32846, 32853),
    *(32854, 32855, 32859, 32860, 32861, 32871, 32872, 32873),
)
_CHARTED_TYPES = (32817, 32833, 32856)  # EHR, EHR order, Lab.
# As a note's type, old and new, and as its class.
_DISCHARGE_SUMMARIES = (44814637, 32823, 32824, 3020091, 706531)
_COMPARATORS = "MAP {4171756: '<', 4171754: '<', 4172704: '>', 4171755: '>'}"


def add_events(staging: Staging, tables: Tables) -> None:
    staging.expect_systems("SELECT system FROM codings UNION ALL SELECT alt_system FROM codings")
    for name, layout in EVENT_TABLES.items():
        for table in tables[name]:
            _add_events(staging, table, layout)
    columns = {name: name for name in ("system", "code", "description", "common_description")}
    staging.add("codes", staging.query("Code names", load_sql(__package__, "names")), columns)


def _add_events(staging: Staging, table: InputTable, layout: EventTable) -> None:
    standard, original, written = coding_of(table, layout.prefix)
    answer = concept_id(table, "value_as_concept_id")
    join = f"""
        LEFT JOIN (FROM codings WHERE domain = '{layout.prefix}') AS coding
            ON coding.standard = {standard} AND coding.original = {original}
            AND coding.written = {written}
        LEFT JOIN used_concepts AS unit_concept
            ON unit_concept.id = {concept_id(table, "unit_concept_id")}
        LEFT JOIN used_concepts AS answer ON answer.id = {answer}"""
    number = f"{table.optional('value_as_number')}::VARCHAR"
    words = f"""coalesce({table.optional("value_as_string")}::VARCHAR,
        {table.optional("value_source_value")}::VARCHAR)"""
    # The cheap tests come first, since they settle nearly every row.
    measured = f"""CASE WHEN coding.system = 'LOINC' OR {number} BETWEEN '0' AND ':' THEN true
        ELSE NOT is_blank({number}) END"""
    answered = f"({answer} IS NOT NULL OR NOT is_blank({words}))"
    columns = {
        "patient_id": "input.person_id",
        "visit_id": table.optional("visit_occurrence_id"),
        "time": moment(table, layout.start),
        "kind": f"""CASE
            WHEN coding.system IN ('ICD9CM', 'ICD10CM') THEN 'diagnosis'
            WHEN {measured} THEN 'measurement'
            WHEN {answered} THEN 'measurement' ELSE '{layout.kind}' END""",
        "system": "coding.system",
        "code": "coding.code",
        "alt_system": "coding.alt_system",
        "alt_code": "coding.alt_code",
        "billed": _is_billed(table, layout, measured, answered, words),
    }
    if layout.has_results:
        columns |= {
            "value": number,
            "value_text": words,
            "unit": f"coalesce(unit_concept.code, {table.optional('unit_source_value')}::VARCHAR)",
            "result": f"""CASE WHEN {answer} IS NOT NULL
                THEN coalesce(answer.name, if(is_blank({words}), {answer}::VARCHAR, NULL)) END""",
            "comparator": f"{_COMPARATORS}[{concept_id(table, 'operator_concept_id')}]",
        }
    skip = {"has no code": "coding.code IS NULL"}
    staging.add("events", table, columns, skip=skip, join=join, dates_only=["time"])


def _is_billed(
    table: InputTable, layout: EventTable, measured: str, answered: str, words: str
) -> str:
    """Conversions date what was coded after a stay at its start, so the date proves nothing."""
    if layout.prefix == "condition":
        return "true"
    origin = f"coalesce({concept_id(table, f'{layout.prefix}_type_concept_id')}, 0)"
    time = moment(table, layout.start)
    timed = f"clock_of({time}) IS NOT NULL"
    # The admission's time is not a row's own.
    own_time = f"""({timed} AND concat(input.person_id, ' ', {time})
        NOT IN (SELECT concat(person, ' ', written) FROM arrivals))"""
    by_table = {
        "procedure": f"{origin} NOT IN {_CHARTED_TYPES} OR NOT {timed}",
        # Without the vocabulary, diagnoses and DRGs cannot be told from the other rows.
        "measurement": f"""if({measured}, false, is_blank({words}) AND (coding.may_be_billed
            OR NOT {answered} AND coding.system IN ('OMOP', 'measurement_source_value')))""",
        "observation": f"""if({measured} AND coding.may_be_billed IS NOT TRUE, false,
            NOT (({measured} OR {answered}) AND {own_time}))""",
    }.get(layout.prefix, "false")
    return f"""coalesce(coding.billed OR contains(answer.vocabulary, 'DRG')
        OR {origin} IN {_BILLING_TYPES} OR {by_table}, false)"""


def add_notes(staging: Staging, tables: Tables) -> None:
    for table in tables["note"]:
        note_type = concept_id(table, "note_type_concept_id")
        note_class = concept_id(table, "note_class_concept_id")
        join = f"""
            LEFT JOIN used_concepts AS class ON class.id = {note_class}
            LEFT JOIN used_concepts AS type ON type.id = {note_type}"""
        written = [
            f"{table.optional(name)}::VARCHAR" for name in ("note_source_value", "note_title")
        ]
        names = ["class.name", *written, "type.name"]
        summary = f"""{note_type} IN {_DISCHARGE_SUMMARIES}
            OR {note_class} IN {_DISCHARGE_SUMMARIES}
            OR 'discharge_summary' IN list_transform(
                [class.code, {", ".join(names)}], lambda name: read_category(name))"""
        columns = {
            "note_id": table.optional("note_id"),
            "patient_id": "input.person_id",
            "visit_id": table.optional("visit_occurrence_id"),
            "time": moment(table, "note"),
            "category": f"if({summary}, 'discharge_summary', coalesce({', '.join(names)}))",
            "text": "input.note_text",
        }
        staging.add("notes", table, columns, join=join, dates_only=["time"])


def add_cohorts(staging: Staging, tables: Tables) -> None:
    """Every cohort gets a row of `codes`, so that one without members is told from a mistake."""
    for table in tables["cohort"]:
        columns = {
            "patient_id": "input.subject_id",
            "cohort": "input.cohort_definition_id",
            "start_time": "input.cohort_start_date",
            "end_time": table.optional("cohort_end_date"),
        }
        staging.add("cohort_entries", table, columns, dates_only=["start_time", "end_time"])
    if not tables["cohort"]:
        return
    for table in tables["cohort_definition"]:
        named = {
            "code": "tidy_id(input.cohort_definition_id::VARCHAR)",
            "description": "input.cohort_definition_name",
        }
        staging.add("codes", table, {"system": "'cohort'", **named})
    entered = "SELECT DISTINCT cohort FROM cohort_entries SEMI JOIN patient_keys USING (patient_id)"
    if staging.db.execute(f"{entered} LIMIT 1").fetchone():
        rows = staging.query("Cohorts", entered)
        staging.add("codes", rows, {"system": "'cohort'", "code": "cohort"})
