"""One entry of a code set, such as `I50`, `-ICD10CM:F32.81` or `drug:furosemide`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

from ehrkit.core.vocabulary.comorbidities import INDICES, categories, category_named

ICD = ("ICD9CM", "ICD9Proc", "ICD10CM", "ICD10PCS")
"""Codes of these systems are written without the dot."""
BY_PREFIX = (*ICD, "ATC")
"""A code of these systems stands for all that begin with it."""
WITH_DESCENDANTS = ("SNOMED", "OMOP")
"""The systems of diagnoses whose hierarchy only a vocabulary knows."""
GROUPED_SYSTEMS = {"CCS": ("ICD9CM", "ICD10CM"), "CCSProc": ("ICD10PCS",), "CCSR": ("ICD10CM",)}
GROUPERS = tuple(GROUPED_SYSTEMS)

_OTHERS = ("CPT4", "HCPCS", "SNOMED", "RxNorm", "NDC", "LOINC", "OMOP", "drug", "title", "cohort")
_SYSTEMS = {name.lower(): name for name in (*BY_PREFIX, *GROUPERS, *INDICES, *_OTHERS)} | {
    "icd9": "ICD9CM",
    "icd10": "ICD10CM",
    "snomedct": "SNOMED",
    "cpt": "CPT4",
    "ccscm": "CCS",
}
_DIGITS_BEFORE_DOT = {"ICD9CM": 3, "ICD9Proc": 2}
# The shapes by which a code without a system is told.
_TELLING_SHAPES = {
    "ICD9CM": r"\d{3}(\.?\d{1,2})?|E\d{3}\.\d",
    "SNOMED": r"\d{6,18}",
    # V codes and some E codes exist in both revisions, with unrelated meanings.
    "ICD10CM": r"(?!V|E0[0-3]|E[89])[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?|E\d\d\.[0-9A-Z]{1,4}",
}
_SOUND_SHAPES = {
    **dict.fromkeys(ICD, "[0-9A-Z]+"),
    "ATC": r"[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?",
    "CCS": r"\d{1,4}",
    "CCSProc": r"\d{1,3}",
    "CCSR": r"[A-Z]{3}\d{3}",
}
_ENTRY = re.compile(
    r"(?:(?P<group>[^=]*)=)?(?P<minus>-)?(?P<exact>exact:)?(?:(?P<system>[^:]*):)?(?P<code>.*)",
    re.S | re.I,
)
_RANGE = re.compile(r"\s*[-\N{EN DASH}]\s*")


class Code(NamedTuple):
    """Its text is `[group=][-][exact:]SYSTEM:CODE`."""

    system: str
    code: str
    excluded: bool = False
    group: str = ""
    exact: bool = False
    """Without its descendants."""

    @classmethod
    @lru_cache(maxsize=10_000)
    def parse(cls, entry: str) -> Self:
        parts = next(_ENTRY.finditer(entry.strip())).groupdict("")
        code, system = parts["code"].strip(), parts["system"].strip()
        system = _SYSTEMS.get(re.sub(r"[- _]", "", system.lower()), system or _system_of(code))
        if system in ICD:
            code = _icd_code(system, code)
        elif not code or "," in code:
            raise ValueError(f"{entry!r} must name one code")
        elif system in INDICES:
            code = category_named(system, code)
        elif system in _SOUND_SHAPES:
            code = _without_wildcard(code).lstrip("0")
        elif system in ("drug", "title"):
            code = " ".join(code.lower().split())
        shape = _SOUND_SHAPES.get(system)
        if shape and not re.fullmatch(f"{shape}(-{shape})?" if system in ICD else shape, code):
            raise ValueError(f"{entry!r} is no {system} code")
        return cls(system, code, bool(parts["minus"]), parts["group"].strip(), bool(parts["exact"]))

    def __str__(self) -> str:
        marks = f"{self.group and self.group + '='}{'-' * self.excluded}{'exact:' * self.exact}"
        return f"{marks}{self.system}:{self.code}"


def parse_all(entries: Iterable[str]) -> list[Code]:
    """The entries, with each comorbidity replaced by its ICD codes."""
    codes = []
    for code in map(Code.parse, entries):
        if code.system in INDICES:
            members = map(Code.parse, categories(code.system)[code.code])
            codes += [one._replace(excluded=code.excluded, group=code.group) for one in members]
        else:
            codes.append(code)
    return codes


def by_group(entries: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[Code.parse(entry).group].append(entry)
    return dict(groups)


def _icd_code(system: str, typed: str) -> str:
    """A code, or the two ends of a range, without dots."""
    ends = []
    for end in _RANGE.split(typed.removesuffix(".-")):
        category, dot, rest = _without_wildcard(end).partition(".")
        # As at ingest, the dot shows the zeros that a spreadsheet took: 38.9 is 038.9.
        width = _DIGITS_BEFORE_DOT.get(system, 0) if dot and category.isdecimal() else 0
        ends.append(category.zfill(width) + rest.replace(".", ""))
    if len(ends) == 2 and (len(ends[0]) != len(ends[1]) or ends[0] > ends[1]):
        raise ValueError(f"{typed!r} is no range: write both ends alike, as in I60-I69")
    return "-".join(ends)


def _without_wildcard(code: str) -> str:
    return re.sub(r"[*%]$|(?<=[\d.])X{1,2}$", "", code.upper()).rstrip(".")


def _system_of(code: str) -> str:
    ends = [_without_wildcard(end) for end in _RANGE.split(code.removesuffix(".-"))]
    for system, shape in _TELLING_SHAPES.items():
        if all(re.fullmatch(shape, end) for end in ends) and (system in ICD or len(ends) == 1):
            return system
    raise ValueError(
        f"{code!r} is no file, and its code system is not clear. Name the system, as in "
        "ICD9CM:V45.81, ICD10CM:E88 or drug:metformin, and keep any leading zeros"
    )
