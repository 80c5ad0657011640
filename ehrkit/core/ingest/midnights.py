"""Finds dates that were exported as midnight, as pandas, Parquet and SQL Server write them.

Taken as exact, such a row would be seen, and such a visit would end, up to a day early. Whole
columns are judged after they are staged, so the order of rows decides nothing.
"""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import load_sql
from ehrkit.core.ingest.destinations import DESTINATIONS

# By store table: the columns in which a date means its end, and what groups rows of one origin.
_CLOSING_TIMES = {
    "patients": (("death_time", "observed_until", "vital_status_until"), "NULL"),
    "visits": (("end_time",), "kind"),
    "events": (("known_at",), "kind, system"),
    "notes": (("known_at",), "category"),
}
_FEWEST_TIMES = 20
# Observations every six hours put a quarter of their times on a true midnight.
LEAST_SHARE = 0.3


class Midnights:
    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._fewest = _FEWEST_TIMES

    def move_to_end_of_day(self, into: str) -> int:
        """Mend the staged rows of one store table, and return how many times were moved."""
        columns, origin = _CLOSING_TIMES[into]
        table = DESTINATIONS[into].table if into in DESTINATIONS else into
        moved = 0
        for column in columns:
            statement = load_sql(__package__, "sql/midnights").format(
                table=table,
                column=column,
                origin=origin,
                ours="patient_id IN (SELECT patient_id FROM patient_keys)"
                if table == into
                else "true",
                fewest=self._fewest,
                share=LEAST_SHARE,
            )
            moved += self._db.execute(statement).fetchall()[0][0]
        if moved:
            # An export that writes one column so writes its shorter ones the same way.
            self._fewest = 1
        return moved
