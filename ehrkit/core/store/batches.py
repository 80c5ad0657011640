"""The result of a user's query, a batch at a time, in types that polars can hold."""

import re
from collections.abc import Iterator

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import identifier
from ehrkit.core.store.queries import blaming, one_query

_ROWS_AT_ONCE = 2**15
_FOREIGN_TYPES = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|UHUGEINT)\b")


def result_batches(db: DuckDBPyConnection, query: str) -> Iterator[pl.DataFrame]:
    """An empty result is one empty batch. An interval becomes a duration."""
    with blaming("The query"):
        # Selecting from the result gives each of two equal column names a suffix.
        result = db.sql(one_query(db, query, "The query")).select("*")
        types = dict(zip(result.columns, map(str, result.types), strict=True))
        columns = [f"{_held(name, kind)} AS {identifier(name)}" for name, kind in types.items()]
        durations = {name: pl.Duration("us") for name, kind in types.items() if kind == "INTERVAL"}
        reader = result.select(", ".join(columns)).to_arrow_reader(_ROWS_AT_ONCE)
        batch = None
        try:
            for batch in reader:
                yield pl.DataFrame(batch).cast(pl.Schema(durations))
        except OSError as error:
            # Arrow hides the class of an error that DuckDB meets after the first rows.
            raise duckdb.ConversionException(str(error)) from None
        if batch is None:
            yield pl.DataFrame(reader.schema.empty_table()).cast(pl.Schema(durations))


def _held(name: str, kind: str) -> str:
    if kind == "INTERVAL":
        return f"(epoch({identifier(name)}) * 1e6)::BIGINT"
    return f"{identifier(name)}::VARCHAR" if _FOREIGN_TYPES.search(kind) else identifier(name)
