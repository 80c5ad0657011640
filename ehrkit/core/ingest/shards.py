"""Which files hold which table. A large table often comes in several."""

import re
from collections.abc import Collection, Iterable

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.ingest.inputs import InputFile

TABULAR = ("csv", "tsv", "txt", "parquet")
_NUMBERING = r"(?:(?:[\W_\d]|part|chunk|shard|batch|file|page|of|q)*\d)?"
_COPY = r"[\W_]*(?:\(\d+\)|(?:copy|old|new|backup|bak|orig|original|final|v\d+)[\W_\d]*)"


def files_by_table(
    files: Iterable[InputFile], tables: Collection[str], prefix: str = ""
) -> dict[str, list[InputFile]]:
    """The delimited or Parquet files of each of `tables` that has any.

    Those of `events` are `events.csv`, `events_2.csv`, `events-2020-01.csv`, `events/part-0.csv`
    and the like. `prefix` is a regular expression for what may stand before the table's name.
    Two files that may be copies of each other are refused.
    """
    found: dict[str, list[InputFile]] = {}
    for file in files:
        if file.format in TABULAR and (table := _table_of(file, tables, prefix)):
            # Files come in order of name, so a copy in another compression follows its original.
            for other in found.setdefault(table, [])[-1:]:
                _refuse_copies(table, other, file)
            found[table].append(file)
    return found


def _table_of(file: InputFile, tables: Collection[str], prefix: str) -> str | None:
    names = [file.stem]
    # Spark and BigQuery write a folder for each table, and name the shards as they like.
    if re.match(r"part|data|\d", file.stem):
        names += [folder.removesuffix(".parquet") for folder in _home(file)[-1:]]
    pattern = rf"(?:{prefix})?({'|'.join(map(re.escape, tables))})(?:{_COPY}|{_NUMBERING})"
    return next((named[1] for name in names if (named := re.fullmatch(pattern, name))), None)


def _home(file: InputFile) -> tuple[str, ...]:
    """Its folder, without partitions such as `year=2020`."""
    return tuple(part for part in file.parts if "=" not in part)


def _refuse_copies(table: str, first: InputFile, second: InputFile) -> None:
    if (
        (_home(first), first.format) != (_home(second), second.format)
        or (first.parts, first.stem) == (second.parts, second.stem)
        or any(re.search(f"{table}{_COPY}$", file.stem) for file in (first, second))
    ):
        raise EhrkitError(
            f"Both {first.name} and {second.name} hold the table {table}. Name the folder or the "
            f"files that you mean. If they are parts of it, put them in one folder as {table}_1 "
            f"and {table}_2."
        )
