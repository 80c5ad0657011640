"""The twin's view of one patient: their visits, and the events of each set."""

from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from decimal import Decimal

from tests.taskfiles.drawing import GROUPS
from tests.tasks.timelines import Event, Visit, end_of_day
from tests.tasks.twins import NEVER, death_span, is_sound

DAY = timedelta(days=1)
STAYS = ("inpatient", "icu")


def span(text):
    return int(text[:-1]) * {"h": timedelta(hours=1), "d": DAY}[text[-1]] if text else timedelta()


def falls_in(moment, first, last):
    if not (moment and first and last):
        return False
    if moment.time() in (time.min, time.max):
        return first.date() <= moment.date() <= last.date()
    return first <= moment <= last


def counted_end(first, last):
    by_dates = first.time() == time.min and last.time() == time.max
    return datetime.combine(last.date(), time.min) if by_dates else last


def root(visit):
    return visit.parent or visit


@dataclass(frozen=True)
class Row:
    happened: datetime | None
    known: datetime | None
    visit: Visit | None = None
    event: Event | None = None

    @property
    def is_diagnosis(self):
        return bool(self.event and self.event.code.startswith("ICD"))

    def time(self, clock):
        by_kind = self.known if self.is_diagnosis else self.happened
        return {"recorded": self.known, "happened": self.happened, None: by_kind}[clock]


class Record:
    """A patient's visits and sets."""

    def __init__(self, patient, sets):
        self.patient, self.sets, self.visits = patient, sets, patient.of(Visit)
        self.died_from, self.died_by = death_span(patient)

    def of_kinds(self, kinds):
        if kinds == "any":
            return [v for v in self.visits if not v.parent]
        return [
            v for v in self.visits if v.kind in kinds and not (v.parent and v.parent.kind in kinds)
        ]

    def end(self, visit):
        if visit.end or (visit.died and self.died_by != NEVER):
            return visit.end or self.died_by
        return end_of_day(visit.start) if visit.start and visit.kind not in STAYS else None

    def reach(self, visit):
        if self.end(visit) or not visit.start:
            return self.end(visit)
        later = [v.start for v in self.of_kinds(visit.kind) if v.start and v.start > visit.start]
        return min([visit.start + 365 * DAY, *later])

    def flag(self, visit):
        return False if visit.died is None and root(visit).died is False else visit.died

    def died_in(self, visit):
        end = visit.end or datetime.min
        exact = [v.end for v in self.visits if v.died and v.end]
        exact += [self.died_by] * (self.died_by == self.died_from)
        by_date = self.flag(visit) is None and self.died_from <= end
        return bool(self.flag(visit)) or by_date or any(moment <= end for moment in exact)

    def is_during(self, row, visit):
        if row.visit and visit in (row.visit, root(row.visit)):
            return True
        elsewhere = row.visit and root(row.visit) is not root(visit)
        return not elsewhere and falls_in(row.happened, visit.start, self.reach(visit))

    def owners(self, row):
        if row.visit:
            return [root(row.visit)]
        spans = {v: (v.start, self.end(v) or v.start) for v in self.visits if v.start}
        that_day = [v for v in spans if falls_in(end_of_day(row.happened), *spans[v])]
        return [
            root(v) for v in [v for v in that_day if falls_in(row.happened, *spans[v])] or that_day
        ]

    def starts(self, visits):
        def known(v):
            begun = end_of_day(v.start) if v.start.time() == time.min else v.start
            return min(begun, max(v.start, self.reach(v)))

        return [Row(v.start, known(v), v) for v in visits if v.start]

    def coded(self, listed):
        def row(e):
            happened = e.time or (e.visit and (e.visit.end or e.visit.start))
            return Row(happened, e.known_at or happened, e.visit, e)

        return [row(e) for e in self.patient.of(Event) if listed(e.code)]

    def parts(self, name):
        form = self.sets.get(name)
        return form["any"] if isinstance(form, dict) and "any" in form else [name]

    def rows(self, name):
        if name == "death":
            fatal = [self.end(v) or NEVER for v in self.visits if self.died_in(v)]
            died = min([self.died_by, *fatal])
            return [Row(died, died)] * (died != NEVER)
        if name == "admission":
            stays = [v for v in self.of_kinds("inpatient") if v.start]
            stays = [v for v in stays if is_sound(self.patient, v.start, self.end(v))]
            stays.sort(key=lambda v: (v.start, NEVER - (self.end(v) or NEVER)))
            ends = [end_of_day(self.end(v) or v.start) for v in stays]
            return self.starts(v for n, v in enumerate(stays) if all(v.start > e for e in ends[:n]))
        if name not in self.sets:
            return self.coded(lambda code: GROUPS.get(code, code) == name)
        form = self.sets[name] if isinstance(self.sets[name], dict) else {"codes": self.sets[name]}
        if "any" in form:
            rows = [row for inner in form["any"] for row in self.rows(inner)]
            rows.sort(key=lambda row: row.known or NEVER, reverse=True)
            return list({(row.happened, row.visit, row.event.code): row for row in rows}.values())
        prefixes = tuple(code.split(":")[-1] for code in form["codes"])
        left_out = "ICD10CM:I5022" if "-I50.22" in prefixes else None
        rows = self.coded(lambda code: code.split(":")[1].startswith(prefixes) and code != left_out)
        if "within" in form:
            return [changed for row in rows if (changed := _changed(row, rows, form))]
        return [row for row in rows if _passes(row.event, form)]


def _passes(event, form):
    if "result" in form:
        return (event.result or "").lower() == form["result"]
    for key in form.keys() - {"codes"}:
        if event.value is None:
            return False
        sign, limit = 1 if key in ("above", "min") else -1, float(form[key])
        if event.comparator == ("<" if sign > 0 else ">"):
            return False
        inclusive = key in ("min", "max") or event.comparator
        return sign * (event.value - limit) > 0 or bool(inclusive and event.value == limit)
    return True


def _changed(row, rows, form):
    change, sign = form.get("rise") or form["fall"], 1 if "rise" in form else -1
    known = []
    for earlier in rows:
        if None in (row.event.value, earlier.event.value, row.happened, earlier.happened):
            continue
        new, old = Decimal(str(row.event.value)), Decimal(str(earlier.event.value))
        least = old * Decimal(change[:-1]) / 100 if "%" in change else Decimal(change)
        in_time = timedelta() < row.happened - earlier.happened <= span(form["within"])
        if in_time and least > 0 and sign * (new - old) >= least:
            known.append(max(row.known, earlier.known))
    return known and replace(row, known=min(known))
