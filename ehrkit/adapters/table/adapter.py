"""A hospital's own extract: one file for each store table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import field_validator

from ehrkit import Adapter, CommaSeparated, EhrkitError, ReadOptions
from ehrkit.adapters.table.columns import LAYOUT, columns_of, map_columns

if TYPE_CHECKING:
    from ehrkit import Staging, Trial
    from ehrkit.ingest import InputFile

_TABULAR = ("csv", "tsv", "parquet", "xlsx", "xls")


class TableOptions(ReadOptions):
    map: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Take a column from another heading, as in events.code=ICD_CD."""
    date_shifted: bool = False
    """Each patient's dates are moved by an offset of their own, so the source has no end date."""

    @field_validator("map", mode="before")
    @classmethod
    def _from_dictionary(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return [f"{column}={heading}" for column, heading in value.items()]
        return value

    @field_validator("map")
    @classmethod
    def _known_columns(cls, renamings: tuple[str, ...]) -> tuple[str, ...]:
        for renaming in renamings:
            table, column, heading = _parts(renaming)
            if table not in LAYOUT or not heading:
                tables = ", ".join(LAYOUT)
                raise ValueError(f"{renaming!r} is not TABLE.COLUMN=HEADING, for one of {tables}")
            if column not in columns_of(table):
                raise ValueError(f"{table} has {', '.join(columns_of(table))}, but no {column}")
        return renamings


class TableAdapter(Adapter):
    """Your own extract, as CSV, TSV or Parquet files with the store's column names."""

    name = "table"
    options: TableOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.ingest import one_per_table

        found = staging.find_files(paths)
        files = one_per_table(found, LAYOUT)
        if "patients" not in files:
            raise EhrkitError(
                f"There is no patients.csv, .tsv or .parquet in {', '.join(map(str, paths))}. "
                f"Name the folder that holds your tables, which are called {', '.join(LAYOUT)}."
            )
        staging.date_shifted = self.options.date_shifted
        for name in LAYOUT:
            if name in files:
                self._add(name, files[name], staging, has_visits="visits" in files)
        if missing := [name for name in ("visits", "events", "notes") if name not in files]:
            staging.remark(f"No file was found for: {', '.join(missing)}.")
        read = files.values()
        if unread := [file.name for file in found if file.format in _TABULAR and file not in read]:
            staging.remark(
                f"Not read: {', '.join(unread[:10])}{', ...' * (len(unread) > 10)}. Tables are "
                f"CSV, TSV or Parquet files called {', '.join(LAYOUT)}."
            )

    def _add(self, name: str, file: InputFile, staging: Staging, has_visits: bool) -> None:
        from ehrkit.ingest import column_name

        def remark(text: str) -> None:
            staging.remark(f"{file.name}: {text}")

        renamed = {
            column: column_name(heading)
            for owner, column, heading in map(_parts, self.options.map)
            if owner == name
        }
        table = staging.read(file, self.options, expected=[*columns_of(name), *renamed.values()])
        columns = map_columns(name, table, renamed, remark)
        if not has_visits and "visit_id" in columns:
            del columns["visit_id"]
            remark("visit_id is ignored, as there are no visits.")
        staging.add(name, table, columns)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return trial.tables


def _parts(renaming: str) -> tuple[str, str, str]:
    target, _, heading = renaming.partition("=")
    table, _, column = target.strip().lower().partition(".")
    return table, column, heading.strip()
