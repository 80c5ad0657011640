"""Stores of format 1: read through views that leave the file alone, and upgraded when written.

No row that a model reads is changed, so that old runs give their old predictions.
"""

import re

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import identifier, load_sql

CATALOG = "format1"
_EVENT_COLUMNS = ("result", "comparator", "alt_system", "alt_code")
_ADDITIONS = (
    r"(CREATE|COMMENT ON) \w+ (periods|identifiers|timeline|concept\w+|cohort_entries)\b"
    r"|COMMENT ON \w+ codes\b"
    rf"|COMMENT ON COLUMN events\.({'|'.join(_EVENT_COLUMNS)})\b"
)

# The OMOP adapter ended follow-up with a patient's last observation period, even in a source whose
# periods merely span the records. That censored everybody who stayed well.
_FALSELY_CENSORED = """
    WITH people AS (
        FROM patients SEMI JOIN (FROM sources WHERE adapter = 'omop') USING (source)
        WHERE observed_until IS NOT NULL
    ), latest AS (
        SELECT patient_id, max(time)::DATE AS last_day FROM (
            SELECT patient_id, greatest(start_time, end_time) AS time FROM visits
            UNION ALL SELECT patient_id, time FROM events
            UNION ALL SELECT patient_id, time FROM notes
        ) SEMI JOIN people USING (patient_id) GROUP BY patient_id
    )
    SELECT patient_id FROM people LEFT JOIN latest USING (patient_id)
    QUALIFY avg(coalesce(observed_until::DATE <= last_day + 1, false)::INTEGER)
        OVER (PARTITION BY source) > 0.5"""


def present(db: DuckDBPyConnection) -> None:
    """Show the file that is attached as `format1` in the present format, as the catalog `store`."""
    tables = db.execute(
        "SELECT table_schema, table_name FROM information_schema.tables "
        f"WHERE table_catalog = '{CATALOG}' AND (table_schema, table_name) <> ('main', 'timeline')"
    ).fetchall()
    columns = {
        "events": "*" + "".join(f", NULL::VARCHAR AS {name}" for name in _EVENT_COLUMNS),
        "codes": "*, description AS common_description",
    }
    db.execute("ATTACH ':memory:' AS store")
    # Macros, the user's own among them, are still found in the file.
    db.execute(f"SET search_path = 'store.main,{CATALOG}.main'")
    for schema, table in tables:
        name = f"{identifier(schema)}.{identifier(table)}"
        own = table if schema == "main" else ""
        db.execute(
            f"CREATE SCHEMA IF NOT EXISTS store.{identifier(schema)};"
            f"CREATE {'TABLE' if own == 'patients' else 'VIEW'} store.{name} AS "
            f"SELECT {columns.get(own, '*')} FROM {CATALOG}.{name}"
        )
    _complete(db, "CREATE")


def upgrade(db: DuckDBPyConnection) -> None:
    """Bring the catalog `store` to format 2, within the writer's transaction."""
    for name in _EVENT_COLUMNS:
        db.execute(f"ALTER TABLE events ADD COLUMN {name} VARCHAR")
    db.execute(
        """DROP VIEW timeline;
           CREATE OR REPLACE TABLE codes AS SELECT *, description AS common_description FROM codes;
           UPDATE store_format SET version = 2"""
    )
    _complete(db, "CREATE", "COMMENT")


def _complete(db: DuckDBPyConnection, *verbs: str) -> None:
    for statement in map(str.strip, load_sql(__package__, "schema").split(";\n")):
        if statement.startswith(verbs) and re.match(_ADDITIONS, statement):
            db.execute(statement)
    if db.execute("FROM sources WHERE adapter = 'omop'").fetchone():
        db.execute(
            f"""UPDATE patients SET observed_until = NULL, vital_status_until = NULL
                WHERE patient_id IN ({_FALSELY_CENSORED})"""
        )
