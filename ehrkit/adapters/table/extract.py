"""Finds the files of an extract, and stages each."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.table.code_columns import code_columns, unpivot
from ehrkit.adapters.table.columns import LAYOUT, columns_of, find_headings, map_columns
from ehrkit.adapters.table.files import Files
from ehrkit.adapters.table.mapping import FileMapping
from ehrkit.adapters.table.options import TableOptions
from ehrkit.adapters.table.wide import WideFile, add_patients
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


def stage_extract(paths: Sequence[Path], staging: Staging, options: TableOptions) -> None:
    staging.date_shifted = options.date_shifted
    source = Files(paths, staging, options)
    mapped = source.mapped()
    found = [file for file in source.all if file not in mapped]
    files = files_by_table(found, LAYOUT)
    wide = [
        WideFile(staging, source.read(file, mapping.headings), mapping, f"wide_{number}")
        for number, (file, mapping) in enumerate(mapped.items())
        if mapping.table == "wide"
    ]
    has = {*files, *(mapping.table for mapping in mapped.values())}
    if not {"patients", "wide"} & has and not staging.is_appending:
        raise EhrkitError(
            f"There is no patients.csv, or other file called patients, in {source.where}. Name the "
            f"folder that holds your tables, which are called {', '.join(LAYOUT)}. For files of "
            "another shape, write a --mapping, starting from `ehrkit draft table PATH`."
        )
    _require_dates(staging, wide, has)
    extract = _Extract(staging, source, options)
    claimed = {file for shards in files.values() for file in shards}
    others = [file for file in found if file not in claimed]
    anchors = [*files.get("patients", ()), *mapped, *claimed] or source.tabular()
    beside = anchors[0].parts
    if "visits" not in has and not wide and not any("visits" in file.stem for file in found):
        for file in others:
            if file.stem in _STAYS and file.parts == beside:
                raise EhrkitError(
                    f"{file.name} seems to hold the visits, without which billing codes would be "
                    f"known too early. Call it visits{Path(file.name).suffix}, name it in a "
                    "--mapping, or move it away."
                )
    for name in LAYOUT:
        for file in files.get(name, ()):
            extract.add(name, extract.read(name, file))
        for file, mapping in mapped.items():
            if mapping.table == name:
                extract.add_mapped(file, mapping)
        if name == "patients":
            # An addition may name only patients whom the source has, unless it describes them.
            if name not in has and any(file.has_stays or not staging.is_appending for file in wide):
                add_patients(staging, wide)
            asked = [*options.attributes, *(each for file in wide for each in file.attributes)]
            keep_subgroups(staging, [column_name(heading) for heading in asked])
        if name == "events":
            extract.add_codes_of_visits()
        if name in ("visits", "events", "notes"):
            for file in others:
                extract.add_if_it_fits(name, file, beside)
        for each in wide:
            extract.add_wide(name, each, has_own_visits="visits" in has)
    source.name_unread_sheets()
    if staging.is_appending and not extract.added and not wide:
        raise EhrkitError(
            f"No file in {source.where} is named after one of {', '.join(LAYOUT)}, or a kind of "
            "event such as labs. Rename it, or describe it in a --mapping."
        )
    if missing := [
        name
        for name in ("visits", "events", "notes")
        if name not in extract.added and not staging.is_appending
    ]:
        staging.remark(f"These files hold no {' or '.join(missing)}.")


def _require_dates(staging: Staging, wide: Sequence[WideFile], tables: set[str]) -> None:
    """Dates are invented for a file that stands alone. Beside real ones, they would mislead."""
    for file in wide:
        if file.is_undated and (len(wide) > 1 or tables != {"wide"}):
            raise EhrkitError(
                f"{file.name} has no dates, so it cannot be placed among the other files' records. "
                "Map its start_time or time, or ingest it alone."
            )
        if file.is_undated:
            staging.date_shifted = staging.stays_unordered = True
            staging.remark(
                f"{file.name} has no dates, so they are invented, and no stay is the history of "
                "another. The task `outcome` predicts the columns that are mapped as outcomes."
            )


class _Extract:
    def __init__(self, staging: Staging, files: Files, options: TableOptions) -> None:
        self._staging, self._files, self._system = staging, files, options.system
        self._renamed = {
            name: {key: column_name(heading) for key, heading in options.renamed(name).items()}
            for name in LAYOUT
        }
        self._visit_codes: list[tuple[InputTable, dict[str, str]]] = []
        self._visits_have_ids = staging.is_appending
        self.added: set[str] = set()

    def read(self, name: str, file: InputFile) -> InputTable:
        expected = [*columns_of(name), *self._renamed[name].values()]
        return self._files.read(file, expected)

    def add_mapped(self, file: InputFile, mapping: FileMapping) -> None:
        table = self._files.read(file, [*mapping.headings, *columns_of(mapping.table)])
        found = {role: column.found_in(table) for role, column in mapping.columns.items()}
        given = {
            role: column.sql(table, mapping.missing) for role, column in mapping.columns.items()
        }
        if mapping.system and mapping.table in ("events", "codes"):
            given.setdefault("system", literal(mapping.system))
        renamed = {role: heading for role, heading in found.items() if heading}
        words = re.findall("[a-z]+", file.stem) if mapping.table == "events" else ()
        kind = next((word for word in words if word in _KINDS), None)
        self.add(mapping.table, table, renamed, kind, given)

    def add_wide(self, name: str, file: WideFile, has_own_visits: bool) -> None:
        has_stays = file.has_stays and not has_own_visits
        if name == "visits" and has_stays:
            file.add_visits()
            self.added.add(name)
        elif name == "events":
            file.add_events(self._system, has_stays or self._visits_have_ids)
            self.added.add(name)
        elif name == "labels":
            file.add_labels()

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
        given: Mapping[str, str] | None = None,
    ) -> None:
        def remark(text: str) -> None:
            self._staging.remark(f"{table.name}: {text}")

        renamed = self._renamed[name] if renamed is None else renamed
        headings = find_headings(name, table, renamed)
        headings |= {role: renamed[role] for role in {"description"} & set(renamed)}
        codes = code_columns(table, headings) if name in ("visits", "events") else []
        columns = map_columns(name, table, headings, renamed, codes, remark, given or {})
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
        if name == "events" and "description" in columns:
            self._add_descriptions(table, columns.pop("description"), columns)
        skip = {}
        if name == "events" and codes:
            columns |= unpivot(table, codes, columns)
            skip = _no_code(columns)
        self._staging.add(name, table, columns, skip=skip)
        self.added.add(name)

    def _add_descriptions(self, table: InputTable, sql: str, columns: Mapping[str, str]) -> None:
        described = {"system": columns["system"], "code": columns["code"], "description": sql}
        selected = ", ".join(f"{value} AS {name}" for name, value in described.items())
        # Each patient's use counts, so that one patient's own words never describe a code.
        with table.scan(self._staging.db) as rows:
            self._staging.db.execute(
                f"""CREATE OR REPLACE TEMP TABLE descriptions AS
                    SELECT DISTINCT {selected}, {columns["patient_id"]} FROM {rows} AS input"""
            )
        used = "FROM descriptions WHERE code NOT NULL AND description NOT NULL"
        rows_read = self._staging.query(f"{table.name}: descriptions", used)
        self._staging.add("codes", rows_read, {name: name for name in described})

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
