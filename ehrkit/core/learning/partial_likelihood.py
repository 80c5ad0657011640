"""The time to one cause, judged by Cox's partial likelihood with Efron's handling of ties."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ehrkit.core.learning.problem import Problem

_LOWEST = -300.0
"""Of a score, below the highest. It keeps the sum over a risk set above zero."""


class _Ties(NamedTuple):
    """The distinct days are numbered in order. All but `day` have an entry for each event."""

    day: np.ndarray
    event: np.ndarray
    event_day: np.ndarray
    gone: np.ndarray
    """Efron's share of that day's events which have left the risk set: 0, 1/d, 2/d and so on."""
    weight: np.ndarray
    """The mean of that day's events."""


@dataclass(frozen=True, eq=False)
class TimeProblem(Problem):
    """`outcome` says whether this cause ended the `days` of follow-up. Any other end censors.

    Scores are log hazard ratios, so adding a constant to all of them changes nothing.
    """

    days: np.ndarray = field(kw_only=True)
    emphasis: np.ndarray = field(default=None, kw_only=True)  # type: ignore[arg-type]
    """For each example, the weight of its day's terms in the likelihood. By default 1."""

    kind = "survival"
    per_example = (*Problem.per_example, "days", "emphasis")

    def __post_init__(self) -> None:
        if self.emphasis is None:
            object.__setattr__(self, "emphasis", np.ones(len(self.days)))

    def averaged(self) -> Self:
        """Weighted Cox regression (Schemper et al. 2009): a day counts by the share who reach it.

        Proportional hazards keep their ratios. Effects that fade or grow are averaged over time
        much as the C-index averages them. The share is the Kaplan-Meier estimate.
        """
        if not self.outcome.any():
            return self
        day = self._ties.day
        at_risk = np.bincount(day, self.weights)[::-1].cumsum()[::-1]
        survival = np.cumprod(1 - np.bincount(day, self.weights * self.outcome) / at_risk)
        reached = np.append(1, survival)[day]
        return replace(self, emphasis=reached / reached[self.outcome].mean())

    @property
    def cases(self) -> int:
        return int(min(self.outcome.sum(), len(self) // 2))

    @property
    def constant(self) -> float:
        return 0.0

    @cached_property
    def response(self) -> np.ndarray:
        """Martingale residuals: the event, less the hazard that anybody would have met by then."""
        return self.outcome * self.emphasis - self._expected(np.zeros(len(self)))[1]

    def log_loss(self, scores: np.ndarray) -> float:
        return self._expected(scores)[0]

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is that with the baseline held fixed, which is a little too large."""
        expected = self.weights * self._expected(scores)[1]
        return expected - self.weights * self.outcome * self.emphasis, expected

    def rank_loss(self, scores: np.ndarray) -> float:
        return self.log_loss(scores)

    def baseline(self, scores: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Breslow's estimate of the log cumulative hazard between the edges, at a score of 0."""
        if not len(self):
            return np.zeros(len(edges) - 1)
        ties, (risks, at_risk) = self._ties, self._risk_sets(scores)
        interval = edges[1:].searchsorted(self.days[ties.event])
        hazards = np.bincount(interval, ties.weight / at_risk, len(edges))[:-1]
        # An interval without any event gets half of one, so that its logarithm is finite.
        return np.log(np.where(hazards, hazards, 0.5 / (self.weights @ risks))) - scores.max()

    def _expected(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and each example's cumulative hazard over its own follow-up."""
        ties, (risks, at_risk) = self._ties, self._risk_sets(scores)
        own = (self.weights * self.emphasis)[ties.event]
        loss = ties.weight @ np.log(at_risk) - own @ np.log(risks[ties.event])
        steps = ties.weight / at_risk
        whole = np.bincount(ties.event_day, steps, len(self)).cumsum()
        # Of several events on one day, each was at risk for only a part of that day's steps.
        missed = np.bincount(ties.event_day, steps * ties.gone, len(self))
        return float(loss), risks * (whole[ties.day] - self.outcome * missed[ties.day])

    def _risk_sets(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each example's hazard beside the highest, and at each event the sum over those left."""
        ties = self._ties
        risks = np.exp((scores - scores.max()).clip(min=_LOWEST), dtype=float)
        weighted = self.weights * risks
        left = np.bincount(ties.day, weighted)[::-1].cumsum()[::-1]
        struck = np.bincount(ties.event_day, weighted[ties.event])
        return risks, left[ties.event_day] - ties.gone * struck[ties.event_day]

    @cached_property
    def _ties(self) -> _Ties:
        _, day = np.unique(self.days, return_inverse=True)
        event = np.flatnonzero(self.outcome & (self.weights > 0))
        event = event[np.argsort(day[event], kind="stable")]
        when = day[event]
        tied = np.bincount(when)[when]
        gone = (np.arange(len(event)) - when.searchsorted(when)) / tied
        weight = np.bincount(when, (self.weights * self.emphasis)[event])[when] / tied
        return _Ties(day, event, when, gone, weight)

    def _strata(self, positives: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """A fold needs an event, but nobody has to be censored."""
        return (positives > 0).astype(int)
