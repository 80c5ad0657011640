"""A run of format 1 that was copied without its cohort, and so has no rules to go by."""

import re
from collections.abc import Callable
from typing import Any

from ehrkit import EhrkitError, Source


def rules_from_query(source: Source, query: str, run: Callable[[Source], dict]) -> dict[str, Any]:
    """The length of the history is the median in the source that is scored."""
    seconds = None
    if re.search(r"\bstart\b", query, re.IGNORECASE) and "start" in run(source):
        median = "epoch(quantile_disc(cutoff::TIMESTAMP - start::TIMESTAMP, 0.5))"
        [(seconds, rows)] = source.db.execute(
            f"SELECT {median}, count(*) FROM custom_rows"
        ).fetchall()
        if not rows:
            raise EhrkitError(
                "This run's query sets `start` but returns no row here, so the length of its "
                "history is unknown. Copy the run's cohort.parquet too, or train again."
            )
    return {"needs_design": False, "history_seconds": seconds}
