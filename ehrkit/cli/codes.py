"""The `codes` command."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import selection_of, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.reports.displays import Display, Grid

_MOST_ROWS = 25


def codes(
    ctx: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="WORD_OR_SET", help="Such as metformin, I50,428 or a code file."),
    ],
    everything: Annotated[bool, typer.Option("--all", help="List every code.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Show what a word or a code set matches in the store."""
    found = store_of(ctx).codes(words, **selection_of(ctx))
    show_result(as_json, found, _display(found, None if everything else _MOST_ROWS))


def _display(found: Mapping[str, Any], most: int | None) -> Display:
    parts: list[str | Grid] = []

    def table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> None:
        cells = [
            [f"{row['system']}:{row['code']}", row["description"] or "", *map(row.get, columns)]
            for row in rows[:most]
        ]
        parts.append(Grid(["Code", "Description", *columns.values()], cells))
        if len(rows) > len(cells):
            parts.append(f"--all lists {len(rows) - len(cells):,} more.")

    for source, patients in found["patients_by_source"].items():
        matches, near = (
            [row for row in found[key] if row["source"] == source]
            for key in ("matches", "near_misses")
        )
        if matches:
            parts.append(f"Patients of source {source} who match: {patients:,}.")
            table(matches, {"patients": "Patients", "events": "Events"})
        else:
            parts.append(f"Nothing in source {source} matches.")
        if near:
            parts.append("Near misses:")
            table(near, {"patients": "Patients", "further_patients": "Would add", "reason": "Why"})
    if found["groups"]:
        parts.append(Grid(["Built-in group", "Name"], [[*one.values()] for one in found["groups"]]))
    return Display(parts)
