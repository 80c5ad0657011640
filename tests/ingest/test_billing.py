"""Billing rows and summaries wait for the end of the stay that they fall in."""

import random
from datetime import datetime, timedelta

import pytest

from tests.ingest.extracts import PATIENTS, Bench, at, end_of

VISITS = """
    patient_id,visit_id,start_time,end_time,kind
    1,arrival,2020-01-01 20:00,2020-01-02 08:00,emergency
    1,stay,2020-01-02 08:00,2020-01-10 15:00,inpatient
    1,icu,2020-01-03 08:00,2020-01-04 08:00,icu
    1,ward,2020-01-04 08:00,2020-01-06 08:00,inpatient
    1,consult,2020-01-05,2020-01-05,outpatient
    1,again,2020-01-10 18:00,2020-01-20 11:00,inpatient
    1,open,2020-03-01 08:00,,inpatient
    1,clinic,2020-04-01 09:00,2020-04-01 10:00,outpatient
    1,course,2020-05-01,2020-12-01,outpatient
"""
DISCHARGE, SECOND = at("2020-01-10 15:00"), at("2020-01-20 11:00")
# code: visit, kind, system, time, known_at and value as written; then known_at as stored
EVENTS = {
    "unlinked": (",dx,,2020-01-05 09:00,,", DISCHARGE),
    "by date": (",dx,,2020-01-02,,", DISCHARGE),
    "at midnight": (",dx,,2020-01-01 00:00:00,,", DISCHARGE),
    "dangling": ("lost,px,,2020-01-05,,", DISCHARGE),
    "of the emergency visit": ("arrival,dx,,2020-01-01 21:00,,", DISCHARGE),
    "of the ICU": ("icu,dx,,,,", DISCHARGE),
    "of a ward": ("ward,dx,,,,", DISCHARGE),
    "of a consultation": ("consult,dx,,2020-01-05,,", DISCHARGE),
    "before a readmission": ("stay,dx,,,,", DISCHARGE),
    "on the day of two stays": (",dx,,2020-01-10,,", SECOND),
    "linked to the wrong stay": ("stay,dx,,2020-01-15,,", SECOND),
    "in an open stay": (",dx,,2020-03-05,,", None),
    "after an open stay": (",dx,,2020-04-01 09:30,,", at("2020-04-01 10:00")),
    "in a course of care": (",dx,,2020-06-01,,", end_of("2020-06-01")),
    "recorded": (",dx,,2020-01-05,2020-01-05 09:00,", at("2020-01-05 09:00")),
    "871": (",,MS-DRG,2020-01-02,,1.87", DISCHARGE),
    "872": (",other,,2020-01-02,,", DISCHARGE),
    "sepsis": (",Discharge diagnosis,,2020-01-02,,", DISCHARGE),
    "palliative": (",,local_dx,2020-01-02,,", DISCHARGE),
    "discharge_disposition": (",lab,,2020-01-02,,Expired", DISCHARGE),
    "600-7": (",,,2020-01-05 09:00,,POS", at("2020-01-05 09:00")),
    "aspirin": (",,,2020-01-05 09:00,,", at("2020-01-05 09:00")),
}
SUMMARIES = [
    "Death Summary",
    "Brief hospital course",
    "TRANSFER_SUMMARY",
    "18842-5",
    "D/C Summ",
    "AVS",
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("billing")).write(
        patients=PATIENTS,
        visits=VISITS,
        events="patient_id,code,visit_id,kind,system,time,known_at,value\n"
        + "".join(f"1,{code},{row}\n" for code, (row, _) in EVENTS.items()),
        notes="patient_id,time,known_at,category,text\n"
        + "".join(
            f"1,2020-01-03,2020-01-03 09:00,{name},{name}\n"
            for name in [*SUMMARIES, "Discharge planning"]
        ),
        notes_3="patient_id,time,category,title,text\n1,2020-01-03,Physician,Death summary,a\n",
        notes_2='patient_id,time,text\n1,2020-01-03,"DISCHARGE SUMMARY\nWell."\n',
    )
    bench.ingest()
    return bench


@pytest.mark.parametrize("code", EVENTS)
def test_when_a_row_is_known(store, code):
    assert store.column(f"SELECT known_at FROM events WHERE code = '{code}'") == [EVENTS[code][1]]


def test_a_summary_waits_even_if_it_is_stamped_earlier(store):
    assert dict(store.rows("SELECT text, known_at FROM notes")) == {
        **dict.fromkeys([*SUMMARIES, "a", "DISCHARGE SUMMARY\nWell."], DISCHARGE),
        "Discharge planning": at("2020-01-03 09:00"),
    }


def test_unlinked_rows_agree_with_a_plain_search(bench):
    dice = random.Random(0)

    def moment():
        return datetime(2020, 1, 1, 0, 30) + timedelta(hours=dice.randrange(60 * 24))

    starts = [(dice.randrange(30), moment()) for _ in range(120)]
    stays = [(who, start, start + timedelta(hours=dice.randrange(300))) for who, start in starts]
    rows = [(dice.randrange(30), moment().date()) for _ in range(500)]
    bench.write(
        patients="patient_id\n" + "".join(f"{who}\n" for who in range(30)),
        visits="patient_id,start_time,end_time,kind\n"
        + "".join(f"{who},{start},{end},inpatient\n" for who, start, end in stays),
        events="patient_id,time,kind,code\n"
        + "".join(f"{who},{day},dx,row {n}\n" for n, (who, day) in enumerate(rows)),
    ).ingest()
    assert dict(bench.rows("SELECT code, known_at FROM events")) == {
        f"row {n}": max(
            [end_of(day)]
            + [end for own, start, end in stays if own == who and start.date() <= day <= end.date()]
        )
        for n, (who, day) in enumerate(rows)
    }
