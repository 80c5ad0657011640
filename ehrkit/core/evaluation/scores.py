"""Scores for the tables of models and studies, which a run's own metrics do not hold."""

import numpy as np
import polars as pl

from ehrkit.core.examples.examples import Examples
from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import Estimate
from ehrkit.core.statistics.outcomes import Outcomes
from ehrkit.core.targets import Targets


def mean_auroc(scores: np.ndarray, examples: Examples, targets: Targets) -> Estimate:
    """AUROC, averaged over each target's score columns and then over the targets.

    For other kinds of target it is their `ranking_metric`: R squared, or Harrell's C. Two estimates
    on the same examples share their bootstrap, so `a - b` is a paired difference.
    """
    distinct, patients = np.unique(examples.table["patient"].to_numpy(), return_inverse=True)
    bootstrap = Bootstrap(len(distinct), seed=0, rounds=400)
    each = []
    for target, score, label, patient, weight in targets.labelled(
        targets.widen(scores), examples.labels, patients, examples.weights
    ):
        # Ranking needs no calibration, and no splits or thresholds.
        predicted, unused = target.uncalibrated(score), np.zeros(len(label), int)
        ranked = target.prediction_columns(score, predicted)["score"].reshape(
            len(label), len(target.outcome_names)
        )
        rows = Outcomes(
            unused,
            patient,
            unused,
            label,
            ranked,
            predicted,
            target.outcomes(label),
            weight,
            unused,
        )
        each.append(target.headline_metrics(rows, bootstrap)[target.ranking_metric])
    return Estimate.mean(each)


def scores_by_split(rows: pl.DataFrame) -> dict[str, list[float]]:
    """`auroc` and `auprc` of rows of a binary run's predictions, by split. Needs both outcomes."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    splits = [part for part in rows.partition_by("repeat", "fold") if part["label"].n_unique() == 2]
    return {
        name: [
            float(
                metric(
                    part["label"],
                    part["score"],
                    sample_weight=part.get_column("weight", default=None),
                )
            )
            for part in splits
        ]
        for name, metric in (("auroc", roc_auc_score), ("auprc", average_precision_score))
    }
