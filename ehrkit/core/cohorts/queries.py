"""A user's query for patients, made safe from a mix-up of their own ids with the store's."""

import re

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.sources import PATIENT_TABLES, refuse_stale_cohorts
from ehrkit.core.cohorts.task import Source
from ehrkit.core.store.queries import blaming, one_query

_TEXT_ID = re.compile(r"""\bpatient_id"?\s*(::\s*\w+\s*)?(=|(not\s+)?in\s*[(\[])\s*('|0\d)""", re.I)
_TABLES = ("patients", "timeline", *PATIENT_TABLES)
# Ids may come from source_id, or from a file or any other table that is not the store's.
_OTHER_IDS = re.compile(
    rf"\bsource_id\b|\b(from|join)\s+(?!\s|\(|({'|'.join(_TABLES)}|codes|cohorts)\b)", re.I
)
# Beyond every id, and a multiple of all small numbers, so that `patient_id % 7` is unmoved by it.
_FAR = 720_720 * 10**15


def checked_query(
    source: Source, text: str, flag: str, outer: str = "SELECT 1"
) -> tuple[str, dict[str, str]]:
    """A query that returns `source_id` or `patient_id`, as one that returns the store's id.

    Its own columns' types come with it. It may read the columns of the one-row query `outer`.
    """
    db = source.db
    refuse_stale_cohorts(db, text)
    query = one_query(db, text, flag)
    alone = f"SELECT q.* FROM ({outer}), LATERAL ({query}) AS q"
    renamed = "FROM patients WHERE source_id <> patient_id::VARCHAR LIMIT 1"
    if _TEXT_ID.search(text) and db.execute(renamed).fetchone():
        raise _confusion(flag)
    with blaming(flag):
        rows = db.sql(alone)
        types = dict(zip(map(str.lower, rows.columns), map(str, rows.types), strict=True))
        if "INT" in types.get("patient_id", ""):
            if _reads_own_ids(db, source.name, alone, "label" in types):
                raise _confusion(flag)
            return query, types
    if "source_id" not in types:
        raise EhrkitError(
            f"{flag} must return the store's patient_id, which is an integer, or your "
            f"own ids as source_id. It returns {', '.join(rows.columns)}."
        )
    ours = f"FROM store.main.patients WHERE source = {literal(source.name)}"
    others = " EXCLUDE (patient_id)" if "patient_id" in types else ""
    joined = f"({query}) AS q LEFT JOIN ({ours}) AS p ON q.source_id::VARCHAR = p.source_id"
    return f"SELECT p.patient_id, q.*{others} FROM {joined}", types


def _reads_own_ids(db: DuckDBPyConnection, source: str, query: str, has_label: bool) -> bool:
    """Whether the query compares `patient_id` with the user's ids, and so picks other patients.

    It is run as if `patient_id` held the user's ids, then those ids moved far away. A query that
    only joins on `patient_id` gives the same patients both times.
    """
    numbers = f"""
        SELECT source_id, patient_id AS stored,
            try_cast(regexp_extract(source_id, '^-?[0-9]+$') AS BIGINT) AS number,
            coalesce(number::HUGEINT, patient_id - {_FAR}) AS own,
            coalesce(number + {_FAR}, own) AS moved
        FROM store.main.patients WHERE source = {literal(source)}"""
    written = [int(digits) for digits in re.findall(r"\b\d{1,19}\b", query)]
    named = "true" if _OTHER_IDS.search(query) else f"abs(own) IN {written}::HUGEINT[]"
    if not db.execute(f"FROM ({numbers}) WHERE number <> stored AND {named} LIMIT 1").fetchone():
        return False

    def result(number: str) -> list[tuple]:
        tables = ", ".join(
            f"{table} AS NOT MATERIALIZED (SELECT t.* REPLACE ({number} AS patient_id) "
            f"FROM store.main.{table} AS t JOIN _numbers ON stored = patient_id)"
            for table in _TABLES
        )
        return db.execute(
            f"WITH _numbers AS ({numbers}), {tables} "
            f"SELECT count(*), sum(hash(n.stored, {'q.label' if has_label else 0})) "
            f"FROM ({query}) AS q JOIN _numbers AS n ON q.patient_id = n.{number}"
        ).fetchall()

    as_own = result("own")
    return as_own != result("moved") and as_own != result("stored")


def _confusion(flag: str) -> EhrkitError:
    return EhrkitError(
        f"{flag} gives your own ids as patient_id, which is the store's number for a patient. "
        "Compare them with patients.source_id, as in source_id IN ('0042'), or return them as "
        "source_id."
    )
