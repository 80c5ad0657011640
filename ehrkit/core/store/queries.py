"""Running SQL that a user wrote, or that a user waits for."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import duckdb
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import progress, stderr_console

_USER_MISTAKES = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)
_QUIET_SECONDS, _SECONDS_BETWEEN_LOOKS = 1.0, 0.2


@contextmanager
def query_progress(db: DuckDBPyConnection, description: str) -> Iterator[None]:
    """If the block takes long, show for how long, and how far its present query has come."""
    if not (stderr_console().is_terminal or stderr_console().is_jupyter):
        yield
        return
    # In Jupyter without ipywidgets, DuckDB refuses to keep count. The time is still shown.
    with suppress(duckdb.Error):
        db.execute(
            "SET enable_progress_bar_print = false; SET enable_progress_bar = true; "
            "SET progress_bar_time = 0"
        )
    started, done = time.monotonic(), Event()

    def watch() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        with progress(description) as advance:
            while not done.wait(_SECONDS_BETWEEN_LOOKS):
                percent = db.query_progress()
                share = f", {percent:.0f}% of this query" if percent > 0 else ""
                advance(0, f"{time.monotonic() - started:.0f} s{share}")

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Report a faulty query as the user's mistake; `what` says which query it was."""
    try:
        yield
    except (*_USER_MISTAKES, duckdb.IOException) as error:
        # A failed cast quotes its value, which may be a whole note.
        is_value = isinstance(error, duckdb.ConversionException) and "'" in str(error)
        cause = _without_value(str(error)) if is_value else str(error)
        raise EhrkitError(f"{what} failed. {cause}") from None


def _without_value(message: str) -> str:
    before, _, rest = message.partition("\n\nLINE")[0].partition("'")
    return f"{before}'…'{rest.rpartition(chr(39))[2]}"


def one_query(db: DuckDBPyConnection, text: str, what: str) -> str:
    """`text`, checked to be a single query, in a form that can stand inside brackets."""
    with blaming(what):
        statements = db.extract_statements(text)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise EhrkitError(f"{what} must be one SELECT statement: the store is read-only here.")
    encoded = text.encode()
    ends = [start for start, _ in duckdb.tokenize(text) if encoded[start : start + 1] == b";"]
    # The newline ends a trailing comment.
    return encoded[: min(ends, default=None)].decode() + "\n"
