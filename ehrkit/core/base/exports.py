"""Public modules import each of their names on first use, so that start-up stays quick."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def exported(module: str) -> dict[str, str]:
    """The names that a public module imports under `TYPE_CHECKING`, each with where it is from."""
    source = ast.parse(Path(str(sys.modules[module].__file__)).read_bytes())
    [block] = [node for node in source.body if isinstance(node, ast.If)]
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def lazy_exports(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A public module's `__getattr__`, `__dir__` and `__all__`."""
    origins = exported(module)

    def find(name: str) -> Any:
        if name not in origins:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if origins[name] == module:
            return import_module(f"{module}.{name}")
        # With a `fromlist`, the name may be that of a module.
        return getattr(__import__(origins[name], fromlist=[name]), name)

    return find, lambda: sorted(origins), sorted(origins)
