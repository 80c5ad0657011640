"""Differences between runs that were tested on the same patients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation import decisions
from ehrkit.core.evaluation.bootstrap import Bootstrap, Estimate
from ehrkit.core.evaluation.metrics import Metrics, headline_metrics, mean_of
from ehrkit.core.evaluation.outcomes import Outcomes, held_out, numbered, read_outcomes
from ehrkit.core.targets import Targets

_MUST_AGREE = {
    "test patients": ["source_id"],
    "splits": ["source_id", "repeat", "fold"],
    "test examples": ["source_id", "repeat", "fold", "cutoff"],
    "labels": ["source_id", "repeat", "fold", "cutoff", "target", "class", "label"],
}


def paired_differences(
    predictions_by_name: Mapping[str, pl.DataFrame], targets: Targets, *, seed: int
) -> list[dict[str, Any]]:
    """Each later run minus the first, under the same weights of patients.

    A row has `run`, `against`, `metric`, `difference`, `low`, `high` and a two-sided `p_value`.
    """
    rows = {name: numbered(own, held_out(own)) for name, own in predictions_by_name.items()}
    first, *others = rows
    for name in others:
        _require_same_test(first, name, rows)
    bootstrap = Bootstrap(rows[first]["patient"].n_unique(), seed)
    outcomes = {name: read_outcomes(own, targets) for name, own in rows.items()}
    metrics = {name: _measure(own, bootstrap) for name, own in outcomes.items()}
    patients = np.mean([max(_deciding_patients(own), 1) for own in outcomes[first]])
    return [
        {"run": name, "against": first, "metric": metric}
        | _difference(estimate.values - metrics[first][metric].values, float(patients))
        for name in others
        for metric, estimate in metrics[name].items()
    ]


def _require_same_test(first: str, second: str, rows: Mapping[str, pl.DataFrame]) -> None:
    def distinct(name: str, columns: list[str]) -> pl.DataFrame:
        return rows[name].select(columns).unique().sort(columns)

    differing = [
        what
        for what, columns in _MUST_AGREE.items()
        if not distinct(first, columns).equals(distinct(second, columns))
    ]
    if differing or rows[first].height != rows[second].height:
        raise EhrkitError(
            f"{first} and {second} cannot be compared: their {[*differing, 'test examples'][0]} "
            "differ. Run both models on the same data with the same task options, --seed, "
            "--repeats and --folds; `ehrkit run MODEL,MODEL TASK` does that."
        )


def _deciding_patients(outcomes: Outcomes) -> float:
    """Those outside the commonest class: a lone rare judgment is not all that a score rests on."""
    commonest = np.bincount(outcomes.label, minlength=1).argmax()
    return outcomes.count_rarer(outcomes.label != commonest)


def _measure(outcomes: list[Outcomes], bootstrap: Bootstrap) -> Metrics:
    metrics = mean_of([headline_metrics(own, bootstrap) for own in outcomes])
    if len(outcomes) > 1 or not outcomes[0].target.is_binary:
        tallies = [decisions.tally(own, decisions.decide(own), bootstrap) for own in outcomes]
        metrics["macro_f1"] = mean_of([decisions.f1_metrics(each) for each in tallies])["macro_f1"]
        if len(outcomes) > 1:
            metrics["pooled_macro_f1"] = decisions.pooled_f1_metrics(tallies)["pooled_macro_f1"]
    return metrics


def _difference(values: np.ndarray, patients: float) -> dict[str, float | None]:
    if not np.isfinite(values[0]):
        return dict.fromkeys(("difference", "low", "high", "p_value"))
    # The unseen patient favours either run by as much as a typical patient does.
    typical = np.sqrt(values[0] ** 2 + (patients + 1) * values[1:].var())
    estimate = Estimate.bounded(values, patients, -typical, typical)
    rarer_side = min((estimate.draws <= 0).sum(), (estimate.draws >= 0).sum())
    interval = estimate.interval()
    return {
        "difference": interval.pop("value"),
        **interval,
        "p_value": min(1.0, 2 * (int(rarer_side) + 1) / len(values)),
    }
