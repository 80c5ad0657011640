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
_SYSTEMS = {name.lower(): name for name in (*BY_PREFIX, *GROUPERS, *INDICES, *_OTHERS)}
# Ingest stores these under the standard name, so an entry that kept its own would match nothing.
_OTHER_NAMES = {
    "ICD9Proc": "icd0?9(cm)?(proc(edures?)?|pcs|px|sg|vol(ume)?3)",
    "ICD10PCS": "icd10(pcs|proc(edures?)?|px)",
    "ICD9CM": "icd0?9(cm)?(dx|diag|diagnos[ie]s)?|0?9|i9",
    "ICD10CM": "(icd|cim|cie)10(cm|who|gm|am|ca|cn|se|es|fr)?(dx|diag|diagnos[ie]s)?|i?10",
    "SNOMED": "snomed(ct)?(us|uk)?|sct(id)?",
    "RxNorm": "rxcui|rxnormcui",
    "NDC": "ndc11",
    "ATC": "whoatc",
    "CPT4": "cpt",
    "CCS": "ccscm",
}
NUMBERED = ("CPT4", "HCPCS")
"""Their codes have five characters and no hierarchy, and lists give them in ranges."""
_DIGITS_BEFORE_DOT = {"ICD9CM": 3, "ICD9Proc": 2}
# The shapes by which a code without a system is told.
_TELLING_SHAPES = {
    "ICD9CM": r"\d{3}(\.?\d{1,2})?|E\d{3}\.\d",
    "SNOMED": r"\d{6,18}",
    "ATC": r"[A-DGHJLMNPR]\d\d((?!XX)[A-Z]{2}|[A-Z]{2}\d\d)",
    # V codes and some E codes exist in both revisions, with unrelated meanings.
    "ICD10CM": r"(?!V|E0[0-3]|E[89])[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?|E\d\d\.[0-9A-Z]{1,4}",
}
_SOUND_SHAPES = {
    **dict.fromkeys(ICD, "[0-9A-Z]+"),
    "ATC": r"[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?",
    "CCS": r"\d{1,4}",
    "CCSProc": r"\d{1,3}",
    "CCSR": r"[A-Z]{3}\d{3}",
    **dict.fromkeys(NUMBERED, "[0-9A-Z]{5}"),
}
_ENTRY = re.compile(
    r"(?:(?P<group>[^=]*)=)?(?P<minus>-)?(?P<exact>exact:)?(?:(?P<system>[^:]*):)?(?P<code>.*)",
    re.S | re.I,
)
_CONCEPT_ID = re.compile(r"(?:<<\s*)?(\d+)(?:\.0)?\s*(?:\|[^|]*\|)?")
"""Also as a spreadsheet saves it, or as SNOMED's browser copies it: `<< 73211009 |Diabetes|`."""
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
        system = _system_named(system) or _system_of(code)
        if system in ICD:
            code = _icd_code(system, code)
        elif not code or "," in code:
            raise ValueError(f"{entry!r} must name one code")
        elif system in INDICES:
            code = category_named(system, code)
        elif system in NUMBERED:
            code = _range(code, _RANGE.split(code.upper().removesuffix(".0")))
        elif system in _SOUND_SHAPES:
            code = _without_wildcard(code, system).lstrip("0")
        elif system in (*WITH_DESCENDANTS, "RxNorm"):
            code = _concept_id(entry, code)
        elif system in ("drug", "title"):
            code = " ".join(code.lower().split())
        shape = _SOUND_SHAPES.get(system)
        ends = code.split("-", 1) if system in (*ICD, *NUMBERED) else [code]
        if shape and not all(re.fullmatch(shape, end) for end in ends):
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


def _system_named(name: str) -> str:
    plain = re.sub(r"[- _.]", "", name.lower().removesuffix(".0"))
    others = (system for system, names in _OTHER_NAMES.items() if re.fullmatch(names, plain))
    return _SYSTEMS.get(plain) or next(others, name)


def _concept_id(entry: str, code: str) -> str:
    if re.fullmatch(r"(?i)[\d.]+e\+?\d+", code):
        raise ValueError(
            f"{entry!r} has been rounded by a spreadsheet. Type it again, in a column of text"
        )
    if found := _CONCEPT_ID.fullmatch(code):
        return found[1]
    if re.search(r"[\s*%<>|;]", code):
        raise ValueError(f"{entry!r} must name one code, by its number")
    return code


def _icd_code(system: str, typed: str) -> str:
    """A code, or the two ends of a range, without dots."""
    ends = []
    for end in _RANGE.split(typed.removesuffix(".-")):
        category, dot, rest = _without_wildcard(end, system).partition(".")
        # As at ingest, the dot shows the zeros that a spreadsheet took: 38.9 is 038.9.
        width = _DIGITS_BEFORE_DOT.get(system, 0) if dot and category.isdecimal() else 0
        ends.append(category.zfill(width) + rest.replace(".", ""))
    return _range(typed, ends)


def _range(typed: str, ends: list[str]) -> str:
    if len(ends) == 2 and (len(ends[0]) != len(ends[1]) or ends[0] > ends[1]):
        raise ValueError(f"{typed!r} is no range: write both ends alike, as in I60-I69")
    return "-".join(ends)


def _without_wildcard(code: str, system: str) -> str:
    # In these systems X is a letter like any other: J01X is but a small part of J01.
    after = "[.]" if system in ("ATC", "ICD10PCS") else r"[\d.]"
    return re.sub(rf"[*%]$|(?<={after})X{{1,2}}$", "", code.upper()).rstrip(".")


def _system_of(code: str) -> str:
    for system, shape in _TELLING_SHAPES.items():
        ends = [_without_wildcard(end, system) for end in _RANGE.split(code.removesuffix(".-"))]
        if all(re.fullmatch(shape, end) for end in ends) and (system in ICD or len(ends) == 1):
            return system
    raise ValueError(
        f"{code!r} is no file, and its code system is not clear. Name the system, as in "
        "ICD9CM:V45.81, ICD10CM:E88 or drug:metformin, and keep any leading zeros"
    )
