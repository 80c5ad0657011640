"""Agglomerative clustering in time: notes that were written in a burst become one group."""

import numpy as np

_TOO_WIDE = np.iinfo(np.int64).max


def segment(owners: np.ndarray, times: np.ndarray, limit: int) -> np.ndarray:
    """A mask of the notes that begin a group. Notes come sorted by owner, then by integer time.

    Of an owner's adjacent groups, the pair with the smallest combined span is merged, the earliest
    on ties, for as long as that span is within `limit`. A merge only widens the pairs beside it,
    so every pair that is narrower than its neighbours can be merged in the same round.
    """
    begins = np.ones(len(times), bool)
    begins[1:] = (np.diff(owners) != 0) | (np.diff(times) != 0)
    # Each group that may still grow, as its first note and its last time.
    firsts = np.flatnonzero(begins)
    ends = times[firsts]
    while len(firsts) > 1:
        spans = ends[1:] - times[firsts[:-1]]
        spans[(spans > limit) | (np.diff(owners[firsts]) != 0)] = _TOO_WIDE
        merged = _narrowest(spans)
        begins[firsts[merged + 1]] = False
        ends[merged] = ends[merged + 1]
        near = spans != _TOO_WIDE
        growing = (np.append(near, False) | np.append(False, near)) & begins[firsts]
        firsts, ends = firsts[growing], ends[growing]
    return begins


def _narrowest(spans: np.ndarray) -> np.ndarray:
    """The pairs at the bottom of a dip. Along a flat bottom, that is every other one."""
    before, after = np.append(_TOO_WIDE, spans[:-1]), np.append(spans[1:], _TOO_WIDE)
    pairs = np.arange(len(spans))
    flat_from = np.maximum.accumulate(np.where(spans != before, pairs, 0))
    in_turn = (pairs - flat_from) % 2 == 0
    return np.flatnonzero((spans < before[flat_from]) & (spans <= after) & in_turn)
