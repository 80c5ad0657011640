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
