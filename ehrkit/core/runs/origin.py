"""Which store, and which ingest of its source, a run was made from."""

import shlex
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path, PurePath

from duckdb import DuckDBPyConnection

from ehrkit.core.runs.record import RunRecord


def ingest_times(db: DuckDBPyConnection) -> dict[str, datetime]:
    return dict(db.execute("SELECT source, ingested_at FROM store.main.sources").fetchall())


def store_name(record: RunRecord) -> str:
    """Format 1 names the store only in its command, and only if it is not the usual one."""
    flags = dict(pairwise(shlex.split(record.command)))
    return record.store or PurePath(flags.get("--db", "ehrkit.duckdb")).name


def is_current(record: RunRecord, store: Path, ingested: dict[str, datetime]) -> bool:
    """Whether the store, whose `ingest_times` these are, still holds what the run was made from."""
    if record.source not in ingested:
        return False
    if record.ingested_at:
        return record.ingested_at == ingested[record.source]
    # Format 1 has only the time of the run itself, which is local.
    created = record.created.astimezone(UTC).replace(tzinfo=None)
    return store_name(record) == store.name and ingested[record.source] <= created
