"""A hospital's own extract: files that are named after the store's tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import field_validator

from ehrkit import Adapter, CommaSeparated, ReadOptions
from ehrkit.adapters.table.columns import LAYOUT, columns_of

if TYPE_CHECKING:
    from ehrkit import Staging, Trial


class TableOptions(ReadOptions):
    map: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Take a column from another heading, as in events.code=ICD_CD."""
    system: str | None = None
    """The code system of the events that name none, such as ICD9CM or SNOMED."""
    attributes: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Further columns of patients to keep as they are, although they may identify someone."""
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
        from ehrkit.adapters.table.extract import stage_extract

        renamed: dict[str, dict[str, str]] = {name: {} for name in LAYOUT}
        for table, column, heading in map(_parts, self.options.map):
            renamed[table][column] = heading
        staging.date_shifted = self.options.date_shifted
        stage_extract(
            paths, staging, self.options, renamed, self.options.system, self.options.attributes
        )

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return trial.tables


def _parts(renaming: str) -> tuple[str, str, str]:
    target, _, heading = renaming.partition("=")
    table, _, column = target.strip().lower().partition(".")
    return table, column, heading.strip()
