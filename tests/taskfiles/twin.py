"""The manual's rules for task files again, slowly and obviously, for one patient at a time."""

from datetime import datetime, time, timedelta
from statistics import mean

from tests.taskfiles.twin_record import DAY, STAYS, Record, counted_end, falls_in, root, span
from tests.tasks.timelines import Event, Period, end_of_day
from tests.tasks.twins import NEVER, has_undated_death


class Moment:
    """One prediction, whether or not it is kept."""

    def __init__(self, record, file, data_until, anchor, visit, cutoff):
        self.record, self.patient, self.file = record, record.patient, file
        self.anchor, self.visit, self.cutoff = anchor, visit, cutoff
        self.data_until = data_until or NEVER
        self.start, self.end = visit and visit.start, visit and record.end(visit)
        self.died_there = bool(visit) and record.died_in(visit)
        left_dead = self.end if self.died_there and self.end else NEVER
        self.died_from, self.died_by = (
            min(record.died_from, left_dead),
            min(record.died_by, left_dead),
        )
        self.is_reversed = bool(self.start and self.end and self.end < self.start)

    def meets(self, condition, forward):
        """True, False, or None for unknown."""
        [(key, form)] = condition.items()
        if key in ("any", "all"):
            met, decisive = [self.meets(inner, forward) for inner in form], key == "any"
            return decisive if decisive in met else None if None in met else not decisive
        if key == "not":
            return {True: False, False: True, None: None}[self.meets(form, forward)]
        if key in ("has", "lacks"):
            return (self.count(form, forward) >= int(form.get("at_least", 1))) == (key == "has")
        return getattr(self, key)(form, forward)

    def age(self, form, _):
        if born := self.patient.born:
            now = self.cutoff
            years = now.year - born.year - ((now.month, now.day) < (born.month, born.day))
            return int(form.get("min", 0)) <= years <= int(form.get("max", 200))
        return None

    def sex(self, form, _):
        return self.patient.sex and self.patient.sex == form[0].upper()

    def sql(self, _, forward):
        rows = [e for e in self.patient.of(Event) if e.code == "ICD10CM:I10"]
        return any(forward or (e.known_at or NEVER) <= self.cutoff for e in rows)

    def visit_length(self, form, forward):
        end = self.end if forward else min(self.cutoff, self.end or NEVER)
        if not (self.start and end):
            return None
        end = counted_end(self.start, end) if end == self.end else end
        return span(form.get("min", "-99d")) <= end - self.start <= span(form.get("max", "99d"))

    def enrolment(self):
        spans = []
        for period in self.patient.of(Period):
            joined = spans and period.start - DAY <= spans[-1][1]
            spans.append((spans.pop()[0] if joined else period.start, period.end or NEVER))
        return spans

    def observed(self, length, forward):
        times = [e.known_at for e in self.patient.of(Event)]
        times += [moment for v in self.record.visits for moment in (v.start, v.end)]
        first, last = min(filter(None, times)), self.patient.observed_until
        since, until = self.cutoff - span(length), self.cutoff
        if forward:
            since, until = self.cutoff, self.cutoff + span(length)
        if not self.enrolment() and not forward:
            return first <= since
        spans = self.enrolment() or [(first, last)]
        return any(a <= since and until <= min(b, self.data_until) for a, b in spans)

    def count(self, form, forward):
        record, clock, within = self.record, form.get("clock"), form.get("within")
        visits = record.of_kinds(form.get("visit", ""))
        rows = record.rows(form["set"]) if "set" in form else record.starts(visits)
        if form.get("set", "admission") == "admission":
            rows = [row for row in rows if row.visit is not self.visit]
        elif "visit" in form:
            rows = [row for row in rows if any(record.is_during(row, v) for v in visits)]
        pairs = [(row.known, row.time(clock), row) for row in rows if row.known]
        for key, sign in (("after", 1), ("before", -1)):
            if key in form:
                others = [row for row in record.rows(form[key]) if row.known]
                pairs = [
                    (max(known, min(both)), at, row)
                    for known, at, row in pairs
                    if (
                        both := [
                            o.known for o in others if sign * (at - o.time(clock)) > timedelta()
                        ]
                    )
                ]
        if forward:
            end = self.end if within == "visit" else self.cutoff + span(within or "999d")
            times = [
                at
                for _, at, row in pairs
                if self.cutoff < at
                and ((end and at <= end) or (within == "visit" and self.diagnosed(row)))
            ]
        else:
            start = self.start if within == "visit" else self.cutoff - span(within or "999d")
            times = [at for known, at, _ in pairs if start and known <= self.cutoff and at >= start]
        return len({at.date() for at in times} if "count" in form else times)

    def diagnosed(self, row):
        if not (self.visit and row.is_diagnosis):
            return False
        if row.visit:
            return root(row.visit) is root(self.visit)
        return falls_in(row.happened, self.start, self.end)

    @property
    def window(self):
        outcome = self.file["outcome"]
        return outcome.get("within") or outcome.get("horizon") or "visit"

    @property
    def during_visit(self):
        at = self.file["predict_at"]
        later = "after" in at and at.get("moment") == "start"
        return later or "every" in at or self.window == "visit"

    def qualifies(self):
        is_in_visit = self.visit and (self.start or self.cutoff) <= self.cutoff < (
            self.end or NEVER
        )
        outlived = self.end and self.end >= self.cutoff and not self.died_there
        return (
            not (self.is_reversed and "visit" in self.file["predict_at"])
            and self.cutoff < (self.died_by if outlived else self.died_from)
            and not (self.during_visit and not is_in_visit)
            and all(self.meets(condition, False) for condition in self.file["require"])
        )

    def is_settled(self):
        survived = self.window == "visit" and self.record.flag(self.visit) is not None
        is_open = self.during_visit and not self.end
        return not is_open and (survived or not has_undated_death(self.patient))

    def last_followed(self, of_death):
        patient = self.patient
        until = (of_death and patient.vital_status_until) or patient.observed_until
        ends = [b for a, b in self.enrolment() if a <= self.cutoff <= b] or [self.cutoff - DAY]
        is_enrolled = self.enrolment() and until == patient.observed_until
        return min(until or NEVER, ends[0] if is_enrolled else NEVER).date()

    def is_followed(self, end, of_death=False):
        needed = max(self.cutoff, min(end, self.record.died_by))
        return not self.window[0].isdigit() or self.last_followed(of_death) >= needed.date()

    def dies(self, end):
        return self.died_there if self.window == "visit" else self.died_from <= end

    def events(self, name):
        parts = [part for part in self.record.parts(name) if part != "death"]
        return [(part, row) for part in parts for row in self.record.rows(part)]

    def outcomes(self, name, own, end):
        """The times of the new events in the window."""
        clock = self.file["outcome"].get("clock")
        dies = "death" in self.record.parts(name) and self.dies(end)
        return [min(self.died_by, end)] * dies + [
            row.time(clock)
            for _, row in self.events(name)
            if row.known and self.cutoff < row.time(clock) <= end
            if not (row.is_diagnosis and own & {*self.record.owners(row)})
        ]

    def has_unknown_hour(self, name):
        midnight = datetime.combine(self.cutoff.date(), time.min)
        return any(
            row.time(self.file["outcome"].get("clock")) == midnight
            and self.cutoff < min(row.known, end_of_day(midnight))
            for part, row in self.events(name)
            if not row.is_diagnosis
            if not (part == "admission" and self.visit and self.visit.kind in STAYS)
        )

    def label(self, own, groups):
        """None if the example is left out."""
        outcome, record = self.file["outcome"], self.record
        names = groups or outcome.get("each_of") or [outcome.get("event") or outcome.get("time_to")]
        if self.window == "next_visit":
            return self.at_next_visit(names, record.of_kinds(outcome.get("visit", "any")))
        end = self.end if self.window == "visit" else self.cutoff + span(self.window)
        if end > self.data_until and "time_to" not in outcome:
            return None
        if "value" in outcome:
            return self.value(outcome, end) if self.is_followed(end) else None
        if any(not row.known for name in names for _, row in self.events(name)):
            return None
        found = [self.outcomes(name, own, end) for name in names]
        if "each_of" in outcome:
            labels = tuple(
                1 if times else None if self.has_unknown_hour(name) else 0
                for name, times in zip(names, found, strict=True)
            )
            return labels if self.is_followed(end) and {*labels} != {None} else None
        return self.first_event(names[0], min(found[0], default=None), end)

    def first_event(self, name, first, end):
        outcome, of_death = self.file["outcome"], name == "death"
        if of_death:
            first = first and self.died_from
        elif not first and self.has_unknown_hour(name):
            return None
        if first and "after" in outcome and first <= self.cutoff + span(outcome["after"]):
            return None
        ended = min(self.died_by, end if of_death else first) if first else end
        if "event" in outcome:
            return int(bool(first)) if self.is_followed(ended, of_death) else None
        if self.cutoff >= self.data_until or self.last_followed(of_death) < self.cutoff.date():
            return None
        competing = not first and self.record.died_by <= end
        ended = self.record.died_by if competing else ended
        lost = min(self.data_until, datetime.combine(self.last_followed(of_death), time.max))
        cause = 0 if lost < ended else 2 if competing else int(bool(first))
        ended = min(ended, lost)
        is_by_dates = self.cutoff.time() == time.min and ended.time() == time.max
        return round((ended - self.cutoff) / DAY - is_by_dates, 4), cause

    def value(self, outcome, end):
        if outcome["value"] == "remaining_stay":
            return round(max((counted_end(self.anchor, end) - self.cutoff) / DAY, 0), 4)
        pairs = [
            (row.time(outcome.get("clock")), row.event.value)
            for row in self.record.rows(outcome["value"])
        ]
        pairs = [(at, value) for at, value in pairs if at and value is not None]
        values = [value for at, value in sorted(pairs) if self.cutoff < at <= end]
        ways = {
            "max": max,
            "min": min,
            "mean": mean,
            "first": lambda v: v[0],
            "last": lambda v: v[-1],
        }
        return round(ways[outcome["take"]](values), 4) if values else None

    def at_next_visit(self, names, visits):
        record = self.record
        begun = max(
            self.cutoff, (self.visit and root(self.visit).start) or self.start or self.cutoff
        )
        later = [v for v in visits if v.start and begun < v.start <= (record.end(v) or NEVER)]
        following = [v for v in later if v.start == min(v.start for v in later)]
        if not following or not all(
            record.end(v) and record.end(v) <= self.data_until for v in following
        ):
            return None
        found = tuple(
            int(
                any(
                    row.known and row.known > self.cutoff and record.is_during(row, v)
                    for row in record.rows(name)
                    for v in following
                )
            )
            for name in names
        )
        return found if "each_of" in self.file["outcome"] else found[0]


def is_start(row, rows, washout):
    began = min(other.time(None) for other in rows if other.known == row.known)
    since = datetime.min if washout == "ever" else began - span(washout)
    return not any(other.known < row.known and other.time(None) >= since for other in rows)


def anchors(record, at):
    if "visit" in at:
        visits = record.of_kinds(at["visit"])
        return [(record.end(v) if at["moment"] == "end" else v.start, v) for v in visits]
    found, rows = [], [row for row in record.rows(at["event"]) if row.known]
    for row in (row for row in rows if "washout" not in at or is_start(row, rows, at["washout"])):
        holders = [v for v in record.of_kinds("any") if record.is_during(row, v)]
        visit = max(holders, key=lambda v: (v.kind in STAYS, v.start or datetime.min), default=None)
        found.append((row.known, visit))
    firsts = {visit: anchor for anchor, visit in sorted(found, key=lambda a: a[0], reverse=True)}
    return [(a, v) for a, v in found if "every" not in at or not v or a == firsts[v]]


def examples(patient, file, data_until, groups=None):
    """Each example's cutoff, start and label."""
    record, at, moments = Record(patient, file["sets"]), file["predict_at"], []
    pairs = [(anchor, visit) for anchor, visit in anchors(record, at) if anchor]
    for anchor, visit in pairs:
        cutoffs, end = [anchor + span(at.get("after"))], visit and record.end(visit)
        while "every" in at and end and cutoffs[-1] + span(at["every"]) < end:
            cutoffs.append(cutoffs[-1] + span(at["every"]))
        moments += [Moment(record, file, data_until, anchor, visit, one) for one in cutoffs]

    def preference(m):
        place = record.visits.index(m.visit) if m.visit else 0
        longest = NEVER - (m.end or NEVER)
        return (
            m.is_reversed,
            not m.visit,
            not m.died_there,
            longest,
            m.start or NEVER,
            place,
            m.anchor,
        )

    distinct = {m.cutoff: m for m in sorted(moments, key=preference, reverse=True)}
    kept = [m for m in distinct.values() if m.qualifies()]
    if at.get("which") == "first":
        kept = [m for m in kept if m.anchor == min(other.anchor for other in kept)]
    for m in kept:
        if all(m.meets(condition, True) for condition in file["hindsight"]) and m.is_settled():
            own = {root(visit) for anchor, visit in pairs if visit and anchor == m.anchor}
            if (label := m.label(own, groups)) is not None:
                yield (
                    m.cutoff,
                    m.cutoff - span(file["history"]) if "history" in file else None,
                    label,
                )
