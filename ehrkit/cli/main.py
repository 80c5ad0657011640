"""The `ehrkit` command."""

import gc
import signal
import sys
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import (
    applying,
    data,
    demo,
    drafting,
    plugins,
    pretraining,
    results,
    studies,
    training,
)
from ehrkit.cli.command import HELP_FLAGS, Program
from ehrkit.cli.output import log_to_stderr

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    # Plain help starts quickly, and no bracket in a plugin's text is taken for markup.
    rich_markup_mode=None,
    # A traceback with local variables would print patient data.
    pretty_exceptions_enable=False,
    context_settings={"max_content_width": 100, "help_option_names": HELP_FLAGS},
)
for commands in (demo, drafting, data, training, pretraining, results, applying, studies):
    app.add_typer(commands.app)
app.add_typer(plugins.app, name="plugins")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"ehrkit {ehrkit.__version__}")
        raise typer.Exit


@app.callback()
def start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """From raw health records to a prediction model you can trust.

    \b
      ehrkit demo                      see it work, on invented patients
      ehrkit ingest ADAPTER PATH       load your records
      ehrkit cohort study.yaml         see who is in your study
      ehrkit run lasso study.yaml      train, test and write a report
    """
    log_to_stderr()


def main() -> None:
    # Results are often piped into files, whose bytes must not depend on the system or its locale.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")  # type: ignore[union-attr]
    try:
        # Otherwise, on Windows, Typer would take a `*`, `~` or `%temp%` in SQL or a code for files.
        app(prog_name="ehrkit", windows_expand_args=False)
    finally:
        # The work is over, and Ctrl-C during Python's shutdown would only print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()  # Or that shutdown spends up to a second in search of garbage.
