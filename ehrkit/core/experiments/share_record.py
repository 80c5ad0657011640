"""A shared copy's `run.json`. It is made field by field, so that nothing gets in unread."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Literal, get_origin

import polars as pl

from ehrkit.core.base.files import digest
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.base.suppression import is_small
from ehrkit.core.contracts.plugin import Plugin
from ehrkit.core.models.redaction import unshareable
from ehrkit.core.runs.provenance import flat_options, option_files
from ehrkit.core.runs.record import RunRecord, Sharing
from ehrkit.core.runs.saved import SavedRun

WITHHELD = "(not shared)"
_CORE_RULES = {"needs_design", "whole_record", "history_seconds"}
_KEPT = "task protocol question synthetic kind description timeline examples patients"


def require_known_settings(run: SavedRun) -> None:
    """A built-in's text options are durations, code lists and the like. Others' are unknown."""
    for plugin in (run.task, run.model):
        if _is_built_in(plugin) or (plugin is run.task and run.task.shareable_options()):
            continue
        unknown = _free_options(plugin)
        if plugin is run.task:
            unknown += [*option_files(plugin), *sorted(run.frozen.keys() - _CORE_RULES)]
        if unknown:
            raise unshareable(
                f"{plugin.name} is not built in, so ehrkit cannot tell whether its setting "
                f"{unknown[0]} holds anything of a patient's."
            )


def has_query(run: SavedRun) -> bool:
    return _is_built_in(run.task) and "query" in run.record.task_options


def shared_record(run: SavedRun, shared: Sharing) -> RunRecord:
    record, counts = run.record, run.record.cohort
    cohort = {name: counts[name] for name in _KEPT.split() if name in counts}
    # Only for one outcome has sharing made sure that enough patients have it, and enough lack it.
    has_events = run.targets.kind in ("binary", "survival")
    cohort |= {
        name: counts.get(name) if has_events else None for name in ("positives", "prevalence")
    }
    cohort["hindsight"] = record.uses_hindsight
    # A caveat with a number in it may count a few patients.
    caveats = [text for text in counts["caveats"] if not any(map(str.isdigit, text))]
    cohort |= {"source": WITHHELD, "attrition": [], "breakdowns": {}, "tallies": {}}
    # Any text will do for a query, since `predict` never runs it. A single word would name a file.
    query = {"query": WITHHELD} if "query" in shared.withheld else {}
    return RunRecord(
        id=f"{record.id}-shared",
        created=record.created,
        command=f"ehrkit share {record.id} DIR",
        model=record.model,
        model_options=_without_paths(record.model_options, option_files(run.model)),
        inputs=record.inputs,
        method=record.method,
        task=record.task,
        task_options=run.task.shareable_options() or record.task_options | query,
        protocol=record.protocol,
        question=record.question,
        targets=record.targets,
        source=WITHHELD,
        synthetic=record.synthetic,
        population=None if "population" in shared.withheld else record.population,
        hindsight=record.hindsight,
        seed=record.seed,
        cohort=cohort | {"caveats": caveats},
        frozen=_frozen(run),
        history_reach=[(_rounded(days), round(share, 2)) for days, share in record.history_reach],
        common_tests=record.common_tests,
        split_patients={}
        if is_small([*record.split_patients.values()]).any()
        else record.split_patients,
        calibration=record.calibration,
        shared=shared,
        versions=record.versions,
        data_fingerprint="",
        key=digest(record.id, "shared"),
    )


def _is_built_in(plugin: Plugin) -> bool:
    return type(plugin).__module__.startswith("ehrkit.plugins.")


def _free_options(plugin: Plugin) -> list[str]:
    """Those that hold text which the user wrote."""
    free = []
    for name, value in flat_options(plugin.options).items():
        *groups, last = name.split(".")
        field = type(reduce(getattr, groups, plugin.options)).model_fields[last]
        is_listed = value == field.default or get_origin(field.annotation) is Literal
        if not (is_listed or last == "modalities" or isinstance(value, int | float | Path | None)):
            free.append(name)
    return free


def _without_paths(options: Mapping[str, Any], paths: Mapping[str, Path], prefix: str = "") -> dict:
    """A fitted model has taken what it needs from the files that its options name."""
    return {
        name: _without_paths(value, paths, f"{prefix}{name}.")
        if isinstance(value, dict)
        else WITHHELD
        if prefix + name in paths
        else value
        for name, value in options.items()
    }


def _frozen(run: SavedRun) -> dict[str, Any]:
    """The median length of the histories may be one patient's, to the second."""
    if not (seconds := run.frozen.get("history_seconds")):
        return run.frozen
    length = (pl.col("cutoff") - pl.col("start")).dt.total_seconds()
    if run.cohort.filter(length == seconds)["source_id"].n_unique() >= MIN_PATIENTS:
        return run.frozen
    return run.frozen | {"history_seconds": _rounded(seconds)}


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
