"""The class behind every command: shared flags, plugins' flags, and errors without tracebacks."""

from __future__ import annotations

import errno
import inspect
import os
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from ehrkit.cli import flags
from ehrkit.cli.output import fail
from ehrkit.cli.words import positions_of_names, takes_value
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import resources_from, using

if TYPE_CHECKING:
    from ehrkit.core.contracts.plugin import Kind

HELP_FLAGS = ["-h", "--help"]
_SHARED, _PLUGIN_OPTIONS = "ehrkit.shared", "ehrkit.plugin_options"
_HELP = dict.fromkeys(HELP_FLAGS, False)
# DuckDB, polars and safetensors each wrap the system's error in a class of their own.
_NO_SPACE = (
    os.strerror(errno.ENOSPC),
    os.strerror(errno.EFBIG),
    "Disk quota exceeded",
    "Disc quota exceeded",
    "There is not enough space on the disk",
)
_LONGEST_WINDOWS_PATH = 247  # Of a folder. A file's may have 259 characters.


class Command(TyperCommand):
    """Takes the common flags, and lists in its help those that its subclass names."""

    flag_groups: ClassVar[tuple[Callable[..., None], ...]] = (flags.plugins,)
    plugin_arguments: ClassVar[tuple[Kind, ...]] = ()
    """The kinds of plugin that the first arguments name. Their options are added to the help."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._own_params = list(self.params)

    def _shared_params(self) -> list[Any]:
        shared = _params_of(*self.flag_groups)
        named = {param.name for param in (*self._own_params, *shared)}
        for param in _params_of(*(one for one in flags.COMMON if one not in self.flag_groups)):
            if param.name not in named:
                param.hidden = True
                shared.append(param)
        return shared

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        shared = self._shared_params()
        self.params = self._own_params + shared
        try:
            from_plugins = self._plugin_params(args)
        except EhrkitError as error:
            fail(str(error))
        # A plugin's own option of the same name wins over a common flag that is idle here.
        taken = {param.name for param in from_plugins}
        shared = [param for param in shared if not (param.hidden and param.name in taken)]
        self.params = self._own_params + shared + from_plugins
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
            with using(resources_from(**limits_of(ctx))):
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
        for kind, name in zip(self.plugin_arguments, self._plugin_names(args), strict=False):
            if kind == "task" and names_a_file(name):
                continue
            if kind != "model":
                params += _params_of(flags.for_plugin(plugin_class(kind, name)))
            elif {*HELP_FLAGS} & {*args}:
                models = [plugin_class("model", one) for one in name.split(",")]
                self.epilog = "\n\n".join(map(flags.model_help, models))
        return params

    def _plugin_names(self, words: list[str]) -> list[str]:
        """The leading arguments, wherever the flags of the plugin that they name stand."""
        from ehrkit.core.contracts.registry import registry

        if not self.plugin_arguments:
            return []
        own = _HELP | takes_value(self.params)
        plugins = registry().catalogue(self.plugin_arguments[-1]).classes
        # In `--labels mortality phenotyping` both are tasks, and the flag of one takes the other.
        mentioned = [flags.for_plugin(plugins[word]) for word in words if word in plugins]
        places = positions_of_names(words, takes_value(_params_of(*mentioned)) | own, plugins)
        return [words[place] for place in places][: len(self.plugin_arguments)]


class Program(TyperGroup):
    """`ehrkit` itself, or a group of its commands. Flags may stand before the command's name."""

    default_command: ClassVar[str | None] = None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = takes_value(self.get_params(ctx))
        if not args or (args[0].startswith("-") and args[0] not in own):
            common = takes_value(_params_of(*flags.COMMON))
            place = next(positions_of_names(args, common, self.commands), None)
            if place is not None:
                args = [args[place], *args[:place], *args[place + 1 :]]
            elif self.default_command:
                args = [self.default_command, *args]
        return super().parse_args(ctx, args)


def command_with(*groups: Callable[..., None], naming: tuple[Kind, ...] = ()) -> type[Command]:
    """A command class with these flag groups, whose first arguments name plugins of these kinds."""
    settings = {"flag_groups": (*groups, flags.plugins), "plugin_arguments": naming}
    return type("Command", (Command,), settings)


def store_of(ctx: typer.Context, default: Path | None = None) -> Any:
    """The store that the shared flags describe."""
    from ehrkit.api import store as api

    return api.open(ctx.meta[_SHARED].get("db") or default, **limits_of(ctx))


def limits_of(ctx: typer.Context) -> dict[str, Any]:
    """The values of the flags that limit and place the work."""
    settings, names = ctx.meta[_SHARED], inspect.signature(resources_from).parameters
    return {name: settings[name] for name in names if name in settings}


def selection_of(ctx: typer.Context) -> dict[str, Any]:
    """The values of the flags that choose patients, for those that were given."""
    settings = ctx.meta[_SHARED]
    return {name: settings[name] for name in flags.SELECTION if name in settings}


def plugin_options_of(ctx: typer.Context) -> dict[str, Any]:
    return ctx.meta[_PLUGIN_OPTIONS]


def _for_the_user(error: Exception) -> str | None:
    """The message for a mistake or an accident. None means a fault in the code."""
    for cause in _NO_SPACE:
        if cause in str(error):
            return (
                f"Writing failed: {cause.lower()}. Finished work is whole. "
                "Free some space, and run the command again."
            )
    if isinstance(error, MemoryError):
        return "Memory ran out. Use fewer --jobs, or fewer patients with --population."
    if isinstance(error, OSError) and error.errno != errno.EPIPE:
        place = error.filename2 or error.filename
        if os.name == "nt" and len(str(Path(str(place)).absolute())) > _LONGEST_WINDOWS_PATH:
            return f"{place} is too long a path for Windows. Work in a folder such as C:\\study."
        return f"{place}: {error.strerror}." if place else str(error)
    return str(error) if isinstance(error, EhrkitError) else None


def _params_of(*functions: Callable[..., None]) -> list[Any]:
    params: list[Any] = []
    for function in functions:
        holder = typer.Typer(add_completion=False)
        holder.command()(function)
        params += typer.main.get_command(holder).params
    return params
