"""Files with a column for each variable, streamed as a row for each value."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.staging import Staging
from ehrkit.core.ingest.tables import InputTable


def add_wide(
    staging: Staging,
    table: InputTable,
    variables: Sequence[str],
    columns: Mapping[str, str],
    *,
    skip: Mapping[str, str] | None = None,
    join: str = "",
) -> None:
    """Add an event for each cell of `variables` that is not empty. Absent columns are ignored.

    The arguments are those of `Staging.add`. Their SQL may also read `variable` and `cell`.
    """
    values = _Values(table, variables)
    staging.add("events", values, columns, skip=skip, join=join)
    staging.leave_out(table.name, skipped={"split into values, which are counted": values.rows})


class _Values(InputTable):
    def __init__(self, table: InputTable, variables: Sequence[str]) -> None:
        columns = [*table.columns, "variable", "cell"]
        super().__init__(f"{table.name}: values", columns, spelling=table.spelling)
        self._table, self._variables, self.is_file = table, variables, table.is_file
        self.rows = 0

    def decimal(self, expression: str) -> str | None:
        return self._table.decimal(" ".join(self._variables))

    @contextmanager
    def scan(self, db: DuckDBPyConnection, prose: Collection[str] = ()) -> Iterator[str]:
        names = ", ".join(map(literal, self._variables))
        cells = ", ".join(f"{self._table.optional(name)}::VARCHAR" for name in self._variables)
        db.execute("CREATE OR REPLACE TEMP SEQUENCE wide_rows")
        with self._table.scan(db, prose) as relation:
            yield f"""(FROM (
                SELECT *, unnest([{names}]) AS variable, unnest([{cells}]) AS cell
                FROM {relation} AS input WHERE nextval('wide_rows') > 0
            ) WHERE cell <> '')"""
        [(self.rows,)] = db.execute("SELECT nextval('wide_rows') - 1").fetchall()

    def move_unreadable(self, db: DuckDBPyConnection) -> tuple[int, int]:
        return self._table.move_unreadable(db)
