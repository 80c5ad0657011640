"""Code sets as users give them: typed, in a CSV file, or in a concept set from ATLAS.

Options hold a set as its entries, so a run needs no file.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ehrkit.core.base.lists import read_edited, read_rows
from ehrkit.core.vocabulary.notation import ICD, Code
from ehrkit.core.vocabulary.products import check_exclusions

# What published lists call each column, without spaces and underscores.
_HEADINGS = {
    "system": "system|cod(e|ing)(system|type)|vocab(ulary)?(id)?|terminology|icd(version|type)",
    "exclude": "(is)?exclu(de|ded|sion)",
    "include": "(is)?inclu(de|ded|sion)",
}
_YES = ("1", "1.0", "yes", "y", "true", "t", "x")
_NO = ("0", "0.0", "no", "n", "false", "f")
_EMPTY = ("", "na", "n/a", "nan", "null", "none", "-", ".")
_FILE_ENDINGS = (".csv", ".tsv", ".txt", ".json")


def code_entries(value: object, folder: Path | None = None) -> tuple[str, ...]:
    """A code set's entries, checked and written in full. Its files are looked for in `folder`."""
    codes = [Code.parse(entry) for entry in typed_entries(value, folder=folder)]
    if all(code.excluded for code in codes):
        raise ValueError("give at least one code, as in I10,401, or a CSV file of codes")
    check_exclusions(codes)
    return tuple(map(str, codes))


def _code_list(value: object) -> tuple[str, ...]:
    return code_entries(value)


CodeList = Annotated[tuple[str, ...], BeforeValidator(_code_list)]


def read_codes(file: Path | Traversable) -> tuple[str, ...]:
    """The entries of an ATLAS concept set, or of a CSV file with the column `code` and any of
    `system`, `group` and `exclude`.
    """
    is_json = file.name.lower().endswith(".json") or read_edited(file).lstrip().startswith("{")
    rows = _concept_set(file) if is_json else map(_renamed, read_rows(file, "code"))
    entries = []
    for row in rows:
        try:
            entries += _row_entries(row)
        except ValueError as error:
            raise ValueError(f"in {file}, {error}") from None
    return tuple(entries)


def _renamed(row: dict[str, str]) -> dict[str, str]:
    for name, headings in _HEADINGS.items():
        own = (key for key in row if re.fullmatch(headings, re.sub(r"[\W_]", "", key)))
        row = {name: row.get(next(own, name), ""), **row}
    return row


def _row_entries(row: Mapping[str, str]) -> list[str]:
    if _flag(row, "include") is False and not _flag(row, "exclude"):
        return []  # A reviewer's "no" to a candidate says nothing against the other rows.
    system = "" if row["system"].lower() in _EMPTY else row["system"]
    # A URL, such as FHIR's http://hl7.org/fhir/sid/icd-10-cm, ends in the system's name.
    system = (
        system.removesuffix("/").removesuffix(".org").rpartition("/")[2]
        if "://" in system
        else system
    )
    minus, typed = row["code"].startswith("-"), row["code"].removeprefix("-")
    code = Code.parse(f"{system}:{typed}" if system else typed)
    code = code._replace(
        excluded=code.excluded or minus or bool(_flag(row, "exclude")),
        exact=code.exact or bool(_flag(row, "exact")),
        group=re.sub(r"\s*[,=]\s*", " ", row.get("group", "")),
    )
    return [str(code)]


def _flag(row: Mapping[str, str], name: str) -> bool | None:
    """None if the cell is empty. R and pandas write an empty cell as NA or NaN."""
    cell = row.get(name, "").lower()
    if cell in _EMPTY:
        return None
    if cell in _YES + _NO:
        return cell in _YES
    if re.fullmatch(r"exact|(in|ex)clu(de|ded|sion)", cell):
        return cell[:3] == name[:3]
    raise ValueError(f"{row['code']} has {cell[:30]!r} in the column {name}: write yes or no")


def typed_entries(
    value: object, read: Callable[[Path], Iterable[str]] = read_codes, folder: Path | None = None
) -> tuple[str, ...]:
    """What a user gave for a list: items or files between commas, once or repeatedly."""
    entries: list[str] = []
    for given in value if isinstance(value, list | tuple) else [value]:
        text = str(given).strip()
        for item in [text] if _is_file(text, folder) else map(str.strip, re.split("[,\n]", text)):
            if item.lower().endswith(_FILE_ENDINGS) or (_is_file(item, folder) and item == text):
                entries += read(_path(item, folder))
            elif item:
                entries.append(item)
    return tuple(entries)


def _path(text: str, folder: Path | None) -> Path:
    return (folder or Path()) / os.path.expanduser(text)  # noqa: PTH111


def _is_file(text: str, folder: Path | None) -> bool:
    # Unlike Path.is_file, this is simply false for a list too long to be a file's name.
    return os.path.isfile(_path(text, folder))  # noqa: PTH113


def _concept_set(file: Path | Traversable) -> list[dict[str, str]]:
    """The items of a concept set expression, as rows of a CSV file."""
    try:
        content = json.loads(read_edited(file))
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not JSON: {error.msg} in line {error.lineno}") from None
    except RecursionError:
        raise ValueError(f"{file} is nested too deeply to be a concept set") from None
    expression = _fields(content)
    if sets := expression.get("conceptsets"):
        if not isinstance(sets, list) or len(sets) > 1:
            raise ValueError(
                f"{file} is a cohort definition with several concept sets. Export the one you mean"
            )
        expression = _fields(sets[0])
    items = _fields(expression.get("expression", expression)).get("items", content)
    if not isinstance(items, list) or not items:
        raise ValueError(f"{file} lists no `items`, so it is no concept set from ATLAS")
    return [row for place, item in enumerate(items, 1) for row in _item_rows(file, place, item)]


def _item_rows(file: Path | Traversable, place: int, item: object) -> list[dict[str, str]]:
    flags = _fields(item)
    concept = _fields(flags.get("concept"))
    # The id matches OMOP data that came without its vocabulary, and the code any other data.
    names = [(concept.get("vocabularyid"), concept.get("conceptcode"))]
    names.append(("OMOP", concept.get("conceptid")))
    has_descendants = str(flags.get("includedescendants")).lower() in _YES
    # An ingredient's products are known by their names too, which needs no vocabulary.
    if has_descendants and concept.get("conceptclassid") == "Ingredient":
        names.append(("drug", concept.get("conceptname")))
    rows = [
        {
            "system": str(system),
            "code": str(int(code) if isinstance(code, float) and code.is_integer() else code),
            "exclude": str(flags.get("isexcluded")),
            "exact": str(not has_descendants),
        }
        for system, code in names
        # ATLAS has codes for ICD's chapters, such as I00-I99, which it matches by id alone.
        if system and code and "," not in str(code) and not (system in ICD and "-" in str(code))
    ]
    if not rows:
        raise ValueError(f"in {file}, item {place} has no concept with a CONCEPT_ID")
    return rows


def _fields(value: object) -> Mapping[str, Any]:
    """An object's fields. Tools write CONCEPT_ID or conceptId, and both become conceptid."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {key.replace("_", "").lower(): field for key, field in pairs}
