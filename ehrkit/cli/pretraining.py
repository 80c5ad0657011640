"""The command that learns from timelines without labels."""

from typing import Annotated

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import command_with, plugin_options_of, selection_of, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.reports.pretraining import pretraining_display

app = typer.Typer()
_FLAGS = (flags.source, flags.population, flags.labelling, flags.held_out, flags.store)


class _Pretrain(command_with(*_FLAGS, flags.limits, flags.device, naming=("task",))):  # type: ignore[misc]
    def _plugin_names(self, words: list[str]) -> list[str]:
        """The task is the value of `--for`, and brings its own flags."""
        joined = [word.removeprefix("--for=") for word in words if word.startswith("--for=")]
        return joined + [words[at + 1] for at, word in enumerate(words[:-1]) if word == "--for"]


@app.command(cls=_Pretrain)
def pretrain(
    ctx: typer.Context,
    task: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="TASK",
            help="Leave out the validation and test patients of this task. Give its options, "
            "--population and --seed as you will to `ehrkit run`.",
        ),
    ] = None,
    option: flags.ModelOptions = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the run.")
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Pre-train the transformer, on records without outcomes.

    \b
      ehrkit pretrain --for mortality
      ehrkit run transformer mortality -o encoder=latest
    """
    run = store_of(ctx).pretrain(
        task,
        options=flags.key_values(option),
        seed=seed,
        name=name,
        **selection_of(ctx),
        **plugin_options_of(ctx),
    )
    # Under torchrun, only the first process has a result.
    if run:
        show_result(as_json, run.summary(), pretraining_display(run))
