"""Pieces of Markdown that read alike on GitHub and in MkDocs."""

from collections.abc import Iterable, Sequence
from html import escape


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def code(words: str) -> str:
    """For a table's cell. A bar inside backticks ends the cell on GitHub, and not in MkDocs."""
    if "|" in words:
        return f"<code>{escape(words, quote=False).replace('|', '&#124;')}</code>"
    return f"`{words}`" if words else ""


def text(words: str | None) -> str:
    """Help is plain text but for its backticks, so nothing else in it may count as Markdown."""
    parts = " ".join((words or "").split()).split("`")
    marks = str.maketrans({mark: f"\\{mark}" for mark in "|*[]"})
    parts[::2] = [escape(part, quote=False).translate(marks) for part in parts[::2]]
    parts[1::2] = map(code, parts[1::2])
    return "".join(parts)
