"""The SQL that takes one input table into one store table, and accounts for every row.

The rows are scanned once and never copied. Each meets the first verdict whose condition holds,
or else is stored. A sequence for each verdict counts them as they pass.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.destinations import FLAG, TIME
from ehrkit.core.ingest.typed_rows import TypedRows, aliased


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
    rows: TypedRows

    @cached_property
    def zone_evidence(self) -> dict[tuple[str, str], str]:
        """Conditions to count, by time column and by what they show of its zone."""
        return {
            (column, shown): when
            for column in self.rows.times
            for shown, when in self.rows.zones.evidence(column).items()
        }

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Copies that disagree are all rejected, so that the order of rows decides nothing."""
        if not self.rows.destination.key:
            return self._own_verdicts
        column = self.rows.destination.required[-1]
        content = f"hash({', '.join(self.rows.destination.stored)})"
        conflict = f"min({content}) OVER copies <> max({content}) OVER copies"
        return [
            *self._own_verdicts,
            Verdict(f"{column} is repeated with different values", conflict, True, column),
            Verdict("repeated row", "row_number() OVER copies > 1"),
        ]

    @cached_property
    def _own_verdicts(self) -> list[Verdict]:
        """Those that a row meets whatever the others are. With `iso_only`, the first is for a
        time in another spelling.
        """
        rows, destination = self.rows, self.rows.destination
        verdicts = []
        if rows.iso_only:
            others = (f"{name}_written IS NULL AND raw_{name} IS NOT NULL" for name in rows.times)
            verdicts.append(Verdict("another spelling", " OR ".join(others)))
        verdicts += [Verdict(rule, f"skip_{n}") for n, rule in enumerate(rows.skip_rules)]
        verdicts += [Verdict(rule, when) for rule, when in destination.skips.items()]
        for column in destination.required:
            verdicts.append(
                Verdict(f"{column} is empty or malformed", f"row.{column} IS NULL", True)
            )
        for column in rows.mapping:
            if not (rows.iso_only and column in rows.times):
                verdicts += self._unreadable(column)
        for reason, (when, column) in destination.rejects.items():
            verdicts.append(Verdict(reason, when, True, column))
        return verdicts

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
        }.get(self.rows.reader(column), {})
        unread = f"row.{column} IS NULL AND {raw} IS NOT NULL"
        return [
            Verdict(f"{column} {cause}", f"CASE WHEN {unread} THEN {when} END", True, column)
            for cause, when in causes.items()
        ]

    def insert(self, relation: str) -> str:
        """Store the fit rows. Sequence `tally_N` counts verdict N.

        The sequences of the flags follow those, and then come the zone evidence's.
        """
        verdicts, destination = self.verdicts, self.rows.destination
        conditions = [*destination.flags.values(), *self.zone_evidence.values()]
        flags = {f"flag_{n}": when for n, when in enumerate(conditions, len(verdicts))}
        dropped = " ".join(f"WHEN {n} THEN nextval('tally_{n}') < 0" for n in range(len(verdicts)))
        kept = " + ".join(
            f"if({flag}, nextval('{flag.replace('flag', 'tally')}'), 0)" for flag in flags
        )
        columns = ", ".join(destination.stored)
        return f"""
            INSERT INTO {destination.table} ({columns})
            SELECT {columns} FROM ({self._judged(relation, {**destination.stored, **flags})})
            WHERE CASE
                WHEN verdict IS NOT NULL THEN CASE verdict {dropped} END
                WHEN {" OR ".join(flags) or "false"} THEN {kept or 0} >= 0
                ELSE true
            END"""

    def list_rejects(self, relation: str, most: int) -> str:
        """A second scan, with the rows numbered. It is only needed if some were rejected."""
        rejecting = {n: verdict for n, verdict in enumerate(self.verdicts) if verdict.rejected}
        reasons = " ".join(f"WHEN {n} THEN {literal(v.reason)}" for n, v in rejecting.items())
        values = {n: f"raw_{v.column}" for n, v in rejecting.items() if v.column}
        shown = " ".join(f"WHEN {n} THEN {value}" for n, value in values.items())
        numbered = f"(SELECT *, row_number() OVER () AS data_row FROM {relation})"
        located = {
            "file": self.rows.mapping.get("file", literal(self.rows.table.name)),
            "place": self.rows.mapping.get("place", "'data row ' || data_row"),
        }
        selected = {name: name for name in (*located, *values.values())}
        if self.rows.destination.key:
            selected |= self.rows.destination.stored
        value = f"quotable(CASE verdict {shown} END)" if shown else "NULL"
        return f"""
            INSERT INTO staged_rejects (file, place, reason, value)
            SELECT file, place, CASE verdict {reasons} END, {value}
            FROM ({self._judged(numbered, selected, located)})
            WHERE verdict IN ({", ".join(map(str, rejecting))}) LIMIT {most}"""

    def list_offsets(self, relation: str) -> str:
        """A second scan, for the offsets that UTC times may need."""
        times = ", ".join(f"({name}_written, {name}_offset)" for name in self.rows.times)
        return f"""
            INSERT INTO offset_times
            SELECT DISTINCT patient_id, date_trunc('minute', time[1]) - to_minutes(time[2]), time[2]
            FROM (SELECT patient_id, unnest([{times}]) AS time FROM ({self.rows.query(relation)}))
            WHERE time[2] <> 0 AND time[1] IS NOT NULL"""

    def _judged(
        self, relation: str, selected: Mapping[str, str], carried: Mapping[str, str] | None = None
    ) -> str:
        destination, own = self.rows.destination, len(self._own_verdicts)
        rows = f"({self.rows.query(relation, carried)}) AS row {destination.joins}"
        if destination.resolved:
            rows = f"(SELECT row.*, {aliased(destination.resolved)} FROM {rows}) AS row"
        cases = [f"WHEN {verdict.when} THEN {n}" for n, verdict in enumerate(self.verdicts)]
        judged = (
            f"SELECT {aliased(selected)}, CASE {' '.join(cases[:own])} END AS verdict FROM {rows}"
        )
        if not destination.key:
            return judged
        # A row that is unfit in itself has no say in whether its copies agree.
        return f"""
            SELECT * REPLACE (coalesce(verdict, CASE {" ".join(cases[own:])} END) AS verdict)
            FROM ({judged}) WINDOW copies AS (PARTITION BY {", ".join(destination.key)}, verdict)"""
