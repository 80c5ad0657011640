"""The options of the table adapter."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import field_validator

from ehrkit import CommaSeparated, ReadOptions
from ehrkit.adapters.table.columns import LAYOUT, columns_of


class TableOptions(ReadOptions):
    mapping: Path | None = None
    """A YAML file that says what the columns are. `ehrkit draft table` writes a first one."""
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

    def renamed(self, table: str) -> dict[str, str]:
        """The headings that --map gives for the columns of a table."""
        parts = map(_parts, self.map)
        return {column: heading for name, column, heading in parts if name == table}


def _parts(renaming: str) -> tuple[str, str, str]:
    target, _, heading = renaming.partition("=")
    table, _, column = target.strip().lower().partition(".")
    return table, column, heading.strip()
