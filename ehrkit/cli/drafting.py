"""The command that drafts a mapping."""

from pathlib import Path
from typing import Annotated

import typer

from ehrkit.cli import flags
from ehrkit.cli.command import command_with, plugin_options_of, store_of
from ehrkit.cli.output import show_json
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import write_text

app = typer.Typer()


@app.command(cls=command_with(flags.store, flags.limits, naming=("adapter",)))
def draft(
    ctx: typer.Context,
    adapter: Annotated[str, typer.Argument(metavar="ADAPTER", help="Usually `table`.")],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, such as mapping.yaml.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Draft a file that says what a spreadsheet's columns hold.

    \b
      ehrkit draft table ward.xlsx --out ward.yaml
    """
    if out and out.exists():
        raise EhrkitError(f"{out} exists, and is kept. Give another --out.")
    files = flags.expanded(paths)
    text = store_of(ctx).draft(adapter, *files, **plugin_options_of(ctx))
    if out:
        write_text(out.absolute(), text)
    if as_json:
        show_json({"mapping": text, "out": out})
    elif out:
        typer.echo(f"Wrote {out}. Complete it, and give it to `ehrkit ingest` with --mapping.")
    else:
        typer.echo(text, nl=False)
