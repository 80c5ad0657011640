"""From a YAML file to lists, mappings and text, with the line of each.

YAML's own types would turn the code 250.00 into 250.0 and the result `no` into false, so the tree
is built from the parser's events, and every scalar stays text.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ehrkit.core.base.errors import EhrkitError

MOST_BYTES = 1_000_000
MOST_LEVELS = 50
_HINTS = {
    "mapping values are not allowed": "Check its indentation, and quote text that holds a colon",
    "cannot start any token": "Quote text that starts with a sign",
    "block scalar": "Quote text that starts with > or |",
    "flow": "Close each bracket, and quote text that holds a comma or a bracket",
    "quoted scalar": "Close each quote",
}


@dataclass
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node]"
    size: int = 1
    """In characters, with aliases written out."""
    levels: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def line_of(self, path: Sequence[str | int]) -> int:
        """Steps that the file leaves out, by using a short form, are passed over."""
        node = self
        for step in path:
            if isinstance(node.value, dict) and isinstance(step, str):
                node = node.value.get(step, node)
            elif isinstance(node.value, list) and isinstance(step, int):
                node = node.value[step] if step < len(node.value) else node
        return node.line


class LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise EhrkitError(f"{file} cannot be read: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise EhrkitError(f"{file} is too large: a YAML file may have {MOST_BYTES:,} bytes.")
    # Windows PowerShell writes UTF-16, and older editors there write Windows-1252.
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    # Text that is pasted from a web page may be indented with no-break spaces.
    return re.sub("\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def parse(text: str) -> Node:
    try:
        return _Builder(text).document()
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, "this is not plain text. Save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark
        if text[mark.index : mark.index + 1] == "\t":
            # YAML allows a tab wherever it does not indent, but PyYAML does not.
            spaced = re.sub(r"(?m)^([ \t]*(?=[^\s#]))?(.*)", _without_inner_tabs, text)
            if spaced[mark.index] != "\t":
                return parse(spaced)
            raise LineError(mark.line + 1, "a tab indents this line. Indent with spaces") from None
        said = f"{error.problem} {error.context}"
        hint = next((hint for words, hint in _HINTS.items() if words in said), None)
        # What was left open is further up than the place where that showed.
        if error.context_mark and hint in (_HINTS["flow"], _HINTS["quoted scalar"]):
            mark = error.context_mark
        cause = f"this is not valid YAML ({error.problem}). {hint or 'Check its indentation'}"
        raise LineError(mark.line + 1, cause) from None


def _without_inner_tabs(line: re.Match[str]) -> str:
    return (line[1] or "") + line[2].replace("\t", " ")


class _Builder:
    def __init__(self, text: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, yaml.BaseLoader)
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        nodes = (
            self.node(next(self.events), 0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        )
        first, *others = [node for node in nodes if node.value] or [Node(1, {})]
        if others:
            raise LineError(others[0].line, "a second document starts here. Give each a file")
        return first

    def node(self, event: Any, level: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise LineError(line, f"no &{event.anchor} is complete above this alias")
            node = self.anchors[event.anchor]
        elif event.tag and not event.tag.endswith((":str", ":int", ":float", ":seq", ":map")):
            raise LineError(line, "YAML tags are not read. Quote text that starts with !")
        elif isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value.strip(), len(event.value) + 1)
        elif level >= MOST_LEVELS:
            node = Node(line, [], levels=1)
        else:
            items = self.items(level + 1)
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node = Node(
                line,
                _mapping(items) if is_mapping else items,
                1 + sum(item.size for item in items),
                1 + max((item.levels for item in items), default=0),
            )
        if level + node.levels > MOST_LEVELS:
            raise LineError(line, f"this is nested more than {MOST_LEVELS} levels deep")
        if node.size > MOST_BYTES:
            raise LineError(line, f"its aliases make this longer than {MOST_BYTES:,} characters")
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def items(self, level: int) -> list[Node]:
        items = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.node(event, level))
        return items


def _mapping(items: Sequence[Node]) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for key, node in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.value, str):
            raise LineError(key.line, "a key must be a word, not a list or a mapping")
        if key.value in entries:
            first = entries[key.value].line
            raise LineError(
                key.line, f"the key {key.value!r} is given twice, first on line {first}"
            )
        entries[key.value] = Node(key.line, node.value, node.size, node.levels)
    if merged := entries.pop("<<", None):
        for other in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                raise LineError(merged.line, "<< takes the alias of a mapping")
            entries = other.value | entries
    return entries
