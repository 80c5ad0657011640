"""Invented patients on the hospital's wall clock. Nothing here knows a format or ehrkit."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from random import Random

START, END = datetime(2016, 1, 1), datetime(2019, 12, 31, 23, 59, 59)
DEPRESSION, ANTIDEPRESSANT = ("F32.9", "F33.1"), "sertraline"
CODES = ("I10", "E11.9", "I50.9", "J18.9", "N17.9", "K21.9", "F41.9")
DRUGS = ("aspirin", "furosemide", "metformin")
LABS = {"2160-0": "50912", "2524-7": "50813", "5804-0": "51492"}
"""Each LOINC code with the number that MIMIC gives the test."""
# Not from one to three, when a change of the clocks makes a time ambiguous, nor at midnight.
_HOURS = (0, *range(4, 24))


@dataclass(frozen=True)
class Lab:
    time: datetime
    code: str
    value: float | None
    result: str | None = None
    comparator: str | None = None
    unit: str | None = None

    @property
    def written(self):
        number = None if self.value is None else f"{self.comparator or ''}{self.value}"
        return " ".join(filter(None, [number, self.result]))


@dataclass
class Visit:
    id: int
    kind: str
    start: datetime
    end: datetime
    died: bool = False
    codes: list[str] = field(default_factory=list)
    labs: list[Lab] = field(default_factory=list)
    orders: list[tuple[datetime, str]] = field(default_factory=list)

    @property
    def summary(self):
        if self.kind == "inpatient":
            return f"Left on {self.end:%d %B %Y}, {'dead' if self.died else 'alive'}."
        return None


@dataclass
class Person:
    id: int
    sex: str
    born: date
    visits: list[Visit]
    death: datetime | None = None


def invent(seed, size, worded_results):
    random = Random(seed)
    return [_person(random, number, worded_results) for number in range(1, size + 1)]


def _person(random, id, worded_results):
    age = random.randint(2, 9) if random.random() < 0.05 else random.randint(25, 85)
    born = date(START.year - age, 1, 1) + timedelta(days=random.randrange(365))
    person = Person(id, random.choice("FM"), born, [])
    start = _some_hour(random, START + random.random() * (END - START - timedelta(days=30)))
    kind, transferred = "inpatient", False
    while start < END - timedelta(days=12) or not person.visits:
        visit = _visit(random, 100 * id + len(person.visits), kind, start, worded_results)
        person.visits.append(visit)
        if kind == "inpatient" and not transferred and random.random() < 0.08:
            visit.died, person.death = True, visit.end
            break
        if random.random() < 0.03:
            death = _some_hour(random, visit.end + timedelta(days=random.randint(3, 200)))
            person.death = death if death < END else None
            break
        # A transfer on the day of discharge and a return next morning differ only in local time.
        transferred = kind == "inpatient" and 4 <= visit.end.hour < 18 and random.random() < 0.15
        if transferred:
            start = visit.end + timedelta(hours=random.randint(2, 5))
        else:
            days = random.choice([1, 1, 12, 30, 31, *random.sample(range(40, 700), 12)])
            start = _some_hour(random, visit.end + timedelta(days=days))
            kind = random.choice(["inpatient", "outpatient"])
    return person


def _visit(random, id, kind, start, worded_results):
    if kind == "outpatient":
        start = start.replace(hour=random.randint(8, 19))
        end = start + timedelta(hours=1)
    else:
        end = _some_hour(random, start + timedelta(days=random.randint(1, 9)))
        end += timedelta(days=end - start < timedelta(hours=3))
    visit = Visit(id, kind, start, end, codes=random.sample(CODES, random.randint(1, 3)))
    if random.random() < 0.1:
        visit.codes.append(random.choice(DEPRESSION))
    # The hours on either side of the first day's end show a clock that is wrong.
    moments = [start + timedelta(hours=hours) for hours in (0.5, 23, 25)]
    for time in (moment for moment in moments if moment < end and moment.hour in _HOURS):
        visit.labs.append(_lab(random, time, worded_results))
        if random.random() < 0.4:
            drug = ANTIDEPRESSANT if random.random() < 0.1 else random.choice(DRUGS)
            visit.orders.append((time, drug))
    return visit


def _lab(random, time, worded):
    code, value = random.choice(list(LABS)), random.randint(1, 40) / 4
    forms = [
        Lab(time, code, value),
        Lab(time, code, None, random.choice(["POSITIVE", "Not detected"])),
        Lab(time, code, value, comparator=random.choice("<>")),
        Lab(time, code, value, "H"),
    ]
    return random.choice(forms if worded else forms[:1])


def _some_hour(random, day):
    minute = random.choice([*range(1, 30), *range(31, 60)])
    return datetime(
        day.year, day.month, day.day, random.choice(_HOURS), minute, random.randint(1, 59)
    )
