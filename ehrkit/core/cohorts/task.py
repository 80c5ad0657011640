"""The task contract: who is predicted for, when, and with what outcome."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal

from ehrkit.core.cohorts.timeline import latest_records, timestamp
from ehrkit.core.contracts.options import Options
from ehrkit.core.contracts.plugin import Plugin
from ehrkit.core.targets import AnyTarget, Target
from ehrkit.core.vocabulary.hierarchy import frozen_sets

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from ehrkit.core.statistics.task_metric import TaskMetric

TASK_FILE = "task-file"
"""The name of every task that is written as a file."""


@dataclass(frozen=True)
class Source:
    """One source of the store, as a task sees it."""

    name: str
    db: DuckDBPyConnection
    """Has the store's tables as views of this source's patients. Temporary tables may be added."""
    data_until: datetime | None
    """When the source's records end; None where dates are shifted per patient."""
    date_shifted: bool
    frozen: Mapping[str, Any] | None = None
    """When a finished run is applied: the `frozen` of the design that it was trained on."""
    labelled: bool = True
    """False in `predict`, where the source may hold no labels and `candidates` is not run."""
    at: datetime | None = None
    """In `predict`: the time of the prediction, if one was given."""
    test_after: date | None = None
    """With `--test-after`: nothing may be learned from what came after this day."""
    tests_by_attribute: bool = False
    """With `--test-on` or `--split-by`, which take no `split` from the task."""


@dataclass(frozen=True)
class Exclusion:
    """One step of the attrition."""

    reason: str
    """Who is left out, as a short phrase: `under 18`."""
    when: str = "false"
    """A SQL condition on the candidates' columns. Null keeps the candidate."""
    remedy: str = ""
    """An option that would help, should this step empty the cohort."""
    applies: Literal["training", "predict", "both"] = "training"
    """In `predict`, the condition is on the columns of `Design.moments`."""


@dataclass(frozen=True)
class Withheld:
    """Inputs that a model must not see, although they are known by the cutoff."""

    events: str = "false"
    """A SQL condition on the columns of `events`."""
    notes: str = "false"
    """A SQL condition on the columns of `notes`."""
    visits: str = "false"
    """A SQL condition on the columns of `visits`."""
    words: str | None = None
    """A regular expression; what it matches, in any letter case, is deleted from the notes."""


@dataclass(frozen=True)
class FollowUp:
    """The outcome is seen only while the patient is followed. The candidates need `window_end`."""

    outcome_time: str = "NULL"
    """When the outcome happened, in SQL on the candidates' columns. Follow-up is needed until
    then, the patient's death or the window's end, whichever comes first.
    """
    until: Literal["observed_until", "vital_status_until"] = "observed_until"
    """The column of `patients` that ends follow-up. So does a gap in enrolment."""


@dataclass(frozen=True)
class Records:
    """Rows in which the outcome would show. Where the source lacks them, a negative is unearned."""

    table: Literal["events", "notes", "stays", "deaths in hospital", "deaths outside hospital"]
    codes: Sequence[str] = ()
    """The entries of a code list."""
    drugs: str | None = None
    """A regular expression for the names of drugs, in lower case."""
    option: str = ""
    """The flag with which the user gave the list, if it is theirs. It must then match something."""
    remedy: str = ""
    """How to define the outcome without these rows."""


@dataclass(frozen=True)
class Design:
    """A cohort, described. The core applies the exclusions, counts them and cuts the inputs."""

    question: str
    """What is predicted, in one plain sentence."""
    candidates: str
    """A query for `patient_id`, `cutoff` and `label`, and optionally `start`, `window_end`,
    `groups` (a list of names) and `split`. With several targets, `label` lists class indices, null
    where missing. A `SurvivalTarget` also takes `duration` in days and `competing`, which the core
    otherwise derives from `follow_up` and from deaths.
    """
    entry: Exclusion = Exclusion("no prediction time")
    """Why a patient has no candidate row at all. Its condition is not used."""
    exclusions: Sequence[Exclusion] = ()
    targets: Sequence[AnyTarget] = (Target("label"),)
    details: Sequence[str] = ()
    """Further columns of the candidates to keep in the cohort. Models never see them."""
    breakdowns: Sequence[str] = ()
    """Those details by which the positives are counted."""
    withheld: Withheld = Withheld()
    whole_record: bool = False
    """Hand over every row, undated ones too. `cutoff` is then only a label, and may be null."""
    split_shares: tuple[float, float, float] = (0.7, 0.1, 0.2)
    """Training, validation and test."""
    tallies: Mapping[str, str] = field(default_factory=dict)
    """Examples that are kept but worth counting: a phrase, and a condition on the candidates."""
    caveats: Sequence[str] = ()
    """Sentences that every report of this cohort must carry."""
    follow_up: FollowUp | None = None
    """With this, an example whose follow-up is lost before its label is settled is censored."""
    outcome_records: Sequence[Records] = ()
    """The core stops where these are unreadable, or cover only some of the time or the patients."""
    moments: str | None = None
    """A query for every `patient_id` and `cutoff` (and `start`) at which the question is asked, of
    which `predict` scores each patient's latest. By default it can be asked at any time.
    """
    note_span: str = "1h"
    """How close in time notes must be for a model to read them as one group."""
    frozen: Mapping[str, Any] = field(default_factory=dict)
    """What the design has derived from the data, as JSON. A run keeps it, and gives it back as
    `Source.frozen`, so that other patients are judged by the same rules.
    """
    description: Sequence[str] = ()
    """The design in plain sentences. They are shared with a run, so they hold no SQL."""
    timeline: Mapping[str, Any] = field(default_factory=dict)
    """What the report draws of one prediction: see `ehrkit.tasks.prediction_timeline`."""
    hindsight: bool = False
    """Whether an exclusion chooses patients by what happened after their cutoffs."""
    condition_records: Sequence[Records] = ()
    """The user's lists that choose patients. The core stops where one matches nothing."""
    gaps: Sequence[tuple[str, str, bool]] = ()
    """What the task found missing from the records, a remedy, and whether that stops the task."""
    condition_gaps: Sequence[tuple[str, str, bool]] = ()
    """The same, of the records that choose patients."""


class TaskOptions(Options):
    protocol: Literal["prospective", "paper"] = "prospective"
    """prospective uses only what is known when predicting; paper is the published design."""


class Task(Plugin, ABC):
    """Defines a cohort. Its options become flags of `ehrkit cohort` and `ehrkit run`."""

    _kind = "task"
    options: TaskOptions

    @abstractmethod
    def design(self, source: Source) -> Design:
        """The labelled cohort."""

    def metrics(self) -> Sequence[TaskMetric]:
        """Scores of its own, such as a challenge's, besides those that every run gets."""
        return ()

    def command(self) -> str | None:
        """One argument that stands for the task with all its options, if there is one."""
        return None

    def files(self) -> Mapping[str, str]:
        """Texts to keep in a run's folder, by file name, for people to read and reuse."""
        return {}

    def shareable_options(self) -> dict[str, Any] | None:
        """Options that hold nothing of any patient's, if the task can vouch for some."""
        return None

    def design_unlabelled(self, source: Source, at: datetime | None) -> Design:
        """Whom `ehrkit predict` scores as of `at`, or of each patient's latest record.

        This follows from `design`, so few tasks override it. The candidates need no `label`.
        """
        frozen = source.frozen or {}
        design = Design(self.name, "", whole_record=frozen.get("whole_record", False))
        if frozen.get("needs_design", True):
            design = self.design(replace(source, labelled=False, at=at))
        latest = latest_records(at)
        rules = [rule for rule in design.exclusions if rule.applies != "training"]
        if design.moments:
            end = f"end_of_day(greatest(latest.cutoff, {timestamp(source.data_until)}))"
            rows = f"""
                SELECT moments.*, latest.dead AS has_died
                FROM ({design.moments}\n) AS moments JOIN ({latest}) AS latest USING (patient_id)
                WHERE moments.cutoff <= coalesce({timestamp(at)}, {end})
                QUALIFY 1 = row_number() OVER (
                    PARTITION BY patient_id ORDER BY moments.cutoff DESC, moments
                )"""
            # Without `at`, the latest moment is scored however things went on.
            rules += [Exclusion("has died since", "has_died")] if at else []
        elif design.whole_record:
            # Undated rows belong to the whole record, but not to the record as of some time.
            recorded = "SELECT patient_id FROM events UNION SELECT patient_id FROM notes"
            rows = latest if at else f"FROM ({recorded}) LEFT JOIN ({latest}) USING (patient_id)"
        else:
            history = f"to_seconds({frozen.get('history_seconds') or 'NULL'})"
            rows = f"SELECT *, cutoff - {history} AS start FROM ({latest})"
            rules = [Exclusion("dead", "dead", "give an earlier --at"), *rules]
        return Design(
            design.question,
            rows,
            Exclusion("no prediction time by then", remedy="give a later --at, or none"),
            rules,
            withheld=design.withheld,
            whole_record=design.whole_record and at is None,
            hindsight=design.hindsight,
            condition_records=design.condition_records,
            condition_gaps=design.condition_gaps,
        )


def frozen_rules(db: DuckDBPyConnection, design: Design) -> dict[str, Any]:
    """What `design_unlabelled` needs to know of a labelled design and its table `candidates`."""
    history = "SELECT epoch(quantile_disc(cutoff - start, 0.5)) FROM candidates"
    has_rules = any(rule.applies != "training" for rule in design.exclusions)
    return {
        # `design` is called in `predict` only if it must be: it may read labels that are not there.
        "needs_design": bool(design.moments or has_rules or design.withheld != Withheld()),
        "whole_record": design.whole_record,
        "history_seconds": None if design.moments else db.execute(history).fetchall()[0][0],
        **frozen_sets(db),
        **design.frozen,
    }
