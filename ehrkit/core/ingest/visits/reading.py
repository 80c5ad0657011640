"""What visits show without saying so: how they ended, and whether their dates are real."""

from ehrkit.core.ingest.staging import Staging

_DEAD = r"\b(exp|expired|died|dead|death|deceased|funeral|morgue)\b"
_ALIVE = r"home|snf|nursing|rehab|hospice|advice|transfer|long|psy|hosp|facility|admitted"


def died_by_destination(words: str) -> str:
    """SQL for `died`, from SQL for where the patient went. An unknown code decides nothing."""
    text = f"replace(lower({words}), '_', ' ')"
    return f"""CASE
        WHEN regexp_matches({text}, '{_DEAD}') THEN true
        WHEN regexp_matches({text}, '{_ALIVE}') THEN false
    END"""


def notice_shifted_dates(staging: Staging, times: str) -> None:
    """Mark the source as date-shifted if the query `times` mostly gives moments yet to come."""
    query = f"SELECT avg((time > now()::TIMESTAMP)::INTEGER) > 0.5 FROM ({times}) AS times(time)"
    [(shifted,)] = staging.db.execute(query).fetchall()
    if shifted:
        staging.date_shifted = True
        staging.remark("Most dates lie in the future, so they are taken to be shifted per patient.")
