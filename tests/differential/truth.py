"""The three cohorts and the visible inputs, worked out in the obvious way from the manual.

A cohort is a dict from (patient, cutoff) to the label, as if the records never ended.
"""

from datetime import datetime, time, timedelta
from itertools import zip_longest

from tests.differential.population import ANTIDEPRESSANT, DEPRESSION

READMISSION_WINDOW, DEPRESSION_WINDOW = timedelta(days=30), timedelta(days=180)


def end_of_day(moment):
    return datetime.combine(moment.date(), time.max)


def _adults(people):
    return [person for person in people if person.born.year < 1995]


def stays(person):
    return [visit for visit in person.visits if visit.kind == "inpatient"]


def mortality(people):
    examples = {}
    for person in _adults(people):
        first = stays(person)[0]
        cutoff = first.start + timedelta(hours=24)
        if cutoff < min(first.end, person.death or datetime.max):
            examples[person.id, cutoff] = first.died
    return examples


def readmission(people):
    examples = {}
    for person in _adults(people):
        admissions = stays(person)
        for stay, following in zip_longest(admissions, admissions[1:]):
            cutoff = end_of_day(stay.end)
            returned = following.start if following else datetime.max
            if not stay.died and returned > cutoff:
                examples[person.id, cutoff] = returned <= cutoff + READMISSION_WINDOW
    return examples


def depression(people):
    examples = {}
    for person in _adults(people):
        coded = [visit.end for visit in person.visits if {*visit.codes} & {*DEPRESSION}]
        orders = [order for visit in person.visits for order in visit.orders]
        treated = [moment for moment, drug in orders if drug == ANTIDEPRESSANT]
        onset, last = min([*coded, *treated], default=datetime.max), datetime.min
        for cutoff in (end_of_day(visit.end) for visit in person.visits):
            if cutoff >= last + DEPRESSION_WINDOW:
                last = cutoff
                if cutoff < min(onset, person.death or datetime.max):
                    examples[person.id, cutoff] = onset <= cutoff + DEPRESSION_WINDOW
    return examples


def records(person):
    """When each input could first be read, with its code or text, value, result and comparator."""
    for visit in person.visits:
        for written in filter(None, [*(c.replace(".", "") for c in visit.codes), visit.summary]):
            yield visit.end, written, None, None, None
        for lab in visit.labs:
            yield lab.time, lab.code, lab.value, lab.result, lab.comparator
        for moment, drug in visit.orders:
            yield moment, drug, None, None, None
