"""A task file's outcome: the label of each row of the view `_asked`, the moments that qualify."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from ehrkit.core.base.durations import parse_duration, spell_duration
from ehrkit.core.base.errors import NoData
from ehrkit.core.base.sql import load_sql
from ehrkit.core.cohorts.task import Exclusion, FollowUp, Records
from ehrkit.core.cohorts.timeline import interval
from ehrkit.core.targets import AnyTarget, RegressionTarget, SurvivalTarget, Target
from ehrkit.core.taskfiles import wording
from ehrkit.core.taskfiles.definition import Outcome
from ehrkit.core.taskfiles.groups import Groups, commonest_groups, grouped_events
from ehrkit.core.taskfiles.sets import Sets, dated, during_visits, of_kinds

_TAKEN = {"first": "arg_min(value, (moment, value))", "last": "arg_max(value, (moment, value))"}
_OWN_DIAGNOSES = "the visit's own diagnoses, which are no outcome, include it"


@dataclass(frozen=True)
class Labelling:
    query: str
    """For `moment_id`, `label`, `window_end` and whatever the other fields read."""
    targets: Sequence[AnyTarget]
    records: Sequence[Records] = ()
    exclusions: Sequence[Exclusion] = ()
    follow_up: FollowUp | None = None
    tallies: Mapping[str, str] = field(default_factory=dict)
    frozen: Mapping[str, Any] = field(default_factory=dict)


def labelling(sets: Sets) -> Labelling:
    definition, outcome = sets.definition, sets.definition.outcome
    name = outcome.event or outcome.time_to
    if definition.means(outcome.value, "remaining_stay"):
        days = "epoch(visit_end - cutoff) / 86400"
        query = f"SELECT moment_id, visit_end AS window_end, {days} AS label FROM _asked"
        return Labelling(query, [RegressionTarget("remaining_stay", unit="days")])
    if outcome.value:
        return _value(sets, outcome.value)
    if outcome.each_of or outcome.window == "next_visit":
        return _several(sets, outcome.each_of or [name or ""])
    labels = _death(outcome) if definition.means(name, "death") else _event(sets, name or "")
    if outcome.time_to:
        horizon = parse_duration(outcome.window) / timedelta(days=1)
        return replace(labels, targets=[SurvivalTarget(outcome.time_to, horizon=horizon)])
    if not outcome.after:
        return labels
    in_gap = Exclusion(
        f"{wording.spoken(name or '')} in the first {spell_duration(outcome.after)}",
        f"label AND first_time <= cutoff + {interval(outcome.after)}",
        "in outcome, try a shorter `after`",
    )
    return replace(labels, exclusions=[*labels.exclusions, in_gap])


def _window_end(outcome: Outcome) -> str:
    return "visit_end" if outcome.window == "visit" else f"cutoff + {interval(outcome.window)}"


def _follow_up(outcome: Outcome, *arguments: Any) -> FollowUp | None:
    """A patient is observed for as long as a visit lasts."""
    return FollowUp(*arguments) if outcome.window[0].isdigit() else None


def _death(outcome: Outcome) -> Labelling:
    # A death with a bare date counts if its day has begun by the end of the window.
    label = "died_in_visit" if outcome.window == "visit" else "died_from <= window_end"
    return Labelling(
        f"""SELECT moment_id, {_window_end(outcome)} AS window_end,
            coalesce({label}, false) AS label, died_from AS first_time,
            if(label, least(died_by, window_end), NULL) AS outcome_time
        FROM _asked""",
        [Target("death")],
        [_death_records(outcome)],
        follow_up=_follow_up(outcome, "outcome_time", "vital_status_until"),
    )


def _death_records(outcome: Outcome) -> Records:
    if outcome.window == "visit":
        return Records("deaths in hospital")
    return Records("deaths outside hospital", remedy="predict death within: visit")


def _records(sets: Sets, names: Sequence[str]) -> list[Records]:
    words = {"death": _death_records(sets.definition.outcome), "admission": Records("stays")}
    return sets.records(names) + [words[name] for name in names if name not in sets.definition.sets]


def _event(sets: Sets, name: str) -> Labelling:
    outcome, db = sets.definition.outcome, sets.source.db
    events = f"SELECT *, 1 AS target FROM {sets.events(name)}"
    table = sets.make(
        f"""SELECT moment_id, {_window_end(outcome)} AS window_end, first_time,
            coalesce(first_time <= window_end, false) AS label,
            if(label, least(first_time, died_by), NULL) AS outcome_time,
            NOT label AND own_time <= window_end AS own_diagnosis,
            NOT label AND {_same_day(sets, name)} AS same_day,
            {_undated(events)} AS undated,
            NOT label AND {_unmeasured(sets, name)} AS unmeasured
        FROM _asked LEFT JOIN {_first_events(sets, events)} USING (moment_id)"""
    )
    query = f"SELECT bool_or(own_diagnosis) AND NOT bool_or(label) FROM {table}"
    if outcome.window == "visit" and db.execute(query).fetchall() == [(True,)]:
        raise NoData(
            f"In source {sets.source.name}, the set {name} is found only among the diagnoses of "
            "the visits themselves. Those do not say when a condition began, so they are never "
            "outcomes. Define it by measurements, drugs or procedures."
        )
    said = wording.spoken(name)
    return Labelling(
        f"FROM {table}",
        [Target(name)],
        _records(sets, [name]),
        [
            Exclusion(f"{said} recorded without a date", "undated"),
            Exclusion(f"{said} on the day of the cutoff, at an unknown hour", "same_day"),
        ],
        _follow_up(outcome, "outcome_time"),
        {
            f"negative, although {_OWN_DIAGNOSES}": "own_diagnosis",
            "negative, and not measured in the window": "unmeasured",
            "died in the window without the outcome": "NOT label AND died_by <= window_end",
        },
    )


def _first_events(sets: Sets, events: str) -> str:
    """A table of each moment's first outcome of each `target`, at any later time."""
    time = dated(sets.definition.outcome.clock)
    return sets.make(load_sql(__package__, "first_events").format(events=events, time=time))


def _undated(events: str) -> str:
    return f"patient_id IN (SELECT patient_id FROM ({events}) WHERE happened IS NULL)"


def _same_day(sets: Sets, name: str) -> str:
    """Whether an event with a bare date may have come after the cutoff on its day."""
    time = dated(sets.definition.outcome.clock)
    # The patient of a stay was admitted before.
    is_admission = sets.definition.means(name, "admission")
    return f"""cutoff < end_of_day(cutoff) AND NOT ({is_admission} AND in_stay IS true) AND EXISTS (
        FROM {sets.events(name)} AS e
        WHERE e.patient_id = _asked.patient_id AND {time} = cutoff::DATE AND e.known_at > cutoff
            AND NOT is_diagnosis
    )"""


def _unmeasured(sets: Sets, name: str) -> str:
    """Whether a test that defines the outcome was not done in the window."""
    leaves = [sets.definition.sets[leaf] for leaf in sets.leaves(name)]
    if not leaves or not all(one.reads_values or one.result for one in leaves):
        return "false"
    tests = " UNION ALL ".join(
        f"SELECT patient_id, {dated(sets.definition.outcome.clock)} AS time FROM {table}"
        for table in dict.fromkeys(map(sets.of_codes, sets.leaves(name)))
    )
    return f"""moment_id NOT IN (
        SELECT moment_id FROM _asked ASOF JOIN ({tests}) AS test
            ON _asked.patient_id = test.patient_id AND cutoff < time
        WHERE time <= {_window_end(sets.definition.outcome)}
    )"""


def _value(sets: Sets, name: str) -> Labelling:
    outcome = sets.definition.outcome
    query = load_sql(__package__, "taken").format(
        events=sets.events(name),
        time=dated(outcome.clock),
        window_end=_window_end(outcome),
        taken=_TAKEN.get(outcome.take or "", f"{outcome.take}(value)"),
    )
    return Labelling(
        query,
        [RegressionTarget(name, unit=sets.units.get(name, ""))],
        exclusions=[Exclusion("no label: no value in the window", "label IS NULL")],
        follow_up=_follow_up(outcome),
    )


def _several(sets: Sets, names: Sequence[str]) -> Labelling:
    definition, outcome = sets.definition, sets.definition.outcome
    if definition.grouping:
        events = grouped_events(sets, definition.grouping)
    else:
        columns = "patient_id, visit_id, happened, known_at, is_diagnosis"
        each = [
            f"SELECT {columns}, {n} AS target FROM {sets.events(one)}"
            for n, one in enumerate(names)
        ]
        events = f"SELECT row_number() OVER () AS event_id, * FROM ({' UNION ALL '.join(each)})"
    events = f"FROM {sets.make(events)}"
    windows, found = (
        _next_visits(sets, events) if outcome.window == "next_visit" else _windows(sets, events)
    )
    found = sets.make(found)
    if definition.grouping:
        groups = commonest_groups(sets, definition.grouping, found)
    else:
        groups = Groups(names, str(list(range(len(names)))), _records(sets, names), {})
    labels = f"[list_contains(coalesce(found, []), key)::INTEGER FOR key IN {groups.keys}]"
    exclusions = [Exclusion("outcome recorded without a date", "undated")]
    if outcome.window == "next_visit":
        missing = f"no label: no next {wording.visits(outcome.visit)}, or it has not ended"
        exclusions = [Exclusion(missing, "window_end IS NULL")]
    return Labelling(
        f"""SELECT moment_id, window_end, {labels} AS label, {_undated(events)} AS undated
        FROM ({windows})
        LEFT JOIN (SELECT moment_id, list(target) AS found FROM {found} GROUP BY 1)
            USING (moment_id)""",
        [Target(name) for name in groups.names],
        groups.records,
        exclusions,
        _follow_up(outcome),
        frozen=groups.frozen,
    )


def _windows(sets: Sets, events: str) -> tuple[str, str]:
    """Queries for each moment's window, and for the targets that are found in it."""
    end = _window_end(sets.definition.outcome)
    windows = f"SELECT moment_id, patient_id, {end} AS window_end FROM _asked"
    return (
        windows,
        f"""SELECT moment_id, patient_id, target
        FROM ({windows}) JOIN {_first_events(sets, events)} USING (moment_id)
        WHERE first_time <= window_end""",
    )


def _next_visits(sets: Sets, events: str) -> tuple[str, str]:
    """As `_windows`. Visits that start together are all the next."""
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
        f"""SELECT moment_id, patient_id, target
        FROM {windows} JOIN ({held}) USING (patient_id, next_start)
        WHERE last_known > cutoff AND window_end IS NOT NULL""",
    )
