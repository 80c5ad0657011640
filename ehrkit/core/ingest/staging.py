"""What an adapter writes through: it maps its columns, and the core does the rest."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from ehrkit.core.base.files import private_folder
from ehrkit.core.base.sql import identifier, literal, load_sql
from ehrkit.core.ingest.delimited import DelimitedTable
from ehrkit.core.ingest.destinations import DESTINATIONS, Destination
from ehrkit.core.ingest.inputs import SYNTHETIC_MARKER, InputFile, find_files
from ehrkit.core.ingest.ledger import Ledger
from ehrkit.core.ingest.loader import Loader
from ehrkit.core.ingest.midnights import Midnights
from ehrkit.core.ingest.options import ReadOptions
from ehrkit.core.ingest.recoding import recode
from ehrkit.core.ingest.records import RECORDS
from ehrkit.core.ingest.tables import ABSENT, InputTable, ParquetTable
from ehrkit.core.ingest.transfer import Transfer
from ehrkit.core.ingest.typed_rows import TypedRows
from ehrkit.core.ingest.vocabularies import (
    VOCABULARY_TABLES,
    describe_codes,
    vocabulary_destinations,
)
from ehrkit.core.ingest.zones import Zones
from ehrkit.core.vocabulary.used import share_vocabulary

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

T = TypeVar("T")

# Rows refer to patients and visits, so those are numbered before any later kind of row is added.
# Each step completes the table that is named with it.
_STEPS = (("number_patients", "patients"), ("number_visits", "visits"))
_STEPS_BEFORE = {
    **dict.fromkeys(("patients", "codes", *VOCABULARY_TABLES), 0),
    **dict.fromkeys(("visits", "periods", "identifiers", "cohort_entries"), 1),
}
_MOST_FILES_NAMED = 40
_MOST_SYSTEMS = 16


class Staging:
    """One source on its way into the store. Add patients, then visits, then everything else."""

    db: DuckDBPyConnection
    """For the adapter's own SQL. Create temporary tables only."""
    scratch: Path
    """A private folder that is removed after the ingest."""
    date_shifted = False
    """Set this if each patient's dates are moved by an offset of their own."""
    is_appending = False
    """Whether the source exists already. Rows may then name its patients and visits, whose ids
    are the `source_id` of the views `known_patient_ids` and `known_visit_ids`."""
    stays_unordered = False
    """Set this if the source has no dates, and does not say which of a patient's stays came first.
    Place them apart, each in its own period of enrolment. An example then sees only its own."""
    data_until: datetime | None = None
    """When the source's records end, if its files say so. The user's --data-until comes first."""
    synthetic = False
    """Whether the patients are invented. It is set for the files of `ehrkit synth`."""
    vocabulary_only = False
    """Set this if the files hold concepts and no patients. They then serve every source."""

    def __init__(
        self, db: DuckDBPyConnection, source: str, scratch: Path, ledger: Ledger, zones: Zones
    ) -> None:
        self.db, self.scratch = db, scratch
        self.remarks: list[str] = []
        self._source, self._ledger, self._zones = source, ledger, zones
        self._loader = Loader(db, ledger)
        self._files: list[InputFile] = []
        self._steps_done = 0
        self._systems: dict[str, str] = {}
        self._midnights = Midnights(db)
        self._midnight_in_doubt: dict[str, bool] = {}
        self._arrow_numbers, self._work_numbers = count(), count()
        share_vocabulary(db, source)
        for script in ("times", "values", "codes", "results", "staging"):
            db.execute(load_sql(__package__, f"sql/{script}"))
        zones.prepare(db)

    def find_files(self, paths: Sequence[Path]) -> list[InputFile]:
        """Every file in these folders, zip and tar archives, sorted by name.

        The summary names those that the adapter never opens.
        """
        files = find_files(paths, self.scratch)
        inputs = [file for file in files if Path(file.name).name != SYNTHETIC_MARKER]
        self.synthetic |= len(inputs) < len(files)
        # The store and its scratch space may lie in the folder that is being read.
        own = {self.scratch.parent.name, self.scratch.parent.stem}
        self._files += [file for file in inputs if not own & set(file.name.split("/"))]
        return inputs

    def read(
        self,
        file: InputFile,
        options: ReadOptions | None = None,
        *,
        required: Collection[str] = (),
        expected: Collection[str] = (),
        quoted: bool = True,
    ) -> InputTable:
        """A delimited or Parquet file, with its columns named in lower_snake_case.

        The header is found by the `required` columns, and by others that are only `expected`.
        """
        options = options or ReadOptions()
        table: InputTable
        if file.format == "parquet":
            table = ParquetTable(self.db, file, options, self.scratch)
        else:
            table = DelimitedTable(file, options, {*required, *expected}, quoted, self.scratch)
        table.require(required)
        return table

    def once(self, work: Callable[[Path], T]) -> T:
        """Do slow preparatory work in a private folder, and keep it if the source is read again.

        An adapter's `ingest` is called a second time if the source mixes UTC with offsets.
        """
        kept, number = self._zones.prepared, next(self._work_numbers)
        if number not in kept:
            kept[number] = work(private_folder(self._zones.folder / f"work-{number}"))
        return cast(T, kept[number])

    def query(self, name: str, sql: str) -> InputTable:
        """The rows of a query on `db`. They are accounted for under `name`."""
        rows = self.db.sql(sql)
        types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        return InputTable(name, rows.columns, f"({sql})", types=types)

    def arrow(self, name: str, rows: pa.Table) -> InputTable:
        """Rows that the adapter has made in Python."""
        view = f"arrow_rows_{next(self._arrow_numbers)}"
        self.db.register(view, rows)
        return self.query(name, f"FROM {view}")

    def load(
        self, name: str, tables: InputTable | Sequence[InputTable], numbered: bool = False
    ) -> InputTable:
        """Copy a small table, or its shards, into the temporary table `name`, to join to.

        `numbered` adds the column `data_row`, which counts each file's rows from 1.
        """
        first, *rest = [tables] if isinstance(tables, InputTable) else tables
        target = identifier(name)
        for table in (first, *rest):
            into = f"CREATE TEMP TABLE {target} AS" if table is first else f"INSERT INTO {target}"
            table.require(first.columns)
            with table.scan(self.db) as relation:
                columns = ", ".join(map(identifier, first.columns))
                columns += ", row_number() OVER () AS data_row" if numbered else ""
                self.db.execute(f"{into} SELECT {columns} FROM {relation}")
            self._loader.enter_unreadable(table)
        return InputTable(first.name, first.columns, target, first.spelling, first.headings)

    def expect_systems(self, names: str) -> None:
        """Read once the names of code systems that this query gives, and not for each row added."""
        found = self.db.execute(
            f"""FROM (
                    SELECT name, read_system(name) AS system, uses
                    FROM (SELECT name, count(*) AS uses FROM ({names}) AS names(name) GROUP BY name)
                ) WHERE system IS NOT NULL ORDER BY uses DESC, name LIMIT {_MOST_SYSTEMS}"""
        )
        self._systems = {name: to for name, to, _ in found.fetchall() if name.isprintable()}

    def add(
        self,
        into: str,
        tables: InputTable | Sequence[InputTable],
        columns: Mapping[str, str],
        *,
        skip: Mapping[str, str] | None = None,
        join: str = "",
        dates_only: Collection[str] = (),
    ) -> None:
        """Take rows into a store table: patients, visits, events, or any other.

        `columns` gives SQL for each store column, over the table (called `input`) and any `join`:
        the source's own ids, and its times as written. Map `known_at` only where the source says
        when a row was recorded. Besides the store's columns there are `billed`, for whether an
        event is coded after its visit (by default, diagnoses and procedures are); `value_text`, for
        a result as written beside its number; and `file` and `place`, for where a rejected row is
        found. `skip` names the rules by which rows are left out, each with its SQL condition. In
        the columns `dates_only`, midnight means that the time of day is unknown. Without them, it
        means that where it is too common to be exact. The tables must stay readable until the end.
        An event's second code, such as a standard one beside the source's, goes in `alt_system` and
        `alt_code`.
        """
        mapping = {column: sql for column, sql in columns.items() if sql != ABSENT}
        destination = self._destination(into, mapping)
        if unknown := set(columns) - {*destination.columns, "file", "place"}:
            raise ValueError(f"{into} has no column {', '.join(sorted(unknown))}")
        if into in ("patients", "visits") and self._steps_done > _STEPS_BEFORE[into]:
            raise ValueError("Add all patients first, then all visits, then the other tables.")
        self._run_steps(_STEPS_BEFORE.get(into, len(_STEPS)))
        if into == "codes" and "description" in mapping:
            mapping.setdefault("common_description", mapping["description"])
        if "death_time" in mapping:
            mapping.setdefault("deceased", "false")
        self._midnight_in_doubt[into] = self._midnight_in_doubt.get(into, True) and not dates_only
        shards = [tables] if isinstance(tables, InputTable) else tables
        for table in shards:
            rows = TypedRows(
                table,
                destination,
                mapping,
                skip or {},
                join,
                dates_only,
                self._zones,
                self._systems,
            )
            self._loader.run(into, Transfer(rows), input_bytes=sum(f.size for f in self._files))

    def _destination(self, into: str, mapping: Mapping[str, str]) -> Destination:
        if into in RECORDS:
            return RECORDS[into](mapping)
        return (DESTINATIONS | vocabulary_destinations(self._source))[into]

    def leave_out(
        self,
        name: str,
        *,
        skipped: Mapping[str, int] | None = None,
        rejected: Iterable[tuple[str, str | None, str]] = (),
    ) -> None:
        """Account for rows that never reach `add`; a rejected one is (file, place, reason)."""
        rows = list(rejected)
        if rows:
            self.db.execute(
                """INSERT INTO staged_rejects (file, place, reason)
                   SELECT row[1], row[2], row[3] FROM unnest(?::JSON::VARCHAR[][]) AS rows(row)""",
                [json.dumps(rows)],
            )
            self._ledger.claim_rejects(name)
        self._ledger.enter(name, skipped=skipped, rejected=len(rows))

    def remark(self, text: str) -> None:
        """Tell the user something about this ingest, such as that an optional table is missing."""
        if text not in self.remarks:
            self.remarks.append(text)

    def finish(self, periods: str | None) -> None:
        """Write what was held back. The core calls this once the adapter has returned."""
        for account in self._ledger.accounts:
            self._ledger.check(account.name)
        self._run_steps(len(_STEPS))
        self._settle_midnights("events")
        self._settle_midnights("notes")
        self.remarks += recode(self.db)
        self._run("finish")
        describe_codes(self.db, self._source)
        if periods != "enrolment" and self._run("last_contacts").fetchall()[0][0]:
            self.remark(
                "observed_until is mostly the day of a patient's last record, so it does not end "
                "follow-up. --periods enrolment overrides this."
            )
        if self.db.execute("FROM staged_periods LIMIT 1").fetchone():
            self._run("periods", kind=literal(periods) if periods else "NULL")
            self._remark_on_periods()
        if extended := self._run("ended_by_death").fetchall()[0][0]:
            self.remark(f"{extended:,} patients' follow-up ends just before death, and runs to it.")
        self._name_unread_files()

    def _run(self, script: str, **values: str) -> DuckDBPyConnection:
        statements = load_sql(__package__, f"sql/{script}")
        return self.db.execute(statements.format(source=literal(self._source), **values))

    def _run_steps(self, until: int) -> None:
        for step, table in _STEPS[self._steps_done : until]:
            self._settle_midnights(table)
            if table == "visits" and (reopened := self._run("reopen_stays").fetchall()[0][0]):
                self.remark(
                    f"visits: {reopened:,} stays end on a day that stands for still in hospital, "
                    "and are stored with no end."
                )
            self._run(step, hours_ahead="12" if self._zones.clock_is_not_local else "0")
            self._steps_done += 1

    def _settle_midnights(self, table: str) -> None:
        in_doubt = self._midnight_in_doubt.get(table)
        if in_doubt and (moved := self._midnights.move_to_end_of_day(table)):
            self.remark(
                f"{table}: {moved:,} times of exactly midnight are taken for dates, "
                "and so last until the end of their day."
            )

    def _remark_on_periods(self) -> None:
        meanings = {
            "enrolment": "state enrolment, so follow-up ends with them",
            "records": "merely span the patients' records, so they do not end follow-up",
        }
        for kind, periods in self.db.execute(
            """SELECT kind, count(*) FROM periods SEMI JOIN patient_keys USING (patient_id)
               GROUP BY kind ORDER BY kind"""
        ).fetchall():
            self.remark(f"{periods:,} periods {meanings[kind]}. --periods overrides this.")

    def _name_unread_files(self) -> None:
        unread = [file.name for file in self._files if not file.is_read]
        unread.sort(key=lambda name: name.count("/"))
        if unread:
            more = len(unread) - _MOST_FILES_NAMED
            rest = f", and {more:,} more" if more > 0 else ""
            self.remark(f"Not read: {', '.join(unread[:_MOST_FILES_NAMED])}{rest}.")
