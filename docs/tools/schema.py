"""The reference for the store's tables, from the comments in an empty store."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from docs.tools.markup import code, table, text
from ehrkit.core.store.connection import writing


def schema_page() -> Iterator[str]:
    yield "# The store's tables"
    yield (
        "Query these with `ehrkit sql`; the [cookbook](../cookbook.md) has examples. The same "
        "descriptions are in every store, as SQL comments."
    )
    ours = "WHERE database_name = 'store' AND NOT internal"
    with TemporaryDirectory() as folder, writing(Path(folder) / "empty.duckdb") as db:
        tables = db.sql(
            f"SELECT table_name, comment, table_oid FROM duckdb_tables() {ours} UNION ALL "
            f"SELECT view_name, comment, view_oid FROM duckdb_views() {ours} ORDER BY 3"
        ).fetchall()
        columns = db.sql(
            f"SELECT table_name, column_name, data_type, comment FROM duckdb_columns() {ours} "
            "ORDER BY column_index"
        ).fetchall()
        macros = db.sql(
            f"SELECT function_name, parameters, comment FROM duckdb_functions() {ours} ORDER BY 1"
        ).fetchall()
    for name, comment, _ in tables:
        yield f"## {name}"
        yield text(comment)
        rows = [
            [code(column), code(kind), text(meaning)]
            for owner, column, kind, meaning in columns
            if owner == name
        ]
        yield table(["Column", "Type", "Meaning"], rows)
    yield "## Macros"
    rows = [[code(f"{name}({', '.join(takes)})"), text(about)] for name, takes, about in macros]
    yield table(["Macro", "Meaning"], rows)
