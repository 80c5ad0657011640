"""Sources that do not say in which order a patient's stays came, so that none is another's past.

The macros `stay_began` and `stay_ended` take a patient and a time. They give the first and last
moment that belong to the same stay, or null where no other stay sets a limit. `in_same_stay`
takes a patient and two times. `birth_as_shown` takes a patient, a birth date and a cutoff, and
gives the birth date that a model gets. The view `unordered_patients` has the `first_day` of each
patient of such a source, and is empty for any other.
"""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal

# Records may lie a little outside their own stay, so the border is halfway to the next. Inputs
# begin equally long before every stay, or their `start` would tell that there is an earlier one.
_STAYS = """
    CREATE TEMP TABLE _separate_stays AS
    SELECT
        patient_id AS _whose, _admitted, start_time - _margin AS _border,
        start_time - min(_margin) OVER () AS _opened
    FROM (
        SELECT *, (start_time - lag(end_time) OVER stays) / 2 AS _margin
        FROM periods WINDOW stays AS (PARTITION BY patient_id ORDER BY start_time)
    ) AS period, LATERAL (
        SELECT coalesce(min(visits.start_time), period.start_time) AS _admitted FROM visits
        WHERE visits.patient_id = period.patient_id
            AND visits.start_time BETWEEN period.start_time AND period.end_time
    )"""
_OF_PATIENT = "FROM _separate_stays WHERE _whose = _who"
_OWN = f"{_OF_PATIENT} AND coalesce(_border <= _when, true)"
_LIMITS = {
    "stay_opened": f"(SELECT max(_opened) {_OWN})",
    "stay_began": f"(SELECT max(_border) {_OWN})",
    "stay_ended": f"(SELECT min(_border) - to_microseconds(1) {_OF_PATIENT} AND _border > _when)",
}
# Stays are moved to make room for each other, so the fraction of an age would tell of the others.
_WHOLE_YEARS = f"""coalesce((
    SELECT _day - ceil(365.25 * age_at(_born, _day))::INTEGER - 1
    FROM (SELECT max(_admitted)::DATE AS _day {_OWN})
), _born)"""


def separate_stays(db: DuckDBPyConnection, source: str) -> None:
    """Define the macros for the source in view."""
    flag = f"SELECT summary->>'stays_unordered' FROM sources WHERE source = {literal(source)}"
    if is_unordered := db.execute(flag).fetchone() == ("true",):
        db.execute(_STAYS)
    bodies = {name: sql if is_unordered else "NULL::TIMESTAMP" for name, sql in _LIMITS.items()}
    macros = [f"{name}(_who, _when) AS {bodies[name]}" for name in _LIMITS]
    between = "_border > least(_when, _other) AND _border <= greatest(_when, _other)"
    same = f"NOT EXISTS ({_OF_PATIENT} AND {between})" if is_unordered else "true"
    macros.append(f"in_same_stay(_who, _when, _other) AS {same}")
    later_stays = "FROM _separate_stays WHERE _border IS NOT NULL LIMIT 1"
    is_shifted = is_unordered and db.execute(later_stays).fetchone()
    birth = _WHOLE_YEARS if is_shifted else "_born"
    macros.append(f"birth_as_shown(_who, _born, _when) AS {birth}")
    db.execute(";".join(f"CREATE OR REPLACE TEMP MACRO {macro}" for macro in macros))
    firsts = "SELECT NULL::BIGINT, NULL::DATE LIMIT 0"
    if is_unordered:
        firsts = "SELECT _whose, min(_admitted)::DATE FROM _separate_stays GROUP BY _whose"
    db.execute(f"CREATE TEMP VIEW unordered_patients(patient_id, first_day) AS {firsts}")


def within_own_stay(candidates: str) -> str:
    """The query, with no example's inputs reaching back to another stay."""
    start = "greatest(start, stay_opened(patient_id, cutoff))"
    return f"SELECT * REPLACE ({start} AS start) FROM ({candidates})"
