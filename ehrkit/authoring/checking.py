"""Finding the plugins to check, and running the checks of their kinds."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ehrkit.authoring.adapter_checks import AdapterChecks
from ehrkit.authoring.checks import CheckResult, Checks
from ehrkit.authoring.model_checks import ModelChecks
from ehrkit.authoring.task_checks import TaskChecks
from ehrkit.authoring.trial import Trial
from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.progress import progress
from ehrkit.core.contracts.plugin import KINDS
from ehrkit.core.contracts.registry import registry
from ehrkit.core.experiments.model_options import takes


class StudyChecks(Checks):
    """A study takes too long to be run here, so only what it declares is checked."""

    kind = "study"

    def further(self) -> dict[str, Callable[[], object]]:
        return {"models": lambda: [registry().find("model", name) for name in self.plugin.models]}


_SUITES = {suite.kind: suite for suite in (AdapterChecks, TaskChecks, ModelChecks, StudyChecks)}


def check_plugin(plugin: str | type, **options: Any) -> list[CheckResult]:
    """For tests: raise `AssertionError`, with each reason, if a plugin fails any check."""
    __tracebackhide__ = True
    results = run_checks(plugin, options)
    if failures := [str(result) for result in results if result.outcome == "failed"]:
        raise AssertionError("\n".join(failures))
    return results


def run_checks(
    plugin: str | type | None = None, options: Mapping[str, Any] | None = None
) -> list[CheckResult]:
    """The result of every check of a plugin, given by name or class, or of all plugins."""
    if options and plugin is None:
        raise EhrkitError("Options are for one plugin. Name it.")
    if isinstance(plugin, type):
        registry().register(plugin)
        plugin = getattr(plugin, "name", plugin.__name__)
    results = _registration_failures(plugin)
    chosen = [
        (_SUITES[kind], found)
        for kind in KINDS
        for name, found in sorted(registry().catalogue(kind).classes.items())
        if plugin in (None, name)
    ]
    if not chosen and not results:
        missing = f"There is no plugin {plugin!r}. See `ehrkit plugins list`, or give --plugin."
        raise EhrkitError("\n".join([missing, *_problems()]))
    if options:
        # A model and a study may share a name, and the options say which is meant.
        chosen = [one for one in chosen if all(takes(one[1], key) for key in options)] or chosen
    with (
        TemporaryDirectory(prefix="ehrkit-checks-") as folder,
        _without_remarks(),
        progress("Checking", len(chosen)) as advance,
    ):
        trial = Trial(Path(folder))
        for suite, found in chosen:
            advance(0, found.name)
            results += suite(found, trial, options or {}).run()
            advance()
    return results


def _problems() -> list[str]:
    return list(dict.fromkeys(one for kind in KINDS for one in registry().catalogue(kind).problems))


def _registration_failures(name: str | None) -> list[CheckResult]:
    """A plugin that could not be admitted has no class, and is known by its problem alone."""
    about = rf"\b(plugin|{'|'.join(KINDS)}) (<class '\S*)?{re.escape(name or '')}[ ']"
    return [
        CheckResult("plugin", name or "", "registration", "failed", problem)
        for problem in _problems()
        if name is None or re.search(about, problem)
    ]


@contextmanager
def _without_remarks() -> Iterator[None]:
    """What a fit or an ingest says of the invented patients would only bury the results."""
    logger = logging.getLogger("ehrkit")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
