"""The command that shows the whole path on synthetic patients."""

from pathlib import Path
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import flags
from ehrkit.cli.command import command_with
from ehrkit.cli.output import show_result
from ehrkit.core.reports import displays

app = typer.Typer()


@app.command(cls=command_with())
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where the files, store and run go.")
    ] = Path("ehrkit-demo"),
    patients: Annotated[int, typer.Option(metavar="N", help="How many patients.")] = 1500,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Synthesise MIMIC files, ingest them, train HCET and report."""
    run = ehrkit.demo(folder, patients, seed)
    next_step = f"To go on with this store: cd {folder}, then `ehrkit info` or `ehrkit run --help`."
    display = displays.Display([*displays.runs_display([run]).parts, next_step])
    show_result(as_json, [run.summary()], display)
