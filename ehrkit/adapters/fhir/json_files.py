"""Splitting JSON and NDJSON files into their resources, without parsing those yet."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import IO, Any

from msgspec import DecodeError, Raw, Struct, ValidationError
from msgspec.json import Decoder

from ehrkit import EhrkitError
from ehrkit.adapters.fhir import entries
from ehrkit.adapters.fhir.elements import RESOURCES
from ehrkit.adapters.fhir.entries import NOT_FHIR, Entry, too_deep, too_large
from ehrkit.ingest import InputFile

LINE_FORMATS = ("ndjson", "jsonl")
_CHUNK = 2**20
_READ_TYPES = {name.encode(): name for name in RESOURCES}
_NULL = Raw(b"null")


class _Header(Struct, rename="camel"):
    resource_type: str = ""


class _Request(Struct):
    method: str | None = None
    url: str | None = None


class _BundleEntry(Struct, rename="camel", gc=False):
    full_url: str | None = None
    resource: Raw = _NULL
    request: _Request | None = None


class _Bundle(Struct):
    entry: list[_BundleEntry] | None = None


_header = Decoder(_Header | list[Raw]).decode
_bundle = Decoder(_Bundle).decode
_any_json = Decoder(Raw).decode
# Nearly every writer puts the type first, which spares a pass over the resource.
_leading_type = re.compile(rb'\s*\{\s*"resourceType"\s*:\s*"([A-Za-z]{1,40})"').match


def json_entries(file: InputFile, stream: IO[bytes]) -> Iterator[Entry]:
    encoding = json.detect_encoding(stream.peek(4)[:4])  # type: ignore[attr-defined]
    if encoding != "utf-8":
        stream = io.BufferedReader(_AsUtf8(stream, encoding))
    try:
        lines = _lines(file.name, stream)
        number, first = next(lines, (0, b""))
        # Bulk files are often named .json, and whole documents .ndjson.
        if first.strip() not in (b"{", b"[") and (file.format in LINE_FORMATS or _is_whole(first)):
            yield from _by_line(file, chain([(number, first)] if first else [], lines))
        else:
            yield from _whole(file.name, _gather(file.name, first, stream.read, to_line_end=False))
    except UnicodeError:
        raise EhrkitError(f"{file.name} is not valid {encoding} text. Save it as UTF-8.") from None


class _AsUtf8(io.RawIOBase):
    """For files with a byte-order mark, as Notepad and PowerShell write them."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, newline="")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # No character takes more than four bytes.
        chunk = self._text.read(len(buffer) // 4).encode()
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _lines(name: str, stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(partial(stream.readline, _CHUNK), b""), 1):
        if len(line) == _CHUNK and not line.endswith(b"\n"):
            line = _gather(name, line, stream.readline, to_line_end=True)
        if not line.isspace():
            yield number, line


def _gather(name: str, start: bytes, read: Callable[[int], bytes], to_line_end: bool) -> bytes:
    content = io.BytesIO()
    content.write(start)
    while chunk := read(_CHUNK):
        content.write(chunk)
        if content.tell() > entries.MAX_DOCUMENT_BYTES:
            raise EhrkitError(
                f"{name} has a JSON document larger than the limit of "
                f"{entries.MAX_DOCUMENT_BYTES // 10**6} MB. Export it as NDJSON, with one resource "
                "on each line, or as several Bundles."
            )
        if to_line_end and chunk.endswith(b"\n"):
            break
    return content.getvalue()


def _is_whole(line: bytes) -> bool:
    return line.lstrip().startswith(b"{") and line.rstrip().endswith(b"}") and _parses(line)


def _parses(content: bytes) -> bool:
    try:
        _any_json(content)
    except (DecodeError, RecursionError):
        return False
    return True


def _whole(name: str, document: bytes) -> Iterator[Entry]:
    try:
        yield from unpack(name, document, "")
    except DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = document.count(b"\n", 0, int(offset[1]) if offset else None) + 1
        raise _not_json(name, f"line {line}", error) from None


def _by_line(file: InputFile, lines: Iterator[tuple[int, bytes]]) -> Iterator[Entry]:
    broken, usual_type = [], NOT_FHIR
    for number, line in lines:
        place = f"line {number}"
        # The usual line is parsed only once, by the reader, which rejects it if it is broken.
        leading = _leading_type(line)
        stated = leading and line.endswith(b"\n") and _READ_TYPES.get(leading[1])
        if stated and len(line) <= entries.MAX_RESOURCE_BYTES:
            usual_type = stated
            yield Entry(stated, place, line)
            continue
        try:
            for entry in unpack(file.name, line, place):
                usual_type = entry.type
                yield entry
        except DecodeError as error:
            if not line.endswith((b"\n", b"\r")):
                raise _not_json(file.name, place, error) from None
            broken.append(place)
    # A broken line has no type of its own, so it counts against that of its neighbours.
    for place in broken:
        yield Entry(usual_type, place, fault="the line is not valid JSON")


def unpack(name: str, content: bytes | Raw, place: str) -> Iterator[Entry]:
    """The resource in some JSON or, if that is a Bundle or an array, those inside it."""
    pending: list[tuple[Entry, int]] = [(Entry("", place, content), 0)]
    while pending:
        entry, depth = pending.pop()
        try:
            inside = None if entry.type else _identify(name, entry, checked=depth > 0)
        except RecursionError:
            raise too_deep(name, entry.place[:40] or "at the top") from None
        if inside is None:
            if len(entry.content) > entries.MAX_RESOURCE_BYTES:
                raise too_large(name, entry.place or "at the top")
            entry.place = entry.place or "the resource"
            yield entry
        elif depth >= entries.MAX_DEPTH:
            raise too_deep(name, entry.place[:40])
        else:
            pending += [(inner, depth + 1) for inner in reversed(inside)]


def _identify(name: str, entry: Entry, checked: bool) -> list[Entry] | None:
    """Fill in the type of a resource, or return the entries of what holds several."""
    leading = _leading_type(entry.content)
    stated: str | list[Raw] = leading[1].decode() if leading else ""
    # What is not yet `checked` to be whole JSON is parsed to its end, here or as a Bundle.
    if not leading or not (checked or stated == "Bundle"):
        try:
            header = _header(entry.content)
            stated = header if isinstance(header, list) else header.resource_type
        except ValidationError:
            _any_json(entry.content)
    within = f"{entry.place}, " if entry.place else ""
    if isinstance(stated, list):
        return [Entry("", f"{within}item {n}", item) for n, item in enumerate(stated, 1)]
    if stated != "Bundle":
        entry.type = type_name(stated)
        return None
    try:
        listed = _bundle(entry.content).entry or ()
    except ValidationError as error:
        _any_json(entry.content)
        raise EhrkitError(f"{name}, {within}the Bundle is not valid: {error}. Mend it.") from None
    return [_from_bundle(item, f"{within}entry {n}") for n, item in enumerate(listed, 1)]


def _from_bundle(item: _BundleEntry, place: str) -> Entry:
    if item.request and item.request.method == "DELETE":
        return Entry("Bundle", place, deletes=item.request.url or item.full_url)
    if item.resource == _NULL:
        return Entry("Bundle", place)
    return Entry("", place, item.resource, item.full_url)


@lru_cache(maxsize=1024)
def type_name(stated: str) -> str:
    """A type that is read counts in any letter case, or its resources would be passed over."""
    stated = next((name for name in RESOURCES if name.lower() == stated.strip().lower()), stated)
    return stated if re.fullmatch("[A-Z][A-Za-z]{2,40}", stated) else NOT_FHIR


def _not_json(name: str, place: str, error: DecodeError) -> EhrkitError:
    return EhrkitError(f"{name}, {place}: not valid JSON, or cut short ({error}). Export it again.")
