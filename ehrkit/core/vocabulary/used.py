"""The distinct codes of one source. Each is judged once, however often it occurs."""

from collections.abc import Mapping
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
    return db.execute(query).fetchone() is not None


def count_codes(source: Scope) -> None:
    """Make the tables and views of used.sql, unless they are there."""
    if not has_table(source.db, "used_codes"):
        source.db.execute(load_sql(__package__, "used").replace("$source", literal(source.name)))
