"""The `mortality` task."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from ehrkit import (
    Design,
    Duration,
    Exclusion,
    FollowUp,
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
    Records,
    add_timeline_views,
    eligibility,
    interval,
    prediction_timeline,
    whole_days,
)

_DISCHARGE_SUMMARY = "category = 'discharge_summary'"
_DEATHS = Records("deaths outside hospital", remedy="use --window hospital")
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
        add_timeline_views(source.db)
        options, during_stay = self.options, self.options.during_stay
        paper, in_hospital = options.protocol == "paper", options.window == "hospital"
        window_end, label, unknown = "discharged", "died_in_stay", "survival_unknown"
        stays = "first_stays"
        if during_stay:
            stays, window_end = f"({load_sql(__package__, 'last_spells')})", "spell_end"
        elif not in_hospital:
            window_end = f"end_of_day(discharged + {interval(options.window)})"
            label = "died_in_stay OR coalesce(died_by <= window_end, false)"
            unknown = "death_undated"
            stays = stays if paper else f"({load_sql(__package__, 'first_discharges')})"
        cutoff, not_at_risk = self._prediction_time()
        reached = "AND least(discharged, died_by, 'infinity') > cutoff" if during_stay else ""
        notes_alone = "true" if paper else "false"
        return Design(
            question=self._question(),
            candidates=f"""
                SELECT *, {cutoff} AS cutoff, {window_end} AS window_end, {label} AS label
                FROM {stays}""",
            moments=f"SELECT *, {cutoff} AS cutoff FROM stays WHERE admitted <= cutoff {reached}",
            entry=eligibility.NO_STAY,
            exclusions=(
                *eligibility.FAULTY_STAYS,
                *eligibility.adults("admitted"),
                *([eligibility.SEVERAL_ADMISSIONS] if paper else []),
                eligibility.OPEN_STAY,
                *not_at_risk,
                Exclusion("death has no date", unknown),
            ),
            follow_up=None if in_hospital else FollowUp(until="vital_status_until"),
            outcome_records=(Records("deaths in hospital") if in_hospital else _DEATHS,),
            targets=(Target("death"),),
            withheld=Withheld(events=notes_alone, visits=notes_alone, notes=_DISCHARGE_SUMMARY),
            split_shares=(0.8, 0.1, 0.1) if paper else Design.split_shares,
            tallies=eligibility.UNKNOWN_AGE,
            caveats=(_HINDSIGHT,) if paper else (),
            note_span="15h" if options.window == "1y" else Design.note_span,
            timeline={} if paper else self._timeline(),
        )

    def _timeline(self) -> dict[str, Any]:
        if self.options.during_stay:
            return prediction_timeline(
                "admission", "death", "the rest of the stay", after=self.options.observe
            )
        return prediction_timeline("discharge", "death", self.options.window)

    def _prediction_time(self) -> tuple[str, list[Exclusion]]:
        """A stay's cutoff, and who is not at risk then."""
        if self.options.protocol == "paper":
            return "least(discharged, if(died_in_stay, died_by, NULL))", []
        if not self.options.during_stay:
            died = "died_in_stay OR died_by <= cutoff"
            return "discharged", [Exclusion("died in hospital", died, applies="both")]
        gone = Exclusion(
            f"died or left within {spell_duration(self.options.observe)} of admission",
            "least(discharged, died_by) <= cutoff",
            "Try a shorter --observe.",
        )
        # A stay's flag can show that the patient outlived it, even on the day of death.
        maybe_dead = Exclusion(
            "may have died by the cutoff", "died_in_stay AND died_from <= cutoff"
        )
        return f"admitted + {interval(self.options.observe)}", [gone, maybe_dead]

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
