"""Random patients and random task files. Times lie on a coarse grid, so ties are common."""

import random
from datetime import date, timedelta

from tests.tasks.timelines import Event, Patient, Period, Visit, day, end_of_day

DIAGNOSES = ["ICD10CM:I509", "ICD10CM:I5022", "ICD10CM:E119", "ICD10CM:I10"]
GROUPS = dict(zip(DIAGNOSES, ["CCS:108", "CCS:108", "CCS:49", "CCS:98"], strict=True))
DRUGS, LAB, SWAB = ["drug:heparin", "drug:furosemide"], "LOINC:0001-1", "LOINC:0002-2"
DURATIONS = ["6h", "12h", "24h", "2d", "5d", "10d"]
KINDS = ["inpatient", "inpatient", "icu", "emergency", "any", ["emergency", "outpatient"]]


def random_patients(seed, count=150):
    draw = random.Random(seed)

    def maybe(chance, value):
        return value if draw.random() < chance else None

    def moment():
        return day(draw.randrange(30), draw.choice([0, 6, 6, 12, 12, 18, 18]))

    def visits():
        start, kind = moment(), draw.choice(["inpatient", "inpatient", "outpatient", "emergency"])
        hours = [0, 6, 24, 48, 48, 72, 120] * 3 + [-48] if kind == "inpatient" else [0, 6]
        end = start + timedelta(hours=draw.choice(hours))
        end = end_of_day(end) if end.hour == 0 else end
        died = draw.choice([None, False] * 15 + [True])
        outer = Visit(maybe(0.99, start), maybe(0.95, end), kind, died)
        if kind != "inpatient" or end <= start + timedelta(hours=6) or draw.random() < 0.5:
            return [outer]
        inner_end = draw.choice([end, end - timedelta(hours=6)])
        kind = draw.choice(["icu", "icu", "inpatient"])
        return [
            outer,
            Visit(start + timedelta(hours=draw.choice([0, 6])), inner_end, kind, None, outer),
        ]

    def event(visits):
        visit = maybe(0.6, draw.choice(visits))
        time = moment()
        if visit and visit.start and visit.end:
            time = min(visit.start + timedelta(hours=6 * draw.randrange(12)), visit.end)
        known = end_of_day(time) if time.hour == 0 else time
        known += timedelta(hours=draw.choice([0] * 5 + [6, 24, 96]))
        if draw.random() < 0.004:
            time = known = None
        code = draw.choice([*DIAGNOSES, *DRUGS, SWAB, *[LAB] * 7])
        row = Event(time, code, known, maybe(0.6, visit))
        if code == LAB:
            row.value = maybe(0.95, draw.choice([0, 0.8, 1.1, 1.2, 1.4, 1.65, 2.2]))
            row.comparator = row.value and maybe(0.1, draw.choice("<>"))
        row.result = draw.choice(["no", "Yes", None]) if code == SWAB else None
        return row

    def patient():
        own = [visit for _ in range(1 + draw.randrange(5)) for visit in visits()]
        near = draw.choice(own).end or moment()
        lost = maybe(0.2, end_of_day(moment()))
        gap = draw.randrange(30)
        periods = [
            Period(day(-3), end_of_day(day(gap))),
            Period(day(gap + draw.choice([1, 4])), None),
        ]
        return Patient(
            [*own, *(event(own) for _ in range(draw.randrange(50))), *([] if lost else periods)],
            born=draw.choice([date(1960, 1, 1)] * 5 + [date(2002, 1, 15), date(1990, 1, 1), None]),
            death=maybe(0.3, draw.choice([near, end_of_day(near), moment(), day(33, 6)])),
            deceased=maybe(0.03, True),
            observed_until=lost,
            vital_status_until=maybe(0.1, end_of_day(moment())),
            sex=draw.choice(["F", "F", "M", "M", None]),
        )

    return {f"p{number}": patient() for number in range(count)}


def random_file(seed):
    """The content of a task file. Seeds take the kinds of outcome in turn."""
    draw = random.Random(seed)

    def some(chance, **forms):
        return {key: draw.choice(values) for key, values in forms.items() if draw.random() < chance}

    def one(**forms):
        key = draw.choice([*forms])
        return {key: draw.choice(forms[key])}

    changes = ["50%", "0.3"]
    sets = {
        "failure": draw.choice([["I50"], ["ICD10CM:I50", "-I50.22"]]),
        "diabetes": ["ICD10CM:E11"],
        "heparin": ["drug:heparin"],
        "lab": [LAB],
        "odd": {"codes": [LAB], **one(above=["1.4"], below=["1.1"], min=["1.4"], max=["1.1"])},
        "moved": {
            "codes": [LAB],
            **one(rise=changes, fall=changes),
            "within": draw.choice(DURATIONS),
        },
        "clear": {"codes": [SWAB], "result": draw.choice(["no", "yes"])},
        "either": {
            "any": draw.choice([["odd", "moved"], ["failure", "heparin"], ["odd", "heparin"]])
        },
    }
    names = [*sets, "failure", "admission"]
    clocks = ["recorded", "happened"]
    family = ["event", "value", "event", "time_to", "each_of", "event", "next", "stay"][seed % 8]
    at = one(visit=KINDS, event=["heparin", "failure", "odd"])
    if "visit" in at or draw.random() < 0.4:
        at = {"visit": draw.choice(KINDS), "moment": draw.choice(["start", "end"])}
        at["moment"] = "start" if family == "stay" else at["moment"]
    in_visit = at.get("moment") != "end"
    at |= some(0.3, after=DURATIONS[:3], which=["first"])
    at |= some(0.4 * in_visit, every=DURATIONS[:3])
    if at.get("visit") in KINDS[3:] and in_visit and ("after" in at or "every" in at):
        at["visit"] = "inpatient"
    windows = DURATIONS[1:] + ["visit"] * 2 * in_visit

    def condition(forward, depth=0):
        if depth < 2 and draw.random() < 0.35:
            inner = [condition(forward, depth + 1) for _ in range(2)]
            return draw.choice([{"any": inner}, {"any": inner}, {"all": inner}, {"not": inner[0]}])
        if draw.random() < 0.35:
            return one(
                age=[{"min": "18"}, {"max": "30"}],
                sex=["F", "male"],
                observed=DURATIONS,
                visit_length=[{"min": "24h"}, {"max": "2d"}],
                sql=["SELECT patient_id FROM events WHERE code = 'I10'"],
            )
        has = one(set=names + ["death"] * forward, visit=KINDS)
        if "set" not in has and draw.random() < 0.5:
            has = {"set": draw.choice([*sets])} | some(0.3, visit=KINDS, count=["days"])
        has |= some(0.7, within=windows if forward else [*DURATIONS, "visit"])
        has |= some(0.3, at_least=["2"]) | some(0.15, after=names, before=names, clock=clocks)
        return {draw.choice(["has", "lacks"]): has}

    events = ["death", "admission", "harm", "harm", *names]
    outcome = {
        "event": {**one(event=events), **one(within=windows), **some(0.4, after=["6h"])},
        "value": {
            **one(value=["lab", "odd"]),
            **one(within=windows),
            **one(take=["max", "min", "mean", "first", "last"]),
        },
        "time_to": {**one(time_to=events), **one(horizon=DURATIONS[3:])},
        "each_of": {
            **one(each_of=[["failure", "odd", "admission"], ["death", "heparin", "harm"], "CCS"]),
            **one(within=windows),
        },
        "next": {
            **one(each_of=[["failure", "heparin"], "CCS", "drug"], event=["diabetes"]),
            "within": "next_visit",
            **some(0.5, visit=KINDS),
        },
        "stay": {"value": "remaining_stay"},
    }[family]
    outcome |= {} if family in ("next", "stay") else some(0.3, clock=clocks)
    file = {
        "sets": sets | {"harm": {"any": ["death", draw.choice(["admission", "failure", "odd"])]}},
        "predict_at": at,
        "require": [condition(False) for _ in range(draw.choice([0, 1, 1, 2]))],
        "hindsight": [condition(True) for _ in range(draw.choice([0, 0, 1]))],
        **some(0.5, history=DURATIONS),
        "outcome": outcome,
    }
    at |= some(0.6 * ("event" in at), washout=["24h", "2d", "5d", "ever"])
    return file | some(0.2, inputs=[["lab"], ["either", "diabetes"]])
