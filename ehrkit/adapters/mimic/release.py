"""Tells which MIMIC a folder holds, and stages its files."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.mimic.bedside import (
    BEDSIDE_III,
    BEDSIDE_IV,
    COMA_SCORE_PARTS,
    ITEM,
    LAB_COPIES,
)
from ehrkit.adapters.mimic.emergency import EMERGENCY
from ehrkit.adapters.mimic.layouts import MIMIC_III, MIMIC_IV, Layout
from ehrkit.ingest import InputTable, TableChoiceOptions, add_coma_scores, add_wide, files_by_table
from ehrkit.sql import load_sql

_THIRD = MIMIC_III | BEDSIDE_III
_FOURTH = MIMIC_IV | BEDSIDE_IV | EMERGENCY
_ESSENTIAL = ("patients", "admissions")
_ADMISSION_COLUMNS = (
    "subject_id",
    "hadm_id",
    "admittime",
    "dischtime",
    "deathtime",
    "hospital_expire_flag",
)


def stage_release(paths: Sequence[Path], staging: Staging, options: TableChoiceOptions) -> None:
    files = files_by_table(staging.find_files(paths), {*_ESSENTIAL, *_THIRD, *_FOURTH})
    # Records alone may be appended, since the source has their patients and admissions.
    needs_people = not (staging.is_appending and files) or "patients" in files
    if needs_people and (missing := [f"{name}.csv" for name in _ESSENTIAL if name not in files]):
        raise EhrkitError(
            f"There is no {' or '.join(missing)} (plain or .gz, in any letter case) in "
            f"{', '.join(map(str, paths))}. Name the folder of MIMIC-III, or that of MIMIC-IV "
            "followed by those of its modules."
        )

    def read(name: str, required: Sequence[str]) -> list[InputTable]:
        return [staging.read(file, options, required=required) for file in files.get(name, ())]

    shards = read("patients", ("subject_id", "gender", "dod"))
    if shards:
        is_fourth = "anchor_year" in shards[0].columns
    else:
        headings = {column for name in files for column in read(name, ())[0].columns}
        is_fourth = not headings & {"row_id", "icustay_id", "icd9_code"}
    known = _FOURTH if is_fourth else _THIRD
    chosen = options.chosen([*_ESSENTIAL, *known], files)
    # Stays and dictionaries are always read, since the records mean little without them.
    layouts = {n: one for n, one in known.items() if n in chosen or one.into in ("visits", "codes")}
    if "edstays" not in files and (lost := sorted(files.keys() & layouts & EMERGENCY.keys())):
        raise EhrkitError(
            f"{files[lost[0]][0].name} needs edstays.csv, which says when its stays were. Add that "
            f"file, or give --tables -{lost[0]}."
        )
    # Every header is checked before any long file is read.
    tables = [
        (name, table)
        for name, layout in sorted(layouts.items(), key=lambda pair: pair[1].into != "visits")
        for table in read(name, layout.required.split())
    ]

    staging.date_shifted = True
    if "admissions" in files:
        admissions = staging.load("mimic_admissions", read("admissions", _ADMISSION_COLUMNS))
        _gather_admission_facts(staging, admissions)
        if is_fourth and "edstays" in files:
            _add_emergency_contacts(staging, read("edstays", ("subject_id", "outtime")))
        for patients in shards:
            patients.require(["anchor_age" if is_fourth else "dob"])
            _stage_patients(staging, patients, is_fourth)
        _stage_admissions(staging, admissions)
    has_labs = "labevents" in files.keys() & layouts or _has_stored_labs(staging)
    for name, table in tables:
        layout = layouts[name]
        if name == "labevents":
            layout = replace(layout, columns={**layout.columns, **_lab_text(table)})
        if name == "chartevents" and has_labs:
            layout = replace(layout, skip={**layout.skip, **LAB_COPIES})
        _stage_records(staging, table, layout)
    if "chartevents" in files and "chartevents" in layouts:
        add_coma_scores(staging, ITEM, COMA_SCORE_PARTS)

    release = "MIMIC-IV" if is_fourth else "MIMIC-III"
    staging.remark(f"The files have the format of {release}.")
    if shards and (absent := [name for name in layouts if name not in files]):
        staging.remark(f"No file was found for: {', '.join(absent)}.")


def _has_stored_labs(staging: Staging) -> bool:
    stored = "FROM store.main.events WHERE system = 'MIMIC-LAB' LIMIT 1"
    return staging.is_appending and staging.db.execute(stored).fetchone() is not None


def _stage_records(staging: Staging, table: InputTable, layout: Layout) -> None:
    columns, skip, join = layout.columns, layout.skip, layout.join
    if layout.variables:
        add_wide(staging, table, layout.variables, columns, skip=skip, join=join)
    else:
        staging.add(layout.into, table, columns, skip=skip, join=join, dates_only=layout.dates_only)
    for name, further in layout.further:
        again = copy(table)
        again.name = f"{table.name}: {name}"
        _stage_records(staging, again, further)


def _add_emergency_contacts(staging: Staging, shards: Sequence[InputTable]) -> None:
    """Many patients were only ever in the emergency department, or were there last."""
    stays = staging.load("mimic_emergency_stays", shards)
    staging.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE admission_facts AS
        SELECT * EXCLUDE (left_emergency) REPLACE (greatest(last_left, left_emergency) AS last_left)
        FROM admission_facts FULL JOIN (
            SELECT tidy_id(subject_id::VARCHAR) AS subject,
                max({stays.time("outtime")}) AS left_emergency
            FROM {stays.relation} AS input GROUP BY subject
        ) USING (subject)"""
    )


def _lab_text(labs: InputTable) -> dict[str, str]:
    """The result in words, in which a comma separates thousands.

    MIMIC-IV has moved many of them to the start of the comments, as in `NEG.` and `<0.01.  See`.
    """
    text = f"{labs.optional('value')}::VARCHAR"
    if "comments" in labs.columns:
        opening = r"regexp_extract(comments::VARCHAR, '^(.{1,24}?)\*?\.(\s|$)', 1)"
        text = f"if(valuenum IS NULL AND coalesce({text}, '___') = '___', {opening}, {text})"
    plain = rf"regexp_replace({text}, '(\d),(\d\d\d)\b', '\1\2', 'g')"
    return {"value_text": f"if(contains({text}, ','), {plain}, {text})"}


def _is_donor_account(admissions: InputTable) -> str:
    """An organ donor gets a second admission, after death, to bill the donation to."""
    reason = admissions.optional("diagnosis")
    return f"coalesce(regexp_matches({reason}, '(?i)organ donor|donor account'), false)"


def _gather_admission_facts(staging: Staging, admissions: InputTable) -> None:
    staging.db.execute(
        load_sql(__package__, "admission_facts").format(
            time=admissions.read_time("written"),
            **{
                name: admissions.optional(name)
                for name in ("edouttime", "insurance", "language", "marital_status")
            },
            ethnicity=admissions.optional("ethnicity", "race"),
            is_donor_account=_is_donor_account(admissions),
        )
    )


def _stage_patients(staging: Staging, patients: InputTable, is_fourth: bool) -> None:
    columns = {
        "patient_id": "subject_id",
        "sex": "gender",
        "deceased": f"coalesce({patients.optional('expire_flag')}::VARCHAR, 'false')",
        "death_time": "coalesce(facts.died_at::VARCHAR, dod::VARCHAR)",
        "attributes": "facts.attributes",
    }
    if is_fourth:
        year, age = (
            f"try_cast(tidy_id({name}::VARCHAR) AS INTEGER)"
            for name in ("anchor_year", "anchor_age")
        )
        columns["birth_date"] = f"{year} - {age}"
        era = f"MAP {{'anchor_year_group': tidy({patients.optional('anchor_year_group')})}}"
        columns["attributes"] = f"map_concat(coalesce(facts.attributes, MAP {{}}), {era})"
        # The death registry was searched for one year after the last contact.
        columns["vital_status_until"] = "end_of_day(facts.last_left + INTERVAL 1 YEAR)"
    else:
        # The birth of anyone over 89 is put 300 years before the first admission. Their true
        # median age is 91, which is also what MIMIC-IV gives them.
        born = patients.time("dob")
        columns["birth_date"] = f"""CASE WHEN {born} + INTERVAL 200 YEAR < facts.first_admitted
            THEN (facts.first_admitted - INTERVAL 91 YEAR)::VARCHAR ELSE dob::VARCHAR END"""
    join = "LEFT JOIN admission_facts AS facts ON facts.subject = tidy_id(subject_id::VARCHAR)"
    staging.add("patients", patients, columns, join=join, dates_only=["death_time"])


def _stage_admissions(staging: Staging, admissions: InputTable) -> None:
    columns = {
        "patient_id": "subject_id",
        "visit_id": "hadm_id",
        "start_time": "admittime",
        "end_time": "dischtime",
        "kind": f"if({_is_donor_account(admissions)}, 'other', 'inpatient')",
        "died": "hospital_expire_flag",
    }
    staging.add("visits", admissions, columns)
