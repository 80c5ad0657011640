"""Checks a source's codes against their systems. A code that no list matches hides an outcome."""

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import load_sql

# Among complete codes, these are the common 0380, 0389 and 00845.
_STRIPPED = ("380", "389", "845")
_FEWEST_MISFITS = 20
_MOST_MISFITS = 0.25


def recode(db: DuckDBPyConnection) -> list[str]:
    """Split cells of several codes, and mend systems that the shape settles. Returns remarks."""
    db.execute(load_sql(__package__, "sql/recode"))
    _refuse_stripped_zeros(db)
    _refuse_misfits(db)
    if not db.execute("FROM checked_codes WHERE is_changed LIMIT 1").fetchone():
        return []
    db.execute(load_sql(__package__, "sql/apply_codes"))
    moved = db.execute(
        """SELECT system, new_system, sum(uses) FROM changed_codes WHERE new_system <> system
           GROUP BY ALL ORDER BY ALL"""
    ).fetchall()
    remarks = [
        f"events: {uses:,} codes of the system {old} have the shape of {new}, and are read as that."
        for old, new, uses in moved
    ]
    [(split,)] = db.execute(
        "SELECT round(sum(uses / codes_in_cell))::BIGINT FROM changed_codes WHERE codes_in_cell > 1"
    ).fetchall()
    if split:
        remarks.append(f"events: {split:,} cells hold several codes, and each code is an event.")
    return remarks


def _refuse_stripped_zeros(db: DuckDBPyConnection) -> None:
    """Codes were saved as numbers if none starts with a zero, and some are too short."""
    [(shortened,)] = db.execute(
        rf"""SELECT CASE WHEN NOT bool_or(starts_with(new_code, '0')) THEN coalesce(
                min(new_code) FILTER (regexp_full_match(new_code, '[1-9]\d?')),
                if(2 * count_if(strlen(new_code) > 3 OR new_code IN {_STRIPPED}) > count(*),
                    min(new_code) FILTER (new_code IN {_STRIPPED}), NULL)
            ) END
            FROM checked_codes WHERE new_system = 'ICD9CM'"""
    ).fetchall()
    if shortened:
        raise EhrkitError(
            f"The ICD-9 diagnosis codes have lost their leading zeros, as when a spreadsheet saves "
            f"a file: none starts with 0, and {shortened} is too short to be billed. 0389 (sepsis) "
            "would be read as 389 (hearing loss). Use the original files, or export codes as text."
        )


def _refuse_misfits(db: DuckDBPyConnection) -> None:
    found = db.execute(
        rf"""SELECT label, sum(uses) FILTER (misfits) AS bad, sum(uses),
                 arg_max(quotable(code), uses) FILTER (misfits)
             FROM (
                 SELECT *, kind_of_system(new_system) = 'diagnosis'
                     AND NOT regexp_full_match(new_code, '[A-Z]\d\w{{1,6}}|\d{{3,5}}') AS misfits
                 FROM checked_codes WHERE kind_of_system(label) = 'diagnosis'
             )
             GROUP BY label HAVING bad >= greatest({_FEWEST_MISFITS}, {_MOST_MISFITS} * sum(uses))
             ORDER BY label"""
    ).fetchone()
    if found:
        system, bad, total, example = found
        such_as = f", such as {example!r}" if example else ""
        raise EhrkitError(
            f"{bad:,} of the {total:,} events of the system {system} have no ICD code{such_as}, so "
            "no list of diagnoses could match them. Export the codes themselves or, if these "
            "belong to another system, give them its name."
        )
