"""Printing: results to stdout, progress and mistakes to stderr. Users' text stays text."""

from __future__ import annotations

import json
import logging
import re
import sys
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from ehrkit.core.base.progress import stderr_console

if TYPE_CHECKING:
    from ehrkit.core.reports.displays import Display, Grid

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 400


def show(display: Display, to_stderr: bool = False) -> None:
    for part in display.parts:
        typer.echo(_harmless(part) if isinstance(part, str) else _drawn(part), err=to_stderr)


def show_json(result: Any) -> None:
    typer.echo(json.dumps(result, indent=2, default=str))


def show_result(as_json: bool, result: Any, display: Display) -> None:
    if as_json:
        show_json(result)
    else:
        show(display)


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {_harmless(message)}", err=True)
    raise typer.Exit(2)


class _Handler(logging.Handler):
    """Says each thing once, however many models and splits it holds for."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._said:
            return
        self._said.add(record.getMessage())
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        stderr_console().print(prefix + _harmless(record.getMessage()))


def log_to_stderr() -> None:
    logger = logging.getLogger("ehrkit")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]


def _drawn(grid: Grid) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD)
    for position, name in enumerate(grid.columns):
        side: Any = "right" if grid.is_numeric(position) else "left"
        table.add_column(Text(_harmless(name)), justify=side, overflow="fold")
    for cells in grid.cells():
        table.add_row(*(Text(_harmless(cell)) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as drawn:
        console.print(table)
    return "\n".join(line.rstrip() for line in drawn.get().splitlines())


def _harmless(text: str) -> str:
    """An escape sequence in a name or value must not reach the terminal as one."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
