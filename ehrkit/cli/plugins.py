"""Commands for finding and writing plugins."""

from collections import Counter
from dataclasses import asdict
from itertools import groupby
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import flags
from ehrkit.cli.command import Program, command_with
from ehrkit.cli.output import show_result
from ehrkit.core.reports.displays import Display, Grid


class _Group(Program):
    default_command = "list"


app = typer.Typer(cls=_Group, help="List, write and check adapters, tasks, models and studies.")


@app.command("list", cls=command_with())
def list_plugins(as_json: flags.Json = False) -> None:
    """List every plugin, and any that is broken."""
    listing = ehrkit.list_plugins()
    grids = [
        Grid([kind.title(), "", "From"], [list(plugin.values()) for plugin in plugins])
        for kind, plugins in listing.items()
        if kind != "problems"
    ]
    show_result(as_json, listing, Display([*grids, *listing["problems"]]))


@app.command(cls=command_with())
def new(
    kind: Annotated[str, typer.Argument(metavar="model|task|adapter", help="What to write.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the plugin and its folder.")],
    as_json: flags.Json = False,
) -> None:
    """Write an installable package with a working plugin and its test."""
    from ehrkit.authoring.scaffold import new_plugin, next_steps

    folder, steps = new_plugin(kind, name), next_steps(kind, name)
    lines = [f"Wrote the {kind} {name} to {folder}. Next:", *(f"  {step}" for step in steps)]
    result = {"kind": kind, "name": name, "folder": folder, "next": steps}
    show_result(as_json, result, Display(lines))


@app.command(cls=command_with(flags.limits, flags.device))
def check(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A plugin; by default all of them.")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option("--option", "-o", metavar="KEY=VALUE", help="An option of the plugin."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Test plugins against their contracts, on invented patients. A failure exits with 1."""
    results = ehrkit.run_checks(name, flags.key_values(option))
    passed = all(result.outcome != "failed" for result in results)
    summary = {"passed": passed, "checks": [asdict(result) for result in results]}
    show_result(as_json, summary, _checks_display(results, in_full=name is not None))
    raise typer.Exit(0 if passed else 1)


def _checks_display(results: "list[ehrkit.CheckResult]", in_full: bool) -> Display:
    """A line for each check of one plugin or for each of many plugins, and then the reasons."""
    if in_full:
        columns = ["Check", "Outcome"]
        rows = [[result.kind, result.plugin, result.check, result.outcome] for result in results]
    else:
        columns, rows = ["Outcome"], []
        for plugin, own in groupby(results, lambda result: (result.kind, result.plugin)):
            rows.append([*plugin, _tally(list(own))])
    reasons = [str(result) for result in results if result.reason]
    return Display([Grid(["Kind", "Plugin", *columns], rows), *reasons, f"{_tally(results)}."])


def _tally(results: "list[ehrkit.CheckResult]") -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
