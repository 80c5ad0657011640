"""Sharing out the `-o` options that a user gives among the models that they name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.runs.folder import find_run


def options_by_model(
    classes: Sequence[Any], options: Mapping[str, Any], runs: Path | None = None
) -> list[dict[str, Any]]:
    """Share out `KEY` to each model that has it, and `MODEL.KEY` to that model alone.

    An option that takes a path may name a run in the folder `runs`.
    """
    by_name = {model.name: model for model in classes}
    chosen: dict[str, dict[str, Any]] = {name: {} for name in by_name}
    # General options go first, so that a model's own take precedence.
    for key in sorted(options, key=lambda key: key.partition(".")[0] in chosen):
        owner, _, name = key.partition(".")
        takers = [by_name[owner]] if owner in by_name and name else []
        if not takers:
            name, takers = key, [model for model in classes if _has(model, owner)]
        if not takers and len(classes) > 1:
            raise EhrkitError(
                f"None of the models {', '.join(chosen)} has the option {key}. "
                "`ehrkit run MODEL --help` lists a model's options."
            )
        name = name.replace("-", "_")
        # A lone model gets the option anyway, and explains what is wrong with it.
        for model in takers or classes:
            _set(chosen[model.name], name, _meant(model, name, options[key], runs))
    return [chosen[model.name] for model in classes]


def _meant(model: Any, name: str, value: Any, runs: Path | None) -> Any:
    """`none` unsets an optional option. A path may be given as a `Run`, its id, or `latest`."""
    option = next((own for own in model.options_class().described() if own.name == name), None)
    if option is None or not isinstance(value, str):
        return getattr(value, "folder", value)
    if option.admits(NoneType) and value.strip().lower() == "none":
        return None
    if runs and option.admits(Path) and (value == "latest" or (runs / value / "run.json").exists()):
        return find_run(value, runs)
    return value


def takes(model: Any, key: str) -> bool:
    """Whether `-o KEY` is meant for this model."""
    owner = key.partition(".")[0]
    return owner == model.name or _has(model, owner)


def _has(model: Any, name: str) -> bool:
    return name.replace("-", "_") in model.options_class().model_fields


def _set(options: dict[str, Any], dotted: str, value: Any) -> None:
    *outer, last = dotted.split(".")
    for name in outer:
        options = options.setdefault(name, {})
        if not isinstance(options, dict):
            raise EhrkitError(f"The options {name} and {dotted} cannot both be given.")
    options[last] = value
