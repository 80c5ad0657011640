"""Commands that put data into the store, look at it, and take it out."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import ehrkit
from ehrkit.cli import flags
from ehrkit.cli.codes import codes
from ehrkit.cli.command import command_with, plugin_options_of, selection_of, store_of
from ehrkit.cli.frames import Destination
from ehrkit.cli.output import show_result
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.reports import displays

app = typer.Typer()
_AdapterName = Annotated[
    str,
    typer.Argument(
        metavar="ADAPTER", help="The format, such as table or fhir. See `ehrkit plugins list`."
    ),
]


@app.command(cls=command_with())
def synth(
    adapter: _AdapterName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    patients: Annotated[int, typer.Option(metavar="N", help="How many patients.")] = 1500,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Write files of invented patients, to practise on.

    \b
      ehrkit synth table practice
    """
    figures = ehrkit.synth(adapter, folder, patients, seed)
    heading = f"Wrote synthetic {adapter} files to {folder}. No real patient is in them."
    show_result(as_json, figures, displays.figures_display(heading, figures))


@app.command(cls=command_with(flags.store, flags.limits, naming=("adapter",)))
def ingest(
    ctx: typer.Context,
    adapter: _AdapterName,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Files, folders or archives; by default `.`."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="The source's name; by default ADAPTER.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a source of that name.")
    ] = False,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Replace it even with files that hold much less.")
    ] = False,
    append: Annotated[
        bool, typer.Option("--append", help="Add the files' records to a source of that name.")
    ] = False,
    max_rejects: Annotated[
        str, typer.Option(metavar="SHARE", help="The share of a table that may be unreadable.")
    ] = "1%",
    data_until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="When the records end; by default the latest visit."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Convert UTC times to this zone, such as Europe/Paris."),
    ] = None,
    periods: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="`enrolment` if follow-up ends with a patient's period, else `records`.",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Load health records into the store.

    \b
      ehrkit ingest table ward.xlsx --mapping ward.yaml
      ehrkit ingest omop cdm --source north
    """
    summary = store_of(ctx).ingest(
        adapter,
        *flags.expanded(paths or []),
        source=source,
        replace=replace,
        allow_loss=allow_loss,
        append=append,
        max_rejects=_share(max_rejects),
        data_until=data_until,
        timezone=timezone,
        periods=periods,
        **plugin_options_of(ctx),
    )
    show_result(as_json, asdict(summary), displays.ingest_display(asdict(summary)))


@app.command(cls=command_with(flags.store, flags.limits))
def info(ctx: typer.Context, as_json: flags.Json = False) -> None:
    """Show what the store holds, and its data-quality findings."""
    overview = store_of(ctx).info()
    show_result(as_json, overview, displays.store_display(overview))


app.command(cls=command_with(flags.source, flags.store, flags.limits))(codes)


@app.command(cls=command_with(flags.store, flags.limits))
def sql(
    ctx: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    format: flags.RowFormat = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
) -> None:
    """Query the store and its runs, read-only."""
    destination = Destination.of(format, out, as_json)
    with store_of(ctx).sql_batches(query) as batches:
        destination.emit(batches)


@app.command(cls=command_with(flags.source, flags.store, flags.limits))
def export(
    ctx: typer.Context,
    adapter: _AdapterName,
    places: Annotated[
        list[str], typer.Argument(metavar="[RUN] DIR", help="A run to include, and a new folder.")
    ],
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="A saved cohort whose labels to include.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Write a source as meds, or a run's predictions as fhir."""
    if len(places) > 2:
        raise EhrkitError("Give a folder to write, or a run and then a folder.")
    run = places[0] if len(places) == 2 else None
    counts = store_of(ctx).export(adapter, places[-1], run=run, cohort=cohort, **selection_of(ctx))
    show_result(as_json, counts, displays.figures_display(f"Wrote {places[-1]}.", counts))


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise EhrkitError(f"--max-rejects {text!r} is not a share. Write it like 5% or 0.05.")
    return share
