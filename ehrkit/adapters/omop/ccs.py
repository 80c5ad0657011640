"""AHRQ's table of the CCS group of each ICD-9 procedure, read as a small vocabulary."""

import re

import pyarrow as pa

from ehrkit import EhrkitError, Staging
from ehrkit.ingest import InputFile

# A line begins '3611 ','44 ', and its quotes may have been lost to a spreadsheet.
_ROW = re.compile(r"""^['" ]*(\d{3,4})['" ]*[,;\t]['" ]*(\d{1,3})['" ]*[,;\t]""", re.M)
# Below zero, no id is one of Athena's.
_CODE_ID, _GROUP_ID = "-('1' || input.code)::BIGINT", "-input.ccs::BIGINT"


def is_procedure_table(file: InputFile) -> bool:
    return "prref" in file.stem


def add_procedure_groups(staging: Staging, file: InputFile) -> None:
    with file.open() as content:
        rows = _ROW.findall(content.read().decode("latin-1"))
    if not any(code.startswith("00") for code, _ in rows) or len(dict(rows)) < len(set(rows)):
        raise EhrkitError(
            f"{file.name} is not AHRQ's table of ICD-9 procedures, or its codes have lost their "
            "leading zeros. Give `$prref 2015.csv` as it was downloaded."
        )
    codes, groups = zip(*dict(rows).items(), strict=True)
    table = staging.arrow(file.name, pa.table({"code": codes, "ccs": groups}))
    names = staging.query(f"{file.name}: groups", f"SELECT DISTINCT ccs FROM {table.relation}")
    staging.add(
        "concepts", table, {"concept_id": _CODE_ID, "system": "'ICD9Proc'", "code": "input.code"}
    )
    staging.add(
        "concepts", names, {"concept_id": _GROUP_ID, "system": "'CCSProc'", "code": "input.ccs"}
    )
    links = staging.query(f"{file.name}: members", f"FROM {table.relation}")
    ends = {"ancestor_id": _GROUP_ID, "descendant_id": _CODE_ID, "levels": "1"}
    staging.add("concept_ancestors", links, ends)
