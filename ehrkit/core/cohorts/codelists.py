"""Code lists: typed as `ICD10CM:F32,-F32.81`, or kept in a CSV file.

Options hold a list as entries of the form `[group=][-]SYSTEM:CODE`, so a run needs no file.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator

from ehrkit.core.base.lists import read_rows
from ehrkit.core.base.sql import literal

# Codes of these systems are written without the dot, and stand for all that begin with them.
_HIERARCHICAL = ("ICD9CM", "ICD9Proc", "ICD10CM", "ICD10PCS")
_DIGITS_BEFORE_DOT = {"ICD9CM": 3, "ICD9Proc": 2}
_SYSTEMS = {
    name.lower(): name
    for name in (*_HIERARCHICAL, "CPT4", "HCPCS", "SNOMED", "RxNorm", "NDC", "LOINC", "drug")
} | {"icd9": "ICD9CM", "icd10": "ICD10CM", "snomedct": "SNOMED", "cpt": "CPT4"}
_SHAPES = {
    "ICD9CM": r"\d{3}(\.?\d{1,2})?|E\d{3}\.\d",
    "SNOMED": r"\d{6,18}",
    # V codes and some E codes exist in both revisions, with unrelated meanings.
    "ICD10CM": r"(?!V|E0[0-3]|E[89])[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?|E\d\d\.[0-9A-Z]{1,4}",
}
_ENTRY = re.compile(r"(?:(?P<group>[^=]*)=)?(?P<minus>-)?(?:(?P<system>[^:]*):)?(?P<code>.*)", re.S)


class Code(NamedTuple):
    system: str
    code: str
    excluded: bool = False
    group: str = ""

    @classmethod
    def parse(cls, entry: str) -> Self:
        parts = next(_ENTRY.finditer(entry.strip())).groupdict("")
        code, system = parts["code"].strip(), parts["system"].strip()
        system = _SYSTEMS.get(re.sub(r"[- _]", "", system.lower()), system or _system_of(code))
        if system in _HIERARCHICAL:
            category, dot, rest = _without_wildcard(code).partition(".")
            # As at ingest, the dot shows the zeros that a spreadsheet took: 38.9 is 038.9.
            width = _DIGITS_BEFORE_DOT.get(system, 0) if dot and category.isdecimal() else 0
            code = category.zfill(width) + rest.replace(".", "")
            if not re.fullmatch("[0-9A-Z]+", code):
                raise ValueError(f"{entry!r} is no {system} code; list a range code by code")
        elif not code or "," in code:
            raise ValueError(f"{entry!r} must name one code")
        code = code.lower() if system == "drug" else code
        return cls(system, code, bool(parts["minus"]), parts["group"].strip())

    def __str__(self) -> str:
        return f"{self.group and self.group + '='}{'-' * self.excluded}{self.system}:{self.code}"


def _without_wildcard(code: str) -> str:
    return re.sub(r"[*%]$|(?<=[\d.])X{1,2}$", "", code.upper()).rstrip(".")


def _system_of(code: str) -> str:
    for system, shape in _SHAPES.items():
        if re.fullmatch(shape, _without_wildcard(code)):
            return system
    raise ValueError(
        f"{code!r} is no file, and its code system is not clear. Name the system, as in "
        "ICD9CM:V45.81 or ICD10CM:E88, and keep any leading zeros"
    )


def read_codes(file: Path | Traversable) -> tuple[str, ...]:
    """The entries of a CSV file with the column `code`, and `system`, `group`, `exclude`."""
    entries = []
    for row in read_rows(file, "code"):
        excluded = row.get("exclude", "").lower() not in ("", "0", "no", "n", "false")
        system = row.get("system") and f"{row['system']}:"
        try:
            code = Code.parse(f"{system or ''}{row['code']}")
        except ValueError as error:
            raise ValueError(f"in {file}, {error}") from None
        group = re.sub(r"\s*[,=]\s*", " ", row.get("group", ""))
        entries.append(str(code._replace(excluded=excluded or code.excluded, group=group)))
    return tuple(entries)


def typed_entries(
    value: object, read: Callable[[Path], Iterable[str]] = read_codes
) -> tuple[str, ...]:
    """What a user gave for a list: items between commas, or files of them, once or repeatedly."""
    entries: list[str] = []
    for given in value if isinstance(value, list | tuple) else [value]:
        text = str(given).strip()
        # Unlike Path.is_file, this is simply false for a list too long to be a file's name.
        if text.lower().endswith((".csv", ".tsv", ".txt")) or os.path.isfile(text):  # noqa: PTH113
            entries += read(Path(text).expanduser())
        else:
            entries += filter(None, map(str.strip, text.split(",")))
    return tuple(entries)


def _code_list(value: object) -> tuple[str, ...]:
    codes = [Code.parse(entry) for entry in typed_entries(value)]
    if all(code.excluded for code in codes):
        raise ValueError("give at least one code, as in I10,401, or a CSV file of codes")
    return tuple(map(str, codes))


CodeList = Annotated[tuple[str, ...], BeforeValidator(_code_list)]


def by_group(entries: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[Code.parse(entry).group].append(entry)
    return dict(groups)


def code_condition(entries: Iterable[str]) -> str:
    """A SQL condition on `system` and `code` that holds for the codes of a list."""
    codes = [Code.parse(entry) for entry in entries]
    wanted = _any_of(code for code in codes if not code.excluded)
    return f"({wanted} AND NOT {_any_of(code for code in codes if code.excluded)})"


def _any_of(codes: Iterable[Code]) -> str:
    by_system = defaultdict(list)
    for code in codes:
        by_system[code.system].append(code.code)
    tests = []
    for system, listed in by_system.items():
        # The WHO's ICD-10 agrees with ICD-10-CM at the depth of these lists.
        systems = "'ICD10CM', 'ICD10'" if system == "ICD10CM" else literal(system)
        if system in _HIERARCHICAL:
            test = f"regexp_matches(code, '^(?:{'|'.join(listed)})')"
        else:
            test = f"code IN ({', '.join(map(literal, listed))})"
        tests.append(f"system IN ({systems}) AND {test}")
    return f"({' OR '.join(tests) or 'false'})"
