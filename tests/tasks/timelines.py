"""Small patients for the tasks' tests: written out, or drawn at random."""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta

import polars as pl

import ehrkit
from ehrkit.core.cohorts.build import CohortRequest, build_cohort
from ehrkit.core.cohorts.cohort import Selection
from ehrkit.core.examples.cutoff import cut_examples
from ehrkit.core.store.connection import reading, writing

DAY_ZERO = datetime(2020, 1, 1)


def day(number, hour=0):
    return DAY_ZERO + timedelta(days=number, hours=hour)


def end_of_day(moment):
    return datetime.combine(moment.date(), time.max)


def night(number):
    return end_of_day(day(number))


@dataclass(eq=False)
class Visit:
    start: datetime | None
    end: datetime | None
    kind: str = "inpatient"
    died: bool | None = None
    parent: "Visit | None" = None


@dataclass
class Event:
    time: datetime | None
    code: str = "ICD9CM:4019"
    known_at: datetime | None = None
    visit: Visit | None = None
    value: float | None = None
    result: str | None = None
    comparator: str | None = None
    unit: str | None = None

    def __post_init__(self):
        self.known_at = self.known_at or self.time


@dataclass
class Note:
    time: datetime | None
    text: str
    category: str = "progress"
    known_at: datetime | None = None
    visit: Visit | None = None

    def __post_init__(self):
        self.known_at = self.known_at or self.time


@dataclass
class Label:
    name: str
    value: str | None
    split: str | None = None
    time: datetime | None = None


@dataclass
class Period:
    start: datetime | None
    end: datetime | None
    kind: str = "enrolment"


@dataclass
class Patient:
    rows: list = field(default_factory=list)
    born: date | None = date(1960, 1, 1)
    death: datetime | None = None
    deceased: bool | None = None
    observed_until: datetime | None = None
    vital_status_until: datetime | None = None
    sex: str | None = "F"

    def of(self, *kinds):
        return [row for row in self.rows if isinstance(row, kinds)]


def clinic(number):
    return Visit(day(number, 9), day(number, 10), "outpatient")


_KINDS = {
    "drug": "medication",
    "RxNorm": "medication",
    "LOINC": "measurement",
    "ICD9Proc": "procedure",
}
DICTIONARY = [("RxNorm", "310385", "FLUoxetine 20 MG Oral Capsule")]


def _tables(patients):
    tables = defaultdict(list)
    for number, (name, p) in enumerate(patients.items()):
        ids = {visit: 1000 * number + i for i, visit in enumerate(p.of(Visit))}
        life = (p.born, p.deceased or p.death is not None, p.death)
        follow_up = (p.observed_until, p.vital_status_until)
        tables["patients"].append((number, "s", name, p.sex, *life, *follow_up, None))
        for v, i in ids.items():
            stay = (v.start, v.end, v.kind, v.died)
            tables["visits"].append((i, number, f"{i:09}", ids.get(v.parent), *stay))
        for e in p.of(Event):
            system, code = e.code.split(":")
            what = (
                _KINDS.get(system, "diagnosis"),
                system,
                code,
                e.value,
                e.unit,
                e.result,
                e.comparator,
            )
            tables["events"].append((number, ids.get(e.visit), e.time, e.known_at, *what))
        for n in p.of(Note):
            what = (n.time, n.known_at, n.category, n.text)
            tables["notes"].append((None, number, ids.get(n.visit), *what))
        tables["labels"] += [(number, "set", x.name, x.value, x.time, x.split) for x in p.of(Label)]
        tables["periods"] += [(number, x.start, x.end, x.kind) for x in p.of(Period)]
    return tables | {"codes": [("s", *entry) for entry in DICTIONARY]}


def store_of(folder, patients, until=None):
    """A store of these patients, by name. It is filled directly, so faulty rows stay faulty."""
    path = folder / "store.duckdb"
    with writing(path) as db:
        db.execute(
            "INSERT INTO sources VALUES ('s', 't', now(), true, ?, ?, NULL)", [not until, until]
        )
        for name, rows in _tables(patients).items():
            if rows:
                db.register("given", pl.DataFrame(rows, orient="row", infer_schema_length=None))
                columns = ", ".join(db.table(name).columns[: len(rows[0])])
                db.execute(f"INSERT INTO {name} ({columns}) FROM given")
    return ehrkit.open(path)


def examples_of(cohort, *columns):
    return set(cohort.table.select("source_id", *columns).rows())


def as_known(patient, at):
    """The patient as a store would have held them at that time."""
    visits = {}
    for visit in patient.of(Visit):
        ended = visit.end and visit.end <= at
        if ended or (visit.start and visit.start <= at):
            known = replace(visit, parent=visits.get(visit.parent))
            visits[visit] = known if ended else replace(known, end=None, died=None)
    rows = [row for row in patient.of(Event, Note) if row.known_at and row.known_at <= at]
    rows = [replace(row, visit=visits.get(row.visit)) for row in rows]
    death = patient.death if patient.death and patient.death <= at else None
    return replace(patient, rows=[*visits.values(), *rows], death=death)


def labels_of(cohort):
    return dict(cohort.table.select("source_id", "label").rows())


def excluded_from(cohort):
    return {step.step: step.excluded for step in cohort.attrition if step.excluded}


def cut(store, task, labelled=True, at=None, frozen=None):
    """A cohort with the snapshot of its inputs, as `run` or, unlabelled, `predict` makes them."""
    folder = store.path.parent
    with reading(store.path) as db:
        request = CohortRequest(task, Selection(), labelled, at, frozen=frozen)
        cohort, design = build_cohort(db, request, folder)
        return cohort, cut_examples(db, design, folder / "snapshot")


CODES = {
    "ICD9CM:4019": 30,
    "ICD9CM:41071": 8,
    "ICD10CM:C50911": 4,
    "ICD9CM:5712": 2,
    "ICD9CM:311": 1,
    "ICD10CM:F329": 0.5,
    "ICD10CM:F3281": 1,
    "ICD9Proc:311": 2,
    "drug:sertraline hcl": 0.5,
    "drug:trazodone": 1,
    "RxNorm:310385": 0.5,
    "LOINC:44261-6": 2,
}
TEXTS = {"Doing well.": 10, "Started Zoloft.": 1, "Not taking Zoloft.": 1}


def random_patients(seed, count=300):
    """Times come from a coarse grid, so that rows often fall exactly on a boundary."""
    draw = random.Random(seed)

    def maybe(chance, value):
        return value if draw.random() < chance else None

    def moment():
        return day(draw.randrange(60) * draw.choice([1, 7, 14]), draw.choice([0, 12]))

    def visit():
        start = moment()
        end = start + timedelta(days=draw.choice([0, 0, 1, 1, 2, 7, 30] * 3 + [-2]))
        end = end_of_day(end) if end.hour == 0 else end
        kind = draw.choice(["inpatient", "outpatient"])
        died = draw.choice([None, False] * 12 + [True])
        return Visit(maybe(0.98, start), maybe(0.96, end), kind, died)

    def dating(visits):
        tied = maybe(0.5, draw.choice(visits or [None]))
        when = maybe(0.98, tied.end if tied and draw.random() < 0.7 else moment())
        late = when and maybe(0.15, when + timedelta(days=draw.choice([1, 40])))
        return {"time": when, "known_at": late, "visit": tied}

    def patient():
        visits = [visit() for _ in range(draw.randrange(7))]
        if visits and draw.random() < 0.3:
            visits.append(Visit(visits[0].start, visits[0].end, "icu", parent=visits[0]))
        codes = draw.choices([*CODES], [*CODES.values()], k=draw.randrange(25))
        texts = draw.choices([*TEXTS], [*TEXTS.values()], k=draw.randrange(3))
        near_a_visit = visits and draw.choice(visits).end
        death = draw.choice([moment(), day(900), near_a_visit and end_of_day(near_a_visit)])
        return Patient(
            visits
            + [Event(code=code, value=draw.choice([9, 10]), **dating(visits)) for code in codes]
            + [Note(text=text, **dating(visits)) for text in texts],
            born=draw.choice([date(1960, 1, 1)] * 8 + [date(2002, 2, 1), date(2020, 3, 1), None]),
            death=maybe(0.3, death) or None,
            deceased=maybe(0.05, True),
            observed_until=maybe(0.25, end_of_day(moment())),
            vital_status_until=maybe(0.2, end_of_day(moment())),
        )

    return {f"p{number}": patient() for number in range(count)}
