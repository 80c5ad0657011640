"""The distinct codes of one source. Each is judged once, however often it occurs."""

from collections.abc import Mapping
from string import Template
from typing import Any, Protocol

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql


class Scope(Protocol):
    """What code sets need of a `Source`."""

    @property
    def name(self) -> str: ...

    @property
    def db(self) -> DuckDBPyConnection: ...

    @property
    def frozen(self) -> Mapping[str, Any] | None: ...


def has_table(db: DuckDBPyConnection, name: str) -> bool:
    query = f"FROM duckdb_tables() WHERE temporary AND table_name = {literal(name)}"
    return db.execute(query).fetchall() != []


def share_vocabulary(db: DuckDBPyConnection, source: str) -> None:
    """Define `our_concepts`, `our_ancestors` and `our_mappings`: the rows that serve a source."""
    others = db.execute(f"SELECT source FROM sources WHERE source <> {literal(source)}").fetchall()
    listed = f"[{', '.join(literal(name) for (name,) in others)}]::VARCHAR[]"
    statements = Template(load_sql(__package__, "shared"))
    db.execute(statements.substitute(source=literal(source), others=listed))


def count_codes(source: Scope) -> None:
    """Make the tables of used.sql, unless they are there."""
    if not has_table(source.db, "used_codes"):
        share_vocabulary(source.db, source.name)
        source.db.execute(load_sql(__package__, "used"))
