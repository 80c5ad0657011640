"""Records that cover only some of a source's time or patients, where its visits cover all.

Months, and patients in the order of their ids, are searched with a scan statistic: the run of bins
whose count is likeliest at a tenth of the overall rate. Real rates drift and differ between sites
by much less than that.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.checks.deaths import DEATHS
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.task import Source

_SAMPLE = 20_000
_GAP_RATE = 0.1
# Of so many records, chance leaves a tenth or fewer less than once in a hundred million times.
_LEAST_EXPECTED = 25
# Chernoff's bound: each further expected record lowers the logarithm of that chance by this much.
_LOG_ODDS_PER_RECORD = 1 - _GAP_RATE + _GAP_RATE * math.log(_GAP_RATE)
# A gap matters if it hides this share of the chances to see an outcome, for so many patients.
_LEAST_SHARE, _LEAST_PATIENTS = 0.03, 20
_PLACES = "site|hospital|facility|clinic|cent(er|re)|practice|organi[sz]ation|region|system"
_REMEDY = "Ingest the missing rows, or leave out those patients with --population"
_TIME_REMEDY = (
    "Ingest the missing rows, or ingest with --data-until where they end, or keep to other times, "
    "as in --population \"cutoff >= '2020-01-01'\""
)

_EVENTS = {"diagnosis": "diagnoses", "medication": "drug orders", "other": "other events"}
_STAYS = (
    "SELECT patient_id, start_time AS time, time AS known_at FROM visits WHERE kind = 'inpatient'"
)
_VISITS = "SELECT patient_id, coalesce(end_time, start_time) AS time FROM visits"

Bin = tuple[Any, int, int]
"""Its key, how many patients it has, and how many of them have a record."""


def sample_patients(db: DuckDBPyConnection) -> None:
    """A gap that matters shows in a sample, which keeps the checks quick on any source."""
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE sampled AS
        SELECT patient_id, source_id, attributes FROM patients
        WHERE hash(source_id) % (SELECT 1 + count(*) // {_SAMPLE} FROM patients) = 0"""
    )


def coverage_gaps(source: Source, kind: str) -> Iterator[Finding]:
    """At most one gap in the events of a kind, or in another table of `Records`."""
    db = source.db
    name, activity, varied = _EVENTS.get(kind, f"{kind}s"), _VISITS, kind == "notes"
    if kind == "stays":
        name, records = "inpatient stays", _STAYS
        activity += " UNION ALL SELECT patient_id, known_at FROM events"
    elif kind.startswith("deaths"):
        name, records = kind, f"FROM ({DEATHS}) WHERE outside = {'outside' in kind}"
    elif kind == "notes":
        name, records = "notes", "SELECT patient_id, time, known_at FROM notes"
    else:
        records = f"FROM events WHERE kind = {literal(kind)}"
        # An extract of one or two codes is not meant to hold every patient.
        varied = (
            len(db.execute(f"FROM used_codes WHERE kind = {literal(kind)} LIMIT 3").fetchall()) == 3
        )
    if not db.execute(f"SELECT 1 FROM ({records}) LIMIT 1").fetchone():
        if kind == "diagnosis":
            yield Finding("the source has no diagnoses", "Ingest them", stops=False)
        return
    # Where everybody is sampled, a join of every row would only cost time.
    is_part = db.execute("FROM patients ANTI JOIN sampled USING (patient_id) LIMIT 1").fetchone()
    of_sample = "SEMI JOIN sampled USING (patient_id)" if is_part else ""
    at_visits = not kind.startswith(("stays", "deaths"))
    db.execute(
        load_sql(__package__, "months").format(
            records=records, activity=activity, at_visits=at_visits, of_sample=of_sample
        )
    )
    # With shifted dates, a month of the calendar is another time for each patient.
    if not source.date_shifted and (months := _gap_in_time(db, at_visits)):
        yield Finding(f"there are almost no {name} from {months}, but visits go on", _TIME_REMEDY)
    elif gap := _gap_in_patients(db, by_id=varied):
        # A finding may become a caveat, which is shared. Only the remedy names patients.
        remedy = f"They are the patients {gap[1]}. {_REMEDY}"
        yield Finding(f"there are almost no {name} for {gap[0]}", remedy)
    # Some patients get drugs or notes at most visits and others seldom, which is no missing year.
    elif varied and (rates := _unbroken_absence(db, source.date_shifted and kind == "diagnosis")):
        yield Finding(f"{name} cover only some patients, or part of their time: {rates}", _REMEDY)


def _gap_in_time(db: DuckDBPyConnection, at_visits: bool) -> str | None:
    # A first visit takes down the whole history, so it is no guide to what later ones leave.
    later = "WHERE has_visit QUALIFY month > min(month) OVER (PARTITION BY patient_id)"
    bins = db.execute(
        "SELECT month, count(*), count(*) FILTER (has_record) "
        f"FROM (FROM patient_months {later if at_visits else ''}) GROUP BY 1 ORDER BY 1"
    ).fetchall()
    for run in _sparse_runs(bins):
        first, last = run[0][0], run[-1][0]
        # A rate also falls where visits of another sort are added, and no record is lost by that.
        usual = sum(held * held for *_, held in bins) / sum(held for *_, held in bins)
        fewer = sum(held for *_, held in run) / len(run) < 2 * _GAP_RATE * usual
        if fewer and _matters(db, f"month BETWEEN '{first}' AND '{last}'"):
            return f"{first:%Y-%m} to {last:%Y-%m}"
    return None


def _gap_in_patients(db: DuckDBPyConnection, by_id: bool) -> tuple[str, str] | None:
    """A site that sent nothing, or a file that was sorted by patient and cut short."""
    seen = """sampled JOIN (
        SELECT patient_id, bool_or(has_record) AS has_record FROM patient_months GROUP BY 1
    ) USING (patient_id)"""
    counts = "count(*), count(*) FILTER (has_record)"
    keys = "SELECT DISTINCT unnest(map_keys(attributes)) AS key FROM sampled"
    places = f"FROM ({keys}) WHERE regexp_matches(key, '{_PLACES}', 'i') ORDER BY 1"
    for (key,) in db.execute(places).fetchall():
        place = f"coalesce(attributes[{literal(key)}], '')"
        sparse_first = "avg(has_record::INTEGER), count(*) DESC, 1"
        query = f"SELECT {place}, {counts} FROM {seen} GROUP BY 1 ORDER BY {sparse_first}"
        for run in _sparse_runs(db.execute(query).fetchall(), is_sorted=True):
            there = f"{place} IN ({', '.join(literal(value) for value, *_ in run)})"
            if _matters(db, f"patient_id IN (SELECT patient_id FROM sampled WHERE {there})"):
                values = " or ".join(repr(value) for value, *_ in run[:3])
                return f"some values of {key}", f"whose {key} is {values}"
    for order in ("strlen(source_id), source_id", "source_id") if by_id else ():
        ranked = f"SELECT *, ntile(100) OVER (ORDER BY {order}) AS bin FROM {seen}"
        query = f"SELECT bin, {counts} FROM ({ranked}) GROUP BY 1 ORDER BY 1"
        for run in _sparse_runs(db.execute(query).fetchall()):
            there = f"FROM ({ranked}) WHERE bin BETWEEN {run[0][0]} AND {run[-1][0]}"
            if _matters(db, f"patient_id IN (SELECT patient_id {there})"):
                ends = f"first(source_id ORDER BY {order}), last(source_id ORDER BY {order})"
                return "a run of patient ids", "from about {} to {}".format(
                    *db.execute(f"SELECT {ends} {there}").fetchall()[0]
                )
    return None


def _unbroken_absence(db: DuckDBPyConnection, date_shifted: bool) -> str | None:
    """Records that nearly every visit leaves, but for runs of visits that leave none.

    This needs no calendar and no order of patients, so it finds what shifted dates and scrambled
    ids hide. With shifted dates, a missing year is such a run too, although one that ends.
    """
    [(goes_on, resumes, share, patients)] = db.execute(
        """SELECT
            avg(has_record::INTEGER) FILTER (had_record),
            avg(has_record::INTEGER) FILTER (NOT had_record),
            avg((NOT had_record)::INTEGER),
            count(DISTINCT patient_id) FILTER (NOT had_record)
        FROM (
            SELECT *, lag(has_record) OVER (PARTITION BY patient_id ORDER BY month) AS had_record
            FROM patient_months WHERE has_visit
        ) SEMI JOIN chances USING (patient_id, month)"""
    ).fetchall()
    if patients < _LEAST_PATIENTS or share < 0.1 or (goes_on or 0) < 0.75:
        return None
    if resumes > goes_on * (0.4 if date_shifted else _GAP_RATE):
        return None
    return f"{goes_on:.0%} of visits have one if the visit before did, and otherwise {resumes:.0%}"


def _sparse_runs(bins: Sequence[Bin], is_sorted: bool = False) -> Iterator[Sequence[Bin]]:
    """The runs of bins that hold far fewer records than the other bins would lead one to expect.

    Bins that are sorted by their rate need more evidence: of many small sites, some have no record
    by chance. So the threshold grows with the ways of choosing the run (Bonferroni).
    """
    patients, held = sum(one[1] for one in bins), sum(one[2] for one in bins)
    if not held:
        return
    # Kadane's algorithm, on each bin's Poisson log-likelihood ratio. A run ends at its best sum.
    runs, start, total, best = {}, 0, 0.0, 0.0
    for end, (_, size, count) in enumerate(bins, start=1):
        total += count * math.log(_GAP_RATE) + (1 - _GAP_RATE) * size * held / patients
        if total <= 0:
            start, total, best = end, 0.0, 0.0
        elif total > best:
            runs[start], best = bins[start:end], total
    for run in runs.values():
        size, count = sum(one[1] for one in run), sum(one[2] for one in run)
        expected = size * (held - count) / max(patients - size, 1)
        choices = math.log(math.comb(len(bins), len(run))) if is_sorted else 0
        if (
            expected >= _LEAST_EXPECTED + choices / _LOG_ODDS_PER_RECORD
            and count <= _GAP_RATE * expected
        ):
            yield run


def _matters(db: DuckDBPyConnection, in_gap: str) -> bool:
    [(share, patients)] = db.execute(
        "SELECT avg(hidden::INTEGER), count(DISTINCT patient_id) FILTER (hidden) "
        f"FROM (SELECT patient_id, {in_gap} AS hidden FROM chances)"
    ).fetchall()
    return patients >= _LEAST_PATIENTS and share >= _LEAST_SHARE
