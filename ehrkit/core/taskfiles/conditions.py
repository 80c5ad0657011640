"""A task file's conditions, as SQL on the columns of `_moments`. Null is "not known to hold"."""

from ehrkit.core.base.sql import load_sql
from ehrkit.core.cohorts.population import examples_among
from ehrkit.core.cohorts.timeline import ENROLMENT, interval, timestamp
from ehrkit.core.taskfiles.definition import Condition, Has
from ehrkit.core.taskfiles.sets import Sets, dated, during_visits, of_kinds

_TICK = "INTERVAL 1 MICROSECOND"
_LATER_IN_VISIT = """time <= visit_end OR is_diagnosis
    AND if(visit_id IS NULL, falls_in(happened, visit_start, visit_end), root_id = own_root)"""


def holds(one: Condition, sets: Sets, forward: bool) -> str:
    """`forward` is for hindsight. Otherwise only what is known at the cutoff is read."""
    if len(parts := one.split()) > 1 or one.all or one.any:
        joint = " OR " if one.any and len(parts) == 1 else " AND "
        inner = parts if len(parts) > 1 else one.all or one.any
        return f"({joint.join(holds(part, sets, forward) for part in inner)})"
    if one.not_:
        return f"(NOT {holds(one.not_, sets, forward)})"
    if one.age:
        oldest = 1000 if one.age.max is None else one.age.max
        return f"(age_at(birth_date, cutoff) BETWEEN {one.age.min or 0} AND {oldest})"
    if one.sex:
        return f"(sex = '{one.sex}')"
    if length := one.visit_length:
        end = "counted_end(visit_start, visit_end)"
        end = end if forward else f"if(visit_end <= cutoff, {end}, cutoff)"
        tests = [
            f"{end} {sign} visit_start + {interval(limit)}"
            for sign, limit in ((">=", length.min), ("<=", length.max))
            if limit
        ]
        return f"({' AND '.join(tests)})"
    if one.observed:
        return _among(sets, _observed(one.observed, sets, forward))
    if has := one.has or one.lacks:
        return f"({'NOT ' * (one.has is None)}{_among(sets, _counted(has, sets, forward))})"
    chosen = examples_among(sets.source, one.sql or "", "_moments", hindsight=forward)
    return _among(sets, f"SELECT moment_id FROM _moments WHERE {chosen}", reusable=False)


def _among(sets: Sets, moments: str, reusable: bool = True) -> str:
    return f"(moment_id IN (SELECT moment_id FROM {sets.make(moments, reusable)}))"


def _observed(length: str, sets: Sets, forward: bool) -> str:
    spans = sets.make(
        load_sql(__package__, "observed").format(
            enrolment=ENROLMENT, data_until=timestamp(sets.source.data_until)
        )
    )
    if forward:
        test = f"since <= cutoff AND cutoff + {interval(length)} <= until"
    else:
        test = f"since <= cutoff - {interval(length)} AND (cutoff <= until OR NOT is_enrolment)"
    return f"SELECT moment_id FROM _moments JOIN {spans} USING (patient_id) WHERE {test}"


def _counted(has: Has, sets: Sets, forward: bool) -> str:
    """The moments with enough events. Each event counts for the cutoffs of one span of time."""
    events, key = _events(has, sets), "patient_id"
    if forward:
        since, until, reaches = "'-infinity'", f"time - {_TICK}", _LATER_IN_VISIT
    else:
        since, until, reaches = "known_at", "'infinity'", "time >= visit_start"
    if has.within == "visit":
        # Most visits have one anchor or few, however many cutoffs they have.
        key = "anchor_id, own_visit"
        roots = "LEFT JOIN (SELECT visit_id, root_id FROM _visits) USING (visit_id)"
        visits = f"""SELECT DISTINCT anchor_id, patient_id, visit_id AS own_visit,
            root_id AS own_root, visit_start, visit_end FROM _moments {roots}"""
        events = f"FROM ({events}) {roots} JOIN ({visits}) USING (patient_id) WHERE {reaches}"
    elif has.within and forward:
        since = f"time - {interval(has.within)}"
    elif has.within:
        until = f"time + {interval(has.within)}"
    are_visits = not has.set or sets.definition.means(has.set, "admission")
    return load_sql(__package__, "counted").format(
        events=events,
        key=key,
        since=since,
        until=until,
        are_visits=are_visits,
        least=has.at_least,
        counting="days" if has.count == "days" else "spans",
    )


def _events(has: Has, sets: Sets) -> str:
    """A query for the events that may count, with their `time` and when they are known to."""
    table = sets.events(has.set) if has.set else sets.visits(has.visit)
    if has.set and has.visit:
        pairs = during_visits(table, f"FROM _visits WHERE {of_kinds(has.visit)}")
        table = f"(FROM {table} WHERE event_id IN (SELECT event_id {pairs}))"
    columns = f"patient_id, visit_id, happened, known_at, is_diagnosis, {dated(has.clock)} AS time"
    events = f"SELECT {columns} FROM {table} WHERE time IS NOT NULL"
    for other, sign, order in ((has.after, ">", "ASC"), (has.before, "<", "DESC")):
        if other:
            # That one event follows another is known once both are.
            events = f"""
                SELECT e.* REPLACE (greatest(e.known_at, other.first_known) AS known_at)
                FROM ({events}) AS e ASOF JOIN (
                    SELECT DISTINCT patient_id, time, min(known_at) OVER (
                        PARTITION BY patient_id, stay_began(patient_id, time) ORDER BY time {order}
                    ) AS first_known
                    FROM (SELECT {columns} FROM {sets.events(other)} WHERE time IS NOT NULL)
                ) AS other ON e.patient_id = other.patient_id AND e.time {sign} other.time
                WHERE in_same_stay(e.patient_id, e.time, other.time)"""
    return events
