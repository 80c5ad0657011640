"""Dates and times given as options."""

from datetime import date, datetime, time

from ehrkit.core.base.errors import EhrkitError

Moment = str | date | datetime


def parse_moment(value: Moment | None, flag: str) -> datetime | None:
    """The clock as written, without any offset. A bare date means the end of that day."""
    if value is None:
        return None
    text = str(value).strip()
    try:
        if len(text) <= len("2020-01-31"):
            return datetime.combine(date.fromisoformat(text), time.max)
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        raise EhrkitError(
            f"{flag} {text!r} is not a date. Write it like 2020-01-31 or '2020-01-31 14:30'."
        ) from None
