"""Choosing, of a concept's codings, the one that tasks and models can use."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ehrkit.adapters.fhir.elements import Coding, Concept
from ehrkit.sql import literal

# A list of ICD prefixes covers every code beneath them, so these come before SNOMED.
_BILLING_SYSTEMS = ("ICD10PCS", "ICD9Proc", "CPT4", "HCPCS", "ICD10CM", "ICD9CM", "ICD10")
# DRGs, ICD-11, and the procedure codes of Germany, Britain, France, Switzerland, Canada, Australia.
_BILLING_URL = re.compile(r"(?i)drg|\bicd|\b(ops|opcs|ccam|chop|cci|achi)\b")
_ICD10 = re.compile(r"[A-Z]\d\d(\.\w{1,4}|\d{1,3})?")
_NO_CODE = re.compile(r"(?i)nullflavor|data-absent-reason")
_PREFERRED = {
    "diagnosis": ("SNOMED",),
    "procedure": ("SNOMED", "LOINC"),
    "measurement": ("LOINC", "SNOMED"),
}
DRUG_SYSTEMS = ("RxNorm", "ATC", "NDC", "SNOMED")
_LONGEST_NAME = 200


class Code(NamedTuple):
    system: str | None = None
    code: str | None = None
    name: str | None = None
    alt_system: str | None = None
    alt_code: str | None = None
    alt_name: str | None = None
    """A second coding of the same thing, by which a code set finds it too."""


class Codings:
    """Knows code systems by the core's names for them, for which it asks once for each URL."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db
        self._system = cache(self._read_system)
        self.choose = lru_cache(maxsize=50_000)(self._choose)
        self.is_billing = lru_cache(maxsize=50_000)(self._is_billing)

    def _read_system(self, url: str | None) -> str:
        text = literal((url or "").replace("\0", ""))
        return self._db.execute(f"SELECT read_system({text})").fetchall()[0][0] or "unknown"

    def _choose(
        self, concept: Concept | None, kind: str, other_names: tuple[str, ...] = ()
    ) -> tuple[Code, ...]:
        """At least one. Billing codes all count: it often takes several to state one diagnosis."""
        concept = concept or Concept()
        codes = [
            Code(self._system(coding.system), coding.code, coding.display)
            for coding in _given(concept)
            if coding.code and coding.code.strip()
        ]
        if kind == "medication":
            return (_paired(_drug_code(concept, codes, other_names), codes, DRUG_SYSTEMS),)
        if not codes:
            name = concept.text or next((c.display for c in concept.codings if not c.code), None)
            return (Code("text", _shortened(name and name.lower())),)
        chosen = [c for c in codes if kind != "measurement" and c.system in _BILLING_SYSTEMS]
        if not chosen:
            chosen = [_first_of(codes, _PREFERRED[kind]) or codes[0]]
            # An ICD code under an unfamiliar URL is kept, so that a task can see that it matches.
            chosen += [c for c in codes if kind == "diagnosis" and _ICD10.fullmatch(str(c.code))]
        distinct = {(code.system, str(code.code).replace(".", "")): code for code in chosen}
        # The text describes the whole, and so none of several codes.
        whole = _shortened(concept.text) if len(distinct) == 1 else None
        first, *others = (code._replace(name=code.name or whole) for code in distinct.values())
        rest = [code for code in codes if code not in chosen]
        return _paired(first, rest, _PREFERRED[kind]), *others

    def _is_billing(self, concept: Concept | None) -> bool:
        """Whether it has a code that coders assign once the stay is over."""
        systems = (self._system(coding.system) for coding in (concept or Concept()).codings)
        return any(system in _BILLING_SYSTEMS or _BILLING_URL.search(system) for system in systems)


@lru_cache(maxsize=50_000)
def answer(concept: Concept) -> str | None:
    """A coded result in words. A coding's name comes first, as the text is often typed by hand."""
    given = _given(concept)
    words = [*(coding.display for coding in given), concept.text, *(c.code for c in given)]
    return _shortened(next(filter(None, words), None))


def _given(concept: Concept) -> list[Coding]:
    """Without those that say only that the code is missing."""
    return [coding for coding in concept.codings if not _NO_CODE.search(coding.system or "")]


def _drug_code(concept: Concept, codes: list[Code], other_names: tuple[str, ...]) -> Code:
    """Tasks know ingredients, and find them in the description of a product's code."""
    named = [code.code for code in codes if code.system == "drug"]
    displays = [coding.display for coding in _given(concept)]
    names = dict.fromkeys(filter(None, [*named, concept.text, *displays, *other_names]))
    description = _shortened("; ".join(names))
    # An NDC of zeros stands for "none". Of several RxNorm codes, the shortest is the ingredient.
    usable = sorted((code for code in codes if str(code.code).strip("0")), key=_length)
    ingredient = not names and _first_of(usable, ("ATC",))
    if standard := ingredient or _first_of(usable, DRUG_SYSTEMS):
        return standard._replace(name=description)
    if names:
        return Code("drug", _shortened(next(iter(names))), description)
    return next(iter(codes), Code())


def _paired(chosen: Code, codes: list[Code], systems: tuple[str, ...]) -> Code:
    """With a second standard coding, of another system if there is one."""
    others = [code for code in codes if code[:2] != chosen[:2] and str(code.code).strip("0")]
    second = _first_of(others, tuple(sorted(systems, key=lambda each: each == chosen.system)))
    return Code(*chosen[:3], *second[:3]) if second else chosen


def _first_of(codes: list[Code], systems: tuple[str, ...]) -> Code | None:
    return next((code for system in systems for code in codes if code.system == system), None)


def _length(code: Code) -> int:
    return len(code.code or "") if code.system == "RxNorm" else 0


def _shortened(name: str | None) -> str | None:
    return name.strip()[:_LONGEST_NAME] or None if name else None
