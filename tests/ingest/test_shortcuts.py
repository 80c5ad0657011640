"""Each quick way of reading a value agrees with the general one."""

import random

import duckdb
import numpy as np
import polars as pl

from ehrkit.core.base.sql import load_sql
from tests.ingest.extracts import PATIENTS, at

ROWS = "SELECT code, time, known_at, value, result FROM timeline WHERE source = '{}' ORDER BY ALL"


def test_iso_times_agree_with_the_patterns():
    rng = random.Random(0)
    parts = (
        ("0001", "1753", "1850", "1899", "1900", "1901", "2020", "2899", "2999", "9999"),
        ("-01-01", "-02-29", "-12-31", "-13-01", "-01", "/01/02"),
        ("", " 00:00:00", "T00:00:00", " 23:59:60", "T13:45:07", " 13:45", " 24:00:00"),
        ("", "", ".5", ".123456"),
        ("", "", "Z", "+00", "-05", "+05:45", "-03:30", "-00:30", "+0100", " UTC"),
    )
    texts = pl.DataFrame({"x": ["".join(map(rng.choice, parts)) for _ in range(4000)]})
    with duckdb.connect() as db:
        db.execute(load_sql("ehrkit.core.store", "schema"))
        db.execute(load_sql("ehrkit.core.ingest", "sql/times"))
        db.register("texts", texts)
        found = db.sql(
            """SELECT x, (t, iso_offset(x), iso_end(x, t, false), iso_end(x, t, true)), (
                   spelled_time(x, '', NULL, 'f'), written_offset(x || ' '),
                   period_end(x, t, false), period_end(x, t, true)
               ), is_no_time(x)
               FROM (SELECT x, iso_time(x) AS t FROM texts) WHERE t IS NOT NULL"""
        ).fetchall()
    assert len(found) > 100
    assert [x for x, quick, general, is_none in found if quick != general or is_none] == []


def test_one_spelled_time_among_iso_ones_stores_each_row_once(bench):
    events = "patient_id,time,code\n1,2020-01-02,a\n2,2020-01-03 10:00:00,b\n"
    bench.write(patients=PATIENTS, events=events).ingest(source="earlier")
    summary = bench.write(events=f"{events}1,31 Jan 2020,c\n1,soon,d\n").ingest(max_rejects=0.5)
    account = next(each for each in summary.inputs if each.into == "events")
    assert (account.read, account.stored, account.rejected) == (4, 3, 1)
    assert [row[:2] for row in bench.rows(ROWS.format(summary.source))] == [
        ("a", at("2020-01-02")),
        ("b", at("2020-01-03 10:00")),
        ("c", at("2020-01-31")),
    ]
    assert len(bench.rows(ROWS.format("earlier"))) == 2


def test_typed_columns_are_read_as_their_text_is(bench):
    rng = np.random.default_rng(0)
    numbers = np.concatenate(
        [rng.normal(0, 10**size, 50).round(n) for size in range(6) for n in range(4)]
    )
    values = np.append(numbers, [np.nan, np.inf, 1e-30])
    times = ["1900-01-01", "1850-03-04", "2020-01-02", "2020-01-02 10:00:00.25", "9999-12-31"]
    events = pl.DataFrame(
        {
            "patient_id": 1,
            "time": np.resize(np.array(times, "M8[us]"), len(values)),
            "value": values,
        }
    )
    bench.write(patients=PATIENTS)
    for source, columns in {"typed": "*", "text": "COLUMNS(*)::VARCHAR"}.items():
        for number, kind in enumerate(("FLOAT", "DOUBLE")):
            typed = f"SELECT * REPLACE (value::{kind} AS value), '{kind}' AS code FROM events"
            file = bench.folder / f"events_{number}.parquet"
            with duckdb.connect() as db:
                db.register("events", events)
                db.sql(f"SELECT {columns} FROM ({typed})").write_parquet(str(file))
        bench.ingest(source=source)
    typed = bench.rows(ROWS.format("typed"))
    assert len(typed) == 2 * len(values) and typed == bench.rows(ROWS.format("text"))
