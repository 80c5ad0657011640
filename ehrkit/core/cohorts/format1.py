"""What format 1 lacks: the rules that a run was trained by, and today's guards on a source."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ehrkit.core.base.errors import NoData
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.task import Source

if TYPE_CHECKING:
    import polars as pl

_DESIGNED = ("depression", "onset", "mortality", "readmission", "phenotyping")

_EARLY_DIAGNOSES = """
    SELECT count(*) FILTER (visit_id IS NULL AND EXISTS (
        FROM visits AS stay
        WHERE stay.patient_id = events.patient_id AND stay.kind = 'inpatient'
            AND events.known_at >= stay.start_time::DATE AND events.known_at < stay.end_time
    )), count(*)
    FROM events WHERE kind = 'diagnosis'"""


def check_source(source: Source, allowed: bool) -> list[str]:
    """Stop where a source read by 0.1.0 shows its commonest leak; else return a caveat on it."""
    query = (
        f"SELECT json_exists(summary, 'clock') FROM sources WHERE source = {literal(source.name)}"
    )
    if source.db.execute(query).fetchall() != [(False,)]:
        return []
    remedy = "Ingest it again with --replace"
    [(early, diagnoses)] = source.db.execute(_EARLY_DIAGNOSES).fetchall()
    if early > diagnoses / 100 and not allowed:
        raise NoData(
            f"Source {source.name} was read by ehrkit 0.1.0, which let {early:,} diagnoses be seen "
            f"before the end of their stay. {remedy} or, if they really were recorded that early, "
            "give --allow-gaps."
        )
    return [f"This source was read by ehrkit 0.1.0, which missed some codes and results. {remedy}."]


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
