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


def _since(opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    events = np.flatnonzero(opens | closes)
    lengths = np.diff(np.concatenate([[0], events, [len(opens)]]))
    return np.repeat(np.append(False, opens[events]), lengths)


class Runs:
    """Consecutive stretches, such as texts or statements. No answer looks into another one."""

    def __init__(self, begins: np.ndarray) -> None:
        self.begins, self.ends = begins, following(begins, True)

    def previous(self, mask: np.ndarray) -> np.ndarray:
        return previous(mask) & ~self.begins

    def following(self, mask: np.ndarray) -> np.ndarray:
        return following(mask) & ~self.ends

    def since(self, opens: np.ndarray, closes: np.ndarray | bool = False) -> np.ndarray:
        """True from each opening up to, but not at, the next closing. Where both fall, it opens."""
        return _since(opens, closes | self.begins)

    def until(self, opens: np.ndarray, closes: np.ndarray | bool = False) -> np.ndarray:
        """`since`, reading from right to left."""
        return _since(opens[::-1], (closes | self.ends)[::-1])[::-1]

    def near(self, mask: np.ndarray, steps: int) -> np.ndarray:
        """True at each marked position and for so many steps after it; before it, if negative."""
        step = self.previous if steps > 0 else self.following
        for _ in range(abs(steps)):
            mask = mask | step(mask)
        return mask

    def anywhere(self, mask: np.ndarray) -> np.ndarray:
        """True throughout each run that holds a marked position."""
        starts = np.flatnonzero(self.begins)
        return np.repeat(np.logical_or.reduceat(mask, starts), np.diff(starts, append=len(mask)))
