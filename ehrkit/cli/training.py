"""Commands that define cohorts and fit models on them."""

from typing import Annotated

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import command_with, plugin_options_of, selection_of, store_of
from ehrkit.cli.output import show_result
from ehrkit.core.reports import displays

app = typer.Typer()
_TaskName = Annotated[
    str,
    typer.Argument(
        metavar="TASK",
        help="A task file, or a built-in task such as mortality. Add --help to see its options.",
    ),
]
_TASK_FLAGS = (
    flags.source,
    flags.population,
    flags.labelling,
    flags.held_out,
    flags.store,
    flags.limits,
)


@app.command(cls=command_with(*_TASK_FLAGS, naming=("task",)))
def cohort(
    ctx: typer.Context,
    task: _TaskName,
    save: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep it for SQL, as cohorts.NAME.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Show who is in a study, and who is left out.

    \b
      ehrkit cohort study.yaml
      ehrkit cohort mortality --window 1y
    """
    built = store_of(ctx).cohort(task, save=save, **selection_of(ctx), **plugin_options_of(ctx))
    show_result(as_json, built.summary(), displays.cohort_display(built.summary()))


@app.command(
    cls=command_with(
        flags.subgroups, *_TASK_FLAGS, flags.device, flags.workers, naming=("model", "task")
    )
)
def run(
    ctx: typer.Context,
    models: Annotated[
        str,
        typer.Argument(
            metavar="MODEL[,MODEL...]", help="Such as lasso. Add --help to see its options."
        ),
    ],
    task: _TaskName,
    option: flags.ModelOptions = None,
    repeats: Annotated[int, typer.Option(metavar="N", help="Random splits to average over.")] = 1,
    folds: Annotated[
        int | None, typer.Option(metavar="K", help="Cross-validate in K folds.")
    ] = None,
    tune: Annotated[
        int | None,
        typer.Option(metavar="TRIALS", help="Search for the best settings, without test patients."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="A title, by which to name the run later."),
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Train and test models on a task, and write their reports.

    \b
      ehrkit run lasso study.yaml --name Pilot
      ehrkit run lasso,lightgbm mortality --window 1y
    """
    runs = store_of(ctx).run(
        models.split(","),
        task,
        options=flags.key_values(option),
        seed=seed,
        repeats=repeats,
        folds=folds,
        name=name,
        tune=tune,
        **selection_of(ctx),
        **plugin_options_of(ctx),
    )
    # Under torchrun, only the first process has results.
    if runs:
        show_result(as_json, [one.summary() for one in runs], displays.runs_display(runs))


@app.command(cls=command_with())
def gallery(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="The file to print; by default a list.")
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of task files, for editors.")
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Print a task file to start from.

    \b
      ehrkit gallery heart-failure > study.yaml
    """
    from ehrkit.core.taskfiles import samples

    if schema:
        typer.echo(samples.json_schema(), nl=False)
    elif name and as_json:
        show_result(True, {name: samples.sample(name)}, displays.Display([]))
    elif name:
        typer.echo(samples.sample(name), nl=False)
    else:
        questions = samples.questions()
        grid = displays.Grid(["Name", "Question"], [list(row) for row in questions.items()])
        show_result(as_json, questions, displays.Display([grid]))
