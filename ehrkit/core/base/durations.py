"""Durations as users type them: `30min`, `24h`, `10d`, `2w`, `6m`, `1y`."""

import re
from datetime import timedelta

_UNITS = {"min": "minute", "h": "hour", "d": "day", "w": "week", "m": "month", "y": "year"}
_MINUTES = {"min": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
_MONTHS = {"m": 1, "y": 12}
_PATTERN = re.compile(rf"\s*([0-9]{{1,7}})\s*({'|'.join(_UNITS)})\s*", re.IGNORECASE | re.ASCII)
_LONGEST = timedelta(days=200 * 365)


def parse_duration(text: str) -> timedelta:
    """The length of a duration. Months are twelfths of 365 days, rounded down to whole days."""
    count, unit = _split(text)
    if unit in _MONTHS:
        days = count * _MONTHS[unit] * 365 // 12
        minutes = days * _MINUTES["d"]
    else:
        minutes = count * _MINUTES[unit]
    if not 0 < minutes <= _LONGEST / timedelta(minutes=1):
        raise ValueError(f"{text!r} is out of range: give more than zero and at most 200 years")
    return timedelta(minutes=minutes)


def spell_duration(text: str) -> str:
    """A duration in words, for sentences: `6m` is `6 months`."""
    count, unit = _split(text)
    return f"{count} {_UNITS[unit]}{'' if count == 1 else 's'}"


def tidy_duration(text: str) -> str:
    """The one spelling of a valid duration, so that `6M` and `6m` are the same option."""
    parse_duration(text)
    count, unit = _split(text)
    return f"{count}{unit}"


def _split(text: str) -> tuple[int, str]:
    match = _PATTERN.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a duration: write it like 30min, 24h, 10d, 2w, 6m or 1y")
    return int(match[1]), match[2].lower()
