"""The `mortality` task."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from ehrkit import (
    Design,
    Duration,
    Exclusion,
    Source,
    Target,
    Task,
    TaskOptions,
    Withheld,
    spell_duration,
    tidy_duration,
)
from ehrkit.sql import load_sql
from ehrkit.tasks import (
    FollowUp,
    add_timeline_views,
    eligibility,
    interval,
    latest_records,
    timestamp,
    whole_days,
)

_DISCHARGE_SUMMARY = "category = 'discharge_summary'"
_HINDSIGHT = (
    "Under the paper protocol the notes run up to discharge or death, so the score largely "
    "measures the detection of a death, not its prediction."
)


def _check_window(window: str) -> str:
    if window.strip().lower() == "hospital":
        return "hospital"
    try:
        return whole_days(tidy_duration(window))
    except ValueError:
        raise ValueError(f"give hospital, or whole days as in 30d or 1y, not {window!r}") from None


class MortalityOptions(TaskOptions):
    window: Annotated[str, AfterValidator(_check_window)] = "hospital"
    """hospital for death during the stay, or a time after discharge such as 30d or 1y."""
    observe: Duration = "24h"
    """How long after admission in-hospital death is predicted (prospective protocol)."""

    @property
    def during_stay(self) -> bool:
        """Whether the prediction is made before the stay ends."""
        return self.window == "hospital" and self.protocol == "prospective"

    @model_validator(mode="after")
    def _observe_applies(self) -> Self:
        if self.observe != type(self).model_fields["observe"].default and not self.during_stay:
            raise ValueError("--observe is for --window hospital under the prospective protocol")
        return self


class Mortality(Task):
    """Death in hospital, or within a window after discharge."""

    name = "mortality"
    options: MortalityOptions

    def design(self, source: Source) -> Design:
        add_timeline_views(source)
        paper = self.options.protocol == "paper"
        if self.options.window == "hospital":
            window_end, label = "discharged", "died_in_stay"
            unknown = "survival_unknown"
            follow_up = None
        else:
            window_end = f"end_of_day(discharged + {interval(self.options.window)})"
            label = "died_in_stay OR coalesce(died_by <= window_end, false)"
            unknown = "death_undated"
            follow_up = FollowUp(until="vital_status_until")
        return Design(
            question=self._question(),
            candidates=f"""
                SELECT *, {self._cutoff()} AS cutoff, {window_end} AS window_end, {label} AS label
                FROM first_stays""",
            entry=eligibility.NO_STAY,
            exclusions=(
                *eligibility.FAULTY_STAYS,
                *eligibility.adults("admitted"),
                *([eligibility.SEVERAL_ADMISSIONS] if paper else []),
                eligibility.OPEN_STAY,
                *self._not_at_risk(),
                Exclusion("death has no date", unknown),
            ),
            targets=(Target("death"),),
            withheld=self._withheld(),
            split_shares=(0.8, 0.1, 0.1) if paper else Design.split_shares,
            tallies=eligibility.UNKNOWN_AGE,
            caveats=(_HINDSIGHT,) if paper else (),
            follow_up=follow_up,
            note_span="15h" if self.options.window == "1y" else Design.note_span,
        )

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        add_timeline_views(source)
        in_hospital = "least(discharged, died_by, 'infinity') > timed.cutoff"
        return Design(
            question=self._question(),
            candidates=load_sql(__package__, "latest_stays").format(
                cutoff=self._cutoff(),
                reached=in_hospital if self.options.during_stay else "true",
                latest=latest_records(at),
                at=timestamp(at),
                data_until=timestamp(source.data_until),
            ),
            entry=Exclusion("no inpatient stay has reached the prediction time", ""),
            exclusions=(
                *eligibility.adults("admitted"),
                *self._not_at_risk(),
                *eligibility.dead_by(at),
            ),
            withheld=self._withheld(),
        )

    def _cutoff(self) -> str:
        if self.options.protocol == "paper":
            return "least(discharged, if(died_in_stay, died_by, NULL))"
        if self.options.during_stay:
            return f"admitted + {interval(self.options.observe)}"
        return "discharged"

    def _not_at_risk(self) -> tuple[Exclusion, ...]:
        if self.options.protocol == "paper":
            return ()
        if not self.options.during_stay:
            return (eligibility.DIED_IN_STAY,)
        return (
            Exclusion(
                f"died or left within {spell_duration(self.options.observe)} of admission",
                "least(discharged, died_by) <= cutoff",
                "Try a shorter --observe.",
            ),
        )

    def _withheld(self) -> Withheld:
        if self.options.protocol == "paper":
            return Withheld(events="true", visits="true", notes=_DISCHARGE_SUMMARY)
        return Withheld(notes=_DISCHARGE_SUMMARY)

    def _question(self) -> str:
        if self.options.during_stay:
            elapsed = spell_duration(self.options.observe)
            return f"Will a patient who is in hospital {elapsed} after admission die there?"
        if self.options.window == "hospital":
            return "Did the patient die in hospital?"
        window = spell_duration(self.options.window)
        if self.options.protocol == "paper":
            return f"Did the patient die in hospital or within {window} of discharge?"
        return f"Will a patient who leaves hospital alive die within {window}?"
