"""Replacing a source by writing a new file: DuckDB leaves deleted rows readable in the old one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import identifier, literal, load_sql

OLD = "replaced"
_FEWEST_LOST = 20


@contextmanager
def carried_over(db: DuckDBPyConnection, source: str) -> Iterator[None]:
    """Fill the empty catalog `store` from the one called `replaced`, all but one source.

    The block ingests that source anew. Only then is it known which of its patients are gone, and
    their ids must never reach the new file.
    """
    name = literal(source)
    own = re.findall(r"CREATE TABLE (\w+)", load_sql(__package__, "schema"))
    stale = db.execute(f"SELECT name FROM {OLD}.saved_cohorts WHERE source = {name}").fetchall()
    db.execute(f"COPY FROM DATABASE {OLD} TO store (SCHEMA)")
    tables = db.execute(
        f"""SELECT schema_name, table_name, list(column_name)
            FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
            WHERE database_name = '{OLD}' GROUP BY schema_name, table_name, table_oid
            ORDER BY table_oid"""
    ).fetchall()
    for schema, table, columns in tables:
        kept, is_own = "true", schema == "main" and table in own and table != "saved_cohorts"
        if (is_own and table == "patient_ids") or (schema == "cohorts" and (table,) in stale):
            continue
        if is_own and "source" in columns:
            kept = f"source IS DISTINCT FROM {name}"
        elif is_own and "patient_id" in columns:
            kept = f"patient_id IN (SELECT patient_id FROM {OLD}.patients WHERE source <> {name})"
        _copy(db, f"{identifier(schema)}.{identifier(table)}", kept)
    db.execute(f"UPDATE saved_cohorts SET stale = true WHERE source = {name}")
    # A temporary table hides the store's own of that name.
    db.execute(f"CREATE TEMP TABLE patient_ids AS FROM {OLD}.patient_ids")
    yield
    # Of a patient who is gone, a number that ehrkit made up is kept, so that nobody else gets it.
    db.execute(
        """INSERT INTO store.main.patient_ids
           SELECT patient_id, ids.source, coalesce(patients.source_id, '')
           FROM temp.patient_ids AS ids LEFT JOIN store.main.patients USING (patient_id)
           WHERE patients.source_id IS NOT NULL OR patient_id > 8_000_000_000_000_000"""
    )
    for schema, table, _ in tables:
        if schema == "cohorts" and (table,) in stale:
            remaining = "patient_id IN (SELECT patient_id FROM store.main.patients)"
            _copy(db, f"cohorts.{identifier(table)}", remaining)


def _copy(db: DuckDBPyConnection, table: str, kept: str) -> None:
    db.execute(f"INSERT INTO store.{table} FROM {OLD}.{table} WHERE {kept}")


def source_counts(db: DuckDBPyConnection, catalog: str, source: str) -> dict[str, int]:
    ours = f"SEMI JOIN (FROM {catalog}.main.patients WHERE source = {literal(source)})"
    return {
        table: db.execute(
            f"SELECT count(*) FROM {catalog}.main.{table} {ours} USING (patient_id)"
        ).fetchall()[0][0]
        for table in ("patients", "visits", "events", "notes", "labels")
    }


def refuse_loss(db: DuckDBPyConnection, source: str, stored: Mapping[str, int]) -> None:
    """Files that hold much less than the source are more likely an addition than a new extract."""
    if not db.execute(f"FROM duckdb_databases() WHERE database_name = '{OLD}'").fetchone():
        return
    for table, had in source_counts(db, OLD, source).items():
        if had - stored[table] > max(had / 2, _FEWEST_LOST):
            raise EhrkitError(
                f"Source {source} has {had:,} {table}, and these files only {stored[table]:,}, so "
                "--replace would lose most of them. Nothing was changed. Give --append to add the "
                "files to the source, or --replace --allow-loss if the rest should go."
            )
