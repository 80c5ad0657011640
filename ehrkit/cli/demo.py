"""The command that shows the whole path on synthetic patients."""

from pathlib import Path
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import flags
from ehrkit.cli.command import command_with, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.base.shell import shell_command
from ehrkit.core.reports import displays

app = typer.Typer()


@app.command(cls=command_with(flags.limits, flags.device))
def demo(
    ctx: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where the files, store and run go.")
    ] = Path("ehrkit-demo"),
    patients: Annotated[int, typer.Option(metavar="N", help="How many patients.")] = 1500,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Invent patients, train a model and write a report."""
    store = store_of(ctx, folder / "ehrkit.duckdb")
    run = ehrkit.demo(folder, patients, seed, store)
    if store.path == (folder / "ehrkit.duckdb").absolute():
        first = shell_command(["cd", folder.as_posix()])
    else:
        first = f"give {shell_command(['--db', str(store.path)])}"
    next_step = f"To go on with this store: {first}, then `ehrkit info` or `ehrkit run --help`."
    display = displays.Display([*displays.runs_display([run]).parts, next_step])
    show_result(as_json, [run.summary()], display)
