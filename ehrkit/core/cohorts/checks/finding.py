"""What a check has found."""

from typing import NamedTuple


class Finding(NamedTuple):
    what: str
    """A clause: `there are almost no diagnoses from 2020-03 to 2020-12`."""
    remedy: str
    """What to do about it, as a sentence without its full stop."""
    stops: bool = True
    """False for a loss that is too small to change the result much, and so is only stated."""
