"""A run's command and options without SQL, paths or free text, any of which can name a patient."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.shell import shell_command
from ehrkit.core.base.suppression import WITHHELD
from ehrkit.core.cohorts.task import TASK_FILE
from ehrkit.core.contracts.options import as_typed
from ehrkit.core.contracts.registry import registry
from ehrkit.core.runs.population import is_plain
from ehrkit.core.runs.record import RunRecord

_FREE_TEXT = ("query", "encoder", "db", "plugin")
_TITLES = ("name", "source", "subgroups")
"""What the user chose to call things, which heads the report."""
_NUMBER_OR_DURATION = re.compile(r"true|false|none|-?\d+(\.\d+)?(e-?\d+|[a-z]{1,3})?")


def private_options(record: RunRecord) -> dict[str, str]:
    """The task's and the model's options that a report does not show, with their values."""
    private = {}
    for kind, name, options in (
        ("task", record.task, record.task_options),
        ("model", record.model, record.model_options),
    ):
        if name == TASK_FILE:
            private["path"] = options.get("path", "")
            continue
        vouched = _vouched_values(kind, name)
        for option, value in flattened(options):
            is_known = vouched is None or (option, value) in vouched
            is_harmless = is_known or _NUMBER_OR_DURATION.fullmatch(value)
            if _is_private(option, value) or not is_harmless:
                private[option] = value
    return private


def shown_options(options: Mapping[str, Any], private: Mapping[str, str]) -> list[str]:
    return [
        f"{name}={WITHHELD if name in private else value}" for name, value in flattened(options)
    ]


def shown_command(command: str, private: Mapping[str, str] | None = None) -> str:
    """Of a run or a study. `private` names further options to withhold."""
    words, hidden = shlex.split(command), private or {}
    first_flag = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
    for position, (before, word) in enumerate(zip(["", *words], words, strict=False)):
        if position < first_flag:
            # A task file is named by its path, and a run to evaluate may be.
            is_folder = before == "evaluate" and not re.match(r"\d{8}-\d{6}-", word)
            if is_folder or re.search(r"[./\\\s]", word):
                words[position] = "RUN" if before == "evaluate" else "TASK_FILE"
        elif before == "-o":
            name, _, value = word.partition("=")
            if name in hidden or _is_private(name, value):
                words[position] = f"{name}={WITHHELD}"
        elif re.fullmatch(r"--[a-z0-9.-]+", before) and not re.fullmatch(r"--[a-z0-9.-]+|-o", word):
            name = before[2:].replace("-", "_")
            if name in hidden or _is_private(name, word):
                words[position] = WITHHELD
    return shell_command(words)


def shown_population(population: str) -> str:
    return WITHHELD if _is_private("population", population) else population


def flattened(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        elif value not in (None, "", []):
            yield prefix + name, as_typed(value)


def _is_private(name: str, value: str) -> bool:
    if name == "population":
        return not is_plain(value, ("F", "M").__contains__)
    # Options hold their paths as absolute ones.
    is_path = bool(re.search(r"(^|,)(/|[A-Za-z]:\\|\\\\)", value)) and name not in _TITLES
    return is_path or name.rpartition(".")[2] in _FREE_TEXT


def _vouched_values(kind: Any, name: str) -> set[tuple[str, str]] | None:
    """The texts that a plugin itself offers. None for a built-in, whose texts are harmless."""
    try:
        plugin = registry().find(kind, name)
    except EhrkitError:
        return set()
    if plugin.__module__.startswith("ehrkit.plugins."):
        return None
    return {
        (option.name, value)
        for option in plugin.options_class().described()
        for value in (option.default, *option.values.split("|"))
    }
