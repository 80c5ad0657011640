"""MkDocs hooks that write the reference from the code, and fill in the navigation."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
from mkdocs.structure.files import File, Files

from ehrkit.cli.main import app
from ehrkit.core.base.exports import exported
from ehrkit.core.contracts.plugin import KINDS
from ehrkit.core.contracts.registry import PLURALS, registry
from ehrkit.core.store.connection import writing


def on_files(files: Files, config: Any) -> Files:
    pages = {"commands": commands_page, "schema": schema_page, "python": python_page}
    for name, write in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(write())))
    config.nav = _expand(config.nav, [page.src_uri for page in files.documentation_pages()])
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """End the page of each built-in plugin with its options."""
    return "\n\n".join([markdown, *option_tables(page.file.src_uri)])


def _expand(entries: list[Any], pages: Sequence[str]) -> list[Any]:
    expanded: list[Any] = []
    for entry in entries:
        if isinstance(entry, dict):
            expanded.append({title: _expand(inner, pages) for title, inner in entry.items()})
        else:
            matching = [page for page in pages if Path("/", page).match(f"/{entry}")]
            expanded += sorted(matching, key=lambda page: ("index" not in page, Path(page).stem))
    return expanded


def built_ins() -> Iterator[tuple[str, Any, str]]:
    """Each one's kind, class and page. The plugins of one sub-package share a page."""
    for kind in KINDS:
        for _, plugin in sorted(registry().catalogue(kind).classes.items()):
            if plugin.__module__.startswith("ehrkit."):
                family = plugin.__module__.split(".")[-2].replace("_", "-")
                page = "studies.md" if kind == "study" else f"{PLURALS[kind]}/{family}.md"
                # The challenges' tasks are described with their files.
                yield kind, plugin, page.replace("tasks/physionet", "adapters/physionet")


def option_tables(page: str) -> Iterator[str]:
    for kind, plugin, home in built_ins():
        if home == page and (options := plugin.options_class().described()):
            rows = [
                [_spelled(kind, option), _code(option.default), _text(option.help)]
                for option in options
            ]
            yield f"## Options of `{plugin.name}`"
            yield _table(["Option", "Default", "Meaning"], rows)


def _spelled(kind: str, option: Any) -> str:
    flag = option.name.replace("_", "-")
    if kind == "model":
        return _code(f"-o {option.name}") + _choices(option.values)
    if option.type is bool:
        return f"{_code(f'--{flag}')}, {_code(f'--no-{flag}')}"
    return _code(f"--{flag}") + _choices(option.values)


def _choices(values: str) -> str:
    return "" if values == "VALUE" else f"<br>{', '.join(map(_code, values.split('|')))}"


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "Options come after the command. Those of an adapter, task or model are on its own page."
    yield from _command_sections(typer.main.get_command(app), "ehrkit")


def _command_sections(group: Any, path: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _command_sections(command, f"{path} {name}")
            continue
        # Parsing is what adds the shared flags to a command.
        context = command.make_context(name, [], resilient_parsing=True)
        records = filter(None, (param.get_help_record(context) for param in command.params))
        usage = " ".join([path, name, *command.collect_usage_pieces(context)])
        yield f"## {path} {name}"
        yield _text(command.help)
        yield f"```text\n{usage}\n```"
        rows = [[_code(spelling), _text(meaning)] for spelling, meaning in records]
        yield _table(["Argument or option", "Meaning"], rows)


def schema_page() -> Iterator[str]:
    yield "# The store's schema"
    yield "These descriptions are also in every store, as SQL comments."
    ours = "WHERE database_name = 'store' AND NOT internal"
    with TemporaryDirectory() as folder, writing(Path(folder) / "empty.duckdb") as db:
        tables = db.sql(
            f"SELECT table_name, comment, table_oid FROM duckdb_tables() {ours} UNION ALL "
            f"SELECT view_name, comment, view_oid FROM duckdb_views() {ours} ORDER BY 3"
        ).fetchall()
        columns = db.sql(
            f"SELECT table_name, column_name, data_type, comment FROM duckdb_columns() {ours} "
            "ORDER BY column_index"
        ).fetchall()
        macros = db.sql(
            f"SELECT function_name, parameters, comment FROM duckdb_functions() {ours} ORDER BY 1"
        ).fetchall()
    for table, comment, _ in tables:
        yield f"## {table}"
        yield _text(comment)
        rows = [
            [_code(name), _code(kind), _text(meaning)]
            for owner, name, kind, meaning in columns
            if owner == table
        ]
        yield _table(["Column", "Type", "Meaning"], rows)
    yield "## Macros"
    rows = [[_code(f"{name}({', '.join(takes)})"), _text(text)] for name, takes, text in macros]
    yield _table(["Macro", "Meaning"], rows)


def python_page() -> Iterator[str]:
    yield "# Python"
    yield "Import each name from the module in its heading. Anything else may change."
    origins = exported("ehrkit")
    for module in ["ehrkit", *(f"ehrkit.{name}" for name in origins if origins[name] == "ehrkit")]:
        yield f"## {module}"
        yield str(import_module(module).__doc__)
        names = exported(module).items()
        yield from (f"::: {origin}.{name}" for name, origin in names if origin != module)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _code(text: str) -> str:
    return f"`{text}`"


def _text(text: str | None) -> str:
    """Help is plain text but for its backticks, so nothing else in it may count as Markdown."""
    parts = " ".join((text or "").split()).split("`")
    marks = str.maketrans({mark: f"\\{mark}" for mark in "|*_[]"})
    parts[::2] = [escape(part, quote=False).translate(marks) for part in parts[::2]]
    return "`".join(parts)
