"""Which column of a file holds what, and what stands in for one that it lacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ehrkit.sql import literal

if TYPE_CHECKING:
    from ehrkit.adapters.table.code_columns import CodeColumn
    from ehrkit.ingest import InputTable

# For each table, the columns that it must have and those that it may have.
LAYOUT = {
    "patients": (
        ("patient_id",),
        ("sex", "birth_date", "deceased", "death_time", "observed_until", "vital_status_until"),
    ),
    "visits": (
        ("patient_id",),
        ("visit_id", "parent_id", "start_time", "end_time", "kind", "died"),
    ),
    "events": (
        ("patient_id", "code"),
        ("visit_id", "time", "known_at", "kind", "system", "value", "unit", "result", "comparator"),
    ),
    "notes": (("patient_id", "text"), ("note_id", "visit_id", "time", "known_at", "category")),
    "labels": (("patient_id", "value"), ("label_set", "name", "time", "split")),
    "periods": (("patient_id",), ("start_time", "end_time", "kind")),
    "identifiers": (("patient_id", "value"), ("system",)),
    "codes": (("code",), ("system", "description")),
}

_TITLES = ("note_type", "document_type", "type", "title")
# Left unread, these would quietly cost a cohort its deaths, its age limit or its inputs.
_SYNONYMS = {
    "sex": ("gender",),
    "birth_date": ("dob", "date_of_birth"),
    "death_time": ("dod", "death_date", "date_of_death"),
    "start_time": ("start_date", "start", "admittime", "admission_date", "admit_date"),
    "end_time": ("end_date", "end", "dischtime", "discharge_date"),
    "died": ("hospital_expire_flag", "died_in_hospital", "in_hospital_death", "expired"),
    "time": ("date", "datetime", "timestamp"),
    "visit_id": ("encounter_id",),
    "code": ("icd_code", "dx_code", "diag_code", "diagnosis_code", "dx"),
    "system": ("code_system", "coding_system", "code_type", "dx_type", "icd_version", "vocabulary"),
    "category": _TITLES,
}

_DISPOSITION = re.compile(
    r"(disch(arge)?_?)?disposition|disch(arge)?_?(status|location|destination)"
)
_LIKE_AN_END = re.compile(r"(^|_)(disch|end|out|stop).*(date|time|dt|dttm)|(date|time).*disch")

Remark = Callable[[str], None]


def columns_of(name: str) -> tuple[str, ...]:
    required, optional = LAYOUT[name]
    return required + optional


def find_headings(name: str, table: InputTable, renamed: Mapping[str, str]) -> dict[str, str]:
    """For each store column that the file has, its heading there. `PatientID` will do."""
    free = {
        heading.replace("_", ""): heading
        for heading in table.columns
        if heading not in renamed.values()
    }
    headings = {}
    for column in columns_of(name):
        spellings = [text.replace("_", "") for text in (column, *_SYNONYMS.get(column, ()))]
        found = next((free[spelling] for spelling in spellings if spelling in free), column)
        heading = renamed.get(column, column if column in table.columns else found)
        if heading in table.columns:
            headings[column] = heading
    return headings


def map_columns(
    name: str,
    table: InputTable,
    headings: Mapping[str, str],
    renamed: Mapping[str, str],
    codes: Sequence[CodeColumn],
    remark: Remark,
    given: Mapping[str, str],
) -> dict[str, str]:
    """SQL for each column of the store table `name`.

    `renamed` has the headings that the user named, and `given` the SQL of a mapping file.
    """
    for column in (*LAYOUT[name][0], *renamed):
        if column not in {*headings, *given} and (
            column != "code" or column in renamed or not codes
        ):
            remedy = f"Say which one it is with --map {name}.{column}=HEADING."
            table.require([renamed.get(column, column)], remedy)
    columns = {column: table.optional(heading) for column, heading in headings.items()}
    columns |= given
    for column, heading in headings.items():
        if column not in renamed and heading in _SYNONYMS.get(column, ()):
            remark(f"{heading} is read as {column}.")
            if column == "system" and name != "identifiers":
                # A column such as dx_type may just as well say `primary`.
                system = f"read_system({columns[column]}::VARCHAR)"
                columns[column] = f"if(is_standard_system({system}), {columns[column]}, NULL)"
    if codes:
        remark(f"each of {', '.join(code.heading for code in codes)} is read as a row of events.")
    used = {*headings.values()}
    if name == "visits" and "died" not in columns:
        from ehrkit.ingest import died_by_destination

        # Left unread, those who died would count as discharged, and as never readmitted.
        for heading in [c for c in table.columns if _DISPOSITION.fullmatch(c)][:1]:
            columns["died"] = died_by_destination(f"{table.optional(heading)}::VARCHAR")
            remark(f"{heading} is read for whether the patient died.")
            used.add(heading)
    used.update(*([code.heading, *code.companions.values()] for code in codes))
    extra = [c for c in table.columns if c not in used and not c.startswith("unnamed_")]
    if extra and name == "patients":
        pairs = (f"{literal(key)}: tidy({table.optional(key)}::VARCHAR)" for key in extra)
        columns["attributes"] = f"MAP {{{', '.join(pairs)}}}"
    elif extra:
        remark(f"{', '.join(extra)}: not used. --map renames a column.")
    if name in ("events", "notes") and not {"time", "known_at"} & set(columns):
        remark(f"there is no column time. Name it with --map {name}.time=HEADING.")
    if name == "visits":
        return _visit_defaults(table, headings, columns, remark) | columns
    if "result" in columns:
        return columns | _value_or_result(columns)
    if name == "notes":
        return columns | {"category": _category(table, columns)}
    return {"name": "'label'"} | columns if name == "labels" else columns


def _visit_defaults(
    table: InputTable, headings: Mapping[str, str], columns: Mapping[str, str], remark: Remark
) -> dict[str, str]:
    # Nothing can refer to a visit without an id, so its content may serve as one.
    content = [table.optional(heading) for heading in headings.values()]
    defaults = {"visit_id": f"concat_ws(' ', 'visit', {', '.join(content[1:]) or 'NULL'})"}
    if "kind" not in columns:
        remark("there is no column kind, so no visit is an inpatient stay.")
    if "start_time" in headings and not {"end_time", "died"} & set(headings):
        # A stay that was taken to end on its first day would show its billing codes then.
        for heading in filter(_LIKE_AN_END.search, table.columns):
            table.require(
                ["end_time"], f"If it is {heading}, give --map visits.end_time={heading}."
            )
        remark("there is no column end_time, so visits other than stays end with their first day.")
        kind = f"read_visit_kind({columns.get('kind', 'NULL')}::VARCHAR)"
        day_end = f"end_of_day({table.time(headings['start_time'])})"
        defaults["end_time"] = f"if({kind} IN ('inpatient', 'icu'), NULL, {day_end})"
    return defaults


def _value_or_result(columns: Mapping[str, str]) -> dict[str, str]:
    """A column called result often holds numbers too, so it stands in for a missing value."""
    value, result = (f"{columns.get(name, 'NULL')}::VARCHAR" for name in ("value", "result"))
    return {
        "value": f"if(is_blank({value}), {result}, {value})",
        "result": f"if(is_blank({value}) OR {value} = {result}, NULL, {result})",
    }


def _category(table: InputTable, columns: Mapping[str, str]) -> str:
    """A note may say in another column, or in its first line, that it sums up a stay."""
    given = f"{columns.get('category', 'NULL')}::VARCHAR"
    names = [f"{table.optional(name)}::VARCHAR" for name in _TITLES if name in table.columns]
    opening = f"left({columns['text']}::VARCHAR, 100)"
    names.append(rf"regexp_extract({opening}, '^\s*([^\n:.]{{1,40}})(\n|:|\.|$)', 1)")
    categories = ", ".join(f"read_category({name})" for name in names)
    return f"if('discharge_summary' IN ({categories}), 'discharge_summary', {given})"
