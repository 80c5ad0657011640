"""Each set of a task file as a temporary table of its events. Only these rows are ever joined.

The tables have the columns `event_id`, `patient_id`, `visit_id`, `happened`, `known_at`,
`is_diagnosis`, `value` and `code`.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

from ehrkit.core.base.answers import ANSWERS
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.task import Records, Source
from ehrkit.core.cohorts.timeline import interval
from ehrkit.core.taskfiles.definition import Definition, EventSet
from ehrkit.core.vocabulary.matching import matching_events
from ehrkit.core.vocabulary.measures import in_unit
from ehrkit.core.vocabulary.units import conversion

_STRAY_SHARE = 0.02
_RESULT = "coalesce(result, CASE value WHEN 0 THEN '0' WHEN 1 THEN '1' END)"
_NO_VALUES = "false AS is_diagnosis, NULL::DOUBLE AS value, '' AS code"
# A death that has only a date had happened by the end of the stay in which the patient died.
_DEATHS = f"""
    SELECT patient_id, NULL::BIGINT AS visit_id, least(died_by, fatal_end) AS happened,
        happened AS known_at, {_NO_VALUES}
    FROM lives LEFT JOIN (
        SELECT patient_id, min(visit_end) AS fatal_end FROM _visits WHERE died_in_visit GROUP BY 1
    ) USING (patient_id)
    WHERE happened IS NOT NULL"""
# Stays that overlap, or follow each other on one day, are one spell in hospital.
_ADMISSIONS = """
    FROM _visits JOIN lives USING (patient_id)
    WHERE {stays} AND visit_start IS NOT NULL AND is_sound(visit_start, visit_end, died_by)
    QUALIFY visit_start > end_of_day(max(coalesce(visit_end, visit_start)) OVER (
        PARTITION BY patient_id ORDER BY visit_start, visit_end DESC NULLS FIRST, source_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )) IS NOT false"""
# Rounding keeps 1.4 - 1.1 from falling short of 0.3.
_LIMITS = {
    "above": "(round(value, 9) > {0} AND comparator IS DISTINCT FROM '<' "
    "OR round(value, 9) = {0} AND comparator = '>')",
    "below": "(round(value, 9) < {0} AND comparator IS DISTINCT FROM '>' "
    "OR round(value, 9) = {0} AND comparator = '<')",
    "min": "round(value, 9) >= {0} AND comparator IS DISTINCT FROM '<'",
    "max": "round(value, 9) <= {0} AND comparator IS DISTINCT FROM '>'",
}


def of_kinds(kinds: Sequence[str]) -> str:
    """A condition on `_visits`. A visit inside another of these kinds is part of that one."""
    if not kinds or "any" in kinds:
        return "(visit_id = root_id)"
    listed = ", ".join(map(literal, kinds))
    return f"(kind IN ({listed}) AND coalesce(parent_kind, '') NOT IN ({listed}))"


def dated(clock: str | None) -> str:
    """An event's time, by the clock that the user chose or else by its kind."""
    by_kind = "if(is_diagnosis, known_at, happened)"
    return {"recorded": "known_at", "happened": "happened"}.get(clock or "", by_kind)


def during_visits(events: str, visits: str) -> str:
    """A FROM clause that pairs each event `e` with the visits `v` that name it or hold its time."""
    return f"""
        FROM (
            SELECT events.*, link.root_id FROM {events} AS events
            LEFT JOIN _visits AS link USING (visit_id)
        ) AS e
        JOIN ({visits}) AS v ON e.patient_id = v.patient_id AND CASE
            WHEN v.visit_id IN (e.visit_id, e.root_id) THEN true
            WHEN v.root_id <> e.root_id THEN false
            ELSE falls_in(e.happened, v.visit_start, v.reach)
        END"""


class Sets:
    """Makes each table on its first use."""

    def __init__(self, source: Source, definition: Definition) -> None:
        self.source, self.definition = source, definition
        self.units: dict[str, str] = dict((source.frozen or {}).get("units", {}))
        """That of each set whose values are read. A run keeps them, for its numbers need them."""
        self.gaps: list[tuple[str, Finding]] = []
        """Each with the name of its set."""
        self._tested: dict[str, str] = {}
        self._tables: dict[str, str] = {}
        self._numbers = count()

    def make(self, query: str, reusable: bool = True) -> str:
        """The name of a table that holds the rows of a query."""
        if query not in self._tables or not reusable:
            self._tables[query] = name = f"_rows_{next(self._numbers)}"
            self.source.db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")
        return self._tables[query]

    def events(self, name: str) -> str:
        if self.definition.means(name, "death"):
            return self._numbered(_DEATHS)
        if self.definition.means(name, "admission"):
            return self._as_events(_ADMISSIONS.format(stays=of_kinds(["inpatient"])))
        one = self.definition.sets[name]
        if one.any:
            rows = " UNION ALL BY NAME ".join(f"FROM {self.events(inner)}" for inner in one.any)
            return self._numbered(
                "SELECT patient_id, visit_id, happened, min(known_at) AS known_at, is_diagnosis, "
                f"NULL::DOUBLE AS value, code FROM ({rows}) GROUP BY ALL"
            )
        rows = self.of_codes(name)
        tests = [
            _LIMITS[key].format(f"{getattr(one, key)!r}::DOUBLE") for key in one.given(*_LIMITS)
        ]
        if one.result:
            tests.append(_has_result(one.result))
        if one.within:
            rows = self.make(_changes(rows, one))
        return self.make(f"FROM {rows} WHERE {' AND '.join(tests)}") if tests else rows

    def of_codes(self, name: str) -> str:
        """The events of a set's codes, whatever their values."""
        if name not in self._tested:
            one = self.definition.sets[name]
            rows = self.coded(matching_events(self.source, one.codes))
            if one.result:
                # Numbers are answers only where there is none but 1 and 0.
                others = f"FROM {rows} WHERE value NOT IN (0, 1) LIMIT 1"
                column = "result" if self.source.db.execute(others).fetchone() else _RESULT
                self._require(name, rows, column, "a result in words")
            if one.reads_values or name == self.definition.outcome.value:
                self._require(name, rows, "value", "a number")
                rows = self._in_one_unit(name, rows, one.unit or self.units.get(name))
            self._tested[name] = rows
        return self._tested[name]

    def coded(self, events: str) -> str:
        """A table of the rows of a query on `events`. An undated one takes its visit's date."""
        return self._numbered(
            f"""SELECT
                e.patient_id, e.visit_id,
                coalesce(e.time, e.known_at, v.end_time, v.start_time) AS happened,
                coalesce(e.known_at, happened) AS known_at, e.kind = 'diagnosis' AS is_diagnosis,
                value, system, code, alt_system, alt_code, unit, result, comparator
            FROM ({events}) AS e LEFT JOIN visits AS v USING (visit_id)"""
        )

    def visits(self, kinds: Sequence[str]) -> str:
        """The starts of visits, as events."""
        return self._as_events(f"FROM _visits WHERE {of_kinds(kinds)} AND visit_start IS NOT NULL")

    def leaves(self, name: str) -> list[str]:
        """The sets of codes that a name stands for."""
        return [part for part in self.definition.parts(name) if part in self.definition.sets]

    def records(self, names: Sequence[str]) -> list[Records]:
        leaves = dict.fromkeys(leaf for name in names for leaf in self.leaves(name))
        sets = self.definition.sets
        return [Records("events", sets[leaf].codes, option=f"the set {leaf}") for leaf in leaves]

    def used(self) -> list[Records]:
        """Those of the sets whose tables have been made."""
        return self.records(list(self._tested))

    def frozen(self) -> dict[str, Any]:
        return {"units": {name: unit for name, unit in self.units.items() if unit}}

    def _as_events(self, visits: str) -> str:
        return self._numbered(
            f"""SELECT patient_id, visit_id, visit_start AS happened,
                least(known_from(visit_start), greatest(visit_start, reach)) AS known_at,
                {_NO_VALUES}
            {visits}"""
        )

    def _numbered(self, query: str) -> str:
        return self.make(f"SELECT row_number() OVER () AS event_id, * FROM ({query})")

    def _require(self, name: str, rows: str, column: str, what: str) -> None:
        """A test of results that are not there would pass for health."""
        query = f"SELECT count(*), count({column}) FROM {rows}"
        [(total, filled)] = self.source.db.execute(query).fetchall()
        if total and not filled:
            remedy = "Ingest them with their results, or take that test out of the set"
            self.gaps.append((name, Finding(f"no record of the set {name} has {what}", remedy)))

    def _in_one_unit(self, name: str, rows: str, unit: str | None) -> str:
        db = self.source.db
        query, unit = in_unit(db, f"SELECT *, value IS NOT NULL AS had_value FROM {rows}", unit)
        self.units[name], table = unit, self.make(query)
        [(lost, total, units)] = db.execute(
            f"""SELECT count(*) - count(value), count(*),
                list(DISTINCT coalesce(unit, 'none')) FILTER (value IS NULL)
            FROM {table} WHERE had_value"""
        ).fetchall()
        if lost:
            what = f"{lost:,} of {total:,} values of the set {name} do not convert to "
            remedy = (
                f"Their unit is {' or '.join(sorted(units)[:5])}. Check the set's `unit`, or "
                "give each unit a set and join those by `any`"
            )
            if units == ["none"]:
                remedy = (
                    "The source states no unit for them. For a spreadsheet, give it in the "
                    "mapping, as in `units: {HEADING: UNIT}`, and ingest again. Or take `unit` out "
                    "of the set, and write its numbers as the source does"
                )
            elif all(conversion(each, unit) for each in units):
                remedy = (
                    f"They are labelled {' or '.join(sorted(units)[:5])}, but too many are "
                    "impossible in that unit. Correct their unit, and ingest them again"
                )
            stops = lost > _STRAY_SHARE * total
            self.gaps.append((name, Finding(what + (unit or "one unit"), remedy, stops)))
        return table


def _has_result(words: Sequence[str]) -> str:
    """Yes stands for each way of writing it, and so does no."""
    wanted = [word.lower() for word in words]
    meant = {ANSWERS[word] for word in wanted if word in ("yes", "no", "true", "false")}
    wanted += [word for word, answer in ANSWERS.items() if answer in meant]
    return f"lower(trim({_RESULT})) IN ({', '.join(map(literal, wanted))})"


def _changes(rows: str, one: EventSet) -> str:
    change, sign = one.rise or one.fall or "", 1 if one.rise else -1
    amount = f"{float(change.removesuffix('%'))!r}::DOUBLE"
    # A percentage of zero, or of less, is no change.
    least = f"if(earlier > 0, earlier * {amount} / 100, NULL)" if "%" in change else amount
    return load_sql(__package__, "changes").format(
        rows=rows,
        baseline="nullif(greatest(value, 0), 0)" if "%" in change else "value",
        extreme="min" if one.rise else "max",
        within=interval(one.within or ""),
        changed=f"round({sign} * (value - earlier) - {least}, 9) >= 0",
    )
