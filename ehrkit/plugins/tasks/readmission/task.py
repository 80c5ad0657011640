"""The `readmission` task."""

from datetime import datetime
from typing import Literal

from ehrkit import Design, Duration, Exclusion, Source, Target, Task, TaskOptions, spell_duration
from ehrkit.sql import load_sql
from ehrkit.tasks import FollowUp, WholeDays, add_timeline_views, eligibility, interval, timestamp

_DIED = Exclusion("died by the day of discharge", "died_in_stay OR died_by <= cutoff")


class ReadmissionOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    """This task has no published design, so it is always prospective."""
    window: WholeDays = "30d"
    """How many days after the day of discharge an admission counts as a readmission."""
    history: Duration = "1y"
    """How far back from discharge the inputs reach. They always cover the stay itself."""


class Readmission(Task):
    """Another inpatient stay within a window after discharge."""

    name = "readmission"
    options: ReadmissionOptions

    def design(self, source: Source) -> Design:
        add_timeline_views(source)
        return Design(
            question=self._question(),
            candidates=self._discharges(known="true"),
            entry=eligibility.NO_STAY,
            exclusions=(
                *eligibility.FAULTY_STAYS,
                Exclusion("continues in another stay (transfer or overlap)", "continued"),
                *eligibility.adults("admitted"),
                eligibility.OPEN_STAY,
                _DIED,
            ),
            targets=(Target("readmission"),),
            details=("readmitted",),
            tallies={
                **eligibility.UNKNOWN_AGE,
                "died in the window without readmission": "NOT label AND died_by <= window_end",
            },
            follow_up=FollowUp("readmitted"),
        )

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        add_timeline_views(source)
        now = f"coalesce({timestamp(at)}, 'infinity')"
        # A stay that goes on at that time is the patient's latest, and leaves nothing to predict.
        latest = f"""
            SELECT * REPLACE (least(cutoff, {now}) AS cutoff),
                coalesce(discharged > {now}, true) AS in_hospital
            FROM ({self._discharges(known=f"admitted <= {now}")})
            WHERE NOT continued AND admitted <= coalesce(discharged, admitted)
            QUALIFY 1 = row_number() OVER (PARTITION BY patient_id ORDER BY sound DESC, spell DESC)
            """
        return Design(
            question=self._question(),
            candidates=latest,
            entry=Exclusion("no inpatient stay by then", ""),
            exclusions=(
                Exclusion("still in hospital", "in_hospital"),
                *eligibility.adults("admitted"),
                _DIED,
                *eligibility.dead_by(at),
            ),
        )

    def _discharges(self, known: str) -> str:
        return load_sql(__package__, "discharges").format(
            known=known,
            window=interval(self.options.window),
            history=interval(self.options.history),
        )

    def _question(self) -> str:
        window = spell_duration(self.options.window)
        return f"Will a patient who leaves hospital alive be admitted again within {window}?"
