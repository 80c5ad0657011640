"""Tells which MIMIC a folder holds, and stages its files."""

from collections.abc import Sequence
from pathlib import Path

from ehrkit import EhrkitError, ReadOptions, Staging
from ehrkit.adapters.mimic.layouts import MIMIC_III, MIMIC_IV
from ehrkit.ingest import InputTable, files_by_table
from ehrkit.sql import load_sql

_ESSENTIAL = ("patients", "admissions")
_ADMISSION_COLUMNS = (
    "subject_id",
    "hadm_id",
    "admittime",
    "dischtime",
    "deathtime",
    "hospital_expire_flag",
)


def stage_release(paths: Sequence[Path], staging: Staging, options: ReadOptions) -> None:
    files = files_by_table(staging.find_files(paths), {*_ESSENTIAL, *MIMIC_III, *MIMIC_IV})
    if missing := [f"{name}.csv" for name in _ESSENTIAL if name not in files]:
        raise EhrkitError(
            f"There is no {' or '.join(missing)} (plain or .gz, in any letter case) in "
            f"{', '.join(map(str, paths))}. Name the folder of MIMIC-III, or that of MIMIC-IV "
            "followed by that of its Note module."
        )

    def read(name: str, required: Sequence[str]) -> list[InputTable]:
        return [staging.read(file, options, required=required) for file in files[name]]

    shards = read("patients", ("subject_id", "gender", "dod"))
    is_fourth = "anchor_year" in shards[0].columns
    admissions = staging.load("mimic_admissions", read("admissions", _ADMISSION_COLUMNS))

    staging.date_shifted = True
    _gather_admission_facts(staging, admissions)
    for patients in shards:
        patients.require(["anchor_age" if is_fourth else "dob"])
        _stage_patients(staging, patients, is_fourth)
    _stage_admissions(staging, admissions)
    layouts = MIMIC_IV if is_fourth else MIMIC_III
    # Every header is checked before any long file is read.
    tables = [
        (name, table)
        for name, layout in layouts.items()
        if name in files
        for table in read(name, layout.required.split())
    ]
    for name, table in tables:
        layout = layouts[name]
        columns = {**layout.columns, **_lab_text(table)} if name == "labevents" else layout.columns
        staging.add(layout.into, table, columns, skip=layout.skip, dates_only=layout.dates_only)

    release = "MIMIC-IV" if is_fourth else "MIMIC-III"
    staging.remark(f"The files have the format of {release}.")
    if absent := [name for name in layouts if name not in files]:
        staging.remark(f"No file was found for: {', '.join(absent)}.")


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
            **{
                name: admissions.time(name)
                for name in ("admittime", "dischtime", "deathtime", "edouttime")
            },
            **{
                name: admissions.optional(name)
                for name in ("insurance", "language", "marital_status")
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
