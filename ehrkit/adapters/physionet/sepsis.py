"""The 2019 challenge: for each stay, a row of values and a label for each hour."""

import re
from collections.abc import Sequence
from pathlib import Path

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.physionet import stays
from ehrkit.ingest import InputFile
from ehrkit.sql import literal

_ROWS = "stay files"
_HOUR, _LABEL = "ICULOS", "SepsisLabel"
_OF_PATIENT = ("Age", "Gender")
_OF_STAY = ("Unit1", "Unit2", "HospAdmTime")
_FIRST_ID_OF_B = 100_000
_NO_VALUE = ("NaN", "nan", "NA", "")
_VALUE = rf"([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|{'|'.join(_NO_VALUE)})"
_FORMS = {_HOUR: r"\d{1,5}(\.0+)?", _LABEL: r"[01](\.0+)?"}


def stage_2019(paths: Sequence[Path], staging: Staging) -> None:
    records = [_read_stay(file) for file in staging.find_files(paths) if file.format == "psv"]
    if not records:
        raise EhrkitError(
            f"There is no file of a stay, such as p000001.psv, in {', '.join(map(str, paths))}. "
            "Name the folder that holds training_setA and training_setB, which may be archives."
        )
    if other := next((stay for stay in records if stay.header != records[0].header), None):
        raise EhrkitError(
            f"{other.file} has other columns than {records[0].file}. Use the published files, or "
            "ingest each kind as a --source of its own."
        )
    headings = _known_headings(staging, records[0].header.split("|"))
    stays.load_lines(staging, records)
    del records

    def cell(heading: str, cells: str = "cells") -> str:
        return f"{cells}[{headings.index(heading) + 1}]" if heading in headings else "NULL"

    def number(heading: str) -> str:
        return f"nullif(try_cast({cell(heading)} AS DOUBLE), 'NaN')"

    split, width = "string_split(text, '|')", len(headings)
    sound = r"\|".join(_FORMS.get(name, _VALUE) if name else "[^|]*" for name in headings)
    fault = f"""CASE
        WHEN regexp_full_match(text, '{sound}') THEN NULL
        WHEN len({split}) <> {width} THEN 'the row does not have {width} values'
        WHEN NOT regexp_full_match({cell(_HOUR, split)}, '{_FORMS[_HOUR]}')
            THEN '{_HOUR} is not a whole number of hours'
        WHEN NOT regexp_full_match({cell(_LABEL, split)}, '{_FORMS[_LABEL]}')
            THEN '{_LABEL} is not 0 or 1'
        ELSE 'a value is neither NaN nor a number with a decimal point'
    END"""
    stays.reject_lines(staging, _ROWS, fault)
    hours = f"""
        SELECT *, {number(_HOUR)}::INTEGER AS hour, {stays.ADMITTED} + to_hours(hour) AS time
        FROM (SELECT file, line, stay, {split} AS cells FROM stay_lines)"""
    facts = f"""
        SELECT stay, max(hour) // 24 AS days, count(*) - count(DISTINCT hour) AS repeats,
            arg_min({number("Age")}, hour) AS age, arg_min({number("Gender")}, hour) AS gender,
            CASE WHEN arg_min({number("Unit1")}, hour) = 1 THEN 'medical'
                WHEN arg_min({number("Unit2")}, hour) = 1 THEN 'surgical' END AS icu_type
        FROM ({hours}) GROUP BY stay"""
    stays.add_stays(staging, facts, "MAP {'hospital': \"group\", 'icu_type': icu_type}")
    if found := staging.db.execute("SELECT file FROM stay_facts WHERE repeats > 0").fetchone():
        raise EhrkitError(f"{found[0]} has two rows for one hour ({_HOUR}). Keep one of them.")

    def values(names: Sequence[str]) -> str:
        cells = ", ".join(map(cell, names))
        return f"""SELECT * REPLACE (value::DOUBLE AS value) FROM (
            SELECT file, line, stay, time,
                unnest([{", ".join(map(literal, names))}]) AS variable, unnest([{cells}]) AS value
            FROM ({hours})
        ) WHERE value NOT IN {_NO_VALUE}"""

    others = ("", _LABEL, *_OF_PATIENT, *_OF_STAY)
    query = values([name for name in headings if name not in others])
    if of_stay := [name for name in _OF_STAY if name in headings]:
        # Each row repeats these. They are known from the first that has them.
        query += f""" UNION ALL SELECT file, min(line), stay, min(time), variable, value
            FROM ({values(of_stay)}) GROUP BY file, stay, variable, value"""
    stays.add_measurements(staging, f"{_ROWS}: values", query)
    if _LABEL not in headings:
        [(rows,)] = staging.db.execute("SELECT count(*) FROM stay_lines").fetchall()
        staging.leave_out(_ROWS, skipped={f"no {_LABEL}, so only its values are stored": rows})
        return
    columns = {
        **stays.PLACE,
        "patient_id": "stay",
        "label_set": "'physionet2019'",
        "name": literal(_LABEL),
        "value": f"{cell(_LABEL)}[1]",
        "time": "time",
    }
    staging.add("labels", staging.query(_ROWS, hours), columns)
    staging.remark("The task physionet2019 asks this challenge's question.")


def _known_headings(staging: Staging, headings: Sequence[str]) -> list[str]:
    """As the challenge spells them. Any other column could be an outcome, and gets no name."""
    names = [_LABEL, *_OF_PATIENT, *(row["variable"] for row in stays.variables())]
    known = {name.lower(): name for name in names}
    if unknown := [name for name in headings if name and name.lower() not in known]:
        staging.remark(f"Not read, since the challenge has no such column: {', '.join(unknown)}.")
    return [name if name in names else known.get(name.lower(), "") for name in headings]


def _read_stay(file: InputFile) -> stays.Stay:
    header, rows = stays.read_text(file)
    headings = header.lower().split("|")
    if _HOUR.lower() not in headings:
        raise EhrkitError(f"{file.name} has no column {_HOUR}. Use the published files.")
    is_labelled = _LABEL.lower() in headings
    if misspelled := [n for n in header.split("|") if "sepsis" in n.lower() and not is_labelled]:
        raise EhrkitError(f"{file.name} has a column {misspelled[0][:30]}. Call it {_LABEL}.")
    hospital = None
    if named := re.findall(r"(?i)(?<![a-z])set[-_ ]?([abc])\b", file.name):
        hospital = named[-1].upper()
    elif numbered := re.fullmatch(r"p(\d{6})", file.stem):
        hospital = "AB"[int(numbered[1]) > _FIRST_ID_OF_B]
    return stays.Stay(file.name, file.stem, hospital, header, rows)
