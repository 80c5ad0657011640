"""Right censoring: whether each candidate was followed until the label was settled."""

from dataclasses import replace

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.task import Design, Exclusion, FollowUp, Source
from ehrkit.core.cohorts.timeline import ENROLMENT, LIVES, timestamp

CENSORED = Exclusion(
    "censored: follow-up ends inside the window", "censored", "Try a shorter window."
)
_NOT_FOLLOWED = Exclusion(
    "not under follow-up at the prediction time",
    "followed_days < 0",
    "If the source's periods do not state enrolment, ingest it with --periods records.",
)
ASSUMED = (
    "This source has no known end, so follow-up is assumed: unless a patient's own follow-up "
    "is known to end, no recorded outcome counts as no outcome."
)


def with_follow_up(source: Source, candidates: str, follow_up: FollowUp) -> str:
    """The query `candidates`, with its columns `followed_days` and `censored` filled in."""
    [(states_enrolment,)] = source.db.execute(
        "SELECT EXISTS (FROM store.main.periods JOIN store.main.patients USING (patient_id) "
        f"WHERE kind = 'enrolment' AND source = {literal(source.name)})"
    ).fetchall()
    return load_sql(__package__, "follow_up").format(
        candidates=candidates,
        enrolment=ENROLMENT,
        lives=LIVES,
        until=follow_up.until,
        outcome_time=follow_up.outcome_time,
        states_enrolment=states_enrolment,
    )


def unobserved(source: Source, design: Design) -> list[Exclusion]:
    """The candidates who go whatever their outcome, and so need no weight to stand for them."""
    past_the_data = Exclusion(
        "window passes the end of the data",
        f"window_end > {timestamp(source.data_until)}",
        "Try a shorter window, or ingest with --data-until if the records run on for longer.",
    )
    if design.targets[0].kind == "survival":  # A window that is cut short still gives a label.
        after_the_data = f"cutoff >= {timestamp(source.data_until)}"
        past_the_data = replace(
            past_the_data, reason="no data after the cutoff", when=after_the_data
        )
    return [past_the_data, _NOT_FOLLOWED] if design.follow_up else [past_the_data]
