"""Where a source ends, and what its periods of observation mean."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from ehrkit.core.ingest.ending import last_regular_day
from tests.ingest.extracts import PATIENTS, end_of

FIRST = date(2015, 1, 1)


def last_day(offsets):
    days = sorted(Counter(FIRST + timedelta(int(offset)) for offset in offsets).items())
    return (last_regular_day(days) - FIRST).days


@pytest.mark.parametrize("visits", [60, 500, 20_000])
@pytest.mark.parametrize("seed", range(5))
def test_strays_do_not_move_the_end_and_nothing_else_is_cut(visits, seed):
    dice = random.Random(seed)
    steady = [dice.randrange(700) for _ in range(visits)]
    weekdays = [day for day in steady if day % 7 < 5]
    tapering = [dice.triangular(0, 700, 100) for _ in range(visits)]
    for sound in (steady, weekdays, tapering):
        assert last_day(sound) == int(max(sound))
    assert last_day([*steady, 1500, 30_000]) == max(steady)
    booked = [dice.randrange(700, 1100) for _ in range(visits // 50)]
    assert max(steady) <= last_day(steady + booked) <= 700 + max(7, 50_000 // visits)


def test_a_booked_visit_and_a_mistyped_discharge(bench):
    days = [FIRST + timedelta(n) for n in range(100)]
    rows = [f"1,{day},{day + timedelta(3)}" for day in days]
    rows += ["2,2016-01-01,2016-01-01", "2,2015-01-01,2051-01-04", "2,2015-04-01,2015-06-20"]
    summary = bench.write(
        patients=PATIENTS, visits="\n".join(["patient_id,start_time,end_time", *rows])
    ).ingest()
    assert bench.column("SELECT data_until FROM sources") == [end_of(days[-1] + timedelta(3))]
    assert any("(1) are taken to be booked" in remark for remark in summary.remarks)


@pytest.mark.parametrize(
    ("last", "option", "kind", "until"),
    [
        ("2020-03-01", None, "records", None),
        ("2020-12-31", None, "enrolment", end_of("2020-12-31")),
        ("2020-03-01", "enrolment", "enrolment", end_of("2020-03-01")),
        ("2020-12-31", "records", "records", None),
    ],
)
def test_the_kind_of_periods(bench, last, option, kind, until):
    bench.write(
        patients=PATIENTS,
        periods=f"""
            patient_id,start_time,end_time
            1,2020-01-01,{last}
            2,2020-01-01,{last}
        """,
        events="patient_id,code,time\n1,a,2020-03-01 09:00\n2,a,2020-03-01\n",
    ).ingest(periods=option)
    assert bench.column("SELECT kind FROM periods") == [kind] * 2
    assert bench.column("SELECT observed_until FROM patients") == [until] * 2


def test_periods_that_last_as_long_as_the_source_state_enrolment(bench):
    bench.write(
        patients="patient_id\n1\n2\n3\n",
        periods="patient_id,end_time\n1,2020-12-31\n2,2020-12-31\n3,2020-06-30\n",
        events="patient_id,code,time\n1,a,2020-12-31\n2,a,2020-12-31\n3,a,2020-06-30\n",
    ).ingest()
    assert bench.column("SELECT DISTINCT kind FROM periods") == ["enrolment"]


def test_appointments_after_the_last_record_do_not_move_the_end(bench):
    days = [FIRST + timedelta(n) for n in range(330)]
    bench.write(
        patients=PATIENTS,
        visits="patient_id,start_time\n" + "".join(f"1,{day}\n" for day in days),
        events="patient_id,code,time\n" + "".join(f"1,a,{day}\n" for day in days[:300]),
    ).ingest()
    assert bench.column("SELECT data_until FROM sources") == [end_of(days[299])]


@pytest.mark.parametrize(
    ("closed_on", "still_in"), [("2015-04-11", 12), ("2099-12-31", 12), ("", 0)]
)
def test_stays_that_the_extract_closed_are_open(bench, closed_on, still_in):
    starts = [FIRST + timedelta(n) for n in range(100)]
    ends = [start + timedelta(12) for start in starts]
    if closed_on:
        ends[-12:] = [closed_on] * 12
    rows = [f"1,{start},{end},inpatient\n" for start, end in zip(starts, ends, strict=True)]
    bench.write(patients=PATIENTS, visits="patient_id,start_time,end_time,kind\n" + "".join(rows))
    bench.ingest()
    assert bench.column("SELECT count(*) FROM visits WHERE end_time IS NULL") == [still_in]


@pytest.mark.parametrize(
    ("lag", "option", "ended"), [(0, None, 0), (9, None, 30), (0, "enrolment", 30)]
)
def test_a_date_of_last_contact_does_not_end_follow_up(bench, lag, option, ended):
    days = list(enumerate(FIRST + timedelta(n) for n in range(30)))
    bench.write(
        patients="patient_id,observed_until\n"
        + "".join(f"{who},{day + timedelta(lag)}\n" for who, day in days),
        visits="patient_id,start_time\n" + "".join(f"{who},{day}\n" for who, day in days),
    ).ingest(periods=option)
    assert bench.column("SELECT count(observed_until) FROM patients") == [ended]


@pytest.mark.parametrize(("ended", "until"), [("2020-05-28", "2020-06-01"), ("2020-01-01",) * 2])
def test_follow_up_that_ends_just_before_death_lasts_until_it(bench, ended, until):
    rows = "".join(f"{who},2020-06-01,{ended}\n" for who in range(12))
    bench.write(patients=f"patient_id,death_time,observed_until\n{rows}").ingest()
    assert bench.column("SELECT DISTINCT observed_until FROM patients") == [end_of(until)]
