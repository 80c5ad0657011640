"""The probability of still being followed, by the reverse Kaplan-Meier method."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

_LEAST_SHARE = 1e-9
"""Stands for none at all, so that every weight stays above zero."""


@dataclass(frozen=True, eq=False)
class FollowUp:
    """How each example's follow-up ended: the labelled ones first, then the censored ones."""

    days: np.ndarray
    """The last day that was observed, counted from the cutoff."""
    lost: np.ndarray
    """Whether the example was lost after that day. If not, its label was settled on it."""
    patient: np.ndarray
    positive: np.ndarray
    """Whether the example is known to have the outcome."""


@dataclass(frozen=True, eq=False)
class Strata:
    """Each example's stratum in each period of follow-up. A stratum shares one hazard of loss."""

    edges: np.ndarray
    """A period holds the days from one edge to before the next."""
    numbers: np.ndarray
    """Of shape (periods, examples)."""

    @classmethod
    def single(cls, examples: int) -> Self:
        return cls(np.array([0, np.inf]), np.zeros((1, examples), int))


def still_followed(
    follow_up: FollowUp, training: np.ndarray, strata: Strata, days: np.ndarray
) -> np.ndarray:
    """The probability of being observed through `days`, whose last axis runs over the examples."""
    probability = np.ones(days.shape)
    for (start, end), numbers in zip(pairwise(strata.edges), strata.numbers, strict=True):
        lost = follow_up.lost & (follow_up.days >= start) & (follow_up.days < end)
        for number in np.unique(numbers):
            members = numbers == number
            known = members & training
            times, losses = np.unique(follow_up.days[known & lost], return_counts=True)
            # Whether an example that was settled on a day would have been lost after it is unknown.
            staying = known.sum() - np.searchsorted(np.sort(follow_up.days[known]), times, "right")
            curve = np.cumprod([1, *(staying / (staying + losses)).clip(_LEAST_SHARE)])
            probability[..., members] *= curve[np.searchsorted(times, days[..., members])]
            # Where nobody at all lasts that long, the last to be settled must not stand for all.
            unseen = np.minimum(days, end) > follow_up.days[known].max()
            probability[unseen & members] *= _LEAST_SHARE
    return probability
