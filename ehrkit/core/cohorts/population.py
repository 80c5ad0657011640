"""`--population`: the patients whom a user's SQL returns, as far as was known at each cutoff.

The exact way runs the query once for each distinct cutoff, on everybody's records up to it. Most
queries judge each patient on their own rows, and then one pass serves all examples: DuckDB turns
the correlated subquery into joins. Which kind a query is, is found by trying both at a few times.
"""

import logging
import re
from contextlib import suppress

import duckdb
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import progress
from ehrkit.core.base.sql import identifier, load_sql
from ehrkit.core.cohorts.queries import checked_query
from ehrkit.core.cohorts.sources import saved_cohorts_in
from ehrkit.core.cohorts.task import Source
from ehrkit.core.store.queries import blaming

log = logging.getLogger(__name__)

HINDSIGHT = (
    "With --hindsight, --population was judged on whole records, so patients were chosen by what "
    "happened after their cutoffs. The score may not hold when the model is used."
)
_DATED_TABLES = ("visits", "events", "notes", "labels", "periods", "timeline")
_DATED_COLUMNS = ("deceased", "death_time", "observed_until", "vital_status_until", "cutoff")
_DATED = re.compile(rf"\b({'|'.join(_DATED_TABLES + _DATED_COLUMNS)}|columns)\b", re.I)
_QUALIFIED = re.compile(
    rf'\b(store|main|temp)"?\s*\.\s*"?({"|".join(_DATED_TABLES)}|patients)\b', re.I
)
_QUERY = re.compile(r"(\s|\(|--[^\n]*\n)*(select|with|from)\b", re.I)
_ROWS_PER_PASS = 10_000_000


def is_dated(population: str) -> bool:
    """Whether its answer may change with time."""
    return bool(_DATED.search(population))


def population_query(source: Source, population: str, at_cutoffs: bool) -> str:
    """A query for `patient_id`, from a query or from a condition on `patients`."""
    if at_cutoffs and (qualified := _QUALIFIED.search(population)):
        raise EhrkitError(
            f"--population names {qualified[0]}, which holds the future too. "
            f"Write {qualified[2]} alone, or give --hindsight."
        )
    if not _QUERY.match(population):
        population = f"SELECT patient_id FROM patients WHERE {population}"
    outer = "SELECT TIMESTAMP '9000-01-01' AS cutoff" if at_cutoffs else "SELECT 1"
    return checked_query(source, population, "--population", outer)[0]


def outside_population(db: DuckDBPyConnection, query: str, whole_record: bool) -> str:
    """The condition under which a candidate is outside the population."""
    if whole_record:
        return f"patient_id IN (SELECT patient_id FROM ({query})) IS NOT true"
    examples = "SELECT DISTINCT patient_id AS _patient, cutoff FROM candidates"
    with blaming("--population, which is judged at each cutoff unless --hindsight is given,"):
        query = _with_fixed_parts(db, query)
        db.execute("CREATE OR REPLACE TEMP TABLE members (_patient BIGINT, _cutoff TIMESTAMP)")
        found = db.execute("SELECT DISTINCT cutoff FROM candidates ORDER BY 1").fetchall()
        step = max(1, _ROWS_PER_PASS // _rows_read(db, query))
        if len(found) > step and _judges_each_alone(db, query):
            db.execute(f"INSERT INTO members {_alone(query, examples)}")
        else:
            if len(found) > 20 * step:
                log.info(
                    "--population compares patients with each other, so it is run for each of "
                    f"{len(found):,} cutoffs. A fixed threshold would be quicker."
                )
            with progress("Judging --population", total=len(found)) as advance:
                for first in range(0, len(found), step):
                    times = [cutoff for (cutoff,) in found[first : first + step]]
                    some = f"{examples} WHERE cutoff BETWEEN '{times[0]}' AND '{times[-1]}'"
                    db.execute(f"INSERT INTO members {_together(query, some)}")
                    advance(len(times))
    return "NOT EXISTS (FROM members WHERE _patient = patient_id AND _cutoff = cutoff)"


def refuse_later_cohorts(db: DuckDBPyConnection, population: str) -> None:
    """A saved cohort knows a patient from their cutoff there, and a label once it is settled."""
    known = "cutoff"
    if re.search(r"\blabel\b", population, re.I):
        known = "cutoff + to_days(coalesce(followed_days, 0)::INTEGER) + INTERVAL 1 MICROSECOND"
    for name in saved_cohorts_in(db, population):
        # A cohort saved by format 1 has no followed_days.
        saved = f"""FROM cohorts.{identifier(name)}
            UNION ALL BY NAME SELECT NULL::DOUBLE AS followed_days"""
        [(early,)] = db.execute(
            f"""SELECT count(*) FROM candidates
            JOIN (SELECT patient_id, min({known}) AS _known FROM ({saved}) GROUP BY 1)
                USING (patient_id)
            WHERE cutoff < _known"""
        ).fetchall()
        if early:
            raise EhrkitError(
                f"--population chooses {early:,} examples by what the saved cohort {name} learned "
                "after their cutoffs. Write the condition on the store's tables, which are judged "
                "at each cutoff, or give --hindsight."
            )


def _alone(query: str, examples: str) -> str:
    """The examples that the query returns when it sees their own patient's rows alone."""
    own = "patient_id = _example._patient"
    known = load_sql(__package__, "as_known").format(whose=own, query=query)
    return f"FROM ({examples}) AS _example WHERE EXISTS (FROM ({known}) WHERE {own})"


def _together(query: str, examples: str) -> str:
    """The examples that the query returns when it sees everybody's rows."""
    known = load_sql(__package__, "as_known").format(whose="true", query=query)
    return f"""
        FROM ({examples}) SEMI JOIN (
            SELECT chosen.patient_id AS _patient, _example.cutoff
            FROM (SELECT DISTINCT cutoff FROM ({examples})) AS _example, LATERAL ({known}) AS chosen
        ) USING (_patient, cutoff)"""


def _judges_each_alone(db: DuckDBPyConnection, query: str) -> bool:
    """Whether both ways agree on every candidate's patient, at times that span the cutoffs."""
    trial = """
        FROM (SELECT DISTINCT patient_id AS _patient FROM candidates), (
            SELECT DISTINCT unnest(quantile_disc(cutoff, [0, 0.25, 0.5, 0.75, 1])) AS cutoff
            FROM candidates
        )"""
    alone, together = (
        db.execute(
            f"SELECT count(*), sum(hash(_patient, cutoff)) FROM ({way(query, trial)})"
        ).fetchall()
        for way in (_alone, _together)
    )
    return alone == together


def _with_fixed_parts(db: DuckDBPyConnection, query: str) -> str:
    """Run once each subquery that time cannot change, such as the median date of birth."""
    text, opened, spans = query.encode(), [], []
    for place, _ in duckdb.tokenize(query):
        if text[place : place + 1] == b"(":
            opened.append(place + 1)
        elif text[place : place + 1] == b")" and opened:
            spans.append((opened.pop(), place))
    done = len(text)
    # From the right, so that places stay valid, and outer brackets before inner ones.
    for number, (start, end) in enumerate(reversed(spans)):
        part = text[start:end].decode() if end <= done else ""
        if _QUERY.match(part) and not is_dated(part):
            # One that reads a column or table of the query around it does not bind.
            with suppress(duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException):
                if len(db.sql(part).columns) == 1:
                    db.execute(f"CREATE OR REPLACE TEMP TABLE _fixed_{number} AS {part}")
                    text, done = text[:start] + f"FROM _fixed_{number}".encode() + text[end:], start
    return text.decode()


def _rows_read(db: DuckDBPyConnection, query: str) -> int:
    named = {word.lower().replace("timeline", "events") for word in _DATED.findall(query)}
    tables = ["patients", *named.intersection(_DATED_TABLES)]
    return sum(db.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0] for table in tables)
