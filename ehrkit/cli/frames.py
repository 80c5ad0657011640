"""Printing or saving batches of rows, in the format that the user chose."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

from ehrkit.cli.output import show, show_result
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import built_aside, require_replaceable
from ehrkit.core.reports.displays import Display, Grid
from ehrkit.core.reports.wording import counted

if TYPE_CHECKING:
    import polars as pl

_ROWS_SHOWN = 200


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    parquet = "parquet"


@dataclass(frozen=True)
class Destination:
    """Where rows go. It is checked before any slow work."""

    format: Format
    out: Path | None
    as_json: bool
    """With `out`, whether to tell of the file as JSON."""

    @classmethod
    def of(cls, given: Format | None, out: Path | None, as_json: bool) -> Self:
        """The format named, else the one of the file's suffix."""
        if out is None:
            if given is Format.parquet:
                raise EhrkitError("Parquet cannot be printed. Name a file with --out.")
            if as_json and given not in (None, Format.json):
                raise EhrkitError(f"Give either --json or --format {given}.")
            return cls(given or (Format.json if as_json else Format.table), None, as_json)
        name = given or out.suffix.lower().lstrip(".")
        if name not in (Format.csv, Format.json, Format.parquet):
            raise EhrkitError(f"--out {out} must end in .csv, .json or .parquet.")
        return cls(Format(name), require_replaceable(out, name), as_json)

    def emit(self, batches: Iterable[pl.DataFrame]) -> None:
        """Takes at least one batch, and holds one at a time."""
        import polars as pl

        try:
            if self.out:
                self._save(iter(batches), self.out)
            elif self.format is Format.table:
                _show(iter(batches))
            else:
                _write_text(batches, self.format, sys.stdout)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise EhrkitError(
                f"A value, such as an infinite time, has no form in {self.format} format. "
                "Cast its column to VARCHAR, or write Parquet."
            ) from None

    def _save(self, batches: Iterator[pl.DataFrame], out: Path) -> None:
        with built_aside(out) as draft:
            if self.format is Format.parquet:
                rows = _write_parquet(batches, draft)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    rows = _write_text(batches, self.format, file)
        sentence = f"Wrote {counted(rows, 'row')} to {out}."
        show_result(self.as_json, {"out": out, "rows": rows}, Display([sentence]))


def _write_parquet(batches: Iterator[pl.DataFrame], file: Path) -> int:
    from pyarrow.parquet import ParquetWriter

    first, rows = next(batches), 0
    with ParquetWriter(file, first.to_arrow().schema, compression="zstd") as writer:
        for batch in chain([first], batches):
            writer.write_table(batch.to_arrow())
            rows += batch.height
    return rows


def _write_text(batches: Iterable[pl.DataFrame], format: Format, file: TextIO) -> int:
    from ehrkit.core.reports.spreadsheets import spreadsheet_safe

    rows = 0
    for number, batch in enumerate(batches):
        plain = _plain(batch, keep_nested=format is Format.json)
        if format is Format.json:
            file.write(("," if number else "[") + plain.write_json()[1:-1])
        else:
            file.write(spreadsheet_safe(plain).write_csv(include_header=not number))
        rows += batch.height
    if format is Format.json:
        file.write("]\n")
    return rows


def _plain(rows: pl.DataFrame, keep_nested: bool) -> pl.DataFrame:
    """Give the types that CSV and JSON lack their nearest form."""
    import polars as pl

    def plain(column: pl.Series) -> pl.Series:
        kind = column.dtype
        if isinstance(kind, pl.Decimal):
            # A sum of integers arrives as a decimal without a fraction.
            return column.cast(pl.Float64 if kind.scale else pl.Int128)
        if kind == pl.Duration:
            return column.dt.to_string("iso")
        if kind == pl.Binary:
            return column.bin.encode("hex")
        if isinstance(kind, pl.Map) and kind.key != pl.String:
            return plain(column.map.entries())
        if kind.is_nested() and not keep_nested:
            objects = column.to_frame("value").to_struct(column.name).struct.json_encode()
            return objects.str.slice(len('{"value":')).str.head(-1).replace("null", None)
        return column

    return pl.DataFrame([plain(column) for column in rows])


def _show(batches: Iterator[pl.DataFrame]) -> None:
    rows = next(batches)
    while rows.height <= _ROWS_SHOWN and (more := next(batches, None)) is not None:
        rows = rows.vstack(more)
    shown = _plain(rows.head(_ROWS_SHOWN), keep_nested=False).rows()
    cells = [["" if value is None else str(value) for value in row] for row in shown]
    count = f"{counted(rows.height, 'row')}."
    if rows.height > _ROWS_SHOWN:
        count = f"These are the first {_ROWS_SHOWN} rows. --format csv or --out gives all."
    show(Display([Grid(rows.columns, cells), count]))
