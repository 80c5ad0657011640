"""Patients and their encounters as rows."""

import re
from functools import lru_cache

from ehrkit.adapters.fhir.elements import (
    Admission,
    Concept,
    Encounter,
    Extension,
    Identifier,
    Patient,
    Period,
    Reference,
    several,
)
from ehrkit.adapters.fhir.references import Linker
from ehrkit.adapters.fhir.rows import PatientRow, SamePerson, VisitRow

_CLASSES = {
    "inpatient": "imp acute nonac obsenc ss inpatient i",
    "outpatient": "amb ambulatory outpatient wellness urgentcare o",
    "emergency": "emer emergency e",
    "icu": "icu",
    "other": "hh vr fld prenc home virtual field snf hospice",
}
_KIND_BY_CLASS = {code: kind for kind, codes in _CLASSES.items() for code in codes.split()}
# Epic numbers its classes differently at each hospital, so their names are read.
_CLASS_NAMES = {
    "other": r"pre.?admi|home|virtual|tele",
    "outpatient": r"outpatient|ambulatory|appointment|office|urgent care|\b(op|hov)\b",
    "inpatient": r"inpatient|admission|discharge|observation",
    "emergency": r"emergency|\b(ed|er)\b",
}
# SNOMED and CPT codes, and the identifier systems by which alone MIMIC tells its encounters apart.
_TYPES = {
    "icu": ("305351004 encounter-icu", r"intensive care|\bicu\b"),
    "inpatient": (
        "32485007 183452005 183495009 183460006 183478001 8715000 1505002 305408004 "
        "99221 99222 99223 encounter-hosp",
        r"hospital admission|\binpatient",
    ),
    "emergency": (
        "50849002 4525004 99281 99282 99283 99284 99285 encounter-ed",
        r"emergency (room|department|encounter)",
    ),
}
_ABOUT_A_STAY = re.compile(r"\b(follow|post|pre|after|before|referral)")
_UNDER_WAY = ("arrived", "triaged", "in-progress", "onleave", "on-hold")
_PLACEHOLDER = re.compile(r"(?i)[0\W]*|(9\W*){7,}|[x*\W]+|unk(nown)?|none|null|n/?a|masked")
_NUMBERED_DESTINATIONS = dict.fromkeys(("20", "40", "41", "42"), "expired")


def patient_row(patient: Patient, link: Linker) -> PatientRow:
    attributes = {
        str(extension.url).rpartition("-")[2]: _words(extension)
        for extension in patient.extension or ()
        if str(extension.url).endswith(("us-core-race", "us-core-ethnicity"))
    }
    for coding in (patient.marital_status or Concept()).codings[:1]:
        attributes["marital_status"] = coding.code
    same_person = [
        SamePerson(number, item.type or "seealso")
        for item in patient.link or ()
        if (number := link(item.other, "Patient")) is not None
    ]
    return PatientRow(
        sex=patient.gender if patient.gender not in ("other", "unknown") else None,
        birth_date=patient.birth_date,
        # FHIR says to take a patient for alive unless the resource says otherwise.
        deceased=bool(patient.deceased_boolean),
        death_time=patient.deceased_date_time,
        attributes={name: value for name, value in attributes.items() if value},
        identifiers=[item for item in patient.identifier or () if _names_somebody(item)],
        inactive=patient.active is False,
        same_person=same_person or None,
    )


def _names_somebody(identifier: Identifier) -> bool:
    return bool(identifier.value) and not _PLACEHOLDER.fullmatch(str(identifier.value))


def _words(extension: Extension) -> str | None:
    """The coded value of a US Core extension, or else its text."""
    parts = (extension, *(extension.extension or ()))
    coded = (part.value_coding.display for part in parts if part.value_coding)
    return next(filter(None, [*coded, *(part.value_string for part in parts)]), None)


def visit_row(encounter: Encounter, link: Linker) -> VisitRow:
    period = encounter.actual_period or encounter.period or Period()
    admission = encounter.admission or encounter.hospitalization or Admission()
    # The end of an open stay is the expected one, or the time of the export.
    is_open = encounter.status in _UNDER_WAY and admission.discharge_disposition is None
    systems = [item.system for item in encounter.identifier or () if item.system]
    marks = tuple(system.rpartition("/")[2] for system in systems if "mimic.mit.edu" in system)
    stated, types = encounter.class_, encounter.type or ()
    classes = (Concept(code=stated),) if isinstance(stated, str) else several(stated)
    labels = _class_labels(classes)
    cited = (item for entry in encounter.diagnosis or () for item in several(entry.condition))
    conditions = [
        link(item.reference if isinstance(item.reference, Reference) else item, "Condition")
        for item in cited
    ]
    return VisitRow(
        encounter=link(encounter.part_of, "Encounter"),
        parts=[number for number in conditions if number is not None] or None,
        time=period.start,
        end_time=None if is_open else period.end,
        visit_class=next(iter(labels), None),
        codes=[*marks, *_codes(types), *labels],
        kind_by_class=_kind_by_class(classes, types),
        kind_by_type=_kind_by_type(types, marks),
        admitted=admission.admit_source is not None,
        destination=_destination(admission.discharge_disposition),
    )


@lru_cache(maxsize=4096)
def _codes(concepts: tuple[Concept, ...]) -> tuple[str, ...]:
    return tuple(coding.code for concept in concepts for coding in concept.codings if coding.code)


@lru_cache(maxsize=4096)
def _class_labels(classes: tuple[Concept, ...]) -> tuple[str, ...]:
    """What `--visit-kind` may call the class, the most telling first."""
    names = (name for concept in classes for name in concept.names)
    return tuple(sorted(dict.fromkeys([*_codes(classes), *names]), key=str.isdigit))


@lru_cache(maxsize=4096)
def _kind_by_class(classes: tuple[Concept, ...], types: tuple[Concept, ...]) -> str | None:
    labels = [label.lower() for label in _class_labels(classes)]
    # Epic calls any arrival at a hospital an admission, and gives the true class as the first type.
    leading = [name.lower() for concept in types[:1] for name in concept.names]
    patient_class = [name for name in leading if name in ("outpatient", "emergency")]
    for label in [*(code.lower() for code in _codes(classes)), *patient_class]:
        if label in _KIND_BY_CLASS:
            return _KIND_BY_CLASS[label]
    words = " ".join(labels)
    return next((kind for kind, names in _CLASS_NAMES.items() if re.search(names, words)), None)


@lru_cache(maxsize=4096)
def _kind_by_type(types: tuple[Concept, ...], marks: tuple[str, ...]) -> str | None:
    codes = {*marks} or {*_codes(types)}
    names = [name.lower() for concept in types for name in concept.names if not marks]
    words = " ".join(name for name in names if not _ABOUT_A_STAY.search(name))
    for kind, (known, pattern) in _TYPES.items():
        if codes.intersection(known.split()) or re.search(pattern, words):
            return kind
    return None


def _destination(disposition: Concept | None) -> str | None:
    if disposition is None:
        return None
    # American billing numbers its dispositions; another system's 20 may mean anything.
    codes = [
        _NUMBERED_DESTINATIONS.get(coding.code, coding.code)
        if "nubc" in str(coding.system).lower()
        else coding.code
        for coding in disposition.codings
        if coding.code
    ]
    return " ".join([*codes, *disposition.names])
