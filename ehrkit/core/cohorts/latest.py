"""Whom a run scores when its task says nothing else: everyone alive, on all that is known."""

from datetime import datetime

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.task import Design, Exclusion, Source


def latest_records(at: datetime | None) -> str:
    """A query for `patient_id`, `cutoff` and `dead`, of patients with a record by the cutoff.

    The cutoff is `at` or, without it, the time at which a patient's latest record became known.
    """
    moment = "NULL" if at is None else literal(at.isoformat())
    return load_sql(__package__, "latest").format(at=f"{moment}::TIMESTAMP")


def living_patients(source: Source, at: datetime | None) -> Design:
    return Design(
        question="What is each living patient's risk?",
        candidates=latest_records(at),
        entry=Exclusion("no dated record by then", "", "give a later --at"),
        exclusions=[Exclusion("dead", "dead", "give an earlier --at")],
    )
