"""The one path from the options that a user gives to a configured model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.contracts.choosing import plugin_class
from ehrkit.core.models.model import Model
from ehrkit.core.runs.folder import find_run, names_run
from ehrkit.core.runs.provenance import flat_options

ModelChoice = str | type[Model] | Model


def model(name: str | type[Model], /, **options: Any) -> Model:
    """A model with its options set, for `Store.run`: `ehrkit.model("lasso", tune=False)`."""
    return configured(plugin_class("model", name), fixed=options)


def configure_models(
    choices: Sequence[ModelChoice], options: Mapping[str, Any], store: Path | None = None
) -> list[Model]:
    """Give `-o` options to each model that has them. A configured model keeps what it has set."""
    if not choices:
        raise EhrkitError("Name at least one model. `ehrkit plugins list` shows them.")
    chosen = [
        (plugin_class("model", type(choice)), flat_options(choice.options, changed_only=True))
        if isinstance(choice, Model)
        else (plugin_class("model", choice), {})
        for choice in dict.fromkeys(choices)
    ]
    require_takers([kind for kind, _ in chosen], options)
    return [configured(kind, options, fixed=fixed, store=store) for kind, fixed in chosen]


def configured(
    kind: Any, *shared: Mapping[str, Any], fixed: Mapping[str, Any], store: Path | None = None
) -> Any:
    """A plugin with those `shared` options that it has, then the `fixed` ones. The last wins.

    Within one mapping, `MODEL.KEY` wins over `KEY`. A path may name a run of the `store`.
    """
    prefix = f"{kind.name}."
    given = [
        (key.removeprefix(prefix), options[key])
        for options in shared
        for key in sorted(options, key=lambda key: key.startswith(prefix))
        if takes(kind, key)
    ]
    nested: dict[str, Any] = {}
    for key, value in [*given, *fixed.items()]:
        name = key.replace("-", "_")
        _set(nested, name, _meant(kind, name, value, store))
    return kind(**nested)


def takes(kind: Any, key: str) -> bool:
    """Whether `-o KEY` is meant for this model."""
    first, dot, _ = key.partition(".")
    named = bool(dot) and first == kind.name
    return named or first.replace("-", "_") in kind.options_class().model_fields


def require_takers(kinds: Sequence[Any], options: Mapping[str, Any]) -> None:
    names = list(dict.fromkeys(kind.name for kind in kinds))
    for key in options:
        if any(takes(kind, key) for kind in kinds):
            continue
        if len(names) == 1:
            # A lone model's own complaint names the nearest option.
            kinds[0](**{key: options[key]})
        raise EhrkitError(
            f"None of the models {', '.join(names)} has the option {key}. "
            "`ehrkit run MODEL --help` lists a model's options."
        )


def _meant(kind: Any, name: str, value: Any, store: Path | None) -> Any:
    """`none` unsets an optional option. A path may be given as a `Run`, its id, or `latest`."""
    option = next((each for each in kind.options_class().described() if each.name == name), None)
    if option is None or not isinstance(value, str):
        return getattr(value, "folder", value)
    if option.admits(NoneType) and value.strip().lower() == "none":
        return None
    if store and option.admits(Path) and names_run(value, store):
        # Pre-training makes encoders of timelines, which a model of notes cannot use.
        return find_run(value, store, pretrained=getattr(kind, "reads", "notes") != "notes")
    return value


def _set(options: dict[str, Any], dotted: str, value: Any) -> None:
    *outer, last = dotted.split(".")
    for name in outer:
        options = options.setdefault(name, {})
        if not isinstance(options, dict):
            raise EhrkitError(f"The options {name} and {dotted} cannot both be given.")
    options[last] = value
