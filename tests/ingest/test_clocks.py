"""When a row happened, and when it could first be read."""

import pytest

from tests.ingest.extracts import Bench, at, end_of

VISITS = """
    patient_id,visit_id,parent_id,start_time,end_time,kind,died
    1,stay,,2020-01-01 08:00,2020-01-10 15:00,Inpatient,no
    1,icu,stay,2020-01-02 08:00,2020-01-03 08:00,ICU,
    1,day,,2020-02-01,2020-02-01,OP,
    1,open,,2020-03-01,,inpatient,
    1,backward,,2020-04-02 10:00,2020-04-01 10:00,home,
    1,hen,egg,2020-05-01,2020-05-02,other,
    1,egg,hen,2020-05-01,2020-05-03,other,
    3,stay,,2020-06-01,2020-06-05 04:00,inpatient,yes
"""
DISCHARGE = at("2020-01-10 15:00")
# code: (visit, kind, time, known_at as written), (time, known_at as stored)
EVENTS = {
    "undated code": ("stay,diagnosis,,", DISCHARGE, DISCHARGE),
    "dated code": ("stay,procedure,2020-01-02,", at("2020-01-02"), DISCHARGE),
    "late code": ("stay,diagnosis,2020-01-12,", at("2020-01-12"), end_of("2020-01-12")),
    "code of an ICU stay": ("icu,diagnosis,,", DISCHARGE, DISCHARGE),
    "code of a day": ("day,diagnosis,2020-02-01,", at("2020-02-01"), end_of("2020-02-01")),
    "code of an open visit": ("open,diagnosis,2020-03-01,", at("2020-03-01"), None),
    "code of a lost visit": ("lost,diagnosis,2020-03-01,", at("2020-03-01"), None),
    "code of a backward visit": ("backward,dx,,", at("2020-04-02 10:00"), at("2020-04-02 10:00")),
    "code in a circle": ("hen,diagnosis,,", end_of("2020-05-03"), end_of("2020-05-03")),
    "code with no visit": (",diagnosis,2019-07,", at("2019-07-01"), end_of("2019-07-31")),
    "recorded code": (
        "stay,diagnosis,2020-01-02,2020-01-03",
        at("2020-01-02"),
        end_of("2020-01-03"),
    ),
    "recorded only": ("stay,diagnosis,,2020-01-03", at("2020-01-03"), end_of("2020-01-03")),
    "recorded early": (",lab,2020-01-02 10:00,2020-01-01", *[at("2020-01-02 10:00")] * 2),
    "recorded that day": (
        ",lab,2020-01-02 10:00,2020-01-02 00:00:00",
        at("2020-01-02 10:00"),
        end_of("2020-01-02"),
    ),
    "lab": ("stay,lab,2020-01-02T10:00:00+02:00,", *[at("2020-01-02 10:00")] * 2),
    "undated drug": ("stay,medication,,", None, None),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    events = "".join(f"1,{code},{row[0]}\n" for code, row in EVENTS.items())
    bench = Bench(tmp_path_factory.mktemp("clocks")).write(
        patients="""
            patient_id,birth_date,death_time,observed_until
            1,1950,2021-03-04,2021-02
            2,1960-05-06,2021-03-04 05:06,
            3,,,
            4,,,
        """,
        visits=VISITS,
        events=f"patient_id,code,visit_id,kind,time,known_at\n{events}",
        notes="""
            patient_id,visit_id,time,category,text
            1,stay,2020-01-02 09:00,Discharge Summary - Addendum,a
            1,stay,2020-01-02,Nursing ,b
            1,stay,2020-01-02,Nursing,"  "
        """,
    )
    bench.ingest()
    return bench


@pytest.mark.parametrize("code", EVENTS)
def test_event_clocks(store, code):
    assert store.rows(f"SELECT time, known_at FROM events WHERE code = '{code}'") == [
        EVENTS[code][1:]
    ]


def test_a_discharge_summary_is_not_known_before_discharge(store):
    assert store.rows("SELECT category, known_at FROM notes ORDER BY text") == [
        ("discharge_summary", DISCHARGE),
        ("Nursing", end_of("2020-01-02")),
    ]
    assert store.accounts["notes"].skipped["blank note"] == 1


def test_deaths_and_follow_up(store):
    assert store.rows("SELECT deceased, death_time, vital_status_until FROM patients") == [
        (True, end_of("2021-03-04"), end_of("2021-02-28")),
        (True, at("2021-03-04 05:06"), None),
        (True, at("2020-06-05 04:00"), None),
        (False, None, None),
    ]


def test_visits_belong_to_their_patient_and_parent(store):
    assert store.rows(
        """SELECT parent.source_id, parent.patient_id FROM visits AS child
           JOIN visits AS parent ON parent.visit_id = child.parent_id WHERE child.kind = 'icu'"""
    ) == [("stay", 1)]
    assert store.rows("SELECT count(DISTINCT visit_id) FROM visits") == [(8,)]
    assert store.column("SELECT data_until FROM sources") == [at("2020-06-05 04:00")]


def test_the_summary_counts_what_no_cutoff_will_see(store):
    assert sorted(store.accounts["events"].flagged.values()) == [1, 1, 2]
    assert list(store.accounts["visits"].flagged.values()) == [1]
