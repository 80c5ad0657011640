"""AUROC and AUPRC, in all rounds of the bootstrap at once, and DeLong's variance of AUROC."""

import numpy as np
from scipy import sparse

from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import SCORE, Estimate, Metrics


def ranking_metrics(
    score: np.ndarray,
    events: np.ndarray,
    patients: np.ndarray,
    weights: np.ndarray,
    bootstrap: Bootstrap,
) -> Metrics:
    """`auroc` and `auprc` of one column of scores. `events` is boolean."""
    auroc, auprc = areas(score, events, patients, weights, bootstrap)
    having, lacking = (
        int(np.count_nonzero(np.bincount(patients[side]))) for side in (events, ~events)
    )
    rarer, terms = min(having, lacking), None
    if rarer > 1 and np.bincount(patients).max() == 1 and not np.ptp(weights):
        terms = np.zeros(bootstrap.patients)
        terms[patients] = _delong_terms(score, events)
    return {"auroc": Estimate(auroc, rarer, SCORE, terms), "auprc": Estimate(auprc, having, SCORE)}


def _delong_terms(score: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each example's share of its pairs that are ranked rightly, centred and scaled."""
    terms = np.empty(len(score))
    for side, sign in ((events, 1), (~events, -1)):
        others = np.sort(score[~side])
        below = (others.searchsorted(score[side]) + others.searchsorted(score[side], "right")) / 2
        placements, size = sign * below / len(others), side.sum()
        terms[side] = (placements - placements.mean()) / np.sqrt(size * (size - 1.0))
    return terms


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
    found, above, reached = np.searchsorted(ends, [found, above, reached])

    # What each patient adds to the rows from one end to the next, however many rows they have.
    distinct, owner = np.unique(patients[order], return_inverse=True)
    # Equal weights change no area, and whole numbers add up exactly.
    weights = weights[order].astype(float) if np.ptp(weights) else np.ones(len(score))
    shares = sparse.csr_array((weights, owner, np.append(0, ends)), (len(ends), len(distinct)))
    shares.sum_duplicates()

    def both(drawn: np.ndarray) -> np.ndarray:
        totals = (shares @ drawn).cumsum(axis=0)
        true = totals[found]
        all_true = true[-1]
        all_false = totals[-1] - all_true
        false = totals[reached] - all_true
        gained = np.diff(true, axis=0, prepend=0)
        # Twice the negatives above each positive, so that a tie counts half.
        outranking = false + totals[above] - all_true
        auroc = 1 - np.einsum("ij,ij->j", gained, outranking) / (2 * all_true * all_false)
        # A round may draw nobody above some score, and gains nothing there.
        auprc = np.einsum("ij,ij->j", gained, true / (true + false + 1e-300)) / all_true
        return np.where(np.isfinite(auroc), np.stack([auroc, auprc]).clip(0, 1), np.nan)

    return bootstrap.evaluate(both, distinct)
