"""Finding the tables, in files or in a DuckDB database."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import duckdb

from ehrkit import EhrkitError, ReadOptions, Staging
from ehrkit.adapters.omop.layout import DATED, IN_PARTS, REQUIRED, VOCABULARY
from ehrkit.ingest import InputFile, InputTable, files_by_table, unique_columns
from ehrkit.sql import identifier, literal, load_sql

Tables = dict[str, list[InputTable]]
"""The shards of each table, by its name in the model. A missing table has none."""

_TIME_FORMS = ("date", "datetime", "time")
_PREFIX = r"(?:cdm|omop|public|main|dbo|\d+[a-z]?)[._-]"
# The longest name first, so that observation_period is not taken for observation.
_NAMED = re.compile(rf"(?<![a-z])({'|'.join(sorted(REQUIRED, key=len, reverse=True))})(?![a-z])")
_OTHER_TABLES = re.compile(r"note_nlp|concept_(syn|class|map|rec)|_ext$")


def open_tables(
    paths: Sequence[Path],
    files: Sequence[InputFile],
    staging: Staging,
    options: ReadOptions,
    wanted: Collection[str] = REQUIRED.keys(),
) -> Tables:
    """The `wanted` tables among the `files` in these `paths`. The first must be there."""
    main = next(iter(wanted))
    tables = _from_files(files, staging, options, wanted)
    databases = [file for file in files if file.format in ("duckdb", "ddb", "db")]
    if not tables[main] and databases:
        beside = {name: tables[name] for name in IN_PARTS}
        tables = _from_database(databases, staging, wanted)
        tables |= {name: [*tables[name], *shards] for name, shards in beside.items()}
    is_update = staging.is_appending and main == "person" and any(tables.values())
    if not (tables[main] or is_update):
        raise EhrkitError(
            f"There is no OMOP table called {main} in {', '.join(map(str, paths))}. "
            "Name the folder, archive or DuckDB file that holds the tables."
        )
    for name, shards in tables.items():
        for table in shards:
            table.require(REQUIRED[name])
            for time in DATED.get(name, ()):
                if f"{time}_datetime" not in table.columns:
                    table.require([f"{time}_date"])
    staging.db.execute(load_sql(__package__, "times"))
    return tables


def moment(table: InputTable, time: str) -> str:
    """SQL for a time as text, from its `_date`, `_datetime` and `_time` columns."""
    columns = (f"{table.optional(f'{time}_{form}')}::VARCHAR" for form in _TIME_FORMS)
    return f"date_or_datetime({', '.join(columns)})"


def concept_id(table: InputTable, *columns: str) -> str:
    """SQL for a concept column as a number; 0, which means unmapped, is null."""
    return f"nullif(try_cast({table.optional(*columns)} AS BIGINT), 0)"


def _from_files(
    files: Sequence[InputFile], staging: Staging, options: ReadOptions, wanted: Collection[str]
) -> Tables:
    whole = set(wanted) - IN_PARTS
    plain = files_by_table(files, whole, _PREFIX) if whole else {}
    certain = {file: name for name, shards in plain.items() for file in shards}
    tables: Tables = defaultdict(list)
    for file in files:
        name = certain.get(file) or _table_suggested(file) or ""
        if name not in wanted or (name in IN_PARTS and not _start_of(file).strip()):
            continue
        # Users keep lists of their own under the name cohort, in any layout.
        if name.startswith("cohort") and not _may_be_cohorts(file):
            continue
        quoted = name not in VOCABULARY or not _is_from_athena(file)
        table = staging.read(file, options, expected=REQUIRED[name], quoted=quoted)
        is_named = file.stem == name and not name.startswith("cohort")
        file.is_read = file in certain or is_named or _has_columns_of(name, table)
        if file.is_read:
            tables[name].append(table)
    return tables


def _table_suggested(file: InputFile) -> str | None:
    """The table that a name such as `site_person` or `measurement_vitals` may stand for."""
    if file.format not in ("csv", "tsv", "txt", "parquet") or _OTHER_TABLES.search(file.stem):
        return None
    if named := _NAMED.search(file.stem):
        return named[1]
    return next((folder for folder in reversed(file.parts) if folder in REQUIRED), None)


def _has_columns_of(name: str, table: InputTable) -> bool:
    """A user's own list of patients, beside the tables, must not pass for one of them."""
    marks = {"person": "year_of_birth", "death": "death_type_concept_id"}
    return {*REQUIRED[name], marks.get(name, REQUIRED[name][0])} <= {*table.columns} and all(
        {f"{time}_date", f"{time}_datetime"} & {*table.columns} for time in DATED.get(name, ())
    )


def _start_of(file: InputFile) -> bytes:
    """In lower case, and readable in UTF-16 too. Looking does not count as reading the file."""
    with file.open() as content:
        start = content.read(2000)
    file.is_read = False
    return start.replace(b"\0", b"").lower()


def _may_be_cohorts(file: InputFile) -> bool:
    return file.format == "parquet" or b"definition" in _start_of(file)


def _is_from_athena(file: InputFile) -> bool:
    """Athena's vocabulary files are tab-separated, and a quote in them is an ordinary letter."""
    header = _start_of(file).partition(b"\n")[0]
    return b"\t" in header and b'"' not in header


def _from_database(files: Sequence[InputFile], staging: Staging, wanted: Collection[str]) -> Tables:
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
        if name not in wanted:
            continue
        shown = f"{others[int(database.removeprefix('omop_'))].name}: {schema}.{written}"
        if tables[name] and name not in IN_PARTS:
            raise EhrkitError(
                f"Both {tables[name][0].name} and {shown} hold the table {name}. "
                "Name one database, or export the schema that you mean as Parquet."
            )
        relation = ".".join(map(identifier, (database, schema, written)))
        columns = unique_columns(shown, db.sql(f"FROM {relation}").columns)
        if name.startswith("cohort") and not {*REQUIRED[name]} <= {*columns}:
            continue
        renamed = f"FROM {relation} AS original({', '.join(map(identifier, columns))})"
        tables[name].append(staging.query(shown, renamed))
    if unread := sorted({row[0] for row in listed} - {*wanted}):
        staging.remark(f"Tables that are not read: {', '.join(unread[:40])}.")
    return tables
