"""The views and times from which tasks write their SQL."""

from datetime import datetime, timedelta
from typing import Annotated

from duckdb import DuckDBPyConnection
from pydantic import AfterValidator

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.sql import load_sql
from ehrkit.core.contracts.options import Duration

LIVES = load_sql(__package__, "lives")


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


def whole_days(duration: str) -> str:
    """Refuse a duration with part of a day. `WholeDays` is the type of such an option."""
    if parse_duration(duration) % timedelta(days=1):
        raise ValueError(f"{duration} is not a whole number of days; write it like 30d or 1y")
    return duration


WholeDays = Annotated[Duration, AfterValidator(whole_days)]
