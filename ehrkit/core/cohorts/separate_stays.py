"""Sources that do not say in which order a patient's stays came, so that none is another's past."""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal

_OWN_STAY = """
    SELECT given.* REPLACE (greatest(given.start, halfway) AS start)
    FROM ({candidates}) AS given
    ASOF LEFT JOIN (
        -- Records may precede their own stay, so its history begins halfway since the last.
        SELECT
            patient_id AS patient,
            start_time - (start_time - lag(end_time) OVER stays) / 2 AS halfway
        FROM visits WHERE parent_id IS NULL
        WINDOW stays AS (PARTITION BY patient_id ORDER BY start_time)
    ) ON patient = given.patient_id AND given.cutoff >= halfway"""


def within_own_stay(db: DuckDBPyConnection, source: str, candidates: str) -> str:
    """The query, with no example's inputs reaching back to another stay in such a source."""
    flag = f"SELECT summary->>'stays_unordered' FROM sources WHERE source = {literal(source)}"
    if db.execute(flag).fetchone() != ("true",):
        return candidates
    return _OWN_STAY.replace("{candidates}", candidates)
