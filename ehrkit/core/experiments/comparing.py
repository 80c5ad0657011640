"""Several runs side by side."""

from collections.abc import Sequence
from typing import Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.experiments.run import Run
from ehrkit.core.reports.displays import by_model


def compare(*runs: Run, metrics: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Each later run minus the first, with paired intervals. Their test patients must agree.

    `metrics` names any of the runs' metrics, in place of the leading ones.
    """
    from ehrkit.core.evaluation.comparison import paired_differences
    from ehrkit.core.evaluation.task_scores import as_chosen

    metrics = [metrics] if isinstance(metrics, str) else metrics
    predictions = {name: run.predictions for name, run in by_model(runs).items()}
    if len(predictions) < 2:
        raise EhrkitError("Comparing takes at least two different runs.")
    thresholds = {
        name: {target: each.get("threshold") for target, each in run.results["details"].items()}
        for name, run in by_model(runs).items()
        if run.record.trained_in
    }
    tasks = {}
    if {*metrics} & {*runs[0].results.get("task_metrics", ())}:
        for name, run in by_model(runs).items():
            own = run.task.metrics()
            tasks[name] = as_chosen(own, run.results) if run.record.trained_in else own, run.cohort
    return paired_differences(
        predictions,
        runs[0].targets,
        seed=runs[0].record.seed,
        metrics=metrics,
        thresholds=thresholds,
        tasks=tasks,
    )
