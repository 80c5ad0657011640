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
_Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs' names, ids or folders.")]


@app.command(cls=command_with(flags.store))
def runs(ctx: typer.Context, as_json: flags.Json = False) -> None:
    """List the runs beside the store."""
    found = store_of(ctx).runs()
    show_result(as_json, [run.summary() for run in found], displays.listing_display(found))


@app.command(cls=command_with(flags.store))
def compare(
    ctx: typer.Context,
    names: _Runs,
    metrics: Annotated[
        str, typer.Option(metavar="NAME,...", help="Any of the runs' metrics, such as f1.")
    ] = "",
    as_json: flags.Json = False,
) -> None:
    """Test whether one run is better than another.

    \b
      ehrkit compare Lasso Trees
    """
    chosen = [store_of(ctx).load_run(name) for name in names]
    differences = ehrkit.compare(*chosen, metrics=metrics.replace(",", " ").split())
    display = displays.differences_display(differences, chosen)
    show_result(as_json, differences, display)


@app.command(cls=command_with(flags.store))
def report(
    ctx: typer.Context,
    names: _Runs,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default the run's report.html, or comparison.html."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Withhold nothing, on a page that is not for sharing.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Write a run's report, or put several runs side by side."""
    chosen = [store_of(ctx).load_run(name) for name in names]
    default = chosen[0].folder / "report.html" if len(chosen) == 1 else Path("comparison.html")
    default = default.with_stem(f"{default.stem}-exact") if exact else default
    page = ehrkit.report(*chosen, out=out or default, exact=exact)
    show_result(as_json, {"report": page}, displays.Display([f"Report: {page}"]))
