"""Commands that take a finished run to other patients."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import command_with, selection_of, store_of
from ehrkit.cli.frames import Destination
from ehrkit.cli.output import show_result
from ehrkit.core.base.files import require_replaceable, write_text
from ehrkit.core.reports import displays

app = typer.Typer()
_ONE_PATIENT = (flags.source, flags.store, flags.limits, flags.device)
_PATIENTS = (flags.population, *_ONE_PATIENT)


@app.command(cls=command_with(*_PATIENTS, flags.scoring, flags.workers))
def predict(
    ctx: typer.Context,
    run: flags.RunArgument,
    at: flags.At = None,
    within: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION,...",
            help="For a survival run: the risk within these times. By default, its horizon.",
        ),
    ] = None,
    format: flags.RowFormat = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Give each eligible patient's risk, by a run's model.

    \b
      ehrkit predict latest --out risks.csv
    """
    store, destination = store_of(ctx), Destination.of(format, out, as_json)
    destination.emit(
        [store.load_run(run).predict(store, at=at, within=within, **selection_of(ctx))]
    )


@app.command(cls=command_with(flags.subgroups, *_PATIENTS, flags.labelling, flags.workers))
def evaluate(ctx: typer.Context, run: flags.RunArgument, as_json: flags.Json = False) -> None:
    """Validate a run's model on another source.

    \b
      ehrkit evaluate latest --source south
    """
    store = store_of(ctx)
    validation = store.load_run(run).evaluate(store, **selection_of(ctx))
    show_result(as_json, [validation.summary()], displays.runs_display([validation]))


@app.command(cls=command_with(*_ONE_PATIENT))
def explain(
    ctx: typer.Context,
    run: flags.RunArgument,
    patient: Annotated[str, typer.Argument(metavar="PATIENT", help="The patient's source_id.")],
    at: flags.At = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default explain-PATIENT.html.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Write a page on what moved one patient's risk."""
    store, safe_name = store_of(ctx), re.sub(r"[^\w-]", "_", patient)
    file = require_replaceable(out or Path(f"explain-{safe_name}.html"), "html")
    write_text(file, store.load_run(run).explain(store, patient, at=at, **selection_of(ctx)))
    sentence = f"Wrote {file}. It holds the patient's record."
    show_result(as_json, {"page": file}, displays.Display([sentence]))


@app.command(cls=command_with(*_PATIENTS, flags.scoring))
def embed(
    ctx: typer.Context,
    run: flags.RunArgument,
    at: flags.At = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write.")] = Path(
        "embeddings.parquet"
    ),
    as_json: flags.Json = False,
) -> None:
    """Write a vector for each patient, as Parquet."""
    store, destination = store_of(ctx), Destination.of(None, out, as_json)
    destination.emit([store.load_run(run).embed(store, at=at, **selection_of(ctx))])


@app.command(cls=command_with(flags.store, flags.limits, flags.device))
def share(
    ctx: typer.Context,
    run: flags.RunArgument,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the copy.")],
    as_json: flags.Json = False,
) -> None:
    """Copy a run's model, so that it can go to another site.

    \b
      ehrkit share latest for-review
    """
    from ehrkit.core.experiments.share_display import copy_display

    store = store_of(ctx)
    copy = store.load_run(run).share(store, folder)
    show_result(as_json, copy.summary(), copy_display(copy))
