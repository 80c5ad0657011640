"""One patient's record, laid out for reading."""

import textwrap
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from ehrkit.core.evaluation.attribution import Part, Record
from ehrkit.core.reports.charts import Axis, Span, span
from ehrkit.core.reports.wording import counted

MOST_DAYS = 400
LONGEST_NOTE = 50_000
"""In characters."""
MOST_NOTES, MOST_TEXT, MOST_EVENTS = 1_000, 2_000_000, 20_000
"""The most notes, characters of notes and events that a page lists, from the latest back."""
_PLURALS = {
    "diagnosis": "Diagnoses",
    "procedure": "Procedures",
    "medication": "Medications",
    "measurement": "Measurements",
    "other": "Other events",
}

Entries = list[dict[str, Any]]


class Day(NamedTuple):
    day: date | None
    visits: Entries
    events: dict[str, Entries]
    notes: Entries


@dataclass(frozen=True)
class Timeline:
    record: Record

    @cached_property
    def all_days(self) -> list[date | None]:
        """The latest first, and the undated last."""
        tables = (self.record.visits, self.record.events, self.record.notes)
        days = pl.concat([table["day"] for table in tables]).unique()
        return days.sort(descending=True, nulls_last=True).to_list()

    @cached_property
    def listed_notes(self) -> pl.DataFrame:
        text = pl.col("text")
        latest = self.record.notes.tail(MOST_NOTES).with_columns(
            text.str.head(LONGEST_NOTE), shortened=text.str.len_chars() > LONGEST_NOTE
        )
        return latest.filter(text.str.len_chars().fill_null(0).cum_sum(reverse=True) <= MOST_TEXT)

    @property
    def omissions(self) -> list[str]:
        """Sentences on what the list of days leaves out."""
        counts = {
            "days": (len(self.days), len(self.all_days)),
            "notes": (self.listed_notes.height, self.record.notes.height),
            "events": (MOST_EVENTS, self._daily.height),
        }
        return [
            f"The list has the latest {shown:,} of {total:,} {name}."
            for name, (shown, total) in counts.items()
            if shown < total
        ]

    @cached_property
    def days(self) -> list[Day]:
        notes, daily = self.listed_notes, self._daily.head(MOST_EVENTS).sort("name")
        events = daily.rows_by_key(["day", "kind"], named=True)
        visits, written = (t.rows_by_key("day", named=True) for t in (self.record.visits, notes))
        return [
            Day(
                day,
                visits.get(day, []),
                {name: events[day, k] for k, name in _PLURALS.items() if (day, k) in events},
                written.get(day, []),
            )
            for day in self.all_days[:MOST_DAYS]
        ]

    def overview(self) -> tuple[Axis, dict[str, list[Span]]] | None:
        """An axis of time before the cutoff, and the marks of each kind of entry along it."""
        record, cutoff = self.record, self.record.person["cutoff"][0]
        if cutoff is None:
            return None
        visits = record.visits.select(start="start_time", end=pl.col("end_time").fill_null(cutoff))
        instant = {"start": "time", "end": "time"}
        lanes = {"Visits": visits, "Notes": record.notes.select(**instant)} | {
            name: record.events.filter(kind=kind).select(**instant)
            for kind, name in _PLURALS.items()
        }
        hours = (pl.all() - cutoff).dt.total_seconds() / 3600
        lanes = {name: lane.drop_nulls().select(hours) for name, lane in lanes.items()}
        every = pl.concat(lanes.values()).to_numpy()
        if not every.size:
            return None
        unit, length = ("Hours", 1) if every.min() > -96 else ("Days", 24)
        axis = Axis.around(
            f"{unit} from the cutoff", [every.min() / length, every.max() / length, 0]
        )
        # Marks closer together than a pixel would only swell the page.
        pixel = (axis.high - axis.low) / 1000
        placed = (pl.all() / length / pixel).round() * pixel
        return axis, {
            name: sorted(span(axis, *ends) for ends in lane.select(placed).unique().rows())
            for name, lane in lanes.items()
            if lane.height
        }

    @cached_property
    def person(self) -> dict[str, Any]:
        """With the age in whole years, as it is shown."""
        person = self.record.person.row(0, named=True)
        if (age := person["age"]) is not None:
            person["age"] = "90 or over" if age >= 90 else int(age)
        return person

    @staticmethod
    def result(event: dict[str, Any]) -> str:
        """An event's value or worded result, with its unit unless its name has that already."""
        words, unit = event["result"] or "", event["unit"] or ""
        if event["value"] is None:
            return words
        is_written = words[:1].isdigit()
        number = (event["comparator"] or "") + (words if is_written else f"{event['value']:g}")
        is_said = any(form.format(unit) in event["name"] for form in ("({})", "[{}]"))
        remark = f"({words})" if words and not is_written else ""
        return " ".join(filter(None, [number, "" if is_said else unit, remark]))

    def describe(self, part: Part) -> tuple[str, str]:
        """A name for something that was left out, and a line about it."""
        record = self.record
        if part.kind == "person":
            [name] = part.key
            return name.capitalize(), f"{self.person[name]}, against not recorded"
        if part.kind == "note":
            note = record.notes.filter(part.notes).row(0, named=True)
            opening = textwrap.shorten((note["text"] or "")[:500], 120, placeholder=" …")
            return f"{note['category'] or 'Note'}, {note['day'] or 'undated'}", opening
        events = self._events.filter(part.events)
        if part.kind == "code":
            last = events["day"].max()
            when = f", last on {last!s}" if last else ""
            coded = " ".join(filter(None, part.key if events["description"][0] else part.key[:1]))
            latest = events.sort("time", maintain_order=True).row(-1, named=True)
            result = self.result(latest)
            details = [
                f"latest {result}" if result and events.height > 1 else result,
                coded if coded != "column" else "",  # A spreadsheet's heading is its own code.
                f"recorded {counted(events.height, 'time')}{when}",
            ]
            return latest["name"], "; ".join(filter(None, details))
        first, last = part.key
        visits = record.visits.filter(part.visits)["kind"].fill_null("other").unique().sort()
        counts = {"event": events.height, "note": record.notes.filter(part.notes).height}
        held = [f"{kind} visit" for kind in visits]
        held += [counted(count, noun) for noun, count in counts.items() if count]
        return str(first) if first == last else f"{first} to {last}", ", ".join(held)

    @cached_property
    def _daily(self) -> pl.DataFrame:
        """Each code once a day, with its last value. The latest day is first."""
        daily = self._events.unique(["day", "kind", "system", "code"], keep="last")
        return daily.sort("day", "name", descending=[True, False], nulls_last=True)

    @cached_property
    def _events(self) -> pl.DataFrame:
        events, codes = self.record.events, self.record.codes
        named = events.join(codes, on=["system", "code"], how="left", maintain_order="left")
        return named.with_columns(name=pl.coalesce("description", "code"))
