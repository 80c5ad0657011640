"""Several runs side by side."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.files import require_replaceable, write_text
from ehrkit.core.experiments.run import Run
from ehrkit.core.reports.displays import by_model

log = logging.getLogger(__name__)


def compare(*runs: Run, metrics: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Each later run minus the first, with paired intervals. Their test patients must agree.

    `metrics` names any of the runs' metrics, in place of the leading ones.
    """
    from ehrkit.core.evaluation.comparison import paired_differences

    predictions = {name: run.predictions for name, run in by_model(runs).items()}
    if len(predictions) < 2:
        raise EhrkitError("Comparing takes at least two different runs.")
    thresholds = {
        name: {target: each.get("threshold") for target, each in run.results["details"].items()}
        for name, run in by_model(runs).items()
        if run.record.trained_in
    }
    return paired_differences(
        predictions,
        runs[0].targets,
        seed=runs[0].record.seed,
        metrics=[metrics] if isinstance(metrics, str) else metrics,
        thresholds=thresholds,
    )


def report(*runs: Run, out: str | Path) -> Path:
    """Write one run's report afresh, or a page that puts several side by side."""
    from ehrkit.core.reports.comparison import comparison_report
    from ehrkit.core.reports.run import run_report

    file, named = require_replaceable(Path(out), "html"), by_model(runs)
    if not named:
        raise EhrkitError("A report takes at least one run.")
    for run in runs:
        run.require_original("report")
    if len(named) == 1:
        run = runs[0]
        sections = run.sections[0] if run.sections else []
        return write_text(file, run_report(run.record, run.results, sections))
    differences, obstacle = [], ""
    try:
        differences = compare(*runs)
    except EhrkitError as error:
        # Runs on different patients can stand side by side, but cannot be subtracted.
        obstacle = str(error)
        log.warning(f"The page shows no differences. {obstacle}")
    scored = {name: (run.record, run.results) for name, run in named.items()}
    return write_text(file, comparison_report(scored, differences, obstacle))
