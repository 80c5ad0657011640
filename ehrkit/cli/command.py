"""The class behind every command: shared flags, plugins' flags, and errors without tracebacks."""

from __future__ import annotations

import errno
import inspect
import os
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from ehrkit.cli import flags
from ehrkit.cli.output import fail
from ehrkit.core.base.errors import EhrkitError

if TYPE_CHECKING:
    from ehrkit.core.contracts.plugin import Kind

HELP_FLAGS = ["-h", "--help"]
_SHARED, _PLUGIN_OPTIONS = "ehrkit.shared", "ehrkit.plugin_options"


class Command(TyperCommand):
    """Has `--plugin`, and whatever flags its subclass adds."""

    flag_groups: ClassVar[tuple[Callable[..., None], ...]] = (flags.plugins,)
    plugin_arguments: ClassVar[tuple[Kind, ...]] = ()
    """The kinds of plugin that the first arguments name. Their options are added to the help."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._own_params = list(self.params)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        shared = [param for group in self.flag_groups for param in _params_of(group)]
        self.params = self._own_params + shared
        try:
            from_plugins = self._plugin_params(args)
        except EhrkitError as error:
            fail(str(error))
        self.params += from_plugins
        rest = super().parse_args(ctx, args)
        for key, params in ((_SHARED, shared), (_PLUGIN_OPTIONS, from_plugins)):
            values = {param.name: ctx.params.pop(param.name, None) for param in params}
            ctx.meta[key] = {
                name: value for name, value in values.items() if value not in (None, (), [])
            }
        return rest

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Each argument as its metavar spells it. Typer would add braces and more brackets."""
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        names = [(param.metavar or "", param.required) for param in arguments]
        return [*(name if required else f"[{name}]" for name, required in names), "[OPTIONS]"]

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if message := _for_the_user(error):
                fail(message)
            raise

    def _plugin_params(self, args: list[str]) -> list[Any]:
        """Load `--plugin` files, and make flags from the options of the plugins named."""
        words = [
            part
            for word in args
            for part in (word.split("=", 1) if word.startswith("--plugin=") else [word])
        ]
        files = [value for flag, value in pairwise(words) if flag == "--plugin"]
        if not (files or self.plugin_arguments):
            return []
        from ehrkit.core.contracts.choosing import load_plugin, names_a_file, plugin_class

        for file in files:
            load_plugin(file)
        params = []
        for kind, name in zip(self.plugin_arguments, self._plugin_names(words), strict=False):
            if kind == "task" and names_a_file(name):
                continue
            if kind != "model":
                params += _params_of(flags.for_plugin(plugin_class(kind, name)))
            elif {*HELP_FLAGS} & {*args}:
                models = [plugin_class("model", one) for one in name.split(",")]
                self.epilog = "\n\n".join(map(flags.model_help, models))
        return params

    def _plugin_names(self, words: list[str]) -> list[str]:
        """The leading arguments, found before the plugins' own flags are known."""
        from ehrkit.core.contracts.registry import registry

        takes_value = dict.fromkeys(HELP_FLAGS, False) | {
            flag: not getattr(param, "is_flag", False)
            for param in self.params
            for flag in param.opts
        }
        names: list[str] = []
        for before, word in pairwise(["", *words]):
            if word.startswith("-") or len(names) == len(self.plugin_arguments):
                continue
            if not before.startswith("-") or "=" in before:
                is_value = False
            elif before in takes_value:
                is_value = takes_value[before]
            else:
                # A plugin's flag, which may be a switch: `reproduce --quick hcet`.
                known = registry().catalogue(self.plugin_arguments[len(names)]).classes
                is_value = word.partition(",")[0] not in known
            if not is_value:
                names.append(word)
        return names


class Program(TyperGroup):
    """`ehrkit` itself, which has no options of its own to speak of."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {flag for param in self.get_params(ctx) for flag in param.opts}
        command = next((word for word in args if word in self.commands), None)
        if command and args[0].startswith("-") and args[0] not in own:
            fail(f"Options come after the command: ehrkit {command} {args[0]} ...")
        return super().parse_args(ctx, args)


def command_with(*groups: Callable[..., None], naming: tuple[Kind, ...] = ()) -> type[Command]:
    """A command class with these flag groups, whose first arguments name plugins of these kinds."""
    settings = {"flag_groups": (*groups, flags.plugins), "plugin_arguments": naming}
    return type("Command", (Command,), settings)


def store_of(ctx: typer.Context) -> Any:
    """The store that the shared flags describe."""
    from ehrkit.api import store as api

    settings = ctx.meta[_SHARED]
    accepted = inspect.signature(api.open).parameters
    return api.open(
        settings.get("db"), **{name: settings[name] for name in settings if name in accepted}
    )


def selection_of(ctx: typer.Context) -> dict[str, Any]:
    """The values of the flags that choose patients, for those that were given."""
    settings = ctx.meta[_SHARED]
    return {name: settings[name] for name in flags.SELECTION if name in settings}


def plugin_options_of(ctx: typer.Context) -> dict[str, Any]:
    return ctx.meta[_PLUGIN_OPTIONS]


def _for_the_user(error: Exception) -> str | None:
    """The message for a mistake or an accident. None means a fault in the code."""
    # DuckDB, polars and safetensors each wrap the system's error in a class of their own.
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        if os.strerror(code) in str(error):
            return (
                f"Writing failed: {os.strerror(code).lower()}. Finished work is whole. "
                "Free some space, and run the command again."
            )
    if isinstance(error, MemoryError):
        return "Memory ran out. Use fewer --jobs, or fewer patients with --population."
    if isinstance(error, OSError) and error.errno != errno.EPIPE:
        place = error.filename2 or error.filename
        return f"{place}: {error.strerror}." if place else str(error)
    return str(error) if isinstance(error, EhrkitError) else None


def _params_of(function: Callable[..., None]) -> list[Any]:
    holder = typer.Typer(add_completion=False)
    holder.command()(function)
    return list(typer.main.get_command(holder).params)
