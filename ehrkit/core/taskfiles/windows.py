"""What each moment's window holds: the events of an outcome, each with its `target`."""

from collections.abc import Sequence

from ehrkit.core.base.sql import load_sql
from ehrkit.core.cohorts.timeline import interval
from ehrkit.core.taskfiles.definition import Outcome
from ehrkit.core.taskfiles.sets import Sets, dated, during_visits, of_kinds


def window_end(outcome: Outcome) -> str:
    return "visit_end" if outcome.window == "visit" else f"cutoff + {interval(outcome.window)}"


def dies(outcome: Outcome) -> str:
    """A death with a bare date counts if its day has begun by the end of the window."""
    return "died_in_visit" if outcome.window == "visit" else f"died_from <= {window_end(outcome)}"


def named_events(sets: Sets, names: Sequence[str]) -> str:
    """A query for the events of these outcomes, whose positions are their targets.

    It has no deaths, which `first_events` takes from each moment's own columns.
    """
    definition = sets.definition
    each = [
        f"""SELECT patient_id, visit_id, happened, known_at, is_diagnosis,
            {definition.means(part, "admission")} AS is_admission, {target} AS target
        FROM {sets.events(part)} WHERE NOT {definition.means(part, "death")}"""
        for target, name in enumerate(names)
        for part in definition.parts(name)
    ]
    numbered = f"SELECT row_number() OVER () AS event_id, * FROM ({' UNION ALL '.join(each)})"
    return f"FROM {sets.make(numbered)}"


def first_events(sets: Sets, events: str) -> str:
    """A table of each moment's first outcome of each `target`, at any later time."""
    definition, outcome = sets.definition, sets.definition.outcome
    query = load_sql(__package__, "first_events").format(events=events, time=dated(outcome.clock))
    deaths = [
        f"""UNION ALL SELECT moment_id, {target}, least(died_by, {window_end(outcome)}), NULL
        FROM _asked WHERE {dies(outcome)}"""
        for target, name in enumerate(outcome.events)
        if definition.includes(name, "death")
    ]
    if deaths:
        query = f"""SELECT moment_id, target, min(first_time) AS first_time,
                min(own_time) AS own_time
            FROM (FROM ({query}) {" ".join(deaths)}) GROUP BY moment_id, target"""
    return sets.make(query)


def undated(events: str) -> str:
    return f"patient_id IN (SELECT patient_id FROM ({events}) WHERE happened IS NULL)"


def same_day(sets: Sets, events: str) -> str:
    """A query for the moments and targets with an event of the cutoff's day, but of no hour."""
    return f"""
        SELECT DISTINCT moment_id, target FROM _asked JOIN ({events}) AS e
            ON e.patient_id = _asked.patient_id
            AND {dated(sets.definition.outcome.clock)} = cutoff::DATE::TIMESTAMP
        WHERE cutoff < end_of_day(cutoff) AND cutoff < known_at AND NOT is_diagnosis
            -- The patient of a stay was admitted before.
            AND NOT (is_admission AND in_stay IS true)"""


def timed_windows(sets: Sets, events: str) -> tuple[str, str]:
    """Queries for each moment's window, and for the targets that are found in it."""
    end = window_end(sets.definition.outcome)
    windows = f"SELECT moment_id, patient_id, {end} AS window_end FROM _asked"
    return (
        windows,
        f"""SELECT moment_id, patient_id, window_end, target
        FROM ({windows}) JOIN {first_events(sets, events)} USING (moment_id)
        WHERE first_time <= window_end""",
    )


def next_visits(sets: Sets, events: str) -> tuple[str, str]:
    """As `timed_windows`. Visits that start together are all the next."""
    visits = f"""FROM _visits WHERE {of_kinds(sets.definition.outcome.visit)}
        AND visit_start IS NOT NULL AND visit_start <= visit_end IS NOT false"""
    windows = sets.make(
        f"""SELECT moment_id, _asked.patient_id, cutoff, next_start,
            if(in_same_stay(_asked.patient_id, cutoff, next_start), later.window_end, NULL)
                AS window_end
        FROM _asked ASOF LEFT JOIN (
            SELECT patient_id, visit_start AS next_start,
                if(count(*) = count(visit_end), max(visit_end), NULL) AS window_end
            {visits} GROUP BY ALL
        ) AS later
            ON _asked.patient_id = later.patient_id AND greatest(cutoff, root_start) < next_start"""
    )
    held = f"""
        SELECT e.patient_id, v.visit_start AS next_start, target, max(known_at) AS last_known
        {during_visits(f"({events})", visits)} GROUP BY ALL"""
    return (
        f"FROM {windows}",
        f"""SELECT moment_id, patient_id, window_end, target
        FROM {windows} JOIN ({held}) USING (patient_id, next_start)
        WHERE last_known > cutoff AND window_end IS NOT NULL""",
    )
