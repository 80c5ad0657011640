"""The table `_moments`: every time at which a task file's question could be asked.

An anchor is the start or end of a visit, or an event. With `every`, it has several moments.
"""

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts import eligibility
from ehrkit.core.cohorts.task import Exclusion, Source
from ehrkit.core.cohorts.timeline import add_timeline_views, interval, latest_records, timestamp
from ehrkit.core.taskfiles import wording
from ehrkit.core.taskfiles.definition import Definition
from ehrkit.core.taskfiles.set_wording import spoken
from ehrkit.core.taskfiles.sets import Sets, dated, during_visits, of_kinds

MOST_MOMENTS = 100_000_000


def make_visits(source: Source) -> None:
    add_timeline_views(source.db)
    source.db.execute(load_sql(__package__, "visits"))


def make_moments(source: Source, definition: Definition, sets: Sets) -> None:
    db, at = source.db, definition.predict_at
    make_visits(source)
    if at.event:
        events = sets.events(at.event)
        events = sets.make(_starts(events, at.washout)) if at.washout else events
        anchors = _event_anchors(events, once_a_visit=bool(at.every))
    else:
        time = "visit_end" if at.moment == "end" else "visit_start"
        anchors = f"SELECT *, {time} AS anchor FROM _visits WHERE {of_kinds(at.visit)}"
    db.execute(
        "CREATE OR REPLACE TEMP TABLE _anchors AS SELECT *, "
        f"dense_rank() OVER (ORDER BY patient_id, anchor) AS anchor_id FROM ({anchors})"
    )
    first = f"anchor + {interval(at.after)}" if at.after else "anchor"
    if at.visit and at.moment != "end" and _has_bare_dates(source):
        # What a source knew at some hour of that day, it dates to the day's end.
        first = f"greatest({first}, known_from(anchor))"
    step = f"epoch_us({interval(at.every)})" if at.every else "NULL"

    def steps_until(end: str) -> str:
        return f"coalesce(greatest(epoch_us({end}) - epoch_us({first}), 0) // {step}, 0)"

    if source.labelled:
        steps = steps_until("visit_end - INTERVAL 1 MICROSECOND")
        [(moments,)] = db.execute(f"SELECT coalesce(sum({steps}), 0) FROM _anchors").fetchall()
        if moments > MOST_MOMENTS:
            raise EhrkitError(
                f"every: {at.every} makes {moments:,} predictions, and the limit is "
                f"{MOST_MOMENTS:,}. Give a longer interval, or fewer patients with --population."
            )
        rows = f"""
            SELECT *, unnest(range({steps} + 1)) AS step, NULL::TIMESTAMP AS present
            FROM _anchors"""
    else:
        steps = steps_until("least(reach - INTERVAL 1 MICROSECOND, now)")
        now, is_current = _now(source, definition)
        rows = f"""
            SELECT *, {steps} AS step, if({is_current}, now, NULL) AS present
            FROM _anchors JOIN ({now}) USING (patient_id)"""
    db.execute(
        load_sql(__package__, "moments").format(
            rows=rows,
            cutoff=f"{first} + to_microseconds(coalesce(step * {step}, 0))",
            history=interval(definition.history) if definition.history else "NULL::INTERVAL",
            chosen="" if source.labelled else _latest(definition),
        )
    )


def _has_bare_dates(source: Source) -> bool:
    """Where most visits start at midnight, that is no time of day."""
    # The whole source decides, so that no --population moves a patient's cutoff.
    query = f"""
        SELECT avg((start_time::TIME = '00:00')::INTEGER) > 0.5
        FROM store.main.visits JOIN store.main.patients USING (patient_id)
        WHERE source = {literal(source.name)} AND kind IN (SELECT kind FROM _anchors)"""
    return bool(source.db.execute(query).fetchall()[0][0])


def add_present(source: Source) -> None:
    """For `predict`: repeat each moment at the present, under the negative of its id."""
    source.db.execute(
        "INSERT INTO _moments SELECT * REPLACE (-moment_id AS moment_id, present AS cutoff) "
        "FROM _moments WHERE present > cutoff"
    )


def entry(definition: Definition) -> Exclusion:
    at = definition.predict_at
    if at.event:
        remedy = "see what its codes match with `ehrkit codes`"
        return Exclusion(f"no {spoken(at.event)} event", remedy=remedy)
    return Exclusion(f"no {wording.visits(at.visit)}", remedy="`ehrkit info` lists the visits")


def not_at_risk(definition: Definition) -> list[Exclusion]:
    """The moments that are faulty, or at which the patient is dead or gone."""
    at, rules = definition.predict_at, []
    if at.visit:
        missing = "end" if at.moment == "end" else "start"
        rules = [
            Exclusion(f"visit has no {missing} time", "anchor IS NULL"),
            Exclusion("visit ends before it starts", "visit_end < visit_start"),
        ]
    rules += [
        Exclusion("dated before birth", "cutoff < birth_date", applies="both"),
        Exclusion("dead by the cutoff", "died_by <= cutoff", applies="both"),
        # A visit that the patient outlived shows them alive, even on the day of death.
        Exclusion(
            "may have died by the cutoff",
            "died_from <= cutoff AND (visit_end >= cutoff AND NOT died_in_visit) IS NOT true",
        ),
    ]
    if not definition.during_visit:
        return rules
    if at.event:
        # An event may be linked to a visit that is yet to begin.
        outside = "visit_id IS NULL OR visit_start > cutoff"
        rules.append(Exclusion("event is in no visit", outside, applies="both"))
    return [
        *rules,
        Exclusion(
            "visit is over by the cutoff",
            "visit_end <= cutoff",
            "in predict_at, try a shorter `after`",
        ),
        Exclusion(
            "visit is over",
            "reach <= greatest(cutoff, present)",
            "give an --at in a visit",
            "predict",
        ),
    ]


def unsettled(definition: Definition) -> list[Exclusion]:
    """The moments whose record does not say how things went on."""
    if not definition.during_visit:
        return [eligibility.UNDATED_DEATH]
    unknown = "survival_unknown" if definition.outcome.window == "visit" else "death_undated"
    return [
        Exclusion("visit has no end time", "visit_end IS NULL"),
        Exclusion(eligibility.UNDATED_DEATH.reason, unknown),
    ]


def _starts(events: str, washout: str) -> str:
    """The events before which no other was known, or only one from before the washout."""
    since = "'-infinity'::TIMESTAMP" if washout == "ever" else f"first_time - {interval(washout)}"
    return f"""
        FROM {events} SEMI JOIN (
            FROM (
                SELECT patient_id, known_at, min(time) AS first_time, max(time) AS last_time
                FROM (SELECT *, {dated(None)} AS time FROM {events}) GROUP BY ALL
            )
            QUALIFY (max(last_time) OVER (
                PARTITION BY patient_id, stay_began(patient_id, known_at) ORDER BY known_at
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) >= {since}) IS NOT true
        ) USING (patient_id, known_at)"""


def _event_anchors(events: str, once_a_visit: bool) -> str:
    """An event's visit is the outermost that holds it; of several, a stay, and then the latest."""
    holder = f"""
        SELECT event_id, v.visit_id {during_visits(events, f"FROM _visits WHERE {of_kinds([])}")}
        QUALIFY 1 = row_number() OVER (
            PARTITION BY event_id
            ORDER BY v.kind IN ('inpatient', 'icu') DESC, v.visit_start DESC, v.source_id
        )"""
    return f"""
        SELECT e.patient_id, e.known_at AS anchor, _visits.* EXCLUDE (patient_id)
        FROM {events} AS e
        LEFT JOIN ({holder}) AS holder USING (event_id)
        LEFT JOIN _visits ON _visits.visit_id = holder.visit_id
        WHERE anchor IS NOT NULL
        QUALIFY NOT {once_a_visit} OR holder.visit_id IS NULL
            OR anchor = min(anchor) OVER (PARTITION BY holder.visit_id)"""


def _now(source: Source, definition: Definition) -> tuple[str, bool]:
    """A query for each patient's present, and whether that is one time for all.

    Without `at`, it is the end of a source in which some visits still go on. A source of finished
    visits has no present, so there each patient is taken at their latest moment.
    """
    end = timestamp(source.data_until)
    going_on = f"FROM _anchors WHERE visit_end IS NULL AND reach > {end} LIMIT 1"
    is_current = bool(
        source.at or (definition.during_visit and source.db.execute(going_on).fetchone())
    )
    now = f"coalesce({timestamp(source.at)}, greatest(cutoff, {end}))"
    return f"SELECT patient_id, {now} AS now FROM ({latest_records(source.at)})", is_current


def _latest(definition: Definition) -> str:
    order = "reach <= greatest(cutoff, present), " * definition.during_visit
    return f"""WHERE cutoff <= now
        QUALIFY 1 = row_number() OVER (PARTITION BY patient_id ORDER BY {order} cutoff DESC)"""
