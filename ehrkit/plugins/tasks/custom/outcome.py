"""The `outcome` task: a column that a mapping has marked as an outcome."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from ehrkit import (
    CommaSeparated,
    Design,
    Duration,
    EhrkitError,
    NoData,
    Source,
    Task,
    TaskOptions,
    Withheld,
)
from ehrkit.plugins.tasks.custom.task import Custom
from ehrkit.sql import literal

if TYPE_CHECKING:
    from ehrkit import Trial

# What is known at a bare date is known by the end of that day.
_AT_START = "if({0}::TIME = '00:00', end_of_day({0}), {0})"
# A label has only its stay's start, so stays that start together are one.
_STAYS = """SELECT patient_id, start_time, max(end_time) AS end_time
    FROM visits WHERE parent_id IS NULL GROUP BY ALL"""
# Where a stay ends on its first day, the clock alone does not hide what was known at its end.
_AT_SUDDEN_END = f"""EXISTS (
    FROM visits AS stay
    WHERE stay.visit_id = events.visit_id AND end_time <= {_AT_START.format("start_time")}
        AND (events.kind IN ('diagnosis', 'procedure') OR time = end_time AND time > start_time)
)"""


class OutcomeOptions(TaskOptions):
    protocol: Literal["prospective"] = "prospective"
    """Inputs are cut as in any prospective task."""
    column: str | None = None
    """The heading of the outcome, if the mapping lists several."""
    moment: Literal["start", "end"] | None = None
    """Predict at the start of each stay, or at its end."""
    positive: Annotated[tuple[str, ...], CommaSeparated] = ()
    """The values that are the outcome, as in died. All others are then negative."""
    target: Literal["classification", "regression"] = "classification"
    """regression predicts a number."""
    duration: str | None = None
    """For survival: the heading of the days until the event, or until follow-up ended."""
    horizon: Duration | None = None
    """For survival: how far ahead to predict."""
    split: str | None = None
    """The heading of a column that says train, validation or test."""


class Outcome(Task):
    """An outcome that is a column of your own wide table."""

    name = "outcome"
    options: OutcomeOptions

    def design(self, source: Source) -> Design:
        moment = (source.frozen or {}).get("moment") or self._moment(source)
        cutoff = {"start": _AT_START.format("start_time"), "end": "end_time"}.get(moment)
        moments = cutoff and f"SELECT patient_id, {cutoff} AS cutoff FROM ({_STAYS})"
        withheld = Withheld(_AT_SUDDEN_END if moment == "start" else "false")
        if not source.labelled:
            return Design(self.name, "", moments=moments, withheld=withheld)
        options = self.options
        given = {"duration": options.duration, "split": options.split}
        named = {role: _heading(source, name, role) for role, name in given.items() if name}
        named["label"] = label = _heading(source, options.column, "column", list(named.values()))
        agreed = "if(min(value) {0} = max(value) {0}, max(value) {0}, NULL) AS {1}"
        values = (agreed.format(f"FILTER (name = {literal(v)})", k) for k, v in named.items())
        rows = f"""SELECT patient_id, time AS start_time, {", ".join(values)}
                   FROM labels WHERE label_set = 'outcomes' GROUP BY ALL"""
        stays = f"JOIN ({_STAYS}) USING (patient_id, start_time)" if cutoff else ""
        custom = Custom(
            query=f"""SELECT patient_id, {cutoff or _AT_START.format("start_time")} AS cutoff,
                      {", ".join(named)} FROM ({rows}) {stays}""",
            positive=options.positive,
            target="survival" if options.duration else options.target,
            horizon=options.horizon,
        )
        try:
            design = custom.design(source)
        except EhrkitError as error:
            message = re.sub(r"--query (gives|returns)", f"The column {label} has", str(error))
            raise type(error)(message) from None
        question = re.sub(r"the \w+ that your query gives", label, design.question)
        return replace(
            design,
            question=f"Predicted at the {moment} of a stay. {question}" if cutoff else question,
            entry=replace(design.entry, reason="no outcome", remedy=""),
            moments=moments,
            withheld=withheld,
            frozen={**design.frozen, "moment": moment},
        )

    def _moment(self, source: Source) -> str:
        """`start`, `end`, or `row` where each dated row has an outcome of its own."""
        [(of_stays, has_late_inputs)] = source.db.execute(
            f"""SELECT
                NOT EXISTS (
                    FROM labels ANTI JOIN ({_STAYS}) AS stays
                        ON stays.patient_id = labels.patient_id AND start_time = time
                    WHERE label_set = 'outcomes' AND time IS NOT NULL
                ),
                EXISTS (
                    FROM events JOIN visits USING (visit_id)
                    WHERE known_at > {_AT_START.format("start_time")}
                ) OR EXISTS (FROM events WHERE {_AT_SUDDEN_END})"""
        ).fetchall()
        if not of_stays and self.options.moment:
            raise EhrkitError("Each dated row has its own outcome here. Leave out --moment.")
        if of_stays and has_late_inputs and not self.options.moment:
            _heading(source, self.options.column, "column")
            raise EhrkitError(
                "Some inputs become known after a stay's start. Give --moment start to predict "
                "without them, or --moment end if the outcome comes after the stay."
            )
        return (self.options.moment or "start") if of_stays else "row"

    @classmethod
    def check_sample(cls, trial: "Trial") -> Path:
        folder = trial.new_folder()
        starts = {number: f"2020-06-{10 + number} 08:00" for number in range(4)}
        tables = {
            "patients": ["patient_id", *map(str, starts)],
            "visits": ["patient_id,start_time", *(f"{n},{time}" for n, time in starts.items())],
            "labels": ["patient_id,time,value,label_set"]
            + [f"{n},{time},{n % 2},outcomes" for n, time in starts.items()],
        }
        for name, rows in tables.items():
            (folder / f"{name}.csv").write_text("\n".join(rows))
        return folder


def _heading(source: Source, asked: str | None, flag: str, taken: list[str] | None = None) -> str:
    found = "SELECT DISTINCT name FROM labels WHERE label_set = 'outcomes' ORDER BY 1"
    names = [name for (name,) in source.db.execute(found).fetchall() if name not in (taken or ())]
    if not names:
        raise NoData(
            f"Source {source.name} has no outcome columns. List them under `outcomes` in the "
            "--mapping of `ehrkit ingest table`."
        )
    fitting = [name for name in names if asked is None or _plain(name) == _plain(asked)]
    if len(fitting) != 1:
        raise EhrkitError(f"Give --{flag} one of the outcome columns: {', '.join(names)}.")
    return fitting[0]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())
