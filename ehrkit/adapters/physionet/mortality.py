"""The 2012 challenge: `Time,Parameter,Value` for each stay, and outcomes for each set."""

import re
from collections.abc import Sequence
from pathlib import Path

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.physionet import stays
from ehrkit.ingest import InputFile, column_name

_ROWS = "stay files"
_DEATH = "In-hospital_death"
_OTHER_OUTCOMES = ("SAPS-I", "SOFA", "Length_of_stay", "Survival")
_FAULT = r"""CASE
    WHEN NOT regexp_full_match(text, '[^,]*,[^,]*,[^,]*') THEN 'the row does not have 3 values'
    WHEN NOT regexp_matches(text, '^\d{1,3}:[0-5]\d(:00)?,') THEN 'Time is not HH:MM'
    WHEN try_cast(split_part(text, ',', 3) AS DOUBLE) IS NULL THEN 'Value is not a number'
END"""
_ICU_TYPE = """CASE {} WHEN 1 THEN 'coronary care' WHEN 2 THEN 'cardiac surgery'
    WHEN 3 THEN 'medical' WHEN 4 THEN 'surgical' END"""
_VALUES = f"""
    SELECT file, line, stay, cells[2] AS variable, cells[3]::DOUBLE AS number,
        {stays.ADMITTED} + to_hours(clock[1]::INTEGER) + to_minutes(clock[2]::INTEGER) AS time,
        if(variable = 'ICUType', NULL, number) AS value,
        if(variable = 'ICUType', {_ICU_TYPE.format("number")}, NULL) AS result
    FROM (
        SELECT *, string_split(text, ',') AS cells, string_split(cells[1], ':') AS clock
        FROM stay_lines
    )"""
_FACTS = f"""
    SELECT stay, 2 AS days,
        max(number) FILTER (variable = 'Age') AS age,
        max(number) FILTER (variable = 'Gender') AS gender,
        max(result) AS icu_type
    FROM ({_VALUES}) GROUP BY stay"""


def stage_2012(paths: Sequence[Path], staging: Staging) -> None:
    found = staging.find_files(paths)
    records = [file for file in found if file.format == "txt" and file.stem.isdigit()]
    if not records:
        raise EhrkitError(
            f"There is no file of a stay, such as 132539.txt, in {', '.join(map(str, paths))}. "
            "Name the folder that holds set-a and Outcomes-a.txt; the sets may be archives."
        )
    # A folder that is named on its own is not part of its files' names.
    home = paths[0].resolve().name if len(paths) == 1 else ""
    stays.load_lines(staging, (_read_stay(file, home) for file in records))
    stays.reject_lines(staging, _ROWS, _FAULT)
    stays.add_stays(staging, _FACTS, "MAP {'set': \"group\", 'icu_type': icu_type}")
    skip = {
        "no parameter": "variable = ''",
        "unknown (-1)": "number = -1",
        "id, age or sex, which are stored with the patient": (
            "variable IN ('RecordID', 'Age', 'Gender')"
        ),
    }
    stays.add_measurements(staging, _ROWS, _VALUES, skip)
    outcomes = [f for f in found if f.stem.startswith("outcomes") and f.format in ("txt", "csv")]
    if outcomes:
        _add_outcomes(staging, outcomes)
        staging.remark("The task physionet2012 asks this challenge's question.")
    else:
        staging.remark("There is no Outcomes file, so these stays can only be predicted for.")


def _read_stay(file: InputFile, home: str) -> stays.Stay:
    header, rows = stays.read_text(file)
    if header.lower() != "time,parameter,value":
        raise EhrkitError(
            f"{file.name} does not begin with Time,Parameter,Value. Use the published files."
        )
    stated = re.search(r"(?m),RecordID,(\d+)(\.0*)?$", rows)
    sets = re.findall(r"(?i)(?<![a-z])set[-_ ]?([abc])\b", f"{home}/{file.name}")
    group = sets[-1].upper() if sets else None
    return stays.Stay(file.name, stated[1] if stated else file.stem, group, header, rows)


def _add_outcomes(staging: Staging, files: Sequence[InputFile]) -> None:
    """Every column is a label. They are dated after the 48 hours, so no cutoff knows them."""
    headings = {name: column_name(name) for name in (_DEATH, *_OTHER_OUTCOMES)}
    queries = []
    for number, file in enumerate(files):
        table = staging.read(file, required=("recordid", headings[_DEATH]))
        table = staging.load(f"outcomes_{number}", table, numbered=True)
        cells = (f'tidy_id({table.optional(own)}) AS "{name}"' for name, own in headings.items())
        queries.append(
            f"""SELECT {number} AS number, data_row, tidy_id(recordid) AS stay, {", ".join(cells)}
            FROM {table.relation} AS input"""
        )
    staging.db.execute(
        f"""CREATE TEMP TABLE outcomes AS
        SELECT *, row_number() OVER (PARTITION BY stay ORDER BY number, data_row) > 1 AS repeated,
            stay IN (SELECT stay FROM stay_files) IS NOT true AS absent
        FROM ({" UNION ALL ".join(queries)})"""
    )
    if conflict := staging.db.execute(
        f"""SELECT stay, min(number), max(number) FROM outcomes WHERE NOT absent
        GROUP BY stay HAVING count(DISTINCT "{_DEATH}") > 1 ORDER BY stay LIMIT 1"""
    ).fetchone():
        names = " and ".join(dict.fromkeys(files[number].name for number in conflict[1:]))
        raise EhrkitError(f"Stay {conflict[0]} has two outcomes in {names}. Keep one of them.")
    columns = {
        "patient_id": "stay",
        "label_set": "'physionet2012'",
        "name": "name",
        "value": "nullif(value, '-1')",
        "time": f"{stays.ADMITTED} + INTERVAL 49 HOUR",
        "place": "'data row ' || data_row",
    }
    skip = {"its stay has no file here": "absent", "repeated row": "repeated"}
    for number, file in enumerate(files):
        deaths = f"""SELECT *, '{_DEATH}' AS name, "{_DEATH}" AS value
            FROM outcomes WHERE number = {number}"""
        staging.add("labels", staging.query(file.name, deaths), columns, skip=skip)
    others = f"""FROM outcomes
        UNPIVOT (value FOR name IN ({", ".join(f'"{name}"' for name in _OTHER_OUTCOMES)}))"""
    staging.add("labels", staging.query("outcomes: other columns", others), columns, skip=skip)
