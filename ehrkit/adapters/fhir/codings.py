"""Choosing, of a concept's codings, the one that tasks and models can use."""

import re
from functools import lru_cache
from typing import NamedTuple

from ehrkit.adapters.fhir.elements import Concept

_OID = "urn:oid:2.16.840.1.113883.6."
_MIMIC = "mimic.mit.edu/fhir/mimic/codesystem/mimic-"
_TERMINOLOGY = "terminology.hl7.org/codesystem/"
# Without the scheme and `www.`, and in lower case. The core tells ICD procedures from diagnoses.
_SPELLINGS = {
    "SNOMED": ("snomed.info/sct", f"{_OID}96"),
    "LOINC": ("loinc.org", f"{_OID}1"),
    "RxNorm": ("nlm.nih.gov/research/umls/rxnorm", f"{_OID}88"),
    "NDC": ("hl7.org/fhir/sid/ndc", f"{_OID}69", f"{_MIMIC}medication-ndc"),
    "ATC": ("whocc.no/atc", "fhir.de/codesystem/bfarm/atc", f"{_OID}73"),
    "CPT4": ("ama-assn.org/go/cpt", f"{_OID}12"),
    "HCPCS": (
        *("cms.gov/medicare/coding/hcpcsreleasecodesets", f"{_OID}285", f"{_OID}14"),
        f"{_MIMIC}hcpcs-cd",
    ),
    "ICD9CM": (
        *("hl7.org/fhir/sid/icd-9-cm", "hl7.org/fhir/sid/icd-9-cm/diagnosis"),
        *("hl7.org/fhir/sid/icd-9", f"{_TERMINOLOGY}icd9cm", f"{_OID}103", f"{_OID}2"),
        f"{_MIMIC}diagnosis-icd9",
    ),
    "ICD9Proc": ("hl7.org/fhir/sid/icd-9-cm/procedure", f"{_OID}104", f"{_MIMIC}procedure-icd9"),
    "ICD10CM": (
        *("hl7.org/fhir/sid/icd-10-cm", "hl7.org/fhir/sid/icd-10", "hl7.org/fhir/sid/icd-10-us"),
        *("fhir.de/codesystem/bfarm/icd-10-gm", "fhir.de/codesystem/dimdi/icd-10-gm"),
        *(f"{_OID}90", f"{_OID}3", f"{_MIMIC}diagnosis-icd10"),
    ),
    "ICD10PCS": (
        *("cms.gov/medicare/coding/icd10", "hl7.org/fhir/sid/icd-10-pcs", f"{_OID}4"),
        f"{_MIMIC}procedure-icd10",
    ),
    "MIMIC-LAB": (f"{_MIMIC}d-labitems",),
    "drug": (f"{_MIMIC}medication-name",),
    # Says only that the code is missing.
    "": (f"{_TERMINOLOGY}v3-nullflavor", f"{_TERMINOLOGY}data-absent-reason"),
}
_SYSTEMS = {spelling: system for system, spellings in _SPELLINGS.items() for spelling in spellings}

# A list of ICD prefixes covers every code beneath them, so these come before SNOMED.
BILLING_SYSTEMS = ("ICD10PCS", "ICD9Proc", "CPT4", "HCPCS", "ICD10CM", "ICD9CM", "ICD10")
# DRGs, ICD-11, and the procedure codes of Germany, Britain, France, Switzerland, Canada, Australia.
_BILLING_URL = re.compile(r"(?i)drg|\bicd|\b(ops|opcs|ccam|chop|cci|achi)\b")
_ICD10 = re.compile(r"[A-Z]\d\d(\.\w{1,4}|\d{1,3})?")
_BETWEEN_CODES = re.compile(r"[\s,;]+(?=[A-Z]\d\d)")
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


@lru_cache(maxsize=1024)
def system_name(url: str | None) -> str:
    """The store's name for a code system, or else its URL."""
    bare = re.sub(r"^https?://(www\.)?", "", (url or "").strip().lower()).rstrip("/")
    # A SNOMED edition or version follows the base URL.
    return _SYSTEMS.get(re.sub(r"(?<=/sct)/.*", "", bare), url or "unknown")


@lru_cache(maxsize=50_000)
def choose_codes(
    concept: Concept | None, kind: str, other_names: tuple[str, ...] = ()
) -> tuple[Code, ...]:
    """At least one. Billing codes all count: it often takes several to state one diagnosis."""
    concept = concept or Concept()
    codes = [
        Code(system_name(coding.system), coding.code, coding.display)
        for coding in concept.codings
        if coding.code and coding.code.strip() and system_name(coding.system)
    ]
    if kind == "medication":
        return (_drug_code(concept, codes, other_names),)
    if not codes:
        name = concept.text or next((c.display for c in concept.codings if not c.code), None)
        return (Code("text", _shortened(name and name.lower())),)
    chosen = [] if kind == "measurement" else _billing_codes(codes)
    if not chosen:
        chosen = [_first_of(codes, _PREFERRED[kind]) or codes[0]]
        # An ICD code under an unfamiliar URL is kept, so that a task can see that it would match.
        chosen += [c for c in codes if kind == "diagnosis" and _ICD10.fullmatch(str(c.code))]
    distinct = {(code.system, str(code.code).replace(".", "")): code for code in chosen}
    # The text describes the whole, and so none of several codes.
    whole = _shortened(concept.text) if len(distinct) == 1 else None
    return tuple(code._replace(name=code.name or whole) for code in distinct.values())


def _billing_codes(codes: list[Code]) -> list[Code]:
    """German exports write a dagger code and its asterisk code in one: `E11.30† H36.0*`."""
    return [
        code._replace(code=part)
        for code in codes
        if code.system in BILLING_SYSTEMS
        for part in _BETWEEN_CODES.split(str(code.code).strip())
    ]


@lru_cache(maxsize=50_000)
def answer(concept: Concept) -> str | None:
    """A coded result in words. A coding's name comes first, as the text is often typed by hand."""
    given = [coding for coding in concept.codings if system_name(coding.system)]
    words = [*(coding.display for coding in given), concept.text, *(c.code for c in given)]
    return _shortened(next(filter(None, words), None))


def is_billing(concept: Concept | None) -> bool:
    """Whether it has a code that coders assign once the stay is over."""
    return any(_is_billing(coding.system) for coding in concept.codings) if concept else False


@lru_cache(maxsize=1024)
def _is_billing(url: str | None) -> bool:
    return system_name(url) in BILLING_SYSTEMS or bool(_BILLING_URL.search(url or ""))


def _drug_code(concept: Concept, codes: list[Code], other_names: tuple[str, ...]) -> Code:
    """Tasks know ingredients, and find them in the description of a product's code."""
    named = [code.code for code in codes if code.system == "drug"]
    displays = [coding.display for coding in concept.codings if system_name(coding.system)]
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


def _first_of(codes: list[Code], systems: tuple[str, ...]) -> Code | None:
    return next((code for system in systems for code in codes if code.system == system), None)


def _length(code: Code) -> int:
    return len(code.code or "") if code.system == "RxNorm" else 0


def _shortened(name: str | None) -> str | None:
    return name.strip()[:_LONGEST_NAME] or None if name else None
