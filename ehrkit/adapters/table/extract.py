"""Finds the files of an extract, and stages each."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ehrkit import EhrkitError, ReadOptions, Staging
from ehrkit.adapters.table.code_columns import code_columns, unpivot
from ehrkit.adapters.table.columns import LAYOUT, columns_of, find_headings, map_columns
from ehrkit.ingest import InputFile, InputTable, column_name, files_by_table, keep_subgroups
from ehrkit.sql import literal

# Events often come in a file for each kind, whose name the core knows as that kind.
_KINDS = (
    "diagnoses", "diagnosis", "conditions", "problems", "procedures",
    "medications", "prescriptions", "drugs", "lab", "labs", "dx", "rx", "measurements", "vitals",
)  # fmt: skip
_OUTCOME_KINDS = (
    "diagnoses", "diagnosis", "conditions", "problems", "dx",
    "medications", "prescriptions", "drugs", "rx",
)  # fmt: skip
_STAYS = ("admissions", "encounters", "stays", "hospitalizations", "hospitalisations")
_QUALIFIERS = ("inpatient", "outpatient", "emergency", "icu", "icd", "part", "results", "signs")


def stage_extract(
    paths: Sequence[Path],
    staging: Staging,
    options: ReadOptions,
    renamings: Mapping[str, Mapping[str, str]],
    system: str | None,
    attributes: Sequence[str],
) -> None:
    """`renamings` has the headings of --map, by table and column."""
    found = staging.find_files(paths)
    files = files_by_table(found, LAYOUT)
    if "patients" not in files:
        raise EhrkitError(
            f"There is no patients.csv, .tsv or .parquet in {', '.join(map(str, paths))}. "
            f"Name the folder that holds your tables, which are called {', '.join(LAYOUT)}."
        )
    extract = _Extract(staging, options, renamings, system)
    claimed = {file for shards in files.values() for file in shards}
    others = [file for file in found if file not in claimed]
    if not any("visits" in file.stem for file in found):
        for file in others:
            if file.stem in _STAYS and file.parts == files["patients"][0].parts:
                raise EhrkitError(
                    f"{file.name} seems to hold the visits, without which billing codes would be "
                    f"known too early. Call it visits.{file.format}, or move it away."
                )
    for name in LAYOUT:
        for file in files.get(name, ()):
            extract.add(name, extract.read(name, file))
        if name == "patients":
            keep_subgroups(staging, [column_name(heading) for heading in attributes])
        if name == "events":
            extract.add_codes_of_visits()
        if name in ("visits", "events", "notes"):
            for file in others:
                extract.add_if_it_fits(name, file, beside=files["patients"][0].parts)
    if missing := [name for name in ("visits", "events", "notes") if name not in extract.added]:
        staging.remark(f"No file was found for: {', '.join(missing)}.")


class _Extract:
    def __init__(
        self,
        staging: Staging,
        options: ReadOptions,
        renamings: Mapping[str, Mapping[str, str]],
        system: str | None,
    ) -> None:
        self._staging, self._options, self._system = staging, options, system
        self._renamed = {
            name: {column: column_name(heading) for column, heading in headings.items()}
            for name, headings in renamings.items()
        }
        self._visit_codes: list[tuple[InputTable, dict[str, str]]] = []
        self._visits_have_ids = False
        self.added: set[str] = set()

    def read(self, name: str, file: InputFile) -> InputTable:
        expected = [*columns_of(name), *self._renamed[name].values()]
        return self._staging.read(file, self._options, expected=expected)

    def add_if_it_fits(self, name: str, file: InputFile, beside: tuple[str, ...]) -> None:
        """Add a file such as `events_labs.csv` or `diagnoses.csv`, if it has the columns."""
        words = re.findall("[a-z]+", file.stem)
        kind = next((word for word in words if word in _KINDS and name == "events"), None)
        is_named = name in words or (kind and not {*words} & {*LAYOUT, "d", "dictionary"})
        is_table = file.format in ("csv", "tsv", "parquet") and file.parts == beside
        if not is_named or not is_table or file.is_read:
            return
        table = self.read(name, file)
        # Its headings may differ from those that --map names for the main file.
        renamed = {k: v for k, v in self._renamed[name].items() if v in table.columns}
        headings = find_headings(name, table, renamed)
        needed = set(LAYOUT[name][0])
        if name == "visits":
            needed.add("start_time")
        if name == "events" and code_columns(table, headings):
            needed.discard("code")
        if kind in _OUTCOME_KINDS and needed - set(headings) == {"code"}:
            raise EhrkitError(
                f"{file.name} has no column code, and without its rows outcomes would be missed. "
                "Name the column with --map events.code=HEADING, rename it, or move the file away."
            )
        if not needed <= set(headings):
            file.is_read = False
        elif {*words} - {name, *_KINDS, *_QUALIFIERS}:
            raise EhrkitError(
                f"{file.name} may be a part of {name} or a copy of it. If it is a part, call it "
                f"{name}_2.{file.format}, or give it another number. Otherwise move it away."
            )
        else:
            self.add(name, table, renamed, kind)

    def add(
        self,
        name: str,
        table: InputTable,
        renamed: Mapping[str, str] | None = None,
        kind: str | None = None,
    ) -> None:
        def remark(text: str) -> None:
            self._staging.remark(f"{table.name}: {text}")

        renamed = self._renamed[name] if renamed is None else renamed
        headings = find_headings(name, table, renamed)
        codes = code_columns(table, headings) if name in ("visits", "events") else []
        columns = map_columns(name, table, headings, renamed, codes, remark)
        if name == "visits":
            self._visits_have_ids |= "visit_id" in headings
        elif not self._visits_have_ids and "visit_id" in columns:
            del columns["visit_id"]
            remark("visit_id is ignored, as there are no visits with ids.")
        if kind:
            columns.setdefault("kind", literal(kind))
        if name in ("events", "codes"):
            columns["system"] = self._system_or_default(columns)
        if name == "visits" and codes:
            owner = {column: columns[column] for column in ("patient_id", "visit_id")}
            owner["system"] = self._system_or_default({})
            self._visit_codes.append((table, owner | unpivot(table, codes, owner)))
        skip = {}
        if name == "events" and codes:
            columns |= unpivot(table, codes, columns)
            skip = _no_code(columns)
        self._staging.add(name, table, columns, skip=skip)
        self.added.add(name)

    def add_codes_of_visits(self) -> None:
        for table, columns in self._visit_codes:
            self._staging.add("events", table, columns, skip=_no_code(columns))

    def _system_or_default(self, columns: Mapping[str, str]) -> str:
        default = literal(self._system or "unknown")
        if "system" not in columns:
            return default
        return f"coalesce({columns['system']}::VARCHAR, {default})"


def _no_code(columns: Mapping[str, str]) -> dict[str, str]:
    return {"empty code column": f"{columns['code']} IS NULL"}
