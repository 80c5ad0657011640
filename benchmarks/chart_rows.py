"""Ingest of invented MIMIC-IV chart rows within 4 GB, against a tenth of them, and an append of 1%.

    python -m benchmarks.chart_rows [MILLIONS]

The default, 100 million rows, needs about 3 GB of temporary space. The targets are at most 12 times
the time of the tenth, and an append in under a tenth of the time of the whole.
"""

import resource
import sys
import tempfile
from pathlib import Path

import duckdb
from isal import igzip

from benchmarks.measuring import EHRKIT, measure

ROWS_PER_STAY = 5000
STAYS_PER_BLOCK = 100
# Eight vital signs every 15 minutes, then a scored item and one in words, as in the real table.
CHARTS = """
    SELECT
        10000000 + stay AS subject_id, 20000000 + stay AS hadm_id, 30000000 + stay AS stay_id,
        TIMESTAMP '2150-01-01 08:00' + to_days(stay % 3650) + to_minutes(15 * (step // 10))
            AS charttime,
        charttime + to_minutes(noise) AS storetime,
        [220045, 220210, 220277, 220179, 220180, 220181, 223761, 220074, 220739, 220048][item]
            AS itemid,
        CASE item WHEN 9 THEN 'To Speech' WHEN 10 THEN 'SR (Sinus Rhythm)' ELSE number::VARCHAR END
            AS value,
        CASE item WHEN 9 THEN 3 WHEN 10 THEN NULL ELSE number END AS valuenum,
        ['bpm', 'insp/min', '%', 'mmHg', 'mmHg', 'mmHg', '°F', 'mmHg'][item] AS valueuom,
        0 AS warning
    FROM (
        SELECT
            (row // {per_stay} + {first_stay})::INTEGER AS stay,
            row % {per_stay} + {first_step} AS step,
            step % 10 + 1 AS item,
            (hash(stay, step) % 10)::INTEGER AS noise,
            [80, 14, 90, 110, 60, 75, 95, 5][item] + noise AS number
        FROM range({rows}) AS rows(row)
    )"""
PATIENTS = """
    SELECT 10000000 + range AS subject_id, 'F' AS gender, 60 AS anchor_age, 2150 AS anchor_year,
        NULL AS dod
    FROM range({stays})"""
ADMISSIONS = """
    SELECT 10000000 + range AS subject_id, 20000000 + range AS hadm_id,
        TIMESTAMP '2150-01-01 07:00' + to_days((range % 3650)::INTEGER) AS admittime,
        admittime + INTERVAL 7 DAY AS dischtime, NULL AS deathtime, 0 AS hospital_expire_flag
    FROM range({stays})"""


def write_charts(folder, stays, per_stay, first_step=0):
    """One gzip file, as PhysioNet has it. It is written in blocks, so no plain copy is made."""
    folder.mkdir()
    block = folder / "block"
    with igzip.open(folder / "chartevents.csv.gz", "wb", compresslevel=1) as file:
        for first in range(0, stays, STAYS_PER_BLOCK):
            rows = per_stay * min(STAYS_PER_BLOCK, stays - first)
            query = CHARTS.format(
                rows=rows, per_stay=per_stay, first_stay=first, first_step=first_step
            )
            duckdb.sql(query).write_csv(str(block), header=first == 0)
            file.write(block.read_bytes())
    block.unlink()


def ingest(folder, store, *flags):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = measure(*EHRKIT, "ingest", "mimic", folder, "--db", store, "--memory", "4GB", *flags)
    busy = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{folder.name}: {cost}, {busy:.1f} s of CPU time", flush=True)
    return cost


def require_events(store, expected):
    with duckdb.connect(store, read_only=True) as db:
        [(stored,)] = db.execute("SELECT count(*) FROM events").fetchall()
    if stored != expected:
        sys.exit(f"{store} has {stored:,} events, not {expected:,}.")


def main(millions):
    stays = round(millions * 1e6 / ROWS_PER_STAY)
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        for size in (stays // 10, stays):
            folder, store = (
                Path(scratch, f"{size * ROWS_PER_STAY:,} rows"),
                Path(scratch, f"{size}.duckdb"),
            )
            write_charts(folder, size, ROWS_PER_STAY)
            for name, query in {"patients": PATIENTS, "admissions": ADMISSIONS}.items():
                duckdb.sql(query.format(stays=size)).write_csv(str(folder / f"{name}.csv"))
            costs.append(ingest(folder, store))
            require_events(store, size * ROWS_PER_STAY)
        # Every stay gets later rows, so that no part of the store can be passed over.
        more = ROWS_PER_STAY // 100
        later = Path(scratch, f"{stays * more:,} more")
        write_charts(later, stays, more, first_step=ROWS_PER_STAY)
        appended = ingest(later, store, "--append")
        require_events(store, stays * (ROWS_PER_STAY + more))
    tenth, whole = costs
    print(f"The whole took {whole.seconds / tenth.seconds:.1f} times as long as the tenth.")
    print(f"The append took {appended.seconds / whole.seconds:.1%} of the time of the whole.")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 100)
