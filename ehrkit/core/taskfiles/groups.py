"""Outcomes by a grouping: one label for each group of codes, or for each drug."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ehrkit.core.base.errors import NoData
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.task import Records
from ehrkit.core.taskfiles.sets import Sets
from ehrkit.core.vocabulary.matching import code_groups

MOST_GROUPS = 1000
_CHOOSING_SHARE, _MOST_CHOOSING = 0.25, 10_000


class Groups(NamedTuple):
    names: Sequence[str]
    keys: str
    """Their values of `target`, as a SQL list."""
    records: Sequence[Records]
    frozen: Mapping[str, Any]
    untested: str = "false"
    """A condition on `patient_id` for those by whom the groups were chosen."""


def grouped_events(sets: Sets, grouping: str) -> str:
    """A query for the events that are in a group, once for each, with its entry as `target`."""
    members = _members(sets, grouping)
    rows = sets.coded(
        f"FROM events WHERE (system, code) IN (SELECT system, code FROM {members}) "
        f"OR (alt_system, alt_code) IN (SELECT system, code FROM {members})"
    )
    columns = "event_id, patient_id, visit_id, happened, known_at, is_diagnosis, "
    columns += "false AS is_admission, entry AS target"
    return f"""
        SELECT {columns} FROM {rows} JOIN {members} USING (system, code)
        UNION SELECT {columns} FROM {rows} AS e
        JOIN {members} AS m ON e.alt_system = m.system AND e.alt_code = m.code"""


def commonest_groups(sets: Sets, grouping: str, found: str) -> Groups:
    """The groups that the cohort's windows hold, by their patients. A run keeps its own."""
    source, untested = sets.source, "false"
    if not (groups := (source.frozen or {}).get("groups")):
        most = min(sets.definition.outcome.commonest or MOST_GROUPS, MOST_GROUPS)
        [(held,)] = source.db.execute(f"SELECT count(DISTINCT target) FROM {found}").fetchall()
        if held > most:
            choosing, untested = _choosing(sets)
            found = f"(FROM {found} WHERE {choosing})"
        named = f"SELECT entry AS target, min(name) AS name FROM {_members(sets, grouping)}"
        groups = source.db.execute(
            f"""SELECT target, min(name) FROM {found} JOIN ({named} GROUP BY 1) USING (target)
            GROUP BY target ORDER BY count(DISTINCT patient_id) DESC, target LIMIT {most}"""
        ).fetchall()
    if not groups:
        raise NoData(
            f"In source {source.name}, no example has a record that {grouping} groups in its "
            "window. See what the source holds with `ehrkit info`, or list sets under each_of."
        )
    entries = [entry for entry, _ in groups]
    names = [name if grouping == "drug" else f"{entry} {name}" for entry, name in groups]
    keys = f"[{', '.join(map(literal, entries))}]"
    frozen = {"groups": [*map(list, groups)]}
    return Groups(names, keys, [Records("events", entries)], frozen, untested)


def _choosing(sets: Sets) -> tuple[str, str]:
    """A condition for the rows that choose the labels, and one for the patients to keep untested.

    Splits are stratified by the labels, so these patients must be settled before any split.
    """
    if day := sets.source.test_after:
        return f"window_end::DATE <= {literal(day.isoformat())}", "false"
    patients = sets.make(
        f"""SELECT patient_id FROM patients SEMI JOIN _asked USING (patient_id)
        QUALIFY row_number() OVER (ORDER BY md5(source_id))
            <= least(ceil({_CHOOSING_SHARE} * count(*) OVER ()), {_MOST_CHOOSING})"""
    )
    choosing = f"patient_id IN (FROM {patients})"
    return choosing, choosing


def _members(sets: Sets, grouping: str) -> str:
    return sets.make(code_groups(sets.source, grouping))
