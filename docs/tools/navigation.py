"""A MkDocs hook that expands the patterns in `nav`, so that a new page needs no line there."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from mkdocs.structure.files import Files


def on_files(files: Files, config: Any) -> Files:
    config.nav = _expand(config.nav, [page.src_uri for page in files.documentation_pages()])
    return files


def _expand(entries: Sequence[Any], unplaced: list[str]) -> list[Any]:
    """Each page goes under the first pattern that it matches."""
    expanded: list[Any] = []
    for entry in entries:
        if isinstance(entry, dict):
            expanded.append({title: _expand(inner, unplaced) for title, inner in entry.items()})
            continue
        matching = [page for page in unplaced if PurePosixPath("/", page).match(f"/{entry}")]
        expanded += sorted(matching, key=lambda page: PurePosixPath(page).stem)
        unplaced[:] = [page for page in unplaced if page not in matching]
    return expanded
