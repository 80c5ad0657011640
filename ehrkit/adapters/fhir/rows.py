"""The flat rows that resources become. References in them are the numbers of links."""

from msgspec import Struct

from ehrkit.adapters.fhir.elements import Identifier


class Row(Struct, omit_defaults=True, gc=False):
    """What every resource has. The reader fills in where it was found and what it is called."""

    file: int = -1
    place: str = ""
    type: str = ""
    id: str = ""
    server: str | None = None
    home: str | None = None
    """What the id is unique within, where that is known."""
    gist: str | None = None
    """For a Medication or Binary, a digest of what it says."""
    updated: str | None = None
    addresses: list[str] | None = None
    """What references may call it."""
    unfit: str | None = None
    """The rule by which it is skipped."""
    subject: int | None = None
    encounter: int | None = None
    parts: list[int] | None = None
    """Links to the Medications, Binaries or Conditions that complete it."""
    time: str | None = None


class SamePerson(Struct, gc=False):
    number: int
    relation: str


class PatientRow(Row):
    sex: str | None = None
    birth_date: str | None = None
    deceased: bool | None = None
    death_time: str | None = None
    attributes: dict[str, str] | None = None
    identifiers: list[Identifier] | None = None
    inactive: bool | None = None
    same_person: list[SamePerson] | None = None


class VisitRow(Row):
    end_time: str | None = None
    visit_class: str | None = None
    codes: list[str] | None = None
    kind_by_class: str | None = None
    kind_by_type: str | None = None
    admitted: bool | None = None
    destination: str | None = None


class Measure(Struct, omit_defaults=True, gc=False):
    system: str | None = None
    code: str | None = None
    name: str | None = None
    alt_system: str | None = None
    alt_code: str | None = None
    alt_name: str | None = None
    value: str | float | None = None
    unit: str | None = None
    result: str | None = None


class EventRow(Row):
    system: str | None = None
    code: str | None = None
    name: str | None = None
    alt_system: str | None = None
    alt_code: str | None = None
    alt_name: str | None = None
    value: str | float | None = None
    unit: str | None = None
    result: str | None = None
    known_at: str | None = None
    billed: bool | None = None
    components: list[Measure] | None = None
    """Further events of the same resource."""


class NoteRow(Row):
    known_at: str | None = None
    category: str | None = None
    labels: list[str] | None = None
    """Its codes, their names and its titles, of which any may show that it sums up a stay."""
    text: str | None = None


ROW_CLASSES = (PatientRow, VisitRow, EventRow, NoteRow)
