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

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.base.progress import progress
from ehrkit.core.base.sql import identifier, literal, load_sql
from ehrkit.core.cohorts.queries import checked_query
from ehrkit.core.cohorts.sources import saved_cohorts_in
from ehrkit.core.cohorts.task import Source
from ehrkit.core.store.queries import blaming

log = logging.getLogger(__name__)

HINDSIGHT = (
    "With --hindsight, --population was judged on whole records, so patients were chosen by what "
    "happened after their cutoffs. The score may not hold when the model is used."
)
_DATED_TABLES = ("visits", "events", "notes", "labels", "periods", "timeline", "cohort_entries")
_DATED_COLUMNS = ("deceased", "death_time", "observed_until", "vital_status_until", "cutoff")
_DATED = re.compile(rf"\b({'|'.join(_DATED_TABLES + _DATED_COLUMNS)}|columns)\b", re.I)
_QUALIFIED = re.compile(
    rf'\b(store|main|temp)"?\s*\.\s*"?({"|".join(_DATED_TABLES)}|patients)\b', re.I
)
_QUERY = re.compile(r"(\s|\(|--[^\n]*\n)*(select|with|from)\b", re.I)
_ATTRIBUTE = re.compile(r"\battributes\s*\[\s*'([^']*)'\s*\]", re.I)
_IN_FILE = "The task file's sql"
_IS_MEMBER = "EXISTS (FROM _chosen WHERE _patient = patient_id AND _cutoff = cutoff)"
_ROWS_PER_PASS = 10_000_000


def is_dated(population: str) -> bool:
    """Whether its answer may change with time."""
    return bool(_DATED.search(population))


def population_query(
    source: Source, population: str, at_cutoffs: bool, flag: str = "--population"
) -> str:
    """A query for `patient_id`, from a query or from a condition on `patients`."""
    if at_cutoffs and (qualified := _QUALIFIED.search(population)):
        raise EhrkitError(
            f"{flag} names {qualified[0]}, which holds the future too. "
            f"Write {qualified[2]} alone, or {_with_hindsight(flag)}."
        )
    _require_attributes(source, population, flag)
    if not _QUERY.match(population):
        population = f"SELECT patient_id FROM patients WHERE {population}"
    has_cutoff = at_cutoffs or flag == _IN_FILE
    outer = "SELECT TIMESTAMP '9000-01-01' AS cutoff" if has_cutoff else "SELECT 1"
    return checked_query(source, population, flag, outer)[0]


def file_query(source: Source, text: str, hindsight: bool) -> str:
    """As `population_query`, for a task file's `sql`."""
    return population_query(source, text, is_dated(text) and not hindsight, _IN_FILE)


def examples_among(source: Source, text: str, table: str, hindsight: bool) -> str:
    """A task file's `sql`, as a condition on a table of examples, until the next such call."""
    db, query = source.db, file_query(source, text, hindsight)
    if not hindsight and source.labelled:
        refuse_later_cohorts(db, text, table, _IN_FILE)
    if is_dated(text) and not hindsight:
        return f"NOT ({outside_population(db, query, False, table, _IN_FILE)})"
    with blaming(_IN_FILE):
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE _chosen AS
            SELECT _patient, cutoff AS _cutoff
            FROM (SELECT DISTINCT patient_id AS _patient, cutoff FROM {table})
            WHERE _patient IN (SELECT patient_id FROM ({query}))"""
        )
    return _IS_MEMBER


def outside_population(
    db: DuckDBPyConnection,
    query: str,
    whole_record: bool,
    table: str = "candidates",
    flag: str = "--population",
) -> str:
    """The condition under which a candidate is outside the population."""
    if whole_record:
        return f"patient_id IN (SELECT patient_id FROM ({query})) IS NOT true"
    dated = f"FROM {table} WHERE cutoff IS NOT NULL"
    examples = f"SELECT DISTINCT patient_id AS _patient, cutoff {dated}"
    with blaming(f"{flag}, which is judged at each cutoff unless you {_with_hindsight(flag)},"):
        query = _with_fixed_parts(db, query)
        db.execute("CREATE OR REPLACE TEMP TABLE _chosen (_patient BIGINT, _cutoff TIMESTAMP)")
        found = db.execute(f"SELECT DISTINCT cutoff {dated} ORDER BY 1").fetchall()
        step = max(1, _ROWS_PER_PASS // _rows_read(db, query))
        if len(found) > step and _judges_each_alone(db, query, table):
            db.execute(f"INSERT INTO _chosen {_alone(query, examples)}")
        else:
            if len(found) > 20 * step:
                log.info(
                    f"{flag} compares patients with each other, so it is run for each of "
                    f"{len(found):,} cutoffs. A fixed threshold would be quicker."
                )
            with progress(f"Judging {flag}", total=len(found)) as advance:
                for first in range(0, len(found), step):
                    times = [cutoff for (cutoff,) in found[first : first + step]]
                    some = f"{examples} AND cutoff BETWEEN '{times[0]}' AND '{times[-1]}'"
                    db.execute(f"INSERT INTO _chosen {_together(query, some)}")
                    advance(len(times))
    return f"NOT {_IS_MEMBER}"


def refuse_later_cohorts(
    db: DuckDBPyConnection, population: str, table: str = "candidates", flag: str = "--population"
) -> None:
    """A saved cohort knows a patient from their cutoff there, and a label once it is settled."""
    known = "cutoff"
    if re.search(r"\blabel\b", population, re.I):
        known = "cutoff + to_days(coalesce(followed_days, 0)::INTEGER) + INTERVAL 1 MICROSECOND"
    for name in saved_cohorts_in(db, population):
        # A cohort saved by format 1 has no followed_days.
        saved = f"""FROM cohorts.{identifier(name)}
            UNION ALL BY NAME SELECT NULL::DOUBLE AS followed_days"""
        [(early,)] = db.execute(
            f"""SELECT count(*) FROM {table}
            JOIN (SELECT patient_id, min({known}) AS _known FROM ({saved}) GROUP BY 1)
                USING (patient_id)
            WHERE cutoff < _known"""
        ).fetchall()
        if early:
            raise EhrkitError(
                f"{flag} chooses {early:,} examples by what the saved cohort {name} learned "
                "after their cutoffs. Write the condition on the store's tables, which are judged "
                f"at each cutoff, or {_with_hindsight(flag)}."
            )


def _with_hindsight(flag: str) -> str:
    return "put it under `hindsight`" if flag == _IN_FILE else "give --hindsight"


def _require_attributes(source: Source, text: str, flag: str) -> None:
    """An attribute that nobody has would be null, and so quietly choose nobody or everybody."""
    for key in _ATTRIBUTE.findall(text):
        found = source.db.execute(
            "SELECT DISTINCT unnest(map_keys(attributes)) FROM store.main.patients "
            f"WHERE source = {literal(source.name)} ORDER BY 1"
        ).fetchall()
        if (key,) not in found:
            raise NoData(
                f"{flag} reads the attribute {key!r}, which no patient of source {source.name} "
                f"has. They have: {', '.join(name for (name,) in found) or 'none'}. "
                "`ehrkit ingest table --attributes NAME` keeps a column."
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


def _judges_each_alone(db: DuckDBPyConnection, query: str, table: str) -> bool:
    """Whether both ways agree on every candidate's patient, at times that span the cutoffs."""
    trial = f"""
        FROM (SELECT DISTINCT patient_id AS _patient FROM {table}), (
            SELECT DISTINCT unnest(quantile_disc(cutoff, [0, 0.25, 0.5, 0.75, 1])) AS cutoff
            FROM {table}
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
