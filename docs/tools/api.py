"""The reference for the public Python modules, from their signatures and docstrings."""

from collections.abc import Collection, Iterator
from importlib import import_module
from pathlib import Path
from textwrap import indent

import griffe

import ehrkit
from docs.tools.markup import text
from ehrkit.core.base.exports import exported

_PREFIXES = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def python_page() -> Iterator[str]:
    package = griffe.load("ehrkit", search_paths=[Path(ehrkit.__file__).parents[1]])
    inner = [f"ehrkit.{name}" for name, origin in exported("ehrkit").items() if origin == "ehrkit"]
    modules = {import_module(name): _public(package, name) for name in ["ehrkit", *inner]}
    listed = {item.path for items in modules.values() for item in items.values()}
    yield "# Python"
    yield (
        "Import each name from the module in its heading. Anything else may change. The "
        "[notebook](../notebook.md) shows the usual calls, which begin with `ehrkit.open`."
    )
    for module, items in modules.items():
        yield f"## {module.__name__}"
        yield text(module.__doc__)
        for name in sorted(items, key=str.lower):
            yield f"### {name}"
            yield from _entry(items[name], listed)


def _public(package: griffe.Module, module: str) -> dict[str, griffe.Object]:
    found = {
        name: package[f"{origin.removeprefix('ehrkit.')}.{name}"]
        for name, origin in exported(module).items()
        if origin != module
    }
    return {name: item.final_target if item.is_alias else item for name, item in found.items()}


def _entry(item: griffe.Object, listed: Collection[str]) -> Iterator[str]:
    yield f"```py\n{_declaration(item)}\n```"
    yield from _paragraphs(item)
    for member in _members(item, listed):
        yield f"- `{_declaration(member)}`" + "".join(
            f"\n\n{indent(paragraph, '    ')}" for paragraph in _paragraphs(member)
        )


def _members(item: griffe.Object, listed: Collection[str]) -> list[griffe.Object]:
    """What a class inherits is repeated only if its base has no entry of its own."""
    owners = [item]
    if isinstance(item, griffe.Class):
        for base in item.mro():
            if base.path in listed:
                break
            owners.append(base)
    members: dict[str, griffe.Object] = {}
    for owner in owners:
        for name, member in owner.members.items():
            is_public = name == "__init__" or not name.startswith("_")
            if is_public and not member.is_alias and _is_declared(member):
                members.setdefault(name, member)
    return list(members.values())


def _is_declared(member: griffe.Object) -> bool:
    """Not a mere assignment, nor the constructor that a dataclass is given."""
    if isinstance(member, griffe.Attribute):
        return bool(member.annotation or member.docstring)
    return bool(member.lineno)


def _declaration(item: griffe.Object) -> str:
    if isinstance(item, griffe.Class):
        bases = ", ".join(map(str, item.bases))
        return f"class {item.name}({bases})" if bases else f"class {item.name}"
    if isinstance(item, griffe.Function):
        returns = f" -> {item.returns}" if item.returns else ""
        return f"{item.name}({', '.join(_parameters(item))}){returns}"
    annotation = getattr(item, "annotation", None)
    return f"{item.name}: {annotation}" if annotation else item.name


def _parameters(function: griffe.Function) -> Iterator[str]:
    starred = False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        prefix = _PREFIXES.get(parameter.kind, "")
        if parameter.kind is griffe.ParameterKind.keyword_only and not starred:
            yield "*"
        starred |= parameter.kind is griffe.ParameterKind.keyword_only or bool(prefix)
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {parameter.default}" if parameter.default and not prefix else ""
        yield f"{prefix}{parameter.name}{annotation}{default}"


def _paragraphs(item: griffe.Object) -> Iterator[str]:
    for paragraph in item.docstring.value.split("\n\n") if item.docstring else []:
        is_laid_out = any(line.startswith((" ", "- ")) for line in paragraph.splitlines())
        yield f"```text\n{paragraph}\n```" if is_laid_out else text(paragraph)
