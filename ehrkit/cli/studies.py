"""The command that reruns a paper's study."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import command_with, plugin_options_of, selection_of, store_of
from ehrkit.cli.output import show, show_result

app = typer.Typer()
_FLAGS = (
    flags.source,
    flags.population,
    flags.labelling,
    flags.store,
    flags.limits,
    flags.device,
    flags.workers,
)


@app.command(cls=command_with(*_FLAGS, naming=("study",)))
def reproduce(
    ctx: typer.Context,
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="hcet, han, physionet2012 or physionet2019. Add --help for its options.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder; by default in studies/ beside the store."),
    ] = None,
    option: flags.ModelOptions = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Make a paper's tables and figures from your data."""
    from ehrkit.core.studies.reproduction import study_display

    result = store_of(ctx).reproduce(
        study,
        out=out,
        options=flags.key_values(option),
        seed=seed,
        show=partial(show, to_stderr=as_json),
        **selection_of(ctx),
        **plugin_options_of(ctx),
    )
    show_result(as_json, result.summary(), study_display(result))
