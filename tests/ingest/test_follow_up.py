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
    rows += ["2,2016-01-01,2016-01-01", "2,2015-01-01,2051-01-04"]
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
            1,2019-01-01,2019-06-30
            1,2020-01-01,{last}
            2,2020-01-01,{last}
        """,
        events="patient_id,code,time\n1,a,2020-03-01 09:00\n2,a,2020-03-01\n",
    ).ingest(periods=option)
    assert bench.column("SELECT kind FROM periods") == [kind] * 3
    assert bench.column("SELECT observed_until FROM patients") == [until] * 2
