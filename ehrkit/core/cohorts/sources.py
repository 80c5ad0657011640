"""Narrowing the store's tables to one source's patients."""

import re

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.saved import stale_cohort
from ehrkit.core.cohorts.separate_stays import separate_stays
from ehrkit.core.cohorts.task import Source

PATIENT_TABLES = ("visits", "events", "notes", "labels", "periods", "identifiers", "cohort_entries")


def source_names(db: DuckDBPyConnection, wanted: str | None = None) -> list[str]:
    """The store's sources or, checked, just the one that the user named."""
    names = [name for (name,) in db.execute("SELECT source FROM sources ORDER BY 1").fetchall()]
    if not names:
        raise EhrkitError("The store holds no data yet. Fill it with `ehrkit ingest`.")
    if wanted is None:
        return names
    if wanted not in names:
        raise EhrkitError(f"The store has no source {wanted!r}. It has: {', '.join(names)}.")
    return [wanted]


def open_source(db: DuckDBPyConnection, name: str) -> Source:
    """Hide the store's tables behind views of one source."""
    _drop_temporary_objects(db)
    ours = f"source = {literal(name)}"
    db.execute(f"CREATE TEMP TABLE patients AS FROM store.main.patients WHERE {ours}")
    db.execute(f"CREATE TEMP VIEW codes AS FROM store.main.codes WHERE {ours}")
    _make_views(db, filtered=len(source_names(db)) > 1)
    separate_stays(db, name)
    query = f"SELECT data_until, date_shifted FROM sources WHERE {ours}"
    [(data_until, date_shifted)] = db.execute(query).fetchall()
    return Source(name, db, data_until, date_shifted)


def keep_patients(db: DuckDBPyConnection, query: str) -> None:
    """Narrow the tables further, to the `patient_id`s that a query returns."""
    chosen = f"SELECT patient_id FROM ({query}) WHERE patient_id IS NOT NULL"
    db.execute(f"DELETE FROM temp.patients WHERE patient_id NOT IN ({chosen})")
    _make_views(db, filtered=True)


def saved_cohorts_in(db: DuckDBPyConnection, query: str) -> dict[str, bool]:
    """The saved cohorts that a query names, and whether each is stale."""
    return {
        name: stale
        for name, stale in db.execute("SELECT name, stale FROM saved_cohorts").fetchall()
        if re.search(rf'\bcohorts"?\s*\.\s*"?{re.escape(name)}(?!\w)', query, re.IGNORECASE)
    }


def refuse_stale_cohorts(db: DuckDBPyConnection, query: str) -> None:
    for name, stale in saved_cohorts_in(db, query).items():
        if stale:
            raise stale_cohort(name)


def _make_views(db: DuckDBPyConnection, filtered: bool) -> None:
    # Skipping a filter that keeps every row saves a join over the largest tables.
    only = "SEMI JOIN temp.patients USING (patient_id)" if filtered else ""
    for table in PATIENT_TABLES:
        db.execute(f"CREATE OR REPLACE TEMP VIEW {table} AS FROM store.main.{table} {only}")


def _drop_temporary_objects(db: DuckDBPyConnection) -> None:
    """A task may be tried on several sources in turn, and each try makes the same tables."""
    found = db.execute(
        "SELECT format('DROP {} temp.\"{}\"', replace(table_type, 'LOCAL TEMPORARY', 'TABLE'), "
        "table_name) "
        "FROM information_schema.tables WHERE table_catalog = 'temp'"
    )
    for (statement,) in found.fetchall():
        db.execute(statement)
