"""From concept ids and source values to the store's code systems.

A first pass finds the distinct ways in which each table codes its rows. Only those are looked up,
so a vocabulary of ten million concepts is scanned once and never held in memory.
"""

from ehrkit import Staging
from ehrkit.adapters.omop.layout import EVENT_TABLES
from ehrkit.adapters.omop.tables import Tables, concept_id
from ehrkit.ingest import InputTable
from ehrkit.sql import load_sql

_NAMED_ELSEWHERE = {
    "person": ("race_concept_id", "ethnicity_concept_id", "gender_concept_id"),
    "visit_occurrence": ("visit_concept_id", "discharged_to_concept_id", "discharge_to_concept_id"),
    "note": ("note_class_concept_id", "note_type_concept_id"),
}


def name_of(concept: str) -> str:
    """SQL for a concept's name, in a small table."""
    return f"(SELECT name FROM concepts WHERE id = {concept})"


def coding_of(table: InputTable, prefix: str) -> tuple[str, str, str]:
    """SQL for a row's standard concept, source concept and source value; 0 or '' if it has none."""
    return (
        f"coalesce({concept_id(table, f'{prefix}_concept_id')}, 0)",
        f"coalesce({concept_id(table, f'{prefix}_source_concept_id')}, 0)",
        f"coalesce({table.optional(f'{prefix}_source_value')}::VARCHAR, '')",
    )


def look_up_concepts(staging: Staging, tables: Tables) -> None:
    """Make the temporary tables `concepts` (those in use) and `codings` (see codings.sql)."""
    db = staging.db
    db.execute("""
        CREATE TEMP TABLE used (
            domain VARCHAR, standard BIGINT, original BIGINT, written VARCHAR,
            unit BIGINT, answer BIGINT, uses BIGINT
        );
        CREATE TEMP TABLE concepts (id BIGINT, vocabulary VARCHAR, code VARCHAR, name VARCHAR)""")

    def collect(table: InputTable, into: str, select: str, rest: str) -> None:
        with table.scan(db) as rows:
            db.execute(f"INSERT INTO {into} SELECT {select} FROM {rows} AS input {rest}")

    for name, layout in EVENT_TABLES.items():
        for table in tables[name]:
            others = (concept_id(table, f"{name}_concept_id") for name in ("unit", "value_as"))
            select = ", ".join([*coding_of(table, layout.prefix), *others])
            collect(table, "used", f"'{layout.prefix}', {select}, count(*)", "GROUP BY ALL")
    for name, columns in _NAMED_ELSEWHERE.items():
        for table in tables[name] if tables["concept"] else ():
            ids = ", ".join(concept_id(table, column) for column in columns)
            collect(table, "used (standard)", f"DISTINCT unnest([{ids}])", "")
    for table in tables["concept"]:
        key = concept_id(table, "concept_id")
        wanted = f"WHERE {key} IN (SELECT unnest([standard, original, unit, answer]) FROM used)"
        collect(table, "concepts", f"{key}, vocabulary_id, concept_code, concept_name", wanted)
    db.execute(load_sql(__package__, "codings"))
    _remark_on_gaps(staging)


def _remark_on_gaps(staging: Staging) -> None:
    [(guessed, nameless)] = staging.db.execute(
        """SELECT sum(uses) FILTER (by_shape),
               sum(uses) FILTER (domain = 'drug' AND description IS NULL)
           FROM codings"""
    ).fetchall()
    if guessed:
        staging.remark(
            f"{guessed:,} rows have no entry in a concept table, so their code system is read from "
            "the form of their source value. Add CONCEPT.csv from Athena to be certain."
        )
    if nameless:
        staging.remark(
            f"{nameless:,} drug exposures have no drug name, so tasks that look for drugs will "
            "miss them. Add CONCEPT.csv from Athena."
        )
