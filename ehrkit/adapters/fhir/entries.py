"""One resource as it was found in a file, and the limits on what a file may hold."""

from typing import TYPE_CHECKING

from msgspec import Raw, Struct

from ehrkit import EhrkitError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_RESOURCE_BYTES = 64 * 10**6
MAX_DOCUMENT_BYTES = 512 * 10**6
"""For a JSON file or one line of NDJSON, which are held in memory whole."""
MAX_DEPTH = 200

NOT_FHIR = "Other content"
"""Stands for the type of anything that is no resource, such as an export's manifest or log."""


class Entry(Struct, gc=False):
    type: str
    place: str
    content: bytes | Raw = b""
    """JSON."""
    full_url: str | None = None
    deletes: str | None = None
    """The URL of a resource that this entry of a transaction removes."""
    fault: str | None = None
    """Why it cannot be read."""
    xml: "Element | None" = None


def too_deep(file: str, place: str) -> EhrkitError:
    return EhrkitError(
        f"{file}, {place}: elements are nested deeper than the limit of {MAX_DEPTH} levels. "
        "No real resource is; check where the file came from."
    )


def too_large(file: str, place: str) -> EhrkitError:
    return EhrkitError(
        f"{file}, {place}: a resource is larger than the limit of {MAX_RESOURCE_BYTES // 10**6} "
        "MB. Export again without large attachments, such as scans."
    )


def dstu2(file: str) -> EhrkitError:
    return EhrkitError(
        f"{file} is FHIR DSTU2, which is not supported. Export it as STU3, R4, R4B or R5, or "
        "leave it out."
    )
