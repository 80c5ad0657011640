"""Small files that users edit by hand: code lists, rules and queries."""

import csv
import re
from importlib.resources.abc import Traversable
from pathlib import Path


def read_edited(file: Path | Traversable) -> str:
    """A file's text. Failures are `ValueError`s, which an option's validator reports."""
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text: save it as UTF-8") from None


def read_rows(file: Path | Traversable, required: str) -> list[dict[str, str]]:
    """The rows of a CSV file that fill the column `required`. Column names become lower case."""
    lines = [line for line in read_edited(file).splitlines() if line.strip(",; \t")]
    # Lines above the header, such as a title or Excel's sep=;, are passed over.
    heading = re.compile(rf'(?i)(^|[,;\t])[ "]*{re.escape(required)}[ "]*($|[,;\t])')
    lines = lines[next((n for n, line in enumerate(lines[:50]) if heading.search(line)), 0) :]
    delimiter = max(",;\t", key=lines[0].count) if lines else ","
    try:
        header, *rows = [*csv.reader(lines, delimiter=delimiter, strict=True)] or [[]]
    except csv.Error as error:
        raise ValueError(f"{file} has broken quoting: {error}") from None
    names = [name.strip().lower() for name in header]
    if required not in names:
        raise ValueError(f"{file} needs a header line with the column {required}")
    if overlong := next((row for row in rows if any(map(str.strip, row[len(names) :]))), None):
        raise ValueError(
            f"in {file}, the row that starts with {overlong[0][:30]!r} has more values than the "
            f"header: quote any value that holds {delimiter!r}"
        )
    table = [dict(zip(names, map(str.strip, row), strict=False)) for row in rows]
    if not (filled := [row for row in table if row.get(required)]):
        raise ValueError(f"{file} lists nothing in its column {required}")
    return filled
