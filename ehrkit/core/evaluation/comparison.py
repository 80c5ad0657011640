"""Differences between runs that were tested on the same patients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.outcomes import held_out, numbered, read_outcomes
from ehrkit.core.evaluation.summary import measure
from ehrkit.core.statistics.bootstrap import Bootstrap, Estimate
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import Target, Targets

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
    rows = {name: numbered(table, held_out(table)) for name, table in predictions_by_name.items()}
    first, *others = rows
    for name in others:
        _require_same_test(first, name, rows)
    # A run of format 1 has no censoring weights, and a difference needs the same on both sides.
    weights = [table["weight"] for table in rows.values()]
    shared = next((column for column in weights if (column != 1).any()), weights[0])
    rows = {name: table.with_columns(shared) for name, table in rows.items()}
    bootstrap = Bootstrap(rows[first]["patient"].n_unique(), seed)
    scored = {name: read_outcomes(table, targets) for name, table in rows.items()}
    metrics = {name: measure(each, bootstrap)[0] for name, each in scored.items()}
    compared = list(targets.items[0].headlines)
    if targets.kind != "binary":
        compared += [name for name in ("macro_f1", "pooled_macro_f1") if name in metrics[first]]
    patients = float(np.mean([_deciding_patients(*pair) for pair in scored[first]]))
    return [
        {"run": name, "against": first, "metric": metric}
        | _difference((metrics[name][metric] - metrics[first][metric]).values, patients)
        for name in others
        for metric in compared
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


def _deciding_patients(target: Target, outcomes: Outcomes) -> float:
    """Those outside the commonest class: a lone rare judgment is not all that a score rests on."""
    strata = target.strata(outcomes.label)
    return max(outcomes.count_rarer(strata != np.bincount(strata, minlength=1).argmax()), 1)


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
