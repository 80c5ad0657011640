"""The `codes` command."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import selection_of, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.reports.displays import Display, Grid

_MOST_ROWS = 25
_OF_VALUES = ("values", "median", "lowest", "highest")


def codes(
    ctx: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="WORD_OR_SET", help="Such as metformin, I50,428, a code file or a task file."
        ),
    ],
    everything: Annotated[bool, typer.Option("--all", help="List every code.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Show what a word, a code set or each set of a task file matches in the store."""
    found = store_of(ctx).codes(words, **selection_of(ctx))
    show_result(as_json, found, _display(found, None if everything else _MOST_ROWS))


def _display(found: Mapping[str, Any], most: int | None) -> Display:
    if "sets" not in found:
        groups = [[*one.values()] for one in found["groups"]]
        return Display(
            [*_parts(found, most), *[Grid(["Built-in group", "Name"], groups)] * bool(groups)]
        )
    parts: list[str | Grid] = []
    for name, one in found["sets"].items():
        parts += [f"The set {name}", *_parts(one, most)]
    return Display(parts or ["This task file has no sets."])


def _parts(found: Mapping[str, Any], most: int | None) -> Iterator[str | Grid]:
    def table(rows: Sequence[Mapping[str, Any]], **columns: str) -> Iterator[str | Grid]:
        cells = [
            [f"{row['system']}:{row['code']}", *(_cell(row, key) for key in columns)]
            for row in rows[:most]
        ]
        if cells:
            yield Grid(["Code", *columns.values()], cells)
        if len(rows) > len(cells):
            yield f"--all lists {len(rows) - len(cells):,} more."

    named = {"description": "Description", "patients": "Patients"}
    for source, patients in found["patients_by_source"].items():
        matches, values, chosen, near = (
            [row for row in found[key] if row["source"] == source]
            for key in ("matches", "values", "chosen", "near_misses")
        )
        if matches:
            who = "have its codes" if chosen else "match"
            yield f"Patients of source {source} who {who}: {patients:,}."
        elif not patients:
            yield f"Nothing in source {source} matches."
        yield from table(matches, **named, events="Events")
        yield from table(values, unit="Unit", **{key: key.title() for key in _OF_VALUES})
        yield from map(_tested, chosen if patients else ())
        yield from ["Near misses:"] * bool(near)
        yield from table(near, **named, further_patients="Would add", reason="Why")
    yield from found["hints"]


def _cell(row: Mapping[str, Any], key: str) -> Any:
    if row[key] is None:
        return "not stated" if key == "unit" else ""
    return f"{row[key]:g}" if isinstance(row[key], float) else row[key]


def _tested(row: Mapping[str, Any]) -> str:
    counts = (
        f"Events of source {row['source']} {row['test']}: {row['events']:,}, "
        f"in {row['patients']:,} patients."
    )
    if not row.get("values"):
        return counts
    unit = f" {row['unit']}".rstrip()
    return (
        f"The {row['values']:,} values that are tested have a median of {row['median']:g}{unit}, "
        f"and range from {row['lowest']:g} to {row['highest']:g}. {counts}"
    )
