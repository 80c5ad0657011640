"""Input tables: rows that SQL can scan, wherever they lie."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import duckdb

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import identifier, literal, parquet_file
from ehrkit.core.ingest.inputs import InputFile
from ehrkit.core.ingest.options import ReadOptions
from ehrkit.core.ingest.spelling import Spelling

ABSENT = "NULL::VARCHAR"
"""SQL for a column that the table lacks."""


@lru_cache(maxsize=2_000)
def column_name(heading: str) -> str:
    """`patient_id` for ` Patient ID`."""
    return re.sub(r"\W+", "_", heading.lower()).strip("_")


@dataclass
class InputTable:
    """Rows to stage. This plain kind is a SQL query; files have kinds of their own."""

    name: str
    columns: Sequence[str]
    relation: str = ""
    spelling: Spelling = field(default_factory=Spelling)
    headings: Sequence[str] = ()
    """The header as a delimited file has it."""
    types: Mapping[str, str] = field(default_factory=dict)
    """DuckDB's name for the type of each column, unless all are text."""

    is_file = False

    def optional(self, *names: str) -> str:
        """SQL for the first of these columns that the table has, or for null."""
        found = [name for name in names if name in self.columns]
        return f"input.{identifier(found[0])}" if found else ABSENT

    def require(
        self, names: Iterable[str], remedy: str = "Check that it is the right file."
    ) -> None:
        if missing := [name for name in names if name not in self.columns]:
            # Where the header is missing, a row of data stands in its place: show no free text.
            shown = ", ".join(name if len(name) <= 30 else "..." for name in self.columns[:30])
            raise EhrkitError(
                f"{self.name} has no column {', '.join(missing)}; it has {shown}. {remedy}"
            )

    def time(self, column: str) -> str:
        """SQL that reads a column as a local time, for an adapter that must compute with times."""
        return self.read_time(self.optional(column))

    def read_time(self, expression: str) -> str:
        """The same for any SQL over this table's columns."""
        if expression == ABSENT:
            return "NULL::TIMESTAMP"
        # The macro would plan a copy of the expression for each of its many uses.
        read = f"lambda written: period_start(written, {self.date_arguments})"
        return f"list_transform([({expression})::VARCHAR], {read})[1]"

    def type_of(self, expression: str) -> str | None:
        """The type of `expression`, if it is just one of the columns."""
        named = re.fullmatch(r'(?:input\.)?"?(\w+)"?', expression)
        return self.types.get(named[1]) if named else None

    @property
    def date_arguments(self) -> str:
        """What the macros that read a time take after its text."""
        order = literal(self.spelling.date_order or "")
        return f"{order}, {self.spelling.earliest_year or 'NULL'}, {literal(self.name)}"

    def columns_in(self, expressions: Iterable[str]) -> list[str]:
        """The columns that some SQL mentions."""
        words = set(re.findall(r"\w+", re.sub(r"'[^']*'", "", " ".join(expressions)).lower()))
        return [column for column in self.columns if column in words]

    def decimal(self, expression: str) -> str | None:
        """The decimal mark of the numbers that `expression` reads."""
        return self.spelling.decimal

    def filler(self, expressions: Iterable[str]) -> dict[str, str]:
        """Rules for rows that hold no data, judged by the columns that `expressions` read."""
        if not self.headings:
            return {}
        used = self.columns_in(expressions) or self.columns
        heading = self.headings[self.columns.index(used[0])]
        return {
            "empty row": " AND ".join(f"{self.optional(name)} IS NULL" for name in used),
            "repeated header": f"{self.optional(used[0])} = {literal(heading)}",
        }

    @contextmanager
    def scan(self, db: duckdb.DuckDBPyConnection, prose: Collection[str] = ()) -> Iterator[str]:
        """SQL for the rows, good for one statement inside the block.

        Only the columns `prose` are expected to hold values of several lines.
        """
        yield self.relation

    def move_unreadable(self, db: duckdb.DuckDBPyConnection) -> tuple[int, int]:
        """After a scan, put the rows that it could not split in `staged_rejects`.

        Returns their number, and that of the blank rows among them, which are only counted.
        """
        return 0, 0


class ParquetTable(InputTable):
    is_file = True

    def __init__(
        self, db: duckdb.DuckDBPyConnection, file: InputFile, options: ReadOptions, scratch: Path
    ) -> None:
        path = file.on_disk(scratch).resolve()
        rows = parquet_file(path)
        self.name = file.name
        with self._damage_explained():
            found = db.sql(f"FROM {rows}")
        columns = unique_columns(file.name, found.columns)
        renamed = f"(FROM {rows} AS file({', '.join(map(identifier, columns))}))"
        types = dict(zip(columns, map(str, found.types), strict=True))
        if any("TIME ZONE" in kind for kind in types.values()):
            renamed = _on_own_clocks(renamed, columns, path)
        spelling = Spelling(options.date_order, options.earliest_year)
        super().__init__(file.name, columns, renamed, spelling, types=types)

    @contextmanager
    def scan(self, db: duckdb.DuckDBPyConnection, prose: Collection[str] = ()) -> Iterator[str]:
        with self._damage_explained():
            yield self.relation

    @contextmanager
    def _damage_explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            about_file = re.search("(?i)parquet|thrift|TProtocol|compress|snappy|page", str(error))
            if not about_file or re.search("ehrkit:|No space left", str(error)):
                raise
            raise EhrkitError(
                f"{self.name} is damaged, or is no Parquet file. Copy or export it again."
            ) from None


def _on_own_clocks(relation: str, columns: Sequence[str], path: Path) -> str:
    """Parquet holds a zoned time as UTC. pandas and polars note its zone, which DuckDB ignores."""
    import pyarrow.parquet

    selected = []
    for name, written in zip(columns, pyarrow.parquet.read_schema(path), strict=True):
        sql, zone = identifier(name), getattr(written.type, "tz", None) or "UTC"
        if "/" in zone and "UTC" not in zone:
            sql = f"timezone({literal(zone)}, {sql})"
        elif re.fullmatch(r"[-+]\d\d:\d\d", zone) and zone[1:] != "00:00":
            sql = f"timezone('UTC', {sql}) {zone[0]} INTERVAL '{zone[1:]}:00'"
        selected.append(f"{sql} AS {identifier(name)}")
    return f"(SELECT {', '.join(selected)} FROM {relation})"


def unique_columns(file: str, headings: Sequence[str]) -> list[str]:
    """Column names for a file's headings."""
    columns = [column_name(text) or f"unnamed_{n}" for n, text in enumerate(headings, 1)]
    if len(set(columns)) < len(columns):
        # A blood count has both Neut% and Neut#.
        columns = [
            column_name(text.replace("%", " percent ").replace("#", " count ")) or name
            if columns.count(name) > 1
            else name
            for name, text in zip(columns, headings, strict=True)
        ]
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        raise EhrkitError(f"{file} has two columns called {repeated[:30]}. Rename or remove one.")
    return columns
