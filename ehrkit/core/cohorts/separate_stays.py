"""Sources that do not say in which order a patient's stays came, so that none is another's past.

The macros `stay_began` and `stay_ended` take a patient and a time. They give the first and last
moment that belong to the same stay, or null where no other stay sets a limit. `in_same_stay`
takes a patient and two times. `shown_birth` is the birth date that a model gets at a cutoff.
"""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal

# Records may lie a little outside their own stay, so the border is halfway to the next.
_BORDERS = """
    CREATE TEMP TABLE _stay_borders AS
    SELECT patient_id AS _whose, start_time - (start_time - lag(end_time) OVER stays) / 2 AS _border
    FROM periods WINDOW stays AS (PARTITION BY patient_id ORDER BY start_time)
    QUALIFY _border IS NOT NULL"""
_OF_PATIENT = "FROM _stay_borders WHERE _whose = _who"
_LIMITS = {
    "stay_began": f"(SELECT max(_border) {_OF_PATIENT} AND _border <= _when)",
    "stay_ended": f"(SELECT min(_border) - to_microseconds(1) {_OF_PATIENT} AND _border > _when)",
}
# Stays are moved to make room for each other, so the fraction of an age would tell of the others.
_WHOLE_YEARS = "coalesce(_when - to_hours(8766 * age_at(_born, _when) + 4383), _born)"


def separate_stays(db: DuckDBPyConnection, source: str) -> None:
    """Define the macros for the source in view."""
    flag = f"SELECT summary->>'stays_unordered' FROM sources WHERE source = {literal(source)}"
    if is_unordered := db.execute(flag).fetchone() == ("true",):
        db.execute(_BORDERS)
    bodies = {name: sql if is_unordered else "NULL::TIMESTAMP" for name, sql in _LIMITS.items()}
    macros = [f"{name}(_who, _when) AS {bodies[name]}" for name in _LIMITS]
    between = "_border > least(_when, _other) AND _border <= greatest(_when, _other)"
    same = f"NOT EXISTS ({_OF_PATIENT} AND {between})" if is_unordered else "true"
    macros.append(f"in_same_stay(_who, _when, _other) AS {same}")
    is_shifted = is_unordered and db.execute("FROM _stay_borders LIMIT 1").fetchone()
    macros.append(f"shown_birth(_born, _when) AS {_WHOLE_YEARS if is_shifted else '_born'}")
    db.execute(";".join(f"CREATE OR REPLACE TEMP MACRO {macro}" for macro in macros))


def within_own_stay(candidates: str) -> str:
    """The query, with no example's inputs reaching back to another stay."""
    start = "greatest(start, stay_began(patient_id, cutoff))"
    return f"SELECT * REPLACE ({start} AS start) FROM ({candidates})"
