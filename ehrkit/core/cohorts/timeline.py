"""The views and times from which tasks write their SQL."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from duckdb import DuckDBPyConnection
from pydantic import AfterValidator

from ehrkit.core.base.durations import parse_duration, spell_duration
from ehrkit.core.base.sql import load_sql
from ehrkit.core.contracts.options import Duration

LIVES = load_sql(__package__, "lives")
ENROLMENT = load_sql(__package__, "enrolment")


def add_timeline_views(db: DuckDBPyConnection) -> None:
    """Define the views `lives`, `stays`, `first_stays` and `entries`; see timeline.sql."""
    db.execute(load_sql(__package__, "timeline").format(lives=LIVES))


def latest_records(at: datetime | None) -> str:
    """A query for `cutoff`, `last_known`, `dead` and the columns of `lives`.

    It has the patients with a record by `at`. The cutoff is `at` or, without it, `last_known`: the
    time at which a patient's latest record became known.
    """
    return load_sql(__package__, "latest").format(at=timestamp(at), lives=LIVES)


def interval(duration: str) -> str:
    """A duration such as `6m`, in SQL."""
    return f"to_seconds({parse_duration(duration) // timedelta(seconds=1)})"


def timestamp(moment: datetime | None) -> str:
    """A time, or null, in SQL."""
    return f"TIMESTAMP '{moment}'" if moment else "NULL::TIMESTAMP"


def prediction_timeline(
    anchor: str,
    outcome: str,
    window: str,
    *,
    after: str | None = None,
    every: str | None = None,
    history: str | None = None,
    gap: str | None = None,
) -> dict[str, Any]:
    """A `Design.timeline`. Lengths are durations, but a window without a fixed one is a phrase.

    The cutoff comes `after` the `anchor`. The gap and the window both count from the cutoff.
    """
    lengths = {"after": after, "every": every, "history": history, "gap": gap, "window": window}
    fixed = {name: text for name, text in lengths.items() if text and text[0].isdigit()}
    days = {name: parse_duration(text) / timedelta(days=1) for name, text in fixed.items()}
    return {
        "anchor": anchor,
        "outcome": outcome,
        **lengths,
        **{name: spell_duration(text) for name, text in fixed.items()},
        "days": dict.fromkeys(lengths) | days,
    }


def whole_days(duration: str) -> str:
    """Refuse a duration with part of a day. `WholeDays` is the type of such an option."""
    if parse_duration(duration) % timedelta(days=1):
        raise ValueError(f"{duration} is not a whole number of days; write it like 30d or 1y")
    return duration


WholeDays = Annotated[Duration, AfterValidator(whole_days)]
