"""Commands that look at finished runs."""

from pathlib import Path
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import flags
from ehrkit.cli.command import command_with, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.reports import displays

app = typer.Typer()
_Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs' folders or ids.")]


@app.command(cls=command_with(flags.store))
def runs(ctx: typer.Context, as_json: flags.Json = False) -> None:
    """List the runs beside the store."""
    found = store_of(ctx).runs()
    show_result(as_json, [run.summary() for run in found], displays.listing_display(found))


@app.command(cls=command_with(flags.store))
def compare(ctx: typer.Context, names: _Runs, as_json: flags.Json = False) -> None:
    """Test the differences between runs on the same patients."""
    chosen = [store_of(ctx).load_run(name) for name in names]
    differences = ehrkit.compare(*chosen)
    display = displays.differences_display(differences, chosen[0].record.protocol)
    show_result(as_json, differences, display)


@app.command(cls=command_with(flags.store))
def report(
    ctx: typer.Context,
    names: _Runs,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default the run's report.html, or comparison.html."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Write a run's report, or put several runs side by side."""
    chosen = [store_of(ctx).load_run(name) for name in names]
    default = chosen[0].folder / "report.html" if len(chosen) == 1 else Path("comparison.html")
    page = ehrkit.report(*chosen, out=out or default)
    show_result(as_json, {"report": page}, displays.Display([f"Report: {page}"]))
