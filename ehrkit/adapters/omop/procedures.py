"""Two public tables of ICD procedures, each read as a small vocabulary of codes and parents."""

import re
from collections.abc import Sequence

import pyarrow as pa

from ehrkit import EhrkitError, Staging
from ehrkit.ingest import InputFile

# A line begins '3611 ','44 ', and its quotes may have been lost to a spreadsheet.
_GROUP = re.compile(r"""^['" ]*(\d{3,4})['" ]*[,;\t]['" ]*(\d{1,3})['" ]*[,;\t]""", re.M)
# A line is 0210093 3615  10000. The second of its flags marks a code with no equivalent.
_EQUIVALENT = re.compile(r'\b([0-9A-Z]{7})[",;\t ]+(\d{3,4})[",;\t ]+[01]0\d{3}\b')


def add_procedure_tables(staging: Staging, files: Sequence[InputFile]) -> bool:
    """AHRQ's groups of ICD-9 procedures, and CMS's ICD-9 equivalents of ICD-10-PCS.

    It returns whether there was either.
    """
    groups = next((file for file in files if "prref" in file.stem), None)
    equivalents = next((file for file in files if "gem_pcsi9" in file.stem), None)
    if groups:
        rows = _rows(groups, _GROUP)
        if not any(code.startswith("00") for code, _ in rows) or len(dict(rows)) < len(rows):
            raise _unreadable(groups, "AHRQ's table of ICD-9 procedures", "$prref 2015.csv")
        _add_parents(staging, groups, rows, "ICD9Proc", "CCSProc")
    if equivalents:
        rows = _rows(equivalents, _EQUIVALENT)
        if not any(code.startswith("00") for _, code in rows):
            raise _unreadable(equivalents, "CMS's table from ICD-10-PCS to ICD-9", "gem_pcsi9.txt")
        _add_parents(staging, equivalents, rows, "ICD10PCS", "ICD9Proc")
    return bool(groups or equivalents)


def _rows(file: InputFile, line: re.Pattern[str]) -> list[tuple[str, str]]:
    with file.open() as content:
        return list(dict.fromkeys(line.findall(content.read().decode("latin-1"))))


def _unreadable(file: InputFile, what: str, name: str) -> EhrkitError:
    return EhrkitError(
        f"{file.name} is not {what}, or its codes have lost their leading zeros. "
        f"Give `{name}` as it was downloaded."
    )


def _add_parents(
    staging: Staging, file: InputFile, rows: list[tuple[str, str]], system: str, parent_system: str
) -> None:
    def concept_id(column: str) -> str:
        """Below zero, so that it is none of Athena's."""
        return f"-(md5_number_lower('{system} {column} ' || input.{column}) >> 2)::BIGINT"

    codes, parents = zip(*rows, strict=True)
    links = staging.arrow(file.name, pa.table({"code": codes, "parent": parents}))
    ends = {"ancestor_id": concept_id("parent"), "descendant_id": concept_id("code")}
    staging.add("concept_ancestors", links, ends | {"levels": "1"})
    for column, own in ("code", system), ("parent", parent_system):
        query = f"SELECT DISTINCT {column} FROM {links.relation}"
        concept = {"concept_id": concept_id(column), "system": f"'{own}'"}
        listed = staging.query(f"{file.name}: {own}", query)
        staging.add("concepts", listed, concept | {"code": f"input.{column}"})
