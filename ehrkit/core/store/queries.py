"""Running SQL that a user wrote."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError

_USER_MISTAKES = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError)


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
