"""The views and times from which the built-in tasks write their SQL."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator

from ehrkit.core.base.durations import parse_duration
from ehrkit.core.base.sql import load_sql
from ehrkit.core.cohorts.task import Source
from ehrkit.core.contracts.options import Duration


def add_timeline_views(source: Source) -> None:
    """Define `lives`, `stays`, `first_stays` and `entries`; see timeline.sql."""
    source.db.execute(
        load_sql(__package__, "timeline").format(lives=load_sql(__package__, "lives"))
    )


def interval(duration: str) -> str:
    return f"to_seconds({parse_duration(duration) // timedelta(seconds=1)})"


def timestamp(moment: datetime | None) -> str:
    return f"TIMESTAMP '{moment}'" if moment else "NULL::TIMESTAMP"


def whole_days(duration: str) -> str:
    if parse_duration(duration) % timedelta(days=1):
        raise ValueError(f"{duration} is not a whole number of days; write it like 30d or 1y")
    return duration


WholeDays = Annotated[Duration, AfterValidator(whole_days)]
