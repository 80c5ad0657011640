"""Finding plugins by name. One that is broken is reported, and the others go on working."""

import inspect
import logging
import sys
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

import pluggy

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import digest
from ehrkit.core.contracts import hooks
from ehrkit.core.contracts.plugin import Kind

log = logging.getLogger(__name__)

PLURALS = {"adapter": "adapters", "task": "tasks", "model": "models", "study": "studies"}

_COMMON_FLAGS = {"db", "source", "json", "help", "plugin", "threads", "memory"}
_FITTING_FLAGS = {"option", "options", "seed", "device", "jobs", "scheduler", "population"}
_FITTING_FLAGS |= {"hindsight", "allow_gaps", "allow_unmatched"}
CORE_FLAGS = {
    "adapter": _COMMON_FLAGS
    | {"replace", "max_rejects", "data_until", "timezone", "periods", "append", "allow_loss"},
    "task": _COMMON_FLAGS
    | _FITTING_FLAGS
    | {"test_after", "test_on", "split_by", "subgroups", "save", "repeats", "folds", "name"}
    | {"tune"},
    "study": _COMMON_FLAGS | _FITTING_FLAGS | {"out"},
    "model": set(),
}
_DIRECT = "this program"


@dataclass
class Catalogue:
    """The usable plugins of one kind, and what is wrong with the others."""

    classes: dict[str, Any] = field(default_factory=dict)
    providers: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


class Registry:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("ehrkit")
        self.manager.add_hookspecs(hooks)
        self.files: list[Path] = []
        self._direct: dict[tuple[Kind, str], type] = {}
        self._unloadable: list[str] = []
        self._catalogues: dict[Kind, Catalogue] = {}
        self._reported: set[str] = set()
        for entry in metadata.entry_points(group="ehrkit"):
            try:
                self.manager.register(entry.load(), entry.name)
            except (Exception, SystemExit) as error:
                self._unloadable.append(f"The plugin {entry.name} failed to load: {error!r}")

    def register(self, plugin: Any) -> None:
        """Add a plugin class, or a module or object that implements the hooks."""
        if inspect.isclass(plugin) and hasattr(plugin, "options_class"):
            # Keyed by name, so that running a notebook cell again replaces its class.
            self._direct[kind_of(plugin), getattr(plugin, "name", "")] = plugin
        elif not self.manager.is_registered(plugin):
            self.manager.register(plugin)
        self._catalogues.clear()

    def load_file(self, file: Path) -> None:
        """Run a Python file, and add its hooks or, if it has none, its plugin classes."""
        file = file.absolute()
        if file in self.files:
            return
        spec = util.spec_from_file_location(f"ehrkit_plugin_{digest(file)}", file)
        if spec is None or spec.loader is None or not file.is_file():
            raise EhrkitError(f"--plugin needs a Python file, and {file} is not one.")
        module = sys.modules[spec.name] = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            self.manager.register(module, str(file))
        except Exception as error:
            raise EhrkitError(f"The plugin {file} failed to load: {error!r}") from error
        if not self.manager.get_hookcallers(module):
            for _, item in inspect.getmembers(module, inspect.isclass):
                if item.__module__ == spec.name and "name" in vars(item):
                    self.register(item)
        self.files.append(file)
        self._catalogues.clear()

    def catalogue(self, kind: Kind) -> Catalogue:
        if kind not in self._catalogues:
            self._catalogues[kind] = self._collect(kind)
        return self._catalogues[kind]

    def find(self, kind: Kind, name: str) -> Any:
        """The plugin class of this kind and name."""
        catalogue = self.catalogue(kind)
        if name not in catalogue.classes:
            known = sorted(catalogue.classes)
            close = get_close_matches(name.lower(), known, n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            missing = f"There is no {kind} {name!r}. {hint}Choose from: {', '.join(known)}."
            raise EhrkitError("\n".join([missing, *catalogue.problems]))
        for problem in catalogue.problems:
            if problem not in self._reported:
                self._reported.add(problem)
                log.warning(problem)
        return catalogue.classes[name]

    def _collect(self, kind: Kind) -> Catalogue:
        catalogue = Catalogue(problems=list(self._unloadable))
        offers: list[tuple[str, Any]] = [
            (_DIRECT, item) for (of, _), item in self._direct.items() if of == kind
        ]
        for hook in getattr(self.manager.hook, f"ehrkit_{PLURALS[kind]}").get_hookimpls():
            try:
                offers += [(hook.plugin_name, item) for item in hook.function()]
            except Exception as error:
                catalogue.problems.append(
                    f"The plugin {hook.plugin_name} failed to list its {PLURALS[kind]}: {error!r}"
                )
        by_name: dict[str, dict[type, str]] = {}
        for provider, item in offers:
            if fault := _fault(kind, item):
                name = getattr(item, "name", None) or repr(item)
                catalogue.problems.append(f"The {kind} {name} from {provider} {fault}.")
            else:
                by_name.setdefault(item.name, {})[item] = provider
        for name, rivals in by_name.items():
            _admit(catalogue, kind, name, rivals)
        return catalogue


@cache
def registry() -> Registry:
    return Registry()


def kind_of(plugin: type) -> Kind:
    if kind := getattr(plugin, "_kind", None):
        return kind
    raise EhrkitError(f"{plugin.__name__} must subclass Adapter, Task, Model or Study.")


def _fault(kind: Kind, item: Any) -> str | None:
    if not (inspect.isclass(item) and getattr(item, "_kind", None) == kind):
        return f"is not a subclass of {kind.title()}"
    plugin: Any = item
    name = getattr(plugin, "name", None)
    if not (isinstance(name, str) and name.replace("-", "").replace("_", "").isalnum()):
        return "needs a `name` made of letters, digits, `-` and `_`"
    if inspect.isabstract(plugin):
        return f"lacks the methods {', '.join(sorted(plugin.__abstractmethods__))}"
    try:
        fields = plugin.options_class().model_fields
    except (AttributeError, NameError):
        return "must annotate `options` with a subclass of Options"
    if taken := sorted(CORE_FLAGS[kind] & set(fields)):
        return f"has the option {taken[0]}, which takes the name of a core flag"
    if kind == "task" and "protocol" not in fields:
        return "must derive its options from TaskOptions"
    return None


def _admit(catalogue: Catalogue, kind: Kind, name: str, rivals: dict[type, str]) -> None:
    """On a clash a built-in keeps its name. Between outsiders, guessing could run the wrong one."""
    kept = list(rivals)
    if len(rivals) > 1:
        kept = [item for item in rivals if item.__module__.startswith("ehrkit.")]
        outcome = "The built-in is used" if kept else "Neither is used"
        catalogue.problems.append(
            f"Name clash: the {kind} {name} comes from both {' and '.join(rivals.values())}. "
            f"{outcome}; rename or uninstall one."
        )
    for item in kept:
        catalogue.classes[name] = item
        catalogue.providers[name] = rivals[item]
