"""From concept ids and source values to the store's code systems.

A first pass finds the distinct ways in which each table codes its rows. Only those are looked up,
so a vocabulary of ten million concepts is never held in memory.
"""

from ehrkit import Staging
from ehrkit.adapters.omop.layout import EVENT_TABLES
from ehrkit.adapters.omop.tables import Tables, concept_id
from ehrkit.ingest import InputTable
from ehrkit.sql import load_sql

# Each patient sets one of 64 bits, so the bits that are set are a lower bound on the patients.
_PEOPLE = "bit_or(1::UBIGINT << (hash(input.person_id::VARCHAR) & 63))"
_NAMED_ELSEWHERE = {
    "person": ("race_concept_id", "ethnicity_concept_id", "gender_concept_id"),
    "visit_occurrence": ("visit_concept_id", "discharged_to_concept_id", "discharge_to_concept_id"),
    "note": ("note_class_concept_id", "note_type_concept_id"),
}


def name_of(concept: str) -> str:
    """SQL for a concept's name, in a small table."""
    return f"(SELECT name FROM used_concepts WHERE id = {concept})"


def coding_of(table: InputTable, prefix: str) -> tuple[str, str, str]:
    """SQL for a row's standard concept, source concept and source value; 0 or '' if it has none."""
    return (
        f"coalesce({concept_id(table, f'{prefix}_concept_id')}, 0)",
        f"coalesce({concept_id(table, f'{prefix}_source_concept_id')}, 0)",
        f"coalesce({table.optional(f'{prefix}_source_value')}::VARCHAR, '')",
    )


def look_up_concepts(staging: Staging, tables: Tables) -> None:
    """Make the temporary tables `used_concepts` and `codings` (see codings.sql)."""
    db = staging.db
    has_concepts = db.execute("FROM our_concepts LIMIT 1").fetchall()
    db.execute("""
        CREATE TEMP TABLE used (
            domain VARCHAR, standard BIGINT, original BIGINT, written VARCHAR,
            unit BIGINT, answer BIGINT, uses BIGINT, people UBIGINT
        )""")

    def collect(table: InputTable, into: str, select: str, rest: str) -> None:
        with table.scan(db) as rows:
            db.execute(f"INSERT INTO {into} SELECT {select} FROM {rows} AS input {rest}")

    for name, layout in EVENT_TABLES.items():
        for table in tables[name]:
            others = (concept_id(table, f"{name}_concept_id") for name in ("unit", "value_as"))
            select = ", ".join([*coding_of(table, layout.prefix), *others])
            select = f"'{layout.prefix}', {select}, count(*), {_PEOPLE}"
            collect(table, "used", select, "GROUP BY ALL")
    for name, columns in _NAMED_ELSEWHERE.items():
        for table in tables[name] if has_concepts else ():
            ids = ", ".join(concept_id(table, column) for column in columns)
            collect(table, "used (standard)", f"DISTINCT unnest([{ids}])", "")
    db.execute(load_sql(__package__, "codings"))
    _look_up_titles(staging)
    db.execute(load_sql(__package__, "second_codes"))
    _remark_on_gaps(staging)


def _look_up_titles(staging: Staging) -> None:
    """Make `icd_titles`, for the source values that look like ICD codes and were not taken so."""
    db = staging.db
    doubtful = """SELECT DISTINCT guess AS system, replace(guessed_code, '.', '') AS code
        FROM choices WHERE guess LIKE 'ICD%' AND choice[1] NOT LIKE 'ICD%'"""
    db.execute(
        f"CREATE TEMP TABLE icd_titles AS SELECT *, NULL::VARCHAR AS title FROM ({doubtful})"
    )
    if db.execute("FROM icd_titles LIMIT 1").fetchall():
        # The titles take a moment to load, which most sources are spared.
        from ehrkit.ingest import titles

        codes = db.sql(doubtful).pl()
        titled = staging.arrow("ICD titles", codes.with_columns(titles(codes)).to_arrow())
        db.execute(f"CREATE OR REPLACE TEMP TABLE icd_titles AS FROM {titled.relation}")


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
            "miss them. Add Athena's files with `ehrkit ingest vocabulary`."
        )
