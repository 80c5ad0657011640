"""The examples of pre-training: every patient's whole timeline, with no outcome."""

from datetime import datetime

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.cohorts.task import Design, Exclusion, Source, Task
from ehrkit.core.cohorts.timeline import timestamp

_QUESTION = "What comes next in a patient's record?"
_KNOWN = """
    FROM (SELECT patient_id, known_at FROM events UNION ALL SELECT patient_id, known_at FROM notes)
    WHERE known_at <= coalesce({until}, 'infinity')"""


class WholeTimelines(Task):
    """Each record up to its last dated row. Stays that have no order are a timeline each."""

    name = "pretraining"

    def design(self, source: Source) -> Design:
        raise EhrkitError("Pre-training has no labels.")

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        """A finished run is applied to one timeline of each patient, as of `at`."""
        is_applied = source.frozen is not None
        stay = "" if is_applied else ", stay_began(patient_id, known_at)"
        cutoff = timestamp(at if is_applied else None)
        return Design(
            _QUESTION,
            f"""SELECT patient_id, coalesce({cutoff}, max(known_at)) AS cutoff
                {_KNOWN.format(until=timestamp(at))} GROUP BY patient_id {stay}""",
            Exclusion("no dated event or note", remedy="A timeline needs records with times."),
        )
