"""Rows on their way from Python to DuckDB. They go by disk, so memory does not grow with them."""

import glob
from collections import defaultdict
from pathlib import Path

from duckdb import DuckDBPyConnection
from msgspec import Struct, inspect
from msgspec.json import Encoder

from ehrkit.sql import identifier, literal, parquet_file

_BYTES_HELD = 2**24
_SQL_TYPES = {
    inspect.StrType: "VARCHAR",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.BoolType: "BOOLEAN",
    inspect.DictType: "MAP(VARCHAR, VARCHAR)",
}


class Spool:
    """Collects rows by group, so that a query for one group can pass over the others."""

    def __init__(self, folder: Path, classes: tuple[type[Struct], ...]) -> None:
        self._folder, self._classes = folder, classes
        self._held: dict[str, bytearray] = defaultdict(bytearray)
        self._encode = Encoder().encode_into
        folder.mkdir()
        (folder / "none.ndjson").touch()

    def add(self, group: str, row: Struct) -> None:
        held = self._held[group]
        self._encode(row, held, -1)
        held += b"\n"
        if len(held) > _BYTES_HELD:
            self._flush(group)

    def publish(self, db: DuckDBPyConnection, view: str) -> None:
        """Offer all rows as a temporary view, numbered in the column `row`."""
        for group in self._held:
            self._flush(group)
        columns = ", ".join(f"{name}: '{kind}'" for name, kind in _columns(*self._classes).items())
        files = sorted(self._folder.iterdir())
        packed = self._folder / "rows.parquet"
        paths = ", ".join(literal(glob.escape(str(file))) for file in files)
        db.execute(f"""
            COPY (FROM read_json(
                [{paths}], columns = {{{columns}}}, format = 'newline_delimited',
                hive_partitioning = false
            )) TO {literal(packed)} (ROW_GROUP_SIZE_BYTES '16MB');
            CREATE TEMP VIEW {view} AS
            SELECT *, file_row_number AS row FROM {parquet_file(packed)}""")
        for file in files:
            file.unlink()

    def _flush(self, group: str) -> None:
        with (self._folder / f"{group}.ndjson").open("ab") as file:
            file.write(self._held[group])
        self._held[group].clear()


def _columns(*classes: type[Struct]) -> dict[str, str]:
    fields = (field for cls in classes for field in inspect.type_info(cls).fields)  # type: ignore[attr-defined]
    return {identifier(field.name): _sql_type(field.type) for field in fields}


def _sql_type(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return _sql_type(kind.types[0])
    if isinstance(kind, inspect.ListType):
        return f"{_sql_type(kind.item_type)}[]"
    if isinstance(kind, inspect.StructType):
        return f"STRUCT({', '.join(map(' '.join, _columns(kind.cls).items()))})"
    return _SQL_TYPES[type(kind)]
