"""The `readmission` task."""

from typing import Literal

from ehrkit import (
    Design,
    Duration,
    Exclusion,
    FollowUp,
    Source,
    Target,
    Task,
    TaskOptions,
    spell_duration,
)
from ehrkit.sql import load_sql
from ehrkit.tasks import (
    Records,
    WholeDays,
    add_timeline_views,
    eligibility,
    interval,
    prediction_timeline,
    timestamp,
)

_DIED = Exclusion(
    "died by the day of discharge", "died_in_stay OR died_by <= cutoff", applies="both"
)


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
        add_timeline_views(source.db)
        window, history = self.options.window, self.options.history
        now = f"coalesce({timestamp(source.at)}, 'infinity')"
        discharges = load_sql(__package__, "discharges").format(
            now=now, window=interval(window), history=interval(history)
        )
        return Design(
            question="Will a patient who leaves hospital alive be admitted again within "
            f"{spell_duration(window)}?",
            candidates=discharges,
            moments=f"""
                SELECT * REPLACE (least(cutoff, {now}) AS cutoff)
                FROM ({discharges}) WHERE sound AND NOT continued""",
            entry=eligibility.NO_STAY,
            exclusions=(
                *eligibility.FAULTY_STAYS,
                Exclusion("continues in another stay (transfer or overlap)", "continued"),
                Exclusion(
                    "still in hospital", f"discharged > {now} IS NOT false", applies="predict"
                ),
                *eligibility.adults("admitted"),
                eligibility.OPEN_STAY,
                _DIED,
                eligibility.UNDATED_DEATH,
            ),
            follow_up=FollowUp("readmitted"),
            outcome_records=(Records("stays"),),
            targets=(Target("readmission"),),
            details=("readmitted",),
            timeline=prediction_timeline(
                "end of the day of discharge", "readmission", window, history=history
            ),
            tallies={
                **eligibility.UNKNOWN_AGE,
                "died in the window without readmission": "NOT label AND died_by <= window_end",
            },
        )
