"""The macros that turn text into times, numbers and codes."""

import random
from datetime import datetime, timedelta, timezone

import duckdb
import pytest

from ehrkit.core.base.sql import literal, load_sql
from tests.ingest.extracts import at, end_of


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as db:
        db.execute(load_sql("ehrkit.core.store", "schema"))
        for script in ("times", "values", "codes", "results"):
            db.execute(load_sql("ehrkit.core.ingest", f"sql/{script}"))
        yield db


def apply(db, sql, texts):
    values = ", ".join(f"({literal(text)})" for text in texts)
    return [row[0] for row in db.sql(f"SELECT {sql} FROM (VALUES {values}) AS t(x)").fetchall()]


def starts(db, texts, order="", earliest="NULL"):
    return apply(db, f"period_start(x, '{order}', {earliest}, 'f')", texts)


def test_spellings_of_a_moment(db):
    expected = {
        "2020-01-31 13:45:00": "2020-01-31 13:45",
        " 2020-01-31T13:45 ": "2020-01-31 13:45",
        "2020-01-31 01:45 PM": "2020-01-31 13:45",
        "2020-01-31 12:05 am": "2020-01-31 00:05",
        "2020-01-31 13:45+02": "2020-01-31 13:45",
        "2020-01-31T23:45:00-05:30": "2020-01-31 23:45",
        "2020-01-31T13:45:00.1234567Z": "2020-01-31 13:45:00.123456",
        "2020-01-31 13:45:00.5 +0100": "2020-01-31 13:45:00.5",
        "2020-01-31 13:45:00 UTC": "2020-01-31 13:45",
        "2016-12-31 23:59:60": "2016-12-31 23:59:59",
        "2016-12-31T23:59:60Z": "2016-12-31 23:59:59",
        "20200131134500": "2020-01-31 13:45",
        "2020/1/31 3:45": "2020-01-31 03:45",
        "31JAN2020:13:45:00": "2020-01-31 13:45",
        "Friday, January 31st, 2020 at 1:45 PM": "2020-01-31 13:45",
        "31.01.2020 13:45": "2020-01-31 13:45",
        "1/31/2020 13:45": "2020-01-31 13:45",
    }
    assert dict(zip(expected, starts(db, expected), strict=True)) == {
        text: at(moment) for text, moment in expected.items()
    }


def test_a_bare_date_month_or_year_is_a_period(db):
    expected = {
        "2020-02-01": ("2020-02-01", "2020-02-01"),
        "20200201": ("2020-02-01", "2020-02-01"),
        "1 Feb 2020": ("2020-02-01", "2020-02-01"),
        "01-FEB-2020": ("2020-02-01", "2020-02-01"),
        "2020-02": ("2020-02-01", "2020-02-29"),
        "February 2020": ("2020-02-01", "2020-02-29"),
        "02/2020": ("2020-02-01", "2020-02-29"),
        "2020": ("2020-01-01", "2020-12-31"),
    }
    ends = "period_end(x, period_start(x, '', NULL, 'f'), false)"
    assert starts(db, expected) == [at(first) for first, _ in expected.values()]
    assert apply(db, ends, expected) == [end_of(last) for _, last in expected.values()]
    assert apply(db, ends, ["2020-02-01 00:00:00"]) == [at("2020-02-01")]


def test_what_is_no_time_is_never_guessed(db):
    texts = ["2020-02-30", "2020-01-31 25:00:00", "2020-01-31 13:45:00 EST", "epoch", "43833"]
    texts += ["13/13/2020", "2020-01-31 13:00 PM", "202001", "9999-12-31", "0001-01-01", "NaT"]
    texts += ["2020-01-31 13:61", "1580478300", "", "12/31/9999"]
    assert starts(db, texts) == [None] * len(texts)


def test_ambiguous_dates_need_an_option(db):
    for text, option in [("01/02/2020", "date-order"), ("31-Jan-20", "earliest-year")]:
        with pytest.raises(duckdb.InvalidInputException, match=option):
            starts(db, [text])
    assert starts(db, ["01/02/2020", "02/13/2020"], "dmy") == [at("2020-02-01"), None]
    assert starts(db, ["1/2/29", "1/2/30", "2-Jan-31"], "mdy", 1930) == [
        at("2029-01-02"),
        at("1930-01-02"),
        at("1931-01-02"),
    ]


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %I:%M:%S %p", "%d %b %Y %X"]
)
def test_times_agree_with_python(db, pattern):
    dice = random.Random(0)
    texts = []
    for _ in range(300):
        zone = timezone(timedelta(minutes=15 * dice.randint(-48, 56)))
        moment = datetime(1800, 1, 1, tzinfo=zone) + timedelta(seconds=dice.randrange(13 * 10**9))
        texts.append(moment.strftime(pattern))
    moments = [datetime.strptime(text, pattern) for text in texts]
    expected = [moment.replace(tzinfo=None) for moment in moments]
    assert starts(db, texts, "dmy") == expected


def test_numbers(db):
    either = {"1.5": 1.5, "1,5": 1.5, "-0,250": -0.25, "1,234.5": 1234.5, "1.234,5": 1234.5}
    either |= {"1\u00a0234,5": 1234.5, "\u22122": -2, "1e3": 1000, "<5": None, "nan": None}
    for mark, thousand in [("point", "1,234"), ("comma", "1.234")]:
        expected = either | {thousand: 1234}
        assert apply(db, f"read_number(x, '{mark}', 'f')", expected) == list(expected.values())
    with pytest.raises(duckdb.InvalidInputException, match="--decimal"):
        apply(db, "read_number(x, '', 'f')", ["1.234"])


def test_ids_lose_only_what_a_spreadsheet_added(db):
    expected = {"10006.0": "10006", " 7 ": "7", "007": "007", "1.10": "1.10", "a.0": "a.0"}
    expected |= {"-9223372036854775807": "-9223372036854775807", "NaN": None}
    assert apply(db, "tidy_id(x)", expected) == list(expected.values())


def test_icd_codes(db):
    expected = {"038.9": "0389", "38.9": "0389", "v45.81": "V4581", "4019.0": "4019"}
    expected |= {"311.0": "3110", "E849.7": "E8497", "296,2": "2962"}
    assert apply(db, "read_code('ICD9CM', x)", expected) == list(expected.values())
    assert apply(db, "read_code('ICD9Proc', x)", ["0.66", "36.15"]) == ["0066", "3615"]
    assert apply(db, "read_code('LOINC', x)", ["2345-7", "a.b"]) == ["2345-7", "a.b"]


def test_a_nul_does_not_end_a_note(db):
    assert db.sql("SELECT plain_text('café' || chr(0) || 'more')").fetchall() == [("café more",)]


def test_names_of_code_systems(db):
    names = {
        "ICD9CM": ["09", "9.0", "ICD-9-CM", "I9", "urn:oid:2.16.840.1.113883.6.103"],
        "ICD9Proc": ["ICD-9-CM Vol 3", "http://hl7.org/fhir/sid/icd-9-cm/procedure"],
        "ICD10CM": ["10", "ICD 10 (CM)", "ICD-10 2019", "http://hl7.org/fhir/sid/icd-10-cm|2021"],
        "ICD10PCS": ["icd10_pcs", "https://www.cms.gov/Medicare/Coding/ICD10"],
        "ICD10": ["ICD-10-AM", "http://fhir.de/CodeSystem/bfarm/icd-10-gm"],
        "SNOMED": ["SM", "SNOMED CT", "http://snomed.info/sct/731000124108"],
        "LOINC": ["http://loinc.org/", "2.16.840.1.113883.6.1"],
        "RxNorm": ["RXCUI", "http://www.nlm.nih.gov/research/umls/rxnorm"],
        "ATC": ["atc", "http://www.whocc.no/atc"],
        "CPT4": ["CPT-4", "http://www.ama-assn.org/go/cpt"],
        **{own: [own] for own in ("ICD-11", "urn:oid:1.2.3.4", "http://example.org/batch")},
    }
    for system, spellings in names.items():
        assert apply(db, "read_system(x)", spellings) == [system] * len(spellings)


def test_offsets(db):
    expected = {
        "2020-01-31": None,
        "2020-01-31 13:45:00": None,
        "31-01-2020 1:45 PM": None,
        "2020-01-31 13:45+02": 120,
        "2020-01-31T13:45:00.5-05:00": -300,
        "2020-01-31T13:45:00-03:30": -210,
        "20200131134500+0545": 345,
        "2020-01-31 13:45:00+00": 0,
        "31 Jan 2020 13:45 GMT": 0,
    }
    assert apply(db, "written_offset(x)", expected) == list(expected.values())


def test_kinds_of_visits(db):
    kinds = {
        "wellness": "outpatient",
        "Urgent care": "outpatient",
        "EI": "inpatient",
        "MICU": "icu",
    }
    assert apply(db, "read_visit_kind(x)", [*kinds, "pharmacy"]) == [*kinds.values(), None]
