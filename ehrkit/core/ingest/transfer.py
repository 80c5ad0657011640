"""The SQL that takes one input table into one store table, and accounts for every row.

The rows are scanned once and never copied. Each meets the first verdict whose condition holds,
or else is stored. A sequence for each verdict counts them as they pass.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.destinations import AS_IS, FLAG, NUMBER, TIME, Destination
from ehrkit.core.ingest.tables import InputTable
from ehrkit.core.ingest.zones import Zones

_NULL_TYPES = {TIME: "TIMESTAMP", NUMBER: "DOUBLE", FLAG: "BOOLEAN"}


@dataclass(frozen=True)
class Verdict:
    """Why a row is not stored."""

    reason: str
    when: str
    rejected: bool = False
    column: str = ""
    """The column at fault, whose text may be shown."""


@dataclass(frozen=True)
class Transfer:
    table: InputTable
    destination: Destination
    mapping: Mapping[str, str]
    skip: Mapping[str, str]
    join: str
    dates_only: Collection[str]
    zones: Zones

    @property
    def _times(self) -> list[str]:
        return [name for name in self.mapping if self.destination.columns.get(name) == TIME]

    @property
    def zone_evidence(self) -> dict[tuple[str, str], str]:
        """Conditions to count, by time column and by what they show of its zone."""
        return {
            (column, shown): when
            for column in self._times
            for shown, when in self.zones.evidence(column).items()
        }

    @property
    def _skip_rules(self) -> dict[str, str]:
        return {**self.table.filler([*self.mapping.values(), self.join]), **self.skip}

    @property
    def prose(self) -> list[str]:
        """The input's columns that hold the text of notes."""
        return self.table.columns_in([self.mapping.get("text", "")])

    @property
    def verdicts(self) -> list[Verdict]:
        destination = self.destination
        verdicts = [Verdict(rule, f"skip_{n}") for n, rule in enumerate(self._skip_rules)]
        verdicts += [Verdict(rule, when) for rule, when in destination.skips.items()]
        for column in destination.required:
            verdicts.append(
                Verdict(f"{column} is empty or malformed", f"row.{column} IS NULL", True)
            )
        for column in self.mapping:
            verdicts += self._unreadable(column)
        for reason, (when, column) in destination.rejects.items():
            verdicts.append(Verdict(reason, when, True, column))
        return verdicts + self._repeats()

    def _unreadable(self, column: str) -> list[Verdict]:
        """An unreadable time or flag is never taken for a missing one."""
        raw = f"raw_{column}"
        causes = {
            TIME: {
                "is a spreadsheet's day number; format the column as dates": (
                    rf"regexp_full_match({raw}, '\d{{5}}([.,]\d+)?')"
                ),
                "is not a date or time": f"NOT is_no_time({raw})",
            },
            FLAG: {"is not yes or no": f"NOT is_blank({raw})"},
        }.get(self.destination.columns.get(column, ""), {})
        unread = f"row.{column} IS NULL AND {raw} IS NOT NULL"
        return [
            Verdict(f"{column} {cause}", f"CASE WHEN {unread} THEN {when} END", True, column)
            for cause, when in causes.items()
        ]

    def _repeats(self) -> list[Verdict]:
        """Copies that disagree are all rejected, so that the order of rows decides nothing."""
        stored, key = self.destination.stored, self.destination.key
        if not key:
            return []
        content = f"hash({', '.join(stored.values())})"
        same_id = f"OVER (PARTITION BY {', '.join(stored[column] for column in key)}, unfit)"
        column = self.destination.required[-1]
        conflict = f"min({content}) {same_id} <> max({content}) {same_id}"
        return [
            Verdict(f"{column} is repeated with different values", conflict, True, column),
            Verdict("repeated row", f"row_number() {same_id} > 1"),
        ]

    def insert(self, relation: str) -> str:
        """Store the fit rows. Sequence `tally_N` counts verdict N.

        The sequences of the flags follow those, and then come the zone evidence's.
        """
        verdicts, stored = self.verdicts, self.destination.stored
        flags = [*self.destination.flags.values(), *self.zone_evidence.values()]
        selected = [f"{sql} AS {column}" for column, sql in stored.items()]
        selected += [f"{when} AS flag_{n}" for n, when in enumerate(flags)]
        dropped = " ".join(f"WHEN {n} THEN nextval('tally_{n}') < 0" for n in range(len(verdicts)))
        kept = " + ".join(
            f"if(flag_{n}, nextval('tally_{len(verdicts) + n}'), 0)" for n in range(len(flags))
        )
        return f"""
            INSERT INTO {self.destination.table} ({", ".join(stored)})
            SELECT {", ".join(stored)} FROM ({self._judged(relation, selected)})
            WHERE CASE verdict {dropped} ELSE {kept or 0} >= 0 END"""

    def list_rejects(self, relation: str, most: int) -> str:
        """A second scan, with the rows numbered. It is only needed if some were rejected."""
        rejecting = {n: verdict for n, verdict in enumerate(self.verdicts) if verdict.rejected}
        reasons = " ".join(f"WHEN {n} THEN {literal(v.reason)}" for n, v in rejecting.items())
        values = {n: f"raw_{v.column}" for n, v in rejecting.items() if v.column}
        shown = " ".join(f"WHEN {n} THEN quotable({values.get(n, 'NULL')})" for n in rejecting)
        numbered = f"(SELECT *, row_number() OVER () AS data_row FROM {relation})"
        located = {
            "file": self.mapping.get("file", literal(self.table.name)),
            "place": self.mapping.get("place", "'data row ' || data_row"),
        }
        judged = self._judged(numbered, [*located, *set(values.values())], located)
        return f"""
            INSERT INTO staged_rejects (file, place, reason, value)
            SELECT file, place, CASE verdict {reasons} END, CASE verdict {shown} END
            FROM ({judged}) WHERE verdict IN ({", ".join(map(str, rejecting))}) LIMIT {most}"""

    def list_offsets(self, relation: str) -> str:
        """A second scan, for the offsets that UTC times may need."""
        times = ", ".join(f"({name}_written, {name}_offset)" for name in self._times)
        return f"""
            INSERT INTO offset_times
            SELECT DISTINCT patient_id, date_trunc('minute', time[1]) - to_minutes(time[2]), time[2]
            FROM (SELECT patient_id, unnest([{times}]) AS time FROM ({self._typed(relation, {})}))
            WHERE time[2] <> 0 AND time[1] IS NOT NULL"""

    def _judged(
        self, relation: str, selected: list[str], carried: Mapping[str, str] | None = None
    ) -> str:
        verdicts = self.verdicts
        cases = [f"WHEN {verdict.when} THEN {n}" for n, verdict in enumerate(verdicts)]
        unfit = ""
        if repeats := len(self._repeats()):
            # A row that is unfit in itself has no say in whether its copies agree.
            unfit = f"CASE {' '.join(cases[:-repeats])} END AS unfit,"
        return f"""
            SELECT {", ".join(selected)}, {unfit} CASE {" ".join(cases)} END AS verdict
            FROM ({self._typed(relation, carried or {})}) AS row {self.destination.joins}"""

    def _typed(self, relation: str, carried: Mapping[str, str]) -> str:
        """Each step adds columns to the last: text, typed values, local times, ends, the rest."""
        raw = [f"({when}) AS skip_{n}" for n, when in enumerate(self._skip_rules.values())]
        raw += [f"{sql} AS {name}" for name, sql in carried.items()]
        typed, local, ends = [], [], []
        for column, kind in self.destination.columns.items():
            sql = self.mapping.get(column, "NULL")
            text = sql if column == "attributes" else f"({sql})::VARCHAR"
            raw.append(f"{text} AS raw_{column}")
            # A constant is read where it stands, so that DuckDB reads it once and not per row.
            source = text if re.fullmatch(r"'[^']*'|true|false", sql) else f"raw_{column}"
            read = self._read(column, kind, source)
            if column in self._times:
                # A timestamp that an adapter has computed says nothing about the source's zone.
                is_file = str(self.table.is_file).lower()
                raw.append(f"{is_file} OR typeof({sql}) <> 'TIMESTAMP' AS {column}_is_as_written")
                typed += [
                    f"{read} AS {column}_written",
                    f"written_offset({source}) AS {column}_offset",
                ]
                local.append(f"{self.zones.local(self.destination.table, column)} AS {column}")
                is_date = column in self.dates_only
                ends.append(f"period_end(raw_{column}, {column}, {is_date}) AS {column}_end")
                continue
            typed.append(f"{read} AS {column}")
            if kind == TIME:
                ends.append(f"{column} AS {column}_end")
            if kind == NUMBER:
                raw.append(f"{self._decimal_mark(column)} AS decimal_mark")
                raw.append(f"{literal(self.table.name)} AS file_name")
        query = f"SELECT {', '.join(raw)} FROM {relation} AS input {self.join}"
        if self.zones.by_offsets and self._times:
            query = (
                f"FROM ({query}) LEFT JOIN patient_offsets ON offsets_of = tidy_id(raw_patient_id)"
            )
        derived = [[f"{sql} AS {name}"] for name, sql in self.destination.derived.items()]
        for step in filter(None, (typed, local, ends, *derived)):
            query = f"SELECT *, {', '.join(step)} FROM ({query})"
        return query

    def _read(self, column: str, kind: str, text: str) -> str:
        if kind == AS_IS:
            return text
        if column not in self.mapping:
            return f"NULL::{_NULL_TYPES.get(kind, 'VARCHAR')}"
        if kind == TIME:
            return f"written_time({text}, {self.table.date_arguments})"
        if kind == NUMBER:
            return f"read_number({text}, {self._decimal_mark(column)}, {literal(self.table.name)})"
        return f"{kind}({text})"

    def _decimal_mark(self, column: str) -> str:
        sql = self.mapping.get(column) or self.mapping.get(f"{column}_text", "")
        return literal(self.table.decimal(sql) or "")
