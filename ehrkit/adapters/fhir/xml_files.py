"""Splitting XML files into their resources, each turned into the JSON that means the same."""

from collections.abc import Iterator
from functools import cache
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from msgspec import inspect
from msgspec.json import encode

from ehrkit import EhrkitError
from ehrkit.adapters.fhir import entries
from ehrkit.adapters.fhir.elements import RESOURCES
from ehrkit.adapters.fhir.entries import NOT_FHIR, Entry, too_deep, too_large
from ehrkit.adapters.fhir.json_files import type_name
from ehrkit.ingest import InputFile

_NAMESPACE = "{http://hl7.org/fhir}"


class _Metered:
    """A stream that refuses to give more than one resource's worth between two resets."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name, self._stream = name, stream
        self.reset("at the top")

    def reset(self, place: str) -> None:
        self._place, self._allowance = place, entries.MAX_RESOURCE_BYTES

    def read(self, size: int) -> bytes:
        # Large reads, since the parser starts again on an unfinished attribute after each.
        chunk = self._stream.read(max(size, 2**20))
        self._allowance -= len(chunk)
        if self._allowance < 0:
            raise too_large(self._name, self._place)
        return chunk


def xml_entries(file: InputFile, stream: IO[bytes]) -> Iterator[Entry]:
    try:
        yield from _streamed(file.name, _Metered(file.name, stream))
    except DefusedXmlException:
        raise EhrkitError(
            f"{file.name} declares a DTD or entities, which FHIR forbids. Remove the DOCTYPE."
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        cause = error if isinstance(error, ParseError) else "its encoding cannot be read"
        raise EhrkitError(
            f"{file.name} is not well-formed XML ({cause}). Export it again, as UTF-8."
        ) from None


def _streamed(name: str, source: _Metered) -> Iterator[Entry]:
    """A Bundle's entries are dropped as they are read, so it may be of any length."""
    open_elements: list[Element] = []
    number = 0
    for event, element in iterparse(source, ("start", "end"), forbid_dtd=True):
        if event == "start":
            if not open_elements and not _is_fhir(element):
                yield Entry(NOT_FHIR, "the document")
                return
            open_elements.append(element)
            if len(open_elements) > entries.MAX_DEPTH:
                raise too_deep(name, f"entry {number + 1}")
            continue
        open_elements.pop()
        if not open_elements:
            yield from _unpack(element, "", None)
        elif [*map(_name, open_elements[:2]), _name(element)] == ["Bundle", "entry"]:
            number += 1
            yield from _bundle_entry(element, f"entry {number}")
            open_elements[0].remove(element)
            source.reset(f"entry {number + 1}")


def _is_fhir(root: Element) -> bool:
    return root.tag.startswith(_NAMESPACE) or root.tag in (*RESOURCES, "Bundle")


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _value(element: Element, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else found.get("value")


def _unpack(resource: Element, place: str, full_url: str | None) -> Iterator[Entry]:
    if _name(resource) != "Bundle":
        content = encode(_resource(resource))
        yield Entry(
            type_name(_name(resource)), place or "the resource", content, full_url, xml=resource
        )
        return
    for number, entry in enumerate(resource.iterfind("{*}entry"), 1):
        yield from _bundle_entry(entry, f"{place}, entry {number}")


def _bundle_entry(entry: Element, place: str) -> Iterator[Entry]:
    full_url, resource = _value(entry, "{*}fullUrl"), entry.find("{*}resource/*")
    if _value(entry, "{*}request/{*}method") == "DELETE":
        yield Entry("Bundle", place, deletes=_value(entry, "{*}request/{*}url") or full_url)
    elif resource is None:
        yield Entry("Bundle", place)
    else:
        yield from _unpack(resource, place, full_url)


def _resource(element: Element) -> dict[str, Any]:
    wanted = RESOURCES.get(_name(element))
    return {"resourceType": _name(element), **(_object(element, wanted) if wanted else {})}


def _object(element: Element, wanted: type) -> dict[str, Any]:
    """XML does not show which elements are lists, so the class that will read them says."""
    shapes = _shapes(wanted)
    converted: dict[str, Any] = {"url": element.get("url")} if "url" in element.attrib else {}
    for child in element:
        name = _name(child)
        if name not in shapes:
            continue
        repeats, inner = shapes[name]
        if name == "contained":
            converted.setdefault(name, []).extend(map(_resource, child))
        elif "value" in child.attrib or inner is None:
            converted[name] = child.get("value")
        elif repeats and isinstance(converted.setdefault(name, []), list):
            converted[name].append(_object(child, inner))
        else:
            converted[name] = _object(child, inner)
    return converted


@cache
def _shapes(wanted: type) -> dict[str, tuple[bool, type | None]]:
    """For each field: whether it may repeat, and its class unless it is a primitive."""
    shapes = {}
    for field in inspect.type_info(wanted).fields:  # type: ignore[attr-defined]
        choices = getattr(field.type, "types", ())
        items = [choice.item_type for choice in choices if isinstance(choice, inspect.VarTupleType)]
        classes = [
            choice.cls for choice in (*items, *choices) if isinstance(choice, inspect.StructType)
        ]
        shapes[field.encode_name] = (bool(items), classes[0] if classes else None)
    return shapes
