"""The rules that a run of format 1 was trained by, which it did not record."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_DESIGNED = ("depression", "onset", "mortality", "readmission", "phenotyping")


def frozen_rules(task: str, cohort: pl.DataFrame) -> dict[str, Any]:
    """What `Cohort.frozen` would have been, from the run's table of examples."""
    if task in _DESIGNED:
        return {}
    # Other tasks scored all living patients on all that was known of them.
    if task != "custom":
        return {"needs_design": False}
    lengths = (cohort["cutoff"] - cohort["start"]).drop_nulls().sort().to_list()
    median = lengths[(len(lengths) - 1) // 2] / timedelta(seconds=1) if lengths else None
    return {"needs_design": False, "history_seconds": median}
