"""Questions about order, answered for every position of a Boolean array at once."""

import numpy as np


def previous(values: np.ndarray, fill: int = 0) -> np.ndarray:
    """Each position's left neighbour."""
    return np.concatenate([np.full(1, fill, values.dtype), values[:-1]])


def following(values: np.ndarray, fill: int = 0) -> np.ndarray:
    """Each position's right neighbour."""
    return np.concatenate([values[1:], np.full(1, fill, values.dtype)])


def latest(mask: np.ndarray) -> np.ndarray:
    """The last marked position up to and including each one, or else the first position."""
    edges = np.concatenate([[0], np.flatnonzero(mask), [len(mask)]])
    return np.repeat(edges[:-1], np.diff(edges))


def soonest(mask: np.ndarray) -> np.ndarray:
    """The first marked position from each one on, or else the last position."""
    return (len(mask) - 1 - latest(mask[::-1]))[::-1]


def since(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """True from each opening up to, but not at, the next closing. Where both fall, it opens."""
    events = np.flatnonzero(opens | closes)
    lengths = np.diff(np.concatenate([[0], events, [len(opens)]]))
    return np.repeat(np.append(False, opens[events]), lengths)


def until(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """`since`, reading from right to left."""
    return since(opens[::-1], closes[::-1])[::-1]


def anywhere(mask: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """True throughout each run that holds a marked position. A run begins at the first position."""
    starts = np.flatnonzero(begins)
    return np.repeat(np.logical_or.reduceat(mask, starts), np.diff(starts, append=len(mask)))


def near(mask: np.ndarray, steps: int) -> np.ndarray:
    """True at each marked position and for so many steps after it; before it, if negative."""
    found = mask.copy()
    for step in range(1, abs(steps) + 1):
        if steps > 0:
            found[step:] |= mask[:-step]
        else:
            found[:-step] |= mask[step:]
    return found
