"""One XML file as a tree, within limits that no real release comes near."""

from typing import IO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from ehrkit import EhrkitError

MOST_BYTES = 128 * 2**20
MOST_ELEMENTS = 1_000_000
MOST_LEVELS = 32
REMEDY = "Use the file as it was downloaded."


def read_xml(name: str, stream: IO[bytes]) -> Element:
    """The root element. No message quotes the file, whose text is patient data."""
    content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise _past_limit(name, f"{MOST_BYTES // 2**20} MiB")
    # Released files may have blank lines before their declaration, which XML forbids.
    document = content.lstrip()
    parser = XMLParser(target=_LimitedBuilder(name))
    # A DTD's default attributes would be copied into every element.
    parser.parser.specified_attributes = True
    try:
        parser.feed(document)
        return parser.close()
    except DefusedXmlException:
        raise EhrkitError(
            f"{name} declares XML entities, which are unsafe to expand and which no i2b2 release "
            f"uses. {REMEDY}"
        ) from None
    except ParseError as error:
        line = error.position[0] + content.count(b"\n", 0, len(content) - len(document))
        raise EhrkitError(
            f"{name}, line {line}: malformed XML ({ErrorString(error.code)}). The file may be cut "
            f"short, hold a bare & or <, or not be in the encoding that it declares (by default "
            f"UTF-8). {REMEDY}"
        ) from None
    except (LookupError, ValueError):
        raise EhrkitError(
            f"{name}, line 1: the declared encoding cannot be read. Save the file as UTF-8."
        ) from None


def _past_limit(name: str, limit: str) -> EhrkitError:
    return EhrkitError(f"{name} is past the limit of {limit} for an i2b2 file. {REMEDY}")


class _LimitedBuilder(TreeBuilder):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._elements = self._level = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._elements += 1
        self._level += 1
        if self._level > MOST_LEVELS:
            raise _past_limit(self._name, f"{MOST_LEVELS} levels of nesting")
        if self._elements > MOST_ELEMENTS:
            raise _past_limit(self._name, f"{MOST_ELEMENTS:,} elements")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self._level -= 1
        return super().end(tag)
