"""The reference for the commands, and for the options of each built-in plugin."""

import re
from collections.abc import Iterator
from textwrap import dedent
from typing import Any

import typer

from docs.tools.markup import code, table, text
from ehrkit.cli import flags
from ehrkit.cli.command import command_with
from ehrkit.cli.main import app
from ehrkit.core.contracts.registry import PLURALS, registry

_TYPE = re.compile(r" <(str|path|list\[\w+\])>$")
_HOW_TO_SET = {
    "adapter": "Give these to `ehrkit ingest`, as in `ehrkit ingest table ward.csv --mapping "
    "ward.yaml`. In Python they are keywords of `store.ingest`.",
    "task": "Give these to `ehrkit cohort` or `ehrkit run`, as in `ehrkit cohort mortality "
    "--window 1y`. In Python they are keywords of `store.cohort` and `store.run`. A "
    "[task file](../tasks/files.md) has keys in place of options.",
    "model": "Give these to `ehrkit run`, as in `ehrkit run lasso mortality -o modalities=labs`. "
    "In Python they are keywords of `ehrkit.model`.",
    "study": "Give these to `ehrkit reproduce`, as in `ehrkit reproduce hcet --quick`. In Python "
    "they are keywords of `store.reproduce`.",
}


def commands_page() -> Iterator[str]:
    commands = list(_commands(typer.main.get_command(app), "ehrkit"))
    shared = typer.Typer(add_completion=False)
    groups = [group for group in flags.COMMON if group is not flags.plugins]  # That one is given.
    shared.command(cls=command_with(*groups))(lambda: None)
    common = _rows(typer.main.get_command(shared), "ehrkit")[1]
    yield "# Commands"
    yield (
        "[Adapters](adapters.md), [tasks](tasks.md), [models](models.md) and [studies](studies.md) "
        "have further options of their own. Every command takes these:"
    )
    yield table(["Option", "Meaning"], common)
    for name, help, usage, rows in commands:
        # A backspace sets a command's examples apart in its help.
        purpose, _, examples = help.partition("\b\n")
        yield from (f"## {name}", text(purpose), f"```text\n{usage}\n```")
        if examples:
            yield f"For example:\n\n```sh\n{dedent(examples).strip()}\n```"
        if own := [row for row in rows if row not in common]:
            yield table(["Argument or option", "Meaning"], own)


def _commands(group: Any, path: str) -> Iterator[tuple[str, str, str, list[list[str]]]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path} {name}")
            continue
        yield f"{path} {name}", command.help, *_rows(command, f"{path} {name}")


def _rows(command: Any, name: str) -> tuple[str, list[list[str]]]:
    """A command's usage, and a row for each argument and option."""
    # Parsing is what adds the shared flags to a command.
    context = command.make_context(name, [], resilient_parsing=True)
    records = filter(None, (param.get_help_record(context) for param in command.params))
    rows = [[code(_TYPE.sub("", flag)), text(meaning)] for flag, meaning in records]
    return " ".join([name, *command.collect_usage_pieces(context)]), rows


def built_ins(kind: str) -> list[Any]:
    classes = sorted(registry().catalogue(kind).classes.items())
    return [plugin for _, plugin in classes if plugin.__module__.startswith("ehrkit.")]


def plugins_page(kind: str) -> Iterator[str]:
    yield f"# Options of {PLURALS[kind]}"
    yield _HOW_TO_SET[kind]
    for plugin in built_ins(kind):
        yield f"## {plugin.name}"
        yield text(plugin.summary())
        rows = [
            [_spelled(kind, option), code(option.default), text(option.help)]
            for option in plugin.options_class().described()
        ]
        yield table(["Option", "Default", "Meaning"], rows) if rows else "It has no options."


def _spelled(kind: str, option: Any) -> str:
    flag = option.name.replace("_", "-")
    if kind != "model" and option.type is bool:
        return f"{code(f'--{flag}')}, {code(f'--no-{flag}')}"
    spelling = code(f"-o {option.name}" if kind == "model" else f"--{flag}")
    if option.values == "VALUE":
        return spelling
    return f"{spelling}: {', '.join(map(code, option.values.split('|')))}"
