"""The SQL that reads each mapped column of an input table as its type."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.destinations import AS_IS, FLAG, ID, NUMBER, TIME, Destination
from ehrkit.core.ingest.tables import InputTable
from ehrkit.core.ingest.zones import Zones

_NULL_TYPES = {TIME: "TIMESTAMP", NUMBER: "DOUBLE", FLAG: "BOOLEAN"}
_CONSTANT = re.compile(r"'[^']*'|true|false")
# By reader: the constants that it would leave as they are, and that it need not be planned for.
_ALREADY_READ = {
    FLAG: "true|false",
    "read_event_kind": "'(diagnosis|procedure|medication|measurement|other)'",
    "read_visit_kind": "'(inpatient|outpatient|emergency|icu|other)'",
    "read_system": "'(ICD9CM|ICD9Proc|ICD10CM|ICD10PCS|CPT4|LOINC|MIMIC-LAB|drug)'",
}
# By reader and type of column: when a value would come back from its text as it went in, and what
# it then is. A float of six digits or fewer is written with just those.
_TAKEN_AS_TYPED = {
    (TIME, "TIMESTAMP"): ("{0} BETWEEN TIMESTAMP '1901-01-01' AND TIMESTAMP '2899-01-01'", "{0}"),
    (NUMBER, "DOUBLE"): ("isfinite({0})", "{0}"),
    (NUMBER, "FLOAT"): (
        "abs({0}) < 1e4 AND (round({0} * 100::DOUBLE) / 100)::FLOAT = {0}",
        "round({0} * 100::DOUBLE) / 100",
    ),
}
_STAND_INS = {TIME: "':'", NUMBER: "''"}
"""The text of such a value. All that is still asked of a time's is whether it has a clock."""


def aliased(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {name}" for name, sql in columns.items())


@dataclass(frozen=True)
class TypedRows:
    """The arguments of `Staging.add`, for one table."""

    table: InputTable
    destination: Destination
    mapping: Mapping[str, str]
    skip: Mapping[str, str]
    join: str
    dates_only: Collection[str]
    zones: Zones
    systems: Mapping[str, str]
    """Names of code systems that are likely to occur, each with what it is read as."""
    iso_only: bool = False
    """Whether a time in any other spelling than ISO's is read as null."""

    @cached_property
    def times(self) -> list[str]:
        return [name for name in self.mapping if self.destination.columns.get(name) == TIME]

    @cached_property
    def skip_rules(self) -> dict[str, str]:
        return {**self.table.filler([*self.mapping.values(), self.join]), **self.skip}

    @property
    def prose(self) -> list[str]:
        """The input's columns that hold the text of notes."""
        return self.table.columns_in([self.mapping.get("text", "")])

    def reader(self, column: str) -> str:
        """The column's type in the destination, or `AS_IS` if it has that type already."""
        kind, sql = self.destination.columns.get(column, AS_IS), self.mapping.get(column, "")
        is_whole_number = self.table.type_of(sql) in ("INTEGER", "BIGINT")
        if kind == ID and is_whole_number:
            return AS_IS
        return AS_IS if kind in _ALREADY_READ and re.fullmatch(_ALREADY_READ[kind], sql) else kind

    def query(self, relation: str, carried: Mapping[str, str] | None = None) -> str:
        """Each step adds columns to the last: text, typed values, local times, ends, the rest."""
        raw = {f"skip_{n}": f"({when})" for n, when in enumerate(self.skip_rules.values())}
        raw |= carried or {}
        typed, local, ends = {}, {}, {}
        offset, end = (
            ("iso_offset", "iso_end") if self.iso_only else ("written_offset", "period_end")
        )
        for column, kind in self.destination.columns.items():
            raw |= self._raw(column)
            if column in self.times:
                text = self._text(column)
                typed[f"{column}_written"] = self._read(column)
                typed[f"{column}_offset"] = f"{offset}({text})"
                local[column] = self.zones.local(self.destination.table, column)
                ends[f"{column}_end"] = f"{end}({text}, {column}, {column in self.dates_only})"
            else:
                typed[column] = self._read(column)
                if kind == TIME:
                    typed[f"{column}_end"] = typed[column]
        query = f"SELECT {aliased(raw)} FROM {relation} AS input {self.join}"
        if self.zones.by_offsets and self.times:
            query = (
                f"FROM ({query}) LEFT JOIN patient_offsets ON offsets_of = tidy_id(raw_patient_id)"
            )
        for step in filter(None, (typed, local, ends, *self.destination.derived)):
            query = f"SELECT *, {aliased(step)} FROM ({query}) AS row"
        return query

    def _raw(self, column: str) -> dict[str, str]:
        """The column's text, and what else reading it needs of the input."""
        sql, kind = self.mapping.get(column, "NULL"), self.destination.columns[column]
        raw = {f"raw_{column}": sql if column == "attributes" else f"({sql})::VARCHAR"}
        if shortcut := self._shortcut(column):
            applies, value = (part.format(sql) for part in shortcut)
            raw[f"typed_{column}"] = f"if({applies}, {value}, NULL)"
            raw[f"raw_{column}"] = f"if({applies}, {_STAND_INS[kind]}, {sql}::VARCHAR)"
        if column in self.times:
            # A timestamp that an adapter has computed says nothing about the source's zone.
            is_text = f"typeof({sql}) <> 'TIMESTAMP'"
            raw[f"{column}_is_as_written"] = "true" if self.table.is_file else is_text
        if kind == NUMBER:
            raw |= {"decimal_mark": self._mark(column), "file_name": literal(self.table.name)}
        return raw

    def _shortcut(self, column: str) -> tuple[str, str] | None:
        kind, sql = self.destination.columns[column], self.mapping.get(column, "")
        if kind == NUMBER and self.table.decimal(sql) != "point":
            return None
        return _TAKEN_AS_TYPED.get((kind, self.table.type_of(sql) or ""))

    def _text(self, column: str) -> str:
        """A constant is read where it stands, so that DuckDB reads it once and not per row."""
        sql = self.mapping.get(column, "")
        return f"({sql})::VARCHAR" if _CONSTANT.fullmatch(sql) else f"raw_{column}"

    def _read(self, column: str) -> str:
        kind, text = self.destination.columns[column], self._text(column)
        if self.reader(column) == AS_IS:
            return self.mapping[column] if kind == FLAG else text
        if column not in self.mapping:
            return f"NULL::{_NULL_TYPES.get(kind, 'VARCHAR')}"
        if kind == TIME and self.iso_only:
            read = f"iso_time({text})"
        elif kind == TIME:
            read = f"written_time({text}, {self.table.date_arguments})"
        elif kind == NUMBER:
            read = f"read_number({text}, {self._mark(column)}, {literal(self.table.name)})"
        elif kind == "read_system" and self.systems:
            known = (
                f"WHEN {literal(name)} THEN {literal(to)}" for name, to in self.systems.items()
            )
            read = f"CASE {text} {' '.join(known)} ELSE {kind}({text}) END"
        else:
            read = f"{kind}({text})"
        return f"coalesce(typed_{column}, {read})" if self._shortcut(column) else read

    def _mark(self, column: str) -> str:
        sql = self.mapping.get(column) or self.mapping.get(f"{column}_text", "")
        return literal(self.table.decimal(sql) or "")
