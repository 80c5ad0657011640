"""Who is at risk of a condition, and whether it follows, under each protocol."""

from abc import abstractmethod
from dataclasses import replace
from typing import Literal, Self

from pydantic import model_validator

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
from ehrkit.plugins.tasks.onset.conditions import (
    PAPER_CONDITIONS,
    Conditions,
    find_primary_diagnoses,
)
from ehrkit.plugins.tasks.onset.evidence import Definition, find_evidence, outcome_records
from ehrkit.sql import load_sql
from ehrkit.tasks import (
    add_timeline_views,
    eligibility,
    interval,
    latest_records,
    prediction_timeline,
    timestamp,
)

_PAPER_WINDOWS = ("2w", "3m", "6m", "1y")
_ONLY_UNDER = {"every": "prospective", "conditions": "paper", "require_windows": "paper"}
_HINDSIGHT = (
    "Under the paper protocol each cutoff is counted back from onset or from the last record. "
    "A hospital knows neither when it predicts, so the score overstates what it would get."
)


class OnsetDesignOptions(TaskOptions):
    window: Duration = "6m"
    """How far ahead to predict: 2w, 3m, 6m, 1y or any other duration."""
    history: Duration = "6m"
    """How far back from the cutoff the inputs reach."""
    every: Duration | None = None
    """The least time between one patient's landmarks; by default the window (prospective)."""
    conditions: Conditions = PAPER_CONDITIONS
    """The primary diagnoses: built-in names, any, codes as in chf=I50, or a CSV file (paper)."""
    require_windows: Literal["all", "this"] = "all"
    """Keep patients with data before all of 2w, 3m, 6m and 1y, or before this window (paper)."""

    @model_validator(mode="after")
    def _suit_the_protocol(self) -> Self:
        for name, protocol in _ONLY_UNDER.items():
            changed = getattr(self, name) != type(self).model_fields[name].default
            if changed and self.protocol != protocol:
                raise ValueError(f"--{name.replace('_', '-')} needs --protocol {protocol}")
        return self


class OnsetDesign(Task):
    """Predicts the first record of a condition. A subclass says what the condition is."""

    options: OnsetDesignOptions

    @abstractmethod
    def definition(self) -> Definition: ...

    def design(self, source: Source) -> Design:
        definition = self.definition()
        add_timeline_views(source.db)
        paper = self.options.protocol == "paper"
        design = (self._case_control if paper else self._landmarks)(source, definition.name)
        diagnosed = "SELECT NULL::BIGINT AS patient_id, NULL::TIMESTAMP AS diagnosed"
        if paper:
            diagnosed = (
                "SELECT patient_id, min(time) AS diagnosed FROM primary_diagnoses GROUP BY 1"
            )
        before_scoring = (
            Exclusion("dead", "dead", "give an earlier --at", "predict"),
            Exclusion(
                f"{definition.name} already recorded",
                "first_known <= cutoff OR undated",
                applies="predict",
            ),
            Exclusion(
                f"no record in the last {spell_duration(self.options.history)}",
                "last_known < start",
                "leave out --at to score each patient at their latest record",
                "predict",
            ),
        )
        return replace(
            design,
            moments=f"""
                SELECT *, greatest(cutoff - {interval(self.options.history)}, diagnosed) AS start
                FROM ({latest_records(source.at)})
                LEFT JOIN onsets USING (patient_id) LEFT JOIN ({diagnosed}) USING (patient_id)""",
            exclusions=(*design.exclusions, *before_scoring),
            targets=(Target(self.name),),
            details=("onset", "criterion", "drug"),
            breakdowns=("criterion", "drug"),
            withheld=find_evidence(source, definition, paper),
            tallies={
                **eligibility.UNKNOWN_AGE,
                "onset dated after death": "label AND onset > end_of_day(died_by)",
            },
            outcome_records=tuple(outcome_records(definition, self.options)),
        )

    def _landmarks(self, source: Source, condition: str) -> Design:
        window = self.options.window
        return Design(
            question=f"Will {condition} first be recorded within {spell_duration(window)}?",
            candidates=self._query("landmarks", every=interval(self.options.every or window)),
            entry=Exclusion("no finished visit", remedy="this task predicts at the ends of visits"),
            exclusions=(
                Exclusion("visit ends before it starts", "reversed"),
                Exclusion("visit dated after death", "end_of_day(died_by) < cutoff"),
                *eligibility.adults(),
                Exclusion("dead by the landmark", "died_in_visit OR died_by <= cutoff"),
                eligibility.UNDATED_DEATH,
                Exclusion(f"{condition} already recorded", "first_known <= cutoff"),
                Exclusion(f"{condition} recorded later for the same visit", "in_own_visit"),
                Exclusion(f"{condition} recorded later with an earlier date", "onset <= cutoff"),
                Exclusion(f"{condition} recorded without a date", "undated"),
            ),
            follow_up=FollowUp("onset"),
            timeline=prediction_timeline(
                "end of the day of a visit", condition, window, history=self.options.history
            ),
        )

    def _case_control(self, source: Source, condition: str) -> Design:
        options = self.options
        find_primary_diagnoses(source, options.conditions)
        windows, lacking = [options.window], "no data in the window"
        remedy = "try a shorter --window or a longer --history"
        if options.require_windows == "all":
            windows, lacking = [*windows, *_PAPER_WINDOWS], "no data in one of the four windows"
            remedy = "try --require-windows this, or --protocol prospective"
        have_data = " AND ".join(
            f"bool_or(known_at + {interval(window)} "
            f"BETWEEN window_end - {interval(options.history)} AND window_end)"
            for window in dict.fromkeys(windows)
        )
        undiagnosed = Exclusion(
            "no primary diagnosis",
            "diagnosed IS NULL",
            "try other --conditions, or --protocol prospective",
            "predict",
        )
        return Design(
            question=f"Did {condition} begin {spell_duration(options.window)} after the cutoff?",
            candidates=self._query(
                "case_control", windows_have_data=have_data, data_until=timestamp(source.data_until)
            ),
            entry=undiagnosed,
            exclusions=(
                undiagnosed,
                Exclusion(f"{condition} recorded without a date", "undated"),
                Exclusion(f"{condition} not after the primary diagnosis", "onset <= diagnosed"),
                Exclusion(lacking, "has_data IS NOT true", remedy),
                *eligibility.adults(),
                Exclusion("dead by the cutoff", "died_by <= cutoff"),
            ),
            caveats=(_HINDSIGHT,),
        )

    def _query(self, name: str, **parts: str) -> str:
        return load_sql(__package__, name).format(
            window=interval(self.options.window), history=interval(self.options.history), **parts
        )
