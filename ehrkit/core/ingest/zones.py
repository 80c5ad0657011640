"""Puts times on the hospital's own clock, since its days, midnights and bare dates are local.

A time with an offset already shows that clock. What a UTC time means depends on the whole source,
so a source that turns out to mix UTC with offsets is read a second time.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql, parquet_file
from ehrkit.core.ingest.midnights import LEAST_SHARE

Column = tuple[str, str]
"""A staged table, and one of its time columns."""

# In winter, its clock cannot be told from UTC by the offset.
_BRITISH_TIME = "Europe/London"
_FEWEST_DATES = 3


class Zones:
    """What is known of a source's zones. It outlasts the first reading."""

    def __init__(self, timezone: str | None, folder: Path) -> None:
        self.timezone = timezone
        self.by_offsets = False
        """Whether UTC times take the nearest offset, from the table `patient_offsets`."""
        self.dates: set[Column] = set()
        """The columns in which a UTC midnight is a date, which no zone may move."""
        self.offset_scans: list[Callable[[], None]] = []
        """Each adds an input's times to the table `offset_times`, should they be needed."""
        self.folder = folder
        self.prepared: dict[int, object] = {}
        """What the adapter has made in `folder`, and need not make again."""
        self._offset_times = folder / "offset_times.parquet"
        self._is_settled = False
        self._counts: Counter[tuple[str, Column]] = Counter()
        self._first_seen: dict[str, str] = {}

    @property
    def converts(self) -> bool:
        return bool(self.timezone) or self.by_offsets

    @property
    def clock_is_not_local(self) -> bool:
        """Whether times stay in UTC, and so may be on another day than the bare dates."""
        return "utc" in self._first_seen and not self.converts

    @property
    def clock(self) -> str:
        """The zone of the stored times, or `local` if it has no known name."""
        is_utc = "utc" in self._first_seen and not self.by_offsets
        return self.timezone or ("UTC" if is_utc else "local")

    def prepare(self, db: DuckDBPyConnection) -> None:
        """Define the macros that convert, as far as the zone is known."""
        if self.timezone:
            self.timezone = _checked(db, self.timezone)
            local = f"timezone({literal(self.timezone)}, timezone('UTC', moment))"
        elif self.by_offsets:
            script = load_sql(__package__, "sql/offsets")
            db.execute(script.format(offset_times=parquet_file(self._offset_times)))
            local = "with_offset(moment, getvariable('usual_offsets'))"
        else:
            return
        db.execute(
            f"""CREATE OR REPLACE TEMP MACRO from_utc(moment) AS {local};
                CREATE OR REPLACE TEMP MACRO local_time(moment, text) AS list_transform([moment],
                    lambda its_moment:
                        if(written_offset(text) = 0, from_utc(its_moment), its_moment))[1]"""
        )

    def local(self, table: str, column: str) -> str:
        """SQL for a column's local time, from its `_written` time and its `_offset`."""
        written = f"{column}_written"
        if not self.converts:
            return written
        is_utc = f"{column}_offset = 0"
        if column == "birth_date" or (table, column) in self.dates:
            is_utc += f" AND {written}::TIME <> '00:00'"
        elif (table, column) == ("events", "time"):
            # Dated codes may be few among timed results, and must not slip out of their stay.
            is_timed = "coalesce(kind, kind_of_system(system)) IN ('measurement', 'medication')"
            is_utc += f" AND ({written}::TIME <> '00:00' OR value IS NOT NULL OR {is_timed})"
        own = f"with_offset({written}, offsets)" if self.by_offsets else "NULL"
        return f"if({is_utc}, coalesce({own}, from_utc({written})), {written})"

    def evidence(self, column: str) -> dict[str, str]:
        """Conditions to count on the rows that are stored, by what each shows."""
        if self._is_settled or column == "birth_date":
            return {}
        clock = f"{column}_written::TIME"
        found = {
            "utc": f"CASE WHEN {column}_offset = 0 THEN {clock} <> '00:00' END",
            "utc midnight": f"CASE WHEN {column}_offset = 0 THEN {clock} = '00:00' END",
        }
        if not self.timezone:
            found["offset"] = f"{column}_offset <> 0"
            # Counting every ordinary time would be slow, and one is enough.
            if "no zone" not in self._first_seen:
                found["no zone"] = f"""{column}_offset IS NULL AND {column}_is_as_written
                    AND {clock} > '00:00' AND {clock} < '23:59:59'"""
        return found

    def enter(self, name: str, table: str, counts: Mapping[tuple[str, str], int]) -> None:
        """Note the counts of one input, each under its column and what it shows."""
        for (column, shown), count in counts.items():
            if count:
                self._counts[shown, (table, column)] += count
                self._first_seen.setdefault(shown, f"{name} ({column})")

    def settle(self, db: DuckDBPyConnection) -> bool:
        """Decide what UTC times mean, and return whether the source must be read again for it."""
        if self._is_settled or ("utc" not in self._first_seen and not self.timezone):
            return False
        self._is_settled = True
        for (shown, column), count in self._counts.items():
            timed = self._counts["utc", column]
            if shown == "utc midnight" and count >= max(
                _FEWEST_DATES, LEAST_SHARE * (count + timed)
            ):
                self.dates.add(column)
        if self.timezone:
            return bool(self.dates)
        if "offset" in self._first_seen:
            self._take_offsets(db)
            return True
        if "no zone" in self._first_seen:
            raise EhrkitError(
                f"{self._first_seen['utc']} has times in UTC, and {self._first_seen['no zone']} "
                "has times with no zone, so their order is unknown. Say which clock those show: "
                "--timezone America/New_York, for example, or --timezone UTC."
            )
        return False

    def remark(self) -> str | None:
        if "utc" not in self._first_seen:
            return None
        if self.timezone:
            return f"UTC times are converted to {self.timezone}."
        if self.by_offsets:
            return "UTC times take the nearest offset that the source has."
        return "Times are in UTC, so days end at UTC's midnight. --timezone makes them local."

    def _take_offsets(self, db: DuckDBPyConnection) -> None:
        for scan in self.offset_scans:
            scan()
        british = f"timezone('{_BRITISH_TIME}', timezone('UTC', moment))"
        [(is_british,)] = db.execute(
            f"SELECT bool_and({british} = moment + to_minutes(minutes)) FROM offset_times"
        ).fetchall()
        if is_british:
            self.timezone = _BRITISH_TIME
        else:
            self.by_offsets = True
            db.execute(f"COPY offset_times TO {literal(self._offset_times)} (FORMAT parquet)")


def _checked(db: DuckDBPyConnection, timezone: str) -> str:
    """Abbreviations are refused: EST knows no summer, and BST is Bangladesh's too."""
    known = db.execute(
        f"""SELECT name FROM pg_timezone_names()
            WHERE lower(name) = lower({literal(timezone)}) AND (name = 'UTC' OR '/' IN name)"""
    ).fetchone()
    if not known:
        raise EhrkitError(
            f"--timezone {timezone!r} is not a zone. Write it like America/New_York, "
            "Europe/Berlin or UTC."
        )
    return str(known[0])
