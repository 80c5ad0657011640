"""The parts of each resource that are read, in the spellings of STU3, R4 and R5 at once.

msgspec parses JSON straight into these classes and passes over every other element, which is
what makes the ingest fast.
"""

from typing import Any, TypeAlias, TypeVar

from msgspec import Raw, Struct, field

Item = TypeVar("Item")
Many = tuple[Item, ...] | None
OneOrMany: TypeAlias = Item | tuple[Item, ...] | None
"""An element that repeats in some versions of FHIR only."""


def several(element: OneOrMany[Item]) -> tuple[Item, ...]:
    if isinstance(element, tuple):
        return element
    return () if element is None else (element,)


class Element(Struct, frozen=True, rename="camel", gc=False):
    pass


class Coding(Element, frozen=True):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class Concept(Coding, frozen=True):
    """A CodeableConcept or, where versions differ on that, a bare Coding."""

    coding: Many[Coding] = None
    text: str | None = None

    @property
    def codings(self) -> tuple[Coding, ...]:
        return self.coding or ((self,) if self.code else ())

    @property
    def names(self) -> list[str]:
        return [name for name in (*(coding.display for coding in self.codings), self.text) if name]


class Identifier(Element, frozen=True):
    system: str | None = None
    value: str | None = None


class Reference(Element, frozen=True):
    reference: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class CodeableReference(Element, frozen=True):
    concept: Concept | None = None
    reference: Reference | None = None


class Period(Element, frozen=True):
    start: str | None = None
    end: str | None = None


class Quantity(Element, frozen=True):
    value: float | None = None
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None


class Range(Element, frozen=True):
    low: Quantity | None = None
    high: Quantity | None = None


class Ratio(Element, frozen=True):
    numerator: Quantity | None = None
    denominator: Quantity | None = None


class Meta(Element, frozen=True):
    last_updated: str | None = None


class Extension(Element, frozen=True):
    url: str | None = None
    value_string: str | None = None
    value_coding: Coding | None = None
    extension: "Many[Extension]" = None


class Attachment(Element, frozen=True):
    content_type: str | None = None
    data: str | None = None
    url: str | None = None
    title: str | None = None
    creation: str | None = None


class Resource(Element, frozen=True):
    id: str | None = None
    meta: Meta | None = None
    status: str | None = None
    contained: Many[Raw] = None


class Identified(Resource, frozen=True):
    """A resource that others refer to."""

    identifier: Many[Identifier] = None


class Name(Element, frozen=True):
    family: Any = None
    """Read only because DSTU2 made it a list."""


class PatientLink(Element, frozen=True):
    other: Reference | None = None
    type: str | None = None


class Patient(Identified, frozen=True):
    active: bool | None = None
    link: Many[PatientLink] = None
    name: Many[Name] = None
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None
    marital_status: Concept | None = None
    extension: Many[Extension] = None


class Record(Resource, frozen=True):
    """Something in a patient's record."""

    subject: Reference | None = None
    patient: Reference | None = None
    """DSTU2's name for the subject."""
    encounter: Reference | None = None


class Admission(Element, frozen=True):
    admit_source: Concept | None = None
    discharge_disposition: Concept | None = None


class Cited(Reference, frozen=True):
    """A Reference, or R5's CodeableReference."""

    reference: str | Reference | None = None  # type: ignore[assignment]


class Diagnosis(Element, frozen=True):
    condition: OneOrMany[Cited] = None


class Encounter(Record, frozen=True):
    identifier: Many[Identifier] = None
    class_: str | OneOrMany[Concept] = field(name="class", default=None)
    type: Many[Concept] = None
    period: Period | None = None
    actual_period: Period | None = None
    part_of: Reference | None = None
    hospitalization: Admission | None = None
    admission: Admission | None = None
    diagnosis: Many[Diagnosis] = None


class Event(Record, frozen=True):
    context: Reference | None = None
    code: Concept | None = None


class Condition(Event, frozen=True):
    identifier: Many[Identifier] = None
    verification_status: str | Concept | None = None
    onset_date_time: str | None = None
    onset_period: Period | None = None
    recorded_date: str | None = None
    asserted_date: str | None = None


class Procedure(Event, frozen=True):
    not_done: bool | None = None
    performed_date_time: str | None = None
    performed_period: Period | None = None
    occurrence_date_time: str | None = None
    occurrence_period: Period | None = None
    recorded: str | None = None


class Ingredient(Element, frozen=True):
    item_codeable_concept: Concept | None = None
    item_reference: Reference | None = None
    item: CodeableReference | None = None


class Medication(Identified, frozen=True):
    code: Concept | None = None
    ingredient: Many[Ingredient] = None


class DrugEvent(Event, frozen=True):
    medication_codeable_concept: Concept | None = None
    medication_reference: Reference | None = None
    medication: CodeableReference | None = None
    effective_date_time: str | None = None
    effective_period: Period | None = None


class DispenseRequest(Element, frozen=True):
    validity_period: Period | None = None


class MedicationRequest(DrugEvent, frozen=True):
    intent: str | None = None
    do_not_perform: bool | None = None
    authored_on: str | None = None
    dispense_request: DispenseRequest | None = None


class Adherence(Element, frozen=True):
    code: Concept | None = None


class MedicationStatement(DrugEvent, frozen=True):
    taken: str | None = None
    adherence: Adherence | None = None
    date_asserted: str | None = None


class MedicationAdministration(DrugEvent, frozen=True):
    not_given: bool | None = None
    # R5 spells these with one r.
    occurence_date_time: str | None = None
    occurence_period: Period | None = None
    recorded: str | None = None


class Valued(Event, frozen=True):
    """An Observation, or one of its components."""

    value_quantity: Quantity | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_string: str | None = None
    value_codeable_concept: Concept | None = None
    value_range: Range | None = None
    value_ratio: Ratio | None = None
    interpretation: OneOrMany[Concept] = None


class Observation(Valued, frozen=True):
    component: Many[Valued] = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period | None = None
    issued: str | None = None


class DiagnosticReport(Event, frozen=True):
    category: OneOrMany[Concept] = None
    effective_date_time: str | None = None
    effective_period: Period | None = None
    issued: str | None = None
    presented_form: Many[Attachment] = None
    conclusion: str | None = None


class DocumentContext(Reference, frozen=True):
    """In R5 the encounter itself; before that, its holder."""

    encounter: OneOrMany[Reference] = None
    period: Period | None = None


class Content(Element, frozen=True):
    attachment: Attachment | None = None


class DocumentReference(Record, frozen=True):
    doc_status: str | Concept | None = None
    type: Concept | None = None
    category: Many[Concept] = None
    class_: Concept | None = field(name="class", default=None)
    description: str | None = None
    date: str | None = None
    created: str | None = None
    indexed: str | None = None
    period: Period | None = None
    context: OneOrMany[DocumentContext] = None
    content: Many[Content] = None


class Binary(Resource, frozen=True):
    content_type: str | None = None
    data: str | None = None
    content: str | None = None


RESOURCES: dict[str, type[Resource]] = {
    resource.__name__: resource
    for resource in (
        *(Patient, Encounter, Condition, Procedure, Observation),
        *(Medication, MedicationRequest, MedicationStatement, MedicationAdministration),
        *(DocumentReference, DiagnosticReport, Binary),
    )
}
