"""Who is at risk of a condition, and whether it follows, under each protocol."""

from abc import abstractmethod
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import model_validator

from ehrkit import Design, Duration, Exclusion, Source, Target, Task, TaskOptions, spell_duration
from ehrkit.plugins.tasks.onset.conditions import (
    PAPER_CONDITIONS,
    Conditions,
    find_primary_diagnoses,
)
from ehrkit.plugins.tasks.onset.evidence import Definition, blind_spots, find_evidence
from ehrkit.sql import load_sql
from ehrkit.tasks import (
    FollowUp,
    add_timeline_views,
    eligibility,
    interval,
    latest_records,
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
        add_timeline_views(source)
        common = {
            "targets": (Target(self.name),),
            "details": ("onset", "criterion", "drug"),
            "breakdowns": ("criterion", "drug"),
            "withheld": find_evidence(source, definition),
            "tallies": {
                **eligibility.UNKNOWN_AGE,
                "onset dated after death": "label AND onset > end_of_day(died_by)",
            },
        }
        make = self._case_control if self.options.protocol == "paper" else self._landmarks
        design = make(source, definition.name, **common)
        return replace(design, caveats=(*design.caveats, *blind_spots(source, definition)))

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        definition = self.definition()
        add_timeline_views(source)
        diagnosed = "SELECT patient_id, NULL::TIMESTAMP AS diagnosed FROM patients"
        undiagnosed = []
        if self.options.protocol == "paper":
            known = f"known_at <= coalesce({timestamp(at)}, known_at)"
            find_primary_diagnoses(source, self.options.conditions, known)
            diagnosed = (
                "SELECT patient_id, min(time) AS diagnosed FROM primary_diagnoses GROUP BY 1"
            )
            undiagnosed = [Exclusion("no primary diagnosis", "diagnosed IS NULL")]
        return Design(
            question=self._question(definition.name),
            candidates=self._query("current", latest=latest_records(at), diagnosed=diagnosed),
            entry=Exclusion("no dated record by then", "", "give a later --at"),
            exclusions=(
                Exclusion("dead", "dead OR died_by <= cutoff", "give an earlier --at"),
                *eligibility.adults(),
                *undiagnosed,
                Exclusion(
                    f"{definition.name} already recorded", "first_known <= cutoff OR undated"
                ),
                Exclusion(
                    f"no record in the last {spell_duration(self.options.history)}",
                    "has_data IS NULL",
                    "leave out --at to score each patient at their latest record",
                ),
            ),
            withheld=find_evidence(source, definition),
        )

    def _landmarks(self, source: Source, condition: str, **common: Any) -> Design:
        every = interval(self.options.every or self.options.window)
        return Design(
            question=self._question(condition),
            candidates=self._query("landmarks", every=every),
            entry=Exclusion("no finished visit", "", "this task predicts at the ends of visits"),
            exclusions=(
                Exclusion("visit ends before it starts", "reversed"),
                Exclusion("visit dated after death", "end_of_day(died_by) < cutoff"),
                *eligibility.adults(),
                Exclusion("dead by the landmark", "died_in_visit OR died_by <= cutoff"),
                Exclusion(f"{condition} already recorded", "first_known <= cutoff"),
                Exclusion(f"{condition} recorded later for the same visit", "in_own_visit"),
                Exclusion(f"{condition} recorded later with an earlier date", "onset <= cutoff"),
                Exclusion(f"{condition} recorded without a date", "undated"),
            ),
            follow_up=FollowUp("onset"),
            **common,
        )

    def _case_control(self, source: Source, condition: str, **common: Any) -> Design:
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
        return Design(
            question=f"Did {condition} begin {spell_duration(options.window)} after the cutoff?",
            candidates=self._query(
                "case_control", windows_have_data=have_data, data_until=timestamp(source.data_until)
            ),
            entry=Exclusion(
                "no primary diagnosis", "", "try other --conditions, or --protocol prospective"
            ),
            exclusions=(
                Exclusion(f"{condition} recorded without a date", "undated"),
                Exclusion(f"{condition} not after the primary diagnosis", "onset <= diagnosed"),
                Exclusion(lacking, "has_data IS NOT true", remedy),
                *eligibility.adults(),
                Exclusion("dead by the cutoff", "died_by <= cutoff"),
            ),
            caveats=(_HINDSIGHT,),
            **common,
        )

    def _query(self, name: str, **parts: str) -> str:
        return load_sql(__package__, name).format(
            window=interval(self.options.window), history=interval(self.options.history), **parts
        )

    def _question(self, condition: str) -> str:
        return f"Will {condition} first be recorded within {spell_duration(self.options.window)}?"
