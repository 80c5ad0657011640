"""Stages a release of eICU. Every time is minutes from the admission to a unit."""

import csv
from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path

import pyarrow as pa

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.eicu import stays
from ehrkit.adapters.eicu.layouts import AT_ADMISSION, LAYOUTS, Layout
from ehrkit.ingest import InputTable, TableChoiceOptions, add_coma_scores, add_wide, files_by_table

_UNIT_ID = "patientunitstayid"
_UNIT = f"LEFT JOIN unit_stays ON unit_stay = tidy_id({_UNIT_ID}::VARCHAR)"
_PATIENT = f"coalesce(unit_stays.patient, 'unit:' || {_UNIT_ID})"
_APACHE = "apachepatientresult"
_APACHE_COLUMNS = (_UNIT_ID, "apacheversion", "predictedhospitalmortality")
_COMA_SCORE = "Neurologic/GCS"


def stage_release(paths: Sequence[Path], staging: Staging, options: TableChoiceOptions) -> None:
    known = ("patient", "hospital", _APACHE, *LAYOUTS)
    files = files_by_table(staging.find_files(paths), known)
    if "patient" not in files:
        raise EhrkitError(
            f"There is no patient.csv (plain or .gz) in {', '.join(map(str, paths))}. "
            "Name the folder of eICU."
        )

    def read(name: str, required: Sequence[str]) -> list[InputTable]:
        return [staging.read(file, options, required=required) for file in files.get(name, ())]

    chosen = options.chosen(known, files)
    layouts = {name: layout for name, layout in LAYOUTS.items() if name in chosen}
    # Every header is checked before any long file is read.
    tables = [
        (layout, table)
        for name, layout in layouts.items()
        for table in read(name, f"{_UNIT_ID} {layout.offsets} {layout.required}".split())
    ]
    results = read(_APACHE, _APACHE_COLUMNS) if _APACHE in chosen else []
    patient = staging.load("eicu_patient", read("patient", stays.COLUMNS), numbered=True)
    hospitals = read("hospital", ["hospitalid"])
    stays.stage_stays(staging, patient, _load_hospitals(staging, hospitals))
    _load_concepts(staging)
    _add_admission_facts(staging, patient)
    for layout, table in tables:
        _add_records(staging, layout, table)
    if "physicalexam" in layouts:
        parts = [f"{_COMA_SCORE}/{part} Score" for part in ("Eyes", "Verbal", "Motor")]
        add_coma_scores(staging, "eICU-exam", parts, total=_COMA_SCORE)
    _add_apache_predictions(staging, results)
    if absent := [name for name in layouts if name not in files]:
        staging.remark(f"No file was found for: {', '.join(absent)}.")


def _load_hospitals(staging: Staging, shards: Sequence[InputTable]) -> InputTable | None:
    if not shards:
        return None
    table = staging.load("eicu_hospital", shards)
    [(rows,)] = staging.db.execute(f"SELECT count(*) FROM {table.relation}").fetchall()
    staging.leave_out(table.name, skipped={"kept as attributes of the patients": rows})
    return table


def _load_concepts(staging: Staging) -> None:
    """The unit and LOINC code of the items whose names alone do not settle them."""
    text = package_files(__package__).joinpath("concepts.csv").read_text(encoding="utf-8")
    rows = [
        {"origin": row["system"], "item": code, "own_unit": row["unit"], "loinc": row["loinc"]}
        for row in csv.DictReader(text.splitlines())
        for code in row["codes"].split(";")
    ]
    staging.load("eicu_concepts", staging.arrow("concepts", pa.Table.from_pylist(rows)))


def _time(offset: str) -> str:
    return f"at_offset({offset}, unit_start, least_offset, greatest_offset)"


def _add_records(staging: Staging, layout: Layout, table: InputTable) -> None:
    columns = {
        "patient_id": _PATIENT,
        "visit_id": "'unit ' || unit_stay",
        "kind": f"'{layout.kind}'",
        "system": f"'eICU-{layout.system}'",
        "billed": "false",
        **dict(zip(("time", "known_at"), map(_time, layout.offsets.split()), strict=False)),
        **layout.columns,
    }
    join, code = _UNIT, columns["code"]
    if "value" in columns and layout.kind == "measurement":
        concepts = f"(FROM eicu_concepts WHERE origin = '{layout.system}')"
        join += f" LEFT JOIN {concepts} ON item = {code}"
        unit = f"coalesce(tidy({columns.get('unit', 'NULL')}::VARCHAR), own_unit)"
        columns |= {"unit": unit, "alt_system": "'LOINC'", "alt_code": "loinc"}
    if "labresulttext" in table.columns:
        columns["value_text"] = "labresulttext"
    skip = {"no code": f"tidy(({code})::VARCHAR) IS NULL", **layout.skip}
    if layout.variables:
        add_wide(staging, table, layout.variables.split(), columns, join=join)
    else:
        staging.add("events", table, columns, skip=skip, join=join)


def _add_admission_facts(staging: Staging, patient: InputTable) -> None:
    names = ", ".join(f"'{name}'" for name in AT_ADMISSION)
    cells = ", ".join(f"tidy({patient.optional(name)}::VARCHAR)" for name in AT_ADMISSION)
    query = f"""FROM (
        SELECT {_UNIT_ID}, unnest([{names}]) AS variable, unnest([{cells}]) AS cell
        FROM {patient.relation} AS input SEMI JOIN unit_stays
            ON unit_stay = tidy_id({_UNIT_ID}::VARCHAR)
    ) WHERE cell IS NOT NULL"""
    layout = Layout("admission", "measurement", "0", "", {"code": "variable", "value": "cell"})
    _add_records(staging, layout, staging.query(f"{patient.name}: values at admission", query))


def _add_apache_predictions(staging: Staging, results: Sequence[InputTable]) -> None:
    """They rest on a unit stay's first day, so that is when they are dated."""
    columns = {
        "patient_id": _PATIENT,
        "label_set": "'APACHE ' || apacheversion",
        "name": "'predictedhospitalmortality'",
        "value": "try_cast(predictedhospitalmortality AS DOUBLE)",
        "time": "unit_start + INTERVAL 24 HOUR",
    }
    skip = {"no prediction": "try_cast(predictedhospitalmortality AS DOUBLE) >= 0 IS NOT true"}
    staging.add("labels", results, columns, skip=skip, join=_UNIT)
