"""The faults in a source that remove no example, but that a cohort's reader should know of."""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.task import Design


def faulty_records(db: DuckDBPyConnection, design: Design) -> dict[str, int]:
    """Tallies of the candidates whose patient has misdated or undated events or notes."""
    [(before_birth, after_death, undated)] = db.execute(load_sql(__package__, "faults")).fetchall()
    tallies = {
        "patient has records dated before birth": before_birth,
        "patient has records dated after the day of death": after_death,
        "patient has undated records, which no model sees": 0 if design.whole_record else undated,
    }
    return {phrase: count for phrase, count in tallies.items() if count}


def rejected_rows(db: DuckDBPyConnection, source: str) -> list[str]:
    """A caveat, if orphans, conflicting copies or unreadable rows never reached the store."""
    query = f"SELECT count(*) FROM store.main.rejects WHERE source = {literal(source)}"
    [(rows,)] = db.execute(query).fetchall()
    return [f"Input rows rejected at ingest: {rows:,}. The table rejects says why."] if rows else []
