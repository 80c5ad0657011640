"""Writing an installable package that holds one working plugin."""

import re
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import require_unused
from ehrkit.core.contracts.plugin import Kind
from ehrkit.core.contracts.registry import PLURALS, registry

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 40
_KINDS: dict[str, Kind] = {"model": "model", "task": "task", "adapter": "adapter"}
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "src/$module/__init__.py": "$kind/plugin.py",
    "tests/test_$module.py": "$kind/test.py",
}
_ADAPTER_FILES = {"src/$module/sample.csv": "adapter/sample.csv"}
_FIRST_COMMANDS = {
    "model": "ehrkit run $name depression",
    "task": "ehrkit cohort $name",
    "adapter": "ehrkit ingest $name $name/src/$module/sample.csv",
}


def new_plugin(kind: str, name: str, parent: str | Path = ".") -> Path:
    """Write a package with a model, task or adapter called `name`, as the folder `parent/name`."""
    _require_available(kind, name)
    folder = require_unused(Path(parent) / name)
    fields = _fields(kind, name)
    for destination, source in (_FILES | (_ADAPTER_FILES if kind == "adapter" else {})).items():
        template = files(__package__) / "templates" / f"{_fill(source, fields)}.tmpl"
        file = folder / _fill(destination, fields)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_fill(template.read_text(encoding="utf-8"), fields), encoding="utf-8")
    return folder


def next_steps(kind: str, name: str) -> list[str]:
    """The commands that install, check and use a new plugin, from the folder that holds it."""
    first = _fill(_FIRST_COMMANDS[kind], {"name": name, "module": _module(name)})
    return [f"pip install --editable ./{name}", f"ehrkit plugins check {name}", first]


def _require_available(kind: str, name: str) -> None:
    if kind not in _KINDS:
        raise EhrkitError(f"A new plugin is a model, a task or an adapter, not {kind!r}.")
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise EhrkitError(
            f"{name!r} cannot name a plugin. Use up to {_LONGEST_NAME} letters and digits, "
            "beginning with a letter, with - or _ between words, as in my-model."
        )
    providers = registry().catalogue(_KINDS[kind]).providers
    for taken, provider in providers.items():
        if taken.lower() == name.lower():
            raise EhrkitError(f"{provider} already has the {kind} {taken}. Choose another name.")
    if registry().manager.has_plugin(name) or find_spec(_module(name)):
        raise EhrkitError(
            f"An installed package already goes by {name}, and the new one would displace it. "
            "Choose another name."
        )


def _module(name: str) -> str:
    """The prefix lets a plugin be called `class` or `json` without breaking any import."""
    return f"ehrkit_{name.lower().replace('-', '_').removeprefix('ehrkit_')}"


def _fields(kind: str, name: str) -> dict[str, str]:
    words = _module(name).split("_")[1:]
    # A class name ends in its kind, and may not begin with a digit.
    stem = "".join(word.title() for word in words if word != kind).lstrip("0123456789") or "My"
    return {
        "kind": kind,
        "kinds": PLURALS[kind],
        "name": name,
        "module": _module(name),
        "distribution": _module(name).replace("_", "-"),
        "class": f"{stem}{kind.title()}",
        "options": f"{stem}{kind.title()}Options",
        "steps": "\n".join(next_steps(kind, name)),
    }


def _fill(template: str, fields: dict[str, str]) -> str:
    return Template(template).substitute(fields)
