"""Finding the tables, in files or in a DuckDB database."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import duckdb

from ehrkit import EhrkitError, ReadOptions, Staging
from ehrkit.adapters.omop.layout import DATED, REQUIRED
from ehrkit.ingest import InputFile, InputTable, files_by_table, unique_columns
from ehrkit.sql import identifier, literal

Tables = dict[str, list[InputTable]]
"""The shards of each table, by its name in the model. A missing table has none."""

_PREFIX = r"(?:cdm|omop|public|main|dbo|\d+[a-z]?)[._-]"


def open_tables(paths: Sequence[Path], staging: Staging, options: ReadOptions) -> Tables:
    files = staging.find_files(paths)
    tables = _from_files(files, staging, options)
    databases = [file for file in files if file.format in ("duckdb", "ddb", "db")]
    if not tables["person"] and databases:
        tables = _from_database(databases, staging)
    if not tables["person"]:
        raise EhrkitError(
            f"There is no OMOP table called person in {', '.join(map(str, paths))}. "
            "Name the folder, archive or DuckDB file that holds the tables."
        )
    for name, shards in tables.items():
        for table in shards:
            table.require(REQUIRED[name])
            for time in DATED.get(name, ()):
                if f"{time}_datetime" not in table.columns:
                    table.require([f"{time}_date"])
    return tables


def moment(table: InputTable, time: str) -> str:
    """SQL for the `_datetime` column where it is filled, else the `_date` column."""
    exact, day = table.optional(f"{time}_datetime"), table.optional(f"{time}_date")
    # Some loaders fill a missing datetime with a placeholder.
    return f"""CASE WHEN {exact} IS NULL OR ({exact}::VARCHAR NOT LIKE '2___-%' AND (
        is_no_time({exact}::VARCHAR) OR {exact}::VARCHAR LIKE '1970-01-01%00:00:00%'
    )) THEN {day}::VARCHAR ELSE {exact}::VARCHAR END"""


def concept_id(table: InputTable, *columns: str) -> str:
    """SQL for a concept column as a number; 0, which means unmapped, is null."""
    return f"nullif(try_cast({table.optional(*columns)} AS BIGINT), 0)"


def _from_files(files: Sequence[InputFile], staging: Staging, options: ReadOptions) -> Tables:
    found = files_by_table(files, REQUIRED.keys() - {"concept"}, _PREFIX)
    # A site's own concepts often lie apart from the standard ones, and are no copy of them.
    found["concept"] = [file for file in files if files_by_table([file], ["concept"], _PREFIX)]
    tables: Tables = defaultdict(list)
    for name, shards in found.items():
        for file in shards:
            quoted = name != "concept" or not _is_from_athena(file)
            tables[name].append(staging.read(file, options, required=REQUIRED[name], quoted=quoted))
    return tables


def _is_from_athena(file: InputFile) -> bool:
    """Athena's vocabulary files are tab-separated, and a quote in them is an ordinary letter."""
    with file.open() as content:
        return content.read(11).lower() == b"concept_id\t"


def _from_database(files: Sequence[InputFile], staging: Staging) -> Tables:
    db = staging.db
    [(store,)] = db.execute(
        "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    ).fetchall()
    others = [file for file in files if not (file.path and file.path.samefile(store))]
    for number, file in enumerate(others):
        try:
            path = literal(file.on_disk(staging.scratch).absolute())
            db.execute(f"ATTACH {path} AS omop_{number} (TYPE duckdb, READ_ONLY)")
        except duckdb.Error:
            raise EhrkitError(
                f"{file.name} cannot be opened as a DuckDB database. Close any program that is "
                "writing to it, and check that it is one."
            ) from None
    # Tables only: a view could make DuckDB read any other file.
    listed = db.execute(
        """SELECT lower(table_name), database_name, schema_name, table_name FROM duckdb_tables()
           WHERE starts_with(database_name, 'omop_') ORDER BY ALL"""
    ).fetchall()
    tables: Tables = defaultdict(list)
    for name, database, schema, written in listed:
        if name not in REQUIRED:
            continue
        shown = f"{others[int(database.removeprefix('omop_'))].name}: {schema}.{written}"
        if tables[name] and name != "concept":
            raise EhrkitError(
                f"Both {tables[name][0].name} and {shown} hold the table {name}. "
                "Name one database, or export the schema that you mean as Parquet."
            )
        relation = ".".join(map(identifier, (database, schema, written)))
        columns = unique_columns(shown, db.sql(f"FROM {relation}").columns)
        renamed = f"FROM {relation} AS original({', '.join(map(identifier, columns))})"
        tables[name].append(staging.query(shown, renamed))
    if unread := sorted({row[0] for row in listed} - {*REQUIRED}):
        staging.remark(f"Tables that are not read: {', '.join(unread[:40])}.")
    return tables
