"""CSV that is safe to open in a spreadsheet, which would run a cell that looks like a formula."""

import csv
from pathlib import Path
from typing import TypeVar

import polars as pl

from ehrkit.core.base.sections import Rows, Table

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def spreadsheet_safe(frame: Frame) -> Frame:
    """Put an apostrophe before each text cell or column name that starts as a formula does.

    Text that is a plain number, such as `-1.5`, stays as it is.
    """
    names = frame.collect_schema().names()
    text = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    defused = frame.with_columns(_defused(text.cast(pl.String)).name.keep())
    return defused.rename(dict(zip(names, _defuse_all(names), strict=True)))


def write_csv(table: Table, path: Path) -> None:
    """Numbers keep their full precision, and an undefined value is an empty cell."""
    rows: Rows = [list(table.columns), *table.rows]
    texts = iter(_defuse_all([cell for row in rows for cell in row if isinstance(cell, str)]))
    # Without the byte-order mark, Excel garbles every character outside ASCII.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [next(texts) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def _defused(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)


def _defuse_all(texts: list[str]) -> list[str]:
    return pl.select(_defused(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series().to_list()
