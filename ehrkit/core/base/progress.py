"""Progress bars on stderr, drawn only where someone is watching."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


class Advance(Protocol):
    def __call__(self, amount: float = 1, status: str = "") -> None:
        """Record finished work, with an optional remark such as the current loss."""


@cache
def stderr_console() -> "Console":
    """The console that bars and log lines share, so that neither overwrites the other."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@cache
def _display() -> "Progress":
    from rich import progress as bars

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        console=stderr_console(),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Advance]:
    """Show a bar with a time estimate for as long as the block runs. Bars may nest."""
    if not (stderr_console().is_terminal or stderr_console().is_jupyter):
        yield lambda amount=1, status="": None
        return
    display = _display()
    bar = display.add_task(description, total=total, status="")
    display.start()
    try:
        yield lambda amount=1, status="": display.update(bar, advance=amount, status=status)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()
