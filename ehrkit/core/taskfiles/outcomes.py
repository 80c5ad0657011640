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
from ehrkit.core.taskfiles.set_wording import spoken
from ehrkit.core.taskfiles.sets import Sets, dated
from ehrkit.core.taskfiles.windows import (
    dies,
    first_events,
    named_events,
    next_visits,
    same_day,
    timed_windows,
    undated,
    window_end,
)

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
        end = "counted_end(if(cutoff = end_of_day(cutoff), cutoff, anchor), visit_end)"
        days = f"round(greatest(epoch({end} - cutoff), 0), 3) / 86400"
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
        f"{spoken(name or '')} in the first {spell_duration(outcome.after)}",
        f"label AND first_time <= cutoff + {interval(outcome.after)}",
        "in outcome, try a shorter `after`",
    )
    return replace(labels, exclusions=[*labels.exclusions, in_gap])


def _follow_up(outcome: Outcome, *arguments: Any) -> FollowUp | None:
    """A patient is observed for as long as a visit lasts."""
    return FollowUp(*arguments) if outcome.window[0].isdigit() else None


def _death(outcome: Outcome) -> Labelling:
    return Labelling(
        f"""SELECT moment_id, {window_end(outcome)} AS window_end,
            coalesce({dies(outcome)}, false) AS label, died_from AS first_time,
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
    used = [word for word in words if any(sets.definition.includes(one, word) for one in names)]
    return sets.records(names) + [words[word] for word in used]


def _event(sets: Sets, name: str) -> Labelling:
    outcome, db = sets.definition.outcome, sets.source.db
    events = named_events(sets, [name])
    table = sets.make(
        f"""SELECT moment_id, {window_end(outcome)} AS window_end, first_time,
            coalesce(first_time <= window_end, false) AS label,
            if(label, least(first_time, died_by), NULL) AS outcome_time,
            own_time <= window_end AS own_diagnosis,
            NOT label AND moment_id IN (SELECT moment_id FROM ({same_day(sets, events)}))
                AS same_day,
            {undated(events)} AS undated,
            NOT label AND {_unmeasured(sets, name)} AS unmeasured
        FROM _asked LEFT JOIN {first_events(sets, events)} USING (moment_id)"""
    )
    query = f"SELECT bool_or(own_diagnosis) AND NOT bool_or(label) FROM {table}"
    if outcome.window == "visit" and db.execute(query).fetchall() == [(True,)]:
        raise NoData(
            f"In source {sets.source.name}, the set {name} is found only among the diagnoses of "
            "the visits themselves. Those do not say when a condition began, so they are never "
            "outcomes. Define it by measurements, drugs or procedures."
        )
    said = spoken(name)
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
            f"negative, although {_OWN_DIAGNOSES}": "NOT label AND own_diagnosis",
            "positive by a later record, although the visit's own diagnoses include it": (
                "label AND own_diagnosis"
            ),
            "negative, and not measured in the window": "unmeasured",
            "died in the window without the outcome": "NOT label AND died_by <= window_end",
        },
    )


def _unmeasured(sets: Sets, name: str) -> str:
    """Whether a test that defines the outcome was not done in the window."""
    leaves = [sets.definition.sets[leaf] for leaf in sets.leaves(name)]
    tested = [one for one in leaves if one.reads_values or one.result]
    if len(tested) < len(sets.definition.parts(name)):
        return "false"
    tests = " UNION ALL ".join(
        f"SELECT patient_id, {dated(sets.definition.outcome.clock)} AS time FROM {table}"
        for table in dict.fromkeys(map(sets.of_codes, sets.leaves(name)))
    )
    return f"""moment_id NOT IN (
        SELECT moment_id FROM _asked ASOF JOIN ({tests}) AS test
            ON _asked.patient_id = test.patient_id AND cutoff < time
        WHERE time <= {window_end(sets.definition.outcome)}
    )"""


def _value(sets: Sets, name: str) -> Labelling:
    outcome = sets.definition.outcome
    query = load_sql(__package__, "taken").format(
        events=sets.events(name),
        time=dated(outcome.clock),
        window_end=window_end(outcome),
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
        events = f"FROM {sets.make(grouped_events(sets, definition.grouping))}"
    else:
        events = named_events(sets, names)
    at_next_visit = outcome.window == "next_visit"
    windows, found = (next_visits if at_next_visit else timed_windows)(sets, events)
    found = sets.make(found)
    if definition.grouping:
        groups = commonest_groups(sets, definition.grouping, found)
    else:
        groups = Groups(names, str(list(range(len(names)))), _records(sets, names), {})
    unsure = f"FROM ({same_day(sets, events)}) WHERE NOT {at_next_visit}"
    labels = f"""[
        CASE WHEN list_contains(found, key) THEN 1 WHEN list_contains(unsure, key) THEN NULL
        ELSE 0 END
        FOR key IN {groups.keys}]"""
    exclusions = [Exclusion("outcome recorded without a date", "undated")]
    if at_next_visit:
        missing = f"no label: no next {wording.visits(outcome.visit)}, or it has not ended"
        exclusions = [Exclusion(missing, "window_end IS NULL")]
    if sets.source.tests_by_attribute and groups.untested != "false":
        exclusions.append(Exclusion("set aside to choose the labels", "split = 'train'"))
    return Labelling(
        f"""SELECT moment_id, window_end, {labels} AS label, {undated(events)} AS undated,
            if({groups.untested}, 'train', NULL) AS split
        FROM ({windows})
        LEFT JOIN (SELECT moment_id, list(target) AS unsure FROM ({unsure}) GROUP BY 1)
            USING (moment_id)
        LEFT JOIN (SELECT moment_id, list(target) AS found FROM {found} GROUP BY 1)
            USING (moment_id)""",
        [Target(name) for name in groups.names],
        groups.records,
        exclusions,
        _follow_up(outcome),
        frozen=groups.frozen,
    )
