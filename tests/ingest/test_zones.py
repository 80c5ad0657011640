"""Every time is stored on the hospital's own clock."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from ehrkit import Adapter, EhrkitError
from ehrkit.core.base.times import parse_moment
from tests.ingest.extracts import PATIENTS, at, end_of

STAY = "patient_id,start_time,end_time,kind\n1,2020-07-01 08:00,2020-07-05 12:00,inpatient\n"


def labs(*rows):
    return "patient_id,code,time\n" + "".join(f"{row}\n" for row in rows)


def times(bench):
    return dict(bench.rows("SELECT code, time FROM events"))


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Adelaide", "Europe/London"])
def test_utc_times_among_offsets_come_back_to_the_wall_clock(bench, zone):
    dice = random.Random(0)
    start = datetime(2020, 1, 1, tzinfo=UTC)
    anchors = [start + timedelta(hours=hour) for hour in range(366 * 24)]
    hidden = [start + timedelta(hours=dice.randrange(365 * 24), minutes=10) for _ in range(300)]
    rows = [f"1,anchor,{moment.astimezone(ZoneInfo(zone)).isoformat()}" for moment in anchors]
    rows += [f"2,row {n},{moment:%Y-%m-%dT%H:%M:%SZ}" for n, moment in enumerate(hidden)]
    bench.write(patients=PATIENTS, events=labs(*rows)).ingest()
    stored = times(bench)
    assert [stored[f"row {n}"] for n in range(300)] == [
        moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for moment in hidden
    ]


def test_with_several_sites_a_patient_keeps_their_own_offset(bench):
    bench.write(
        patients=PATIENTS,
        visits="""
            patient_id,visit_id,start_time,end_time,kind
            1,a,2020-06-30T22:00:00Z,2020-07-04T23:00:00Z,inpatient
        """,
        events="""
            patient_id,visit_id,code,time,kind
            1,,sydney,2020-07-20T09:00:00+10:00,lab
            2,,boston,2020-07-01T09:00:00-04:00,lab
            2,,utc,2020-07-20 01:00 UTC,lab
            1,a,billed,2020-07-01,dx
        """,
    ).ingest()
    assert dict(bench.rows("SELECT code, known_at FROM events")) == {
        "sydney": at("2020-07-20 09:00"),
        "boston": at("2020-07-01 09:00"),
        "utc": at("2020-07-19 21:00"),
        "billed": at("2020-07-05 09:00"),
    }


def test_utc_beside_times_with_no_zone_needs_the_zone(bench):
    bench.write(patients=PATIENTS, visits=STAY, events=labs("1,a,2020-07-02T01:30:00+00:00"))
    with pytest.raises(EhrkitError, match=r"events.csv \(time\).*visits.csv.*--timezone"):
        bench.ingest()
    with pytest.raises(EhrkitError, match="America/New_York"):
        bench.ingest(timezone="EST")
    assert bench.ingest(timezone="america/chicago").clock == "America/Chicago"
    assert times(bench) == {"a": at("2020-07-01 20:30")}
    assert bench.column("SELECT start_time FROM visits") == [at("2020-07-01 08:00")]


def test_utc_beside_bare_dates_needs_nothing(bench):
    summary = bench.write(
        patients=PATIENTS,
        visits="patient_id,start_time\n1,2020-07-01 00:00:00\n",
        events=labs("1,a,2020-07-02T01:30:00Z", "1,b,2020-07-02"),
    ).ingest()
    assert summary.clock == "UTC"
    assert times(bench) == {"a": at("2020-07-02 01:30"), "b": at("2020-07-02")}


def test_parquet_times_with_zones(bench):
    days = [datetime(2020, 1, day, tzinfo=UTC) for day in range(1, 25)]
    noon = [day + timedelta(hours=12) for day in days]
    pl.DataFrame({"patient_id": 1, "start_time": noon, "end_time": days}).write_parquet(
        bench.folder / "visits.parquet"
    )
    pl.DataFrame({"patient_id": 1, "code": "a", "time": noon[:1]}).with_columns(
        pl.col("time").dt.convert_time_zone("Asia/Tokyo")
    ).write_parquet(bench.folder / "events.parquet")
    bench.write(patients="patient_id,birth_date\n1,1950-01-01T00:00:00Z\n")
    bench.ingest(timezone="America/New_York")
    assert times(bench) == {"a": at("2020-01-01 21:00")}
    # A column of UTC midnights holds dates, which must not slip into the evening before.
    assert bench.rows("SELECT min(start_time), min(end_time) FROM visits") == [
        (at("2020-01-01 07:00"), end_of("2020-01-01"))
    ]
    assert bench.column("SELECT birth_date::VARCHAR FROM patients") == ["1950-01-01"]


def test_a_time_given_as_an_option_keeps_its_clock():
    assert parse_moment("2020-01-31T23:30:00+10:00", "--at") == at("2020-01-31 23:30")


def test_an_adapter_prepares_once_although_it_is_read_twice(bench):
    calls = []

    def prepare(folder):
        calls.append("prepare")
        (folder / "times").write_text("2020-01-01T09:00:00+02:00 2020-01-01T09:00:00Z")
        return folder / "times"

    class Mixed(Adapter):
        """Two times."""

        name = "mixed"

        def ingest(self, paths, staging):
            calls.append("ingest")
            written = staging.once(prepare).read_text().split()
            rows = staging.query("rows", f"SELECT 1 AS id, unnest({written}) AS t")
            staging.add("patients", rows, {"patient_id": "id"})
            staging.add("events", rows, {"patient_id": "id", "code": "'a'", "time": "t"})

    bench.ingest(Mixed)
    assert calls == ["ingest", "prepare", "ingest"]
    assert bench.column("SELECT hour(time) FROM events ORDER BY 1") == [9, 11]


def test_a_code_dated_at_utc_midnight_stays_in_its_stay(bench):
    rows = ("1,a,2020-07-02T01:30:00Z", "1,Z51.5,2020-07-01T00:00:00Z")
    bench.write(patients=PATIENTS, visits=STAY, events=labs(*rows))
    bench.ingest(timezone="America/New_York")
    assert bench.rows("SELECT time, known_at FROM events WHERE code = 'Z515'") == [
        (at("2020-07-01"), at("2020-07-05 12:00"))
    ]


def test_an_evening_admission_in_utc_holds_the_codes_of_its_local_day(bench):
    bench.write(
        patients=PATIENTS,
        visits=STAY.replace("08:00", "02:00Z").replace("12:00", "12:00Z"),
        events=labs("1,Z51.5,2020-06-30"),
    ).ingest()
    assert bench.column("SELECT known_at FROM events") == [at("2020-07-05 12:00")]
