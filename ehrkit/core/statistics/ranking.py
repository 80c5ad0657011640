"""AUROC and AUPRC under many weightings at once. The scores are sorted a single time."""

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap


def areas(
    score: np.ndarray,
    events: np.ndarray,
    patients: np.ndarray,
    weights: np.ndarray,
    bootstrap: Bootstrap,
) -> np.ndarray:
    """The rounds of AUROC and of average precision. Unless both outcomes occur, all are NaN."""
    if events.all() or not events.any():
        return np.stack([bootstrap.undefined] * 2)
    order = np.lexsort((-score, ~events))
    positives = int(events.sum())
    positive, negative = np.split(-score[order], [positives])

    # Both areas grow only at the scores of positives, so the weights are totalled there alone.
    levels = np.unique(positive)
    found = np.searchsorted(positive, levels, side="right")
    above = positives + np.searchsorted(negative, levels, side="left")
    reached = positives + np.searchsorted(negative, levels, side="right")
    ends = np.unique(np.concatenate([found, above, reached, [len(score)]]))
    starts = np.append(0, ends[:-1])
    found, above, reached = np.searchsorted(ends, [found, above, reached])

    weights = weights[order, None]
    weighted = np.ptp(weights) > 0  # Equal weights change no area, and would cost a pass.

    def both(drawn: np.ndarray) -> np.ndarray:
        totals = np.add.reduceat(drawn * weights if weighted else drawn, starts).cumsum(axis=0)
        true = totals[found]
        all_true = true[-1]
        all_false = totals[-1] - all_true
        false = totals[reached] - all_true
        recall_gained = np.diff(true, axis=0, prepend=0) / all_true
        outranked_by = (false + totals[above] - all_true) / 2
        auroc = 1 - (recall_gained * outranked_by).sum(axis=0) / all_false
        auprc = (recall_gained * true / (true + false)).sum(axis=0)
        return np.stack([auroc, auprc]).clip(0, 1)

    return bootstrap.evaluate(both, patients[order])
