"""A mapping file: what the columns of a researcher's own files are, and when each was known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from ehrkit import EhrkitError
from ehrkit.adapters.table.columns import LAYOUT, columns_of
from ehrkit.ingest import Form, InputTable, Mistake, column_name, nearest
from ehrkit.sql import literal

WIDE_COLUMNS = (
    "patient_id", "visit_id", "sex", "age", "birth_date", "death_time",
    "start_time", "end_time", "kind", "died", "time", "hours", "days",
)  # fmt: skip
FATES = (
    "known_at_start", "known_at_time", "known_at_end",
    "diagnoses", "procedures", "outcomes", "ignore",
)  # fmt: skip
_WIDE_KEYS = (*FATES, "attributes", "categories", "units", "codes", "undecided")


class Column(Form):
    heading: tuple[str, ...] = ()
    """Of several, the first that the file has."""
    recode: dict[str, str] = {}  # noqa: RUF012
    """What its values stand for, as in {1: M, 2: F}."""
    constant: str | None = None
    """The value of every row that has none."""
    fill_down: bool = False
    """An empty cell repeats the one above it."""

    @classmethod
    def in_full(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"heading": given}

    @field_validator("heading", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    def found_in(self, table: InputTable) -> str | None:
        """The table's name for it."""
        found = [name for name in map(column_name, self.heading) if name in table.columns]
        if not found and self.constant is None:
            require_heading(table, self.heading[0] if self.heading else "")
        return found[0] if found else None

    def sql(self, table: InputTable, missing: Sequence[str]) -> str:
        name = self.found_in(table)
        text = cell(table.optional(name or ""), missing)
        if self.recode:
            cases = (
                f"WHEN lower(trim({text})) IN {_spellings([old.lower()])} THEN {literal(new)}"
                for old, new in self.recode.items()
            )
            text = f"CASE {' '.join(cases)} ELSE {text} END"
        if self.constant is None:
            return text
        return f"coalesce({text}, {literal(self.constant)})" if name else literal(self.constant)


class FileMapping(Form):
    table: Literal["wide", *LAYOUT] = "wide"  # type: ignore[valid-type]
    """The store table that its rows are. A wide file has a column for each variable."""
    columns: dict[str, Column] = {}  # noqa: RUF012
    missing: tuple[str, ...] = ()
    """What stands for a missing value, such as -99."""
    known_at_start: tuple[str, ...] = ()
    known_at_time: tuple[str, ...] = ()
    known_at_end: tuple[str, ...] = ()
    diagnoses: tuple[str, ...] = ()
    procedures: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    undecided: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """Variables whose numbers name groups, and are no amounts."""
    system: str | None = None
    units: dict[str, str] = {}  # noqa: RUF012
    codes: dict[str, str] = {}  # noqa: RUF012

    @field_validator("missing", *FATES, "attributes", "categories", "undecided", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] * bool(given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _fits_its_table(self) -> Self:
        is_wide = self.table == "wide"
        valid = WIDE_COLUMNS if is_wide else columns_of(self.table)
        valid += ("description",) * (self.table == "events")
        for name, column in self.columns.items():
            if name not in valid:
                cause = f"a {self.table} table has no column {name[:40]!r}. {nearest(name, valid)}"
                raise Mistake(cause, "columns", name)
            if column.fill_down and not is_wide:
                raise Mistake("fill_down is for wide tables", "columns", name)
        for key in () if is_wide else _WIDE_KEYS:
            if getattr(self, key):
                raise Mistake(f"{key} is for wide tables, and this one holds {self.table}", key)
        if self.undecided:
            raise Mistake(
                "say when these columns became known: move each to known_at_start, known_at_time, "
                "known_at_end, outcomes or ignore, and delete `undecided`",
                "undecided",
            )
        for heading, code in self.codes.items():
            if not all(code.partition(":")):
                raise Mistake("write a code with its system, as in LOINC:2160-0", "codes", heading)
        return self

    @property
    def headings(self) -> list[str]:
        """Those by which the file's header can be found."""
        named = [heading for column in self.columns.values() for heading in column.heading]
        listed = [entry for fate in FATES for entry in getattr(self, fate)]
        return [column_name(end) for entry in (*named, *listed) for end in entry.split("..")]

    def fates(self, table: InputTable) -> dict[str, str]:
        """The list that each listed column is in. A range of inputs passes over the others."""
        roles = {column.found_in(table): role for role, column in self.columns.items()}
        found = {name: "died" for name, role in roles.items() if role in ("died", "death_time")}
        passed = {*roles, *expand(table, self.attributes)}
        entries = [(fate, entry) for fate in FATES for entry in getattr(self, fate)]
        for is_last in (False, True):
            passed |= set(found)
            for fate, entry in entries:
                is_input = fate.startswith("known")
                if is_last != (is_input and _is_range(table, entry)):
                    continue
                for name in (n for n in expand(table, [entry]) if not is_last or n not in passed):
                    if found.get(name, fate) != fate and (is_input or found[name] != "died"):
                        raise EhrkitError(
                            f"The mapping has {name} of {table.name} both under {found[name]} and "
                            f"under {fate}. Keep one."
                        )
                    found[name] = fate
        return {name: fate for name, fate in found.items() if name and fate != "died"}


class MappingFile(FileMapping):
    """Either the mapping of the only file, or one for each of several `files`."""

    files: dict[str, FileMapping] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.files:
            for key in self.model_fields_set - {"files"}:
                raise Mistake(f"with `files`, {key} belongs under the name of a file", key)
        elif not self.columns:
            raise Mistake("a mapping needs `columns`, or `files`. `ehrkit draft table` writes one")
        return self


def cell(sql: str, missing: Sequence[str]) -> str:
    """A cell as text, or null if it stands for a missing value."""
    text = f"{sql}::VARCHAR"
    return f"if(trim({text}) IN {_spellings(missing)}, NULL, {text})" if missing else text


def _spellings(words: Sequence[str]) -> str:
    """A SQL list, in which -99 also stands as a program writes it among fractions."""
    endings = [
        ("", ".0", ",0", ".00", ",00") if word.lstrip("-").isdigit() else ("",) for word in words
    ]
    spelled = (word + ending for word, own in zip(words, endings, strict=True) for ending in own)
    return f"({', '.join(map(literal, spelled))})"


def expand(table: InputTable, entries: Sequence[str]) -> list[str]:
    """The table's names for these headings. `first .. last` takes in all between the two."""
    names: list[str] = []
    for entry in entries:
        ends = entry.split("..", 1) if _is_range(table, entry) else [entry]
        places = [table.columns.index(require_heading(table, end)) for end in ends]
        names += table.columns[min(places) : max(places) + 1]
    return names


def _is_range(table: InputTable, entry: str) -> bool:
    return ".." in entry and column_name(entry) not in table.columns


def require_heading(table: InputTable, heading: str) -> str:
    written = [text.strip().lower() for text in table.headings or ()]
    if heading.strip().lower() in written:
        return table.columns[written.index(heading.strip().lower())]
    name = column_name(heading)
    table.require([name], f"Mend the mapping. {nearest(name, table.columns).split('Choose')[0]}")
    return name
