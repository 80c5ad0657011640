"""Excel, SAS, Stata and SPSS files. Each table is written out as CSV, and read as such."""

from __future__ import annotations

import re
import uuid
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ehrkit import EhrkitError
from ehrkit.ingest import InputFile

if TYPE_CHECKING:
    import polars as pl

_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_READSTAT = {
    "sas7bdat": "read_sas7bdat",
    "xpt": "read_xport",
    "dta": "read_dta",
    "sav": "read_sav",
    "zsav": "read_sav",
}
MOST_WORKBOOK_BYTES = 4 * 10**9
MOST_SHEET_CELLS = 5 * 10**8
_CELLS_AT_ONCE = 5_000_000
_MOST_UNLABELLED = 0.2
_NO_ANSWER = r"(?i)missing|know|refus|declin|^n/?a$|^not (app|ask|ass|don|meas|rec|stat)"


class ConvertedFile(InputFile):
    """It keeps its own name in messages. A sheet is named as if its workbook were a folder."""

    def __init__(
        self, original: InputFile, sheet: str | None, frames: Callable[[], Any], scratch: Path
    ) -> None:
        @cache
        def written() -> Path:
            path = scratch / uuid.uuid4().hex
            with path.open("wb") as stream, _damage_explained(original.name):
                for number, frame in enumerate(frames()):
                    frame.write_csv(stream, include_header=not number and not is_workbook)
            return path

        def open_written() -> IO[bytes]:
            original.is_read = True
            return written().open("rb")

        is_workbook = original.format in _WORKBOOKS
        self.original, self.sheet = original, sheet
        name = f"{original.name}/{sheet}" if sheet else original.name
        super().__init__(name, original.size, open_written)

    @property
    def stem(self) -> str:
        return re.sub(r"\s+", "_", self.sheet.strip().lower()) if self.sheet else self.original.stem

    @property
    def format(self) -> str:
        return "csv"

    @property
    def parts(self) -> tuple[str, ...]:
        return self.original.parts

    _decompress = None


def with_conversions(
    files: Sequence[InputFile], scratch: Path, encoding: str | None, tables: Collection[str]
) -> list[InputFile]:
    """The files, with a CSV file in place of each sheet or data set.

    Beside a CSV or Parquet file of the same name, it is taken for the original, and left unread.
    """
    exported = {file.stem for file in files if file.format in ("csv", "tsv", "txt", "parquet")}
    found: list[InputFile] = []
    for file in files:
        if file.stem in exported or file.format not in (*_WORKBOOKS, *_READSTAT):
            found.append(file)
        elif file.format in _READSTAT:
            found.append(
                ConvertedFile(file, None, partial(_data_set, file, scratch, encoding), scratch)
            )
        else:
            found += [s for s in _sheets(file, scratch, tables) if s.stem not in exported]
    return found


def _sheets(file: InputFile, scratch: Path, tables: Collection[str]) -> list[ConvertedFile]:
    import fastexcel

    try:
        with _damage_explained(file.name):
            path = file.on_disk(scratch)
            _refuse_huge(file.name, path)
            workbook = fastexcel.read_excel(path.read_bytes())
    except EhrkitError as error:
        # It may be nothing that this ingest needs, so it fails only once it is read.
        return [ConvertedFile(file, None, partial(_fail, error), scratch)]
    finally:
        file.is_read = False

    def cells(name: str) -> Iterator[pl.DataFrame]:
        import polars as pl

        sheet = workbook.load_sheet(name, header_row=None, dtypes="string").to_polars()
        # Excel has no type for a bare date.
        cell = pl.all()
        is_dates = ~cell.str.contains(r"^\d{4}-\d\d-\d\d .*[1-9]").any()
        yield sheet.select(
            pl.when(is_dates).then(cell.str.strip_suffix(" 00:00:00")).otherwise(cell)
        )

    # Excel makes new workbooks with empty sheets, and users add one for their remarks.
    names = [name for name in workbook.sheet_names if not re.fullmatch(r"\D+[23]", name)]
    with _damage_explained(file.name):
        numbered = [name for name in workbook.sheet_names if name not in names]
        names += [name for name in numbered if workbook.load_sheet(name, header_row=None).height]
    if len(names) == 1 and (file.stem in tables or names[0].lower() not in tables):
        return [ConvertedFile(file, None, partial(cells, names[0]), scratch)]
    if file.stem in tables and file.stem not in map(str.lower, names):
        doubt = EhrkitError(
            f"{file.name} has the sheets {', '.join(names)}. Call the one to read {file.stem}, or "
            f"if they are parts of it, {file.stem}_1 and {file.stem}_2."
        )
        if not all(name.lower().startswith(file.stem) for name in names):
            return [ConvertedFile(file, None, partial(_fail, doubt), scratch)]
    return [ConvertedFile(file, name, partial(cells, name), scratch) for name in sorted(names)]


def _fail(error: EhrkitError) -> None:
    raise error


def _refuse_huge(name: str, path: Path) -> None:
    """A sheet is held in memory, with every cell between its corners."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        is_huge = sum(member.file_size for member in archive.infolist()) > MOST_WORKBOOK_BYTES
        for member in archive.namelist():
            with archive.open(member) as content:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', content.read(4096))
            if corner:
                width = sum((code - 64) * 26**n for n, code in enumerate(reversed(corner[1])))
                is_huge |= width * int(corner[2]) > MOST_SHEET_CELLS
    if is_huge:
        raise EhrkitError(
            f"{name} is past the limit of {MOST_SHEET_CELLS:,} cells a sheet, or "
            f"{MOST_WORKBOOK_BYTES // 10**9} GB unpacked. Delete stray cells, or save it as CSV."
        )


def _data_set(file: InputFile, scratch: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    import polars as pl
    import pyreadstat

    read = partial(
        getattr(pyreadstat, _READSTAT[file.format]),
        file.on_disk(scratch),
        encoding=encoding,
        output_format="polars",
    )
    _, about = read(metadataonly=True)
    step, first = max(_CELLS_AT_ONCE // about.number_columns, 1), 0
    labels: dict[str, dict[float, str]] = {}
    while True:
        frame, _ = read(row_offset=first, row_limit=step)
        for name, given in () if first else about.variable_value_labels.items():
            labels[name] = _names_of_groups(frame[name], given)
        yield frame.select(
            _as_shown(pl.col(name), kind, labels.get(name, {}))
            for name, kind in frame.schema.items()
        )
        first += step
        if frame.height < step or first == about.number_rows:
            return


def _names_of_groups(column: pl.Series, labels: dict[Any, str]) -> dict[float, str]:
    """A scale may have labels for its ends only, as 0 for no pain. Its numbers stay numbers."""
    named = {float(code): label for code, label in labels.items() if not isinstance(code, str)}
    if not column.dtype.is_numeric():
        return {}
    values = column.drop_nulls().cast(float)
    unnamed = values.filter(~values.is_in(list(named)))
    if len(unnamed) <= _MOST_UNLABELLED * len(values):
        return named
    # Codes for a missing value lie well off the scale, as -9 or 99 do.
    lowest, highest = unnamed.sort()[[0, -1]]
    reach = max((highest - lowest) / 4, 1)
    return {
        code: label
        for code, label in named.items()
        if not lowest - reach <= code <= highest + reach or re.search(_NO_ANSWER, label)
    }


def _as_shown(column: pl.Expr, kind: pl.DataType, named: dict[float, str]) -> pl.Expr:
    """A numeric code stands for its label, as 1 for male. A code that is text stands for itself."""
    import polars as pl

    if not kind.is_numeric():
        return column.cast(pl.String).replace("", None)
    text = column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.Float64).replace_strict(named, default=text) if named else text


@contextmanager
def _damage_explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_readers = type(error).__module__.startswith(("pyreadstat", "fastexcel", "_fastexcel"))
        if not is_readers and not isinstance(error, zipfile.BadZipFile | UnicodeError):
            raise
        raise EhrkitError(
            f"{name} is damaged, has a password, or is not what its name says. Save it again, or "
            "as CSV. If a SAS, Stata or SPSS file has an unusual encoding, give --encoding."
        ) from None
