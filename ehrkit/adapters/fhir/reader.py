"""One pass over the files: each resource becomes a row, or is counted as skipped or rejected."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, ValidationError
from msgspec.json import Decoder, encode

from ehrkit import Advance
from ehrkit.adapters.fhir import elements as fhir
from ehrkit.adapters.fhir import events, notes, people
from ehrkit.adapters.fhir.attachments import UnreadableAttachment
from ehrkit.adapters.fhir.codings import Codings
from ehrkit.adapters.fhir.entries import NOT_FHIR, Entry, dstu2, too_deep
from ehrkit.adapters.fhir.json_files import json_entries, unpack
from ehrkit.adapters.fhir.references import Link, Linker, identifier_addresses, parse_url
from ehrkit.adapters.fhir.rows import ROW_CLASSES, EventRow, Row
from ehrkit.adapters.fhir.spool import Spool
from ehrkit.adapters.fhir.statuses import skip_rule
from ehrkit.adapters.fhir.xml_files import xml_entries
from ehrkit.ingest import InputFile

_ROW_MAKERS: dict[str, Callable[[Any, Linker], Row]] = {
    "Patient": people.patient_row,
    "Encounter": people.visit_row,
    "DocumentReference": notes.document_row,
    "DiagnosticReport": notes.report_row,
    "Binary": notes.binary_row,
}
_EVENT_MAKERS: dict[str, Callable[[Any, Linker, Codings], Row]] = {
    "Condition": events.condition_row,
    "Procedure": events.procedure_row,
    "Observation": events.observation_row,
    "Medication": events.medication_row,
    "MedicationRequest": events.request_row,
    "MedicationStatement": events.statement_row,
    "MedicationAdministration": events.administration_row,
}
# Not strict, because XML gives numbers and booleans as text.
_DECODERS = {name: Decoder(cls, strict=False).decode for name, cls in fhir.RESOURCES.items()}
_SHARED = ("Medication", "Binary")
"""These belong to no patient."""
_TARGETS = ("Patient", "Encounter", *_SHARED)
_DSTU2_TYPES = ("MedicationOrder", "DiagnosticOrder", "DeviceUseRequest", "Conformance")
_NO_META = fhir.Meta()
_PASSED_OVER = {NOT_FHIR: "not a FHIR resource", "Bundle": "entry without a resource"}


class LinkRow(Struct, gc=False):
    number: int | None
    """None for a resource that a transaction deletes."""
    file: int
    link: Link


class Reader:
    def __init__(
        self,
        scratch: Path,
        codings: Codings,
        doubtful: Collection[str],
        find_faults: Callable[[str, Entry], str | None] | None,
    ) -> None:
        self.rows = Spool(scratch / "rows", ROW_CLASSES)
        self.links = Spool(scratch / "links", (LinkRow,))
        self.files: list[str] = []
        self.skipped: dict[str, Counter[str]] = defaultdict(Counter)
        """By resource type and rule: those that never become rows."""
        self.rejected: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        self._codings, self._doubtful, self._find_faults = codings, doubtful, find_faults
        self._link_numbers = count()

    def read(self, file: InputFile, advance: Advance) -> None:
        self.files.append(file.name)
        link = Linker(self._record_link)
        split = xml_entries if file.format == "xml" else json_entries
        with file.open(advance) as stream:
            for entry in split(file, stream):
                if self._find_faults and not entry.fault and entry.type not in _PASSED_OVER:
                    entry.fault = self._find_faults(file.name, entry)
                self._take(entry, link, None)

    def _record_link(self, link: Link) -> int:
        number = next(self._link_numbers)
        self.links.add("links", LinkRow(number, len(self.files) - 1, link))
        return number

    def _take(self, entry: Entry, link: Linker, parent: Row | None) -> None:
        if entry.type in _DSTU2_TYPES:
            raise dstu2(self.files[-1])
        if entry.deletes:
            self.links.add("links", LinkRow(None, len(self.files) - 1, parse_url(entry.deletes)))
        if entry.fault:
            self.rejected[entry.type].append((self.files[-1], entry.place, entry.fault))
        elif entry.type not in _DECODERS:
            self.skipped[entry.type][_PASSED_OVER.get(entry.type, "type is not read")] += 1
        else:
            try:
                self._add(entry, link, parent)
            except (ValidationError, DecodeError, UnreadableAttachment) as error:
                self.rejected[entry.type].append((self.files[-1], entry.place, str(error)))
            except RecursionError:
                raise too_deep(self.files[-1], entry.place[:40]) from None

    def _add(self, entry: Entry, link: Linker, parent: Row | None) -> None:
        resource = _DECODERS[entry.type](entry.content)
        if _is_dstu2(resource):
            raise dstu2(self.files[-1])
        url = parse_url(entry.full_url) if entry.full_url else None
        if parent:
            own_id = f"{link.container}#{resource.id}"
        else:
            link.container = own_id = resource.id or (url and url.address) or _made_up_id(resource)
            link.server = url.server if url else None
        if entry.type in _EVENT_MAKERS:
            row = _EVENT_MAKERS[entry.type](resource, link, self._codings)
        else:
            row = _ROW_MAKERS[entry.type](resource, link)
        row.file, row.place, row.type, row.id = len(self.files) - 1, entry.place, entry.type, own_id
        row.server = link.server
        row.updated = parent.updated if parent else (resource.meta or _NO_META).last_updated
        row.unfit = skip_rule(resource, self._doubtful) or row.unfit
        row.gist = _gist(resource, row) if entry.type in _SHARED else None
        row.home = row.server or (None if row.updated else _home(resource, row, url, parent))
        if isinstance(resource, fhir.Record):
            row.subject = link(resource.subject, "Patient")
        # A diagnosis is looked up only by an encounter that lists it, and only if it names none.
        if entry.type in _TARGETS or (entry.type == "Condition" and row.encounter is None):
            identifiers = identifier_addresses(getattr(resource, "identifier", None) or ())
            row.addresses = list({own_id, url.address if url else own_id, *identifiers})
        if parent and entry.type not in _SHARED:
            _inherit(row, parent, link(fhir.Reference(f"#{resource.id}"), "Patient"))
        self.rows.add(entry.type, row)
        for number, content in enumerate(resource.contained or () if not parent else (), 1):
            for inner in unpack(self.files[-1], content, f"{entry.place}, contained {number}"):
                self._take(inner, link, row)


def _inherit(row: Row, parent: Row, as_patient: int | None) -> None:
    """A contained resource stands or falls with its container."""
    if row.type == "Patient" and as_patient != parent.subject:
        row.unfit = "contained, and not the subject"
    elif parent.unfit != notes.NO_TEXT:
        row.unfit = row.unfit or parent.unfit
    if row.subject is None and row.type != "Patient":
        row.subject = parent.subject


def _home(resource: fhir.Resource, row: Row, url: Link | None, parent: Row | None) -> str | None:
    """For an id that no server vouches for. Converters number every Bundle's resources from 1."""
    if row.gist:
        return row.gist
    if parent:
        return parent.home
    if url and url.type is None and url.address != row.id:
        identifiers = resource.identifier if isinstance(resource, fhir.Patient) else None
        return _digest(sorted(identifier_addresses(identifiers))) if identifiers else url.address
    return None


def _gist(resource: fhir.Resource, row: Row) -> str:
    if isinstance(resource, fhir.Medication) and isinstance(row, EventRow):
        return _digest([row.system, row.code] if row.code else resource.ingredient)
    return _digest(getattr(row, "text", None))


def _made_up_id(resource: fhir.Resource) -> str:
    """A resource that is yet to be created has no id."""
    identifiers = resource.identifier if isinstance(resource, fhir.Patient) else None
    return (identifiers and identifiers[0].value) or _digest(resource)


def _digest(content: object) -> str:
    return blake2b(encode(content), digest_size=10).hexdigest()


def _is_dstu2(resource: fhir.Resource) -> bool:
    """DSTU2 does not state its version, but these spellings ended with it."""
    if isinstance(resource, fhir.Patient):
        return any(isinstance(name.family, list) for name in resource.name or ())
    if isinstance(resource, fhir.Encounter) and isinstance(resource.class_, str):
        return resource.subject is None
    return isinstance(resource, fhir.Record) and bool(resource.patient) and not resource.subject
