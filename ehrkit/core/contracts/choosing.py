"""From the names and options that a user gives, to plugin instances."""

import inspect
from pathlib import Path
from typing import Any

from ehrkit.core.contracts.plugin import KINDS, Kind
from ehrkit.core.contracts.registry import PLURALS, registry


def plugin_class(kind: Kind, wanted: str | type) -> Any:
    """A plugin by its name. A class is registered on the way, so that its runs can be loaded."""
    if inspect.isclass(wanted):
        registry().register(wanted)
        return registry().find(kind, getattr(wanted, "name", ""))
    return registry().find(kind, str(wanted).strip())


def names_a_file(wanted: str) -> bool:
    """A plugin's name has no dot and no slash."""
    return bool({*"./\\"} & {*wanted})


def load_plugin(plugin: Any) -> None:
    """Add plugins without packaging them: a Python file, a plugin class, or a module with hooks."""
    if isinstance(plugin, str | Path):
        registry().load_file(Path(plugin))
    else:
        registry().register(plugin)


def list_plugins() -> dict[str, list[Any]]:
    """The name, summary and provider of each plugin by kind, and under `problems` the broken."""
    listing: dict[str, list[Any]] = {}
    problems: dict[str, None] = {}
    for kind in KINDS:
        catalogue = registry().catalogue(kind)
        listing[PLURALS[kind]] = [
            {"name": name, "summary": plugin.summary(), "provider": catalogue.providers[name]}
            for name, plugin in sorted(catalogue.classes.items())
        ]
        problems |= dict.fromkeys(catalogue.problems)
    return listing | {"problems": list(problems)}
