"""What an ingest did with every row that it read."""

from dataclasses import dataclass, field


@dataclass
class InputAccount:
    """One input table: rows read = stored + skipped + rejected."""

    name: str
    into: str = ""
    """The store table that its rows went to."""
    read: int = 0
    stored: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    """Rows left out on purpose, by the name of the rule."""
    rejected: int = 0
    """Unreadable rows. The store's table `rejects` lists them."""
    flagged: dict[str, int] = field(default_factory=dict)
    """Stored rows of which a part could not be used, by what was wrong."""


@dataclass
class IngestSummary:
    source: str
    adapter: str
    synthetic: bool
    inputs: list[InputAccount]
    stored: dict[str, int]
    """Rows by store table."""
    remarks: list[str]
    clock: str = "local"
    """What the stored times are in: the name of a zone, which may be `UTC`, or else `local`."""
    stays_unordered: bool = False
    """Whether the order of each patient's stays is unknown, and their dates are invented."""
