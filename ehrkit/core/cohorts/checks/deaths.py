"""Sources that cannot show where patients died."""

from collections.abc import Iterator

from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.task import Source

# A register's date may be a day out.
DEATHS = """
    SELECT patient_id, death_time AS time, time AS known_at, NOT EXISTS (
        FROM store.main.visits AS v
        WHERE v.patient_id = p.patient_id AND (died OR kind IN ('inpatient', 'icu', 'emergency')
            AND death_time::DATE BETWEEN start_time::DATE AND end_time::DATE + 1)
    ) AS outside
    FROM store.main.patients AS p WHERE death_time IS NOT NULL"""


def no_deaths_outside(source: Source) -> Iterator[Finding]:
    """Wherever they are recorded, about half of all deaths are outside hospital."""
    ours = f"source = {literal(source.name)}"
    [(deaths, outside, patients)] = source.db.execute(
        f"SELECT count(*), count(*) FILTER (outside), (SELECT count(*) FROM store.main.patients "
        f"WHERE {ours}) FROM ({DEATHS} AND {ours})"
    ).fetchall()
    if outside <= deaths // 50 and (deaths >= 8 or patients >= 100):
        yield Finding(
            f"deaths outside hospital are not recorded ({outside:,} of {deaths:,} deaths)",
            "Ingest dates of death from a register",
        )


def no_deaths_inside(source: Source) -> Iterator[Finding]:
    """Where no visit says how it ended, a death is put in hospital by its date alone."""
    ours = f"source = {literal(source.name)}"
    flags = "store.main.visits JOIN store.main.patients USING (patient_id)"
    if source.db.execute(f"FROM {flags} WHERE {ours} AND died IS NOT NULL LIMIT 1").fetchone():
        return
    [(patients, deaths, month_ends, days)] = source.db.execute(
        f"""SELECT count(*), count(death_time),
            count(*) FILTER (death_time::DATE = last_day(death_time)),
            count(DISTINCT day(death_time))
        FROM store.main.patients WHERE {ours}"""
    ).fetchall()
    remedy = (
        "Ingest the visits with a column `died`, or in a mapping, `died: HEADING` under `columns`"
    )
    if not deaths and patients >= 100:
        yield Finding("no death is recorded, and no visit says how it ended", remedy)
    elif deaths >= 20 and (month_ends > 0.9 * deaths or days == 1):
        # The store puts a bare month at its end, so there the source itself has said so.
        what = "deaths are dated only by their month, and no visit says how it ended"
        yield Finding(what, remedy, stops=month_ends > 0.9 * deaths)
