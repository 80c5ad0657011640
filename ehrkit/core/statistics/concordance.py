"""Harrell's C, in n log n steps."""

import numpy as np

from ehrkit.core.statistics.bootstrap import Bootstrap


def concordance(
    score: np.ndarray,
    days: np.ndarray,
    events: np.ndarray,
    patients: np.ndarray,
    weights: np.ndarray,
    bootstrap: Bootstrap,
) -> np.ndarray:
    """The rounds of the share of pairs in which the higher score has the earlier event.

    A pair counts if one has the event while the other is still free of it, so two events at the
    same time make no pair. Tied scores count half. A round moves the value by its patients'
    influence: the one-step bootstrap.
    """
    turn = 2 * np.unique(days, return_inverse=True)[1] + ~events
    rank = np.unique(score, return_inverse=True)[1]
    struck = weights * events
    pairs, lead = (struck * sums for sums in _later(turn, rank, weights))
    if not (total := pairs.sum()):
        return bootstrap.undefined
    value = lead.sum() / total
    if not bootstrap.rounds:
        return np.array([(1 + value) / 2])
    earlier_pairs, earlier_lead = _later(turn.max() - turn, rank.max() - rank, struck)
    influence = lead + weights * earlier_lead - value * (pairs + weights * earlier_pairs)
    moved = bootstrap.sums(influence / total, patients)
    return (1 + value + moved - moved[0]) / 2


def _later(turn: np.ndarray, rank: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The weight of those whose turn is later, and how much more of it ranks lower than higher."""
    later = np.append(np.bincount(turn, weights)[::-1].cumsum()[::-1], 0)[turn + 1]
    lower, higher = (
        _later_and_lower(turn, one, weights) for one in (rank, rank.max(initial=0) - rank)
    )
    return later, lower - higher


def _later_and_lower(turn: np.ndarray, rank: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A radix sort on the ranks, which counts each pair at the first bit where its ranks differ."""
    order, sums = np.lexsort((rank, turn))[::-1], np.zeros(len(rank))
    for bit in reversed(range(int(rank.max(initial=0)).bit_length())):
        prefix, high = rank[order] >> (bit + 1), (rank[order] >> bit & 1).astype(bool)
        passed = np.append(0, (weights[order] * ~high).cumsum())
        first = np.maximum.accumulate(np.arange(len(order)) * (np.diff(prefix, prepend=-1) != 0))
        sums[order] += high * (passed[:-1] - passed[first])
        order = np.concatenate([order[~high], order[high]])
    return sums
