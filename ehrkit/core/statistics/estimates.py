"""A metric with its uncertainty, and the difference of two: every interval and p-value.

Each method gives a standard error. The interval is the value plus or minus so many standard
errors, on a scale on which the metric has no bounds: the logit for one between 0 and 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import special

UPPER_QUANTILE = 0.975
HANDFUL = 10
"""Fewer patients than this cannot show their own variance."""
LARGE_SAMPLE = 30
"""With fewer patients, Student's t stands in for the normal distribution."""
ROUNDING_ERROR = 1e-12

_WIDEST_LOG_MARGIN = 20
"""An interval this wide says nothing already, and a wider one could overflow."""


class Scale(NamedTuple):
    """The values that a metric can take, and which of them are better."""

    low: float = -np.inf
    high: float = np.inf
    better: Literal["higher", "lower"] | None = None


SCORE = Scale(0.0, 1.0, "higher")
"""AUROC, sensitivity, the C-index."""
LOSS = Scale(0.0, 1.0, "lower")
"""The Brier score."""
ERROR = Scale(0.0, np.inf, "lower")
"""The mean absolute error."""
EXPLAINED = Scale(-np.inf, 1.0, "higher")
"""R squared."""
UNBOUNDED = Scale()
"""A calibration slope."""


@dataclass(frozen=True, eq=False)
class Estimate:
    values: np.ndarray
    """The plain value, then the value in each round of the bootstrap. NaN where undefined."""
    patients: float = np.inf
    """How many it rests on: for AUROC, those of the rarer outcome."""
    scale: Scale = UNBOUNDED
    delong: np.ndarray | None = None
    """Each patient's term in DeLong's variance, where that applies."""
    by_split: np.ndarray | None = None
    """Of a mean over several splits, the value in each."""
    test_to_train: float | None = None
    """The ratio of those splits' test patients to their others, unless all test the same."""
    design_effect: float = 1.0
    """Its variance over what the rounds show."""
    square_moments: tuple[float, float] | None = None
    """Of a root mean square, the variance and third central moment of its square."""

    @classmethod
    def mean(cls, estimates: Sequence[Self]) -> Self:
        """The mean of those that are defined, over the targets or classes of one split."""
        defined = [estimate for estimate in estimates if estimate.is_defined]
        if len(defined) < 2:
            return (defined or estimates)[0]
        terms = [each.delong for each in defined if each.delong is not None]
        # The size of one sample whose mean is as precise as the mean of these.
        precision = sum(1 / max(each.patients, 1) for each in defined) / len(defined) ** 2
        return cls(
            mean_of_defined(np.stack([each.values for each in defined])),
            1 / precision if precision else np.inf,
            max((each.scale for each in defined), key=lambda scale: scale.high),
            np.sum(terms, axis=0) / len(terms) if len(terms) == len(defined) else None,
        )

    def __sub__(self, other: Self) -> "Difference":
        return Difference(self, other)

    @property
    def is_defined(self) -> bool:
        return bool(np.isfinite(self.values[0]))

    @property
    def value(self) -> float | None:
        return float(self.values[0]) if self.is_defined else None

    @property
    def variance_method(self) -> str:
        if self.by_split is not None:
            return "multi-bootstrap" if self.test_to_train is None else "nadeau-bengio"
        return "bootstrap" if self.delong is None else "delong"

    @cached_property
    def deviations(self) -> np.ndarray:
        """Their squares add up to the variance. Those of two paired estimates can be subtracted."""
        if self.by_split is not None and self.test_to_train is not None:
            correction = 1 / max(np.isfinite(self.by_split).sum(), 1) + self.test_to_train
            return _centred(self.by_split) * np.sqrt(correction)
        return _centred(self.values[1:]) if self.delong is None else self.delong

    @property
    def degrees_of_freedom(self) -> float:
        if self.by_split is not None and self.test_to_train is not None:
            return float(np.isfinite(self.by_split).sum() - 1)
        return np.inf if self.patients >= LARGE_SAMPLE else self.patients - 1

    @property
    def is_handful(self) -> bool:
        """Whether the bounds of the scale say more about its variance than its patients can."""
        return self._is_bounded and self.patients < HANDFUL and self.test_to_train is None

    @property
    def method(self) -> str | None:
        """The key in `METHODS` of how its interval is made. None if it has no interval."""
        if not self.is_defined:
            return None
        inside = self.scale.low < self.values[0] < self.scale.high
        if inside and _varies(self.deviations, self.degrees_of_freedom) and not self.is_handful:
            return self.variance_method
        return "wilson" if self._is_bounded and np.isfinite(self.patients) else None

    def interval(self) -> dict[str, float | None]:
        """`value`, and the `low` and `high` ends of its 95% interval."""
        value, method = float(self.values[0]), self.method
        if method is None:
            return {"value": self.value, "low": None, "high": None}
        if method == "wilson":
            low, high = _wilson(value, max(self.patients, 1), self.scale)
        else:
            margin = _quantile(self.degrees_of_freedom) * float(np.linalg.norm(self.deviations))
            margin *= np.sqrt(self.design_effect)
            if self.test_to_train is not None:  # The rounds are `StratumShifts`.
                shifts = np.linalg.norm(np.nan_to_num(self.values[1:] - value))
                margin = np.hypot(margin, _quantile(np.inf) * shifts)
            if self.square_moments is None:
                low, high = _around(value, margin, self.scale)
            else:
                low, high = _around_root(value, margin, *self.square_moments)
        return {"value": value, "low": min(low, value), "high": max(high, value)}

    def summary(self) -> dict[str, Any]:
        """As `metrics.json` holds it."""
        found = {**self.interval(), "method": self.method, "better": self.scale.better}
        if self.by_split is not None:
            values = self.by_split[np.isfinite(self.by_split)]
            found["sd"] = float(values.std(ddof=1)) if len(values) > 1 else None
        return found

    @property
    def _is_bounded(self) -> bool:
        return bool(np.isfinite(self.scale.high - self.scale.low))


@dataclass(frozen=True, eq=False)
class Difference:
    """One estimate minus another that was made under the same bootstrap and splits."""

    first: Estimate
    second: Estimate

    @property
    def value(self) -> float | None:
        difference = float(self.first.values[0] - self.second.values[0])
        return difference if np.isfinite(difference) else None

    def interval(self) -> dict[str, float | None]:
        """`value`, and the `low` and `high` ends of its 95% interval."""
        found = self.summary()
        return {"value": self.value, "low": found["low"], "high": found["high"]}

    def summary(self) -> dict[str, Any]:
        """`difference`, `low`, `high`, a two-sided `p_value`, `method` and `better`."""
        value, scale = self.value, self.first.scale
        found = dict.fromkeys(("difference", "low", "high", "p_value", "method"))
        if value is not None:
            found |= {"difference": value} | (self._paired(value) or self._recovered(value))
        return found | {"better": scale.better}

    def _paired(self, value: float) -> dict[str, Any]:
        first, second = self.first, self.second
        if first.delong is None or second.delong is None:
            first, second = replace(first, delong=None), replace(second, delong=None)
        deviations = first.deviations - second.deviations
        freedom = min(first.degrees_of_freedom, second.degrees_of_freedom)
        if first.is_handful or second.is_handful or not _varies(deviations, freedom):
            return {}
        error, widest = float(np.linalg.norm(deviations)), first.scale.high - first.scale.low
        return {
            "low": max(value - _quantile(freedom) * error, -widest),
            "high": min(value + _quantile(freedom) * error, widest),
            "p_value": float(2 * special.stdtr(freedom, -abs(value) / error)),
            "method": first.variance_method,
        }

    def _recovered(self, value: float) -> dict[str, Any]:
        """From the two separate intervals, where the pairs cannot show a variance."""
        ends = np.array([[*each.interval().values()] for each in (self.first, self.second)], float)
        if np.isnan(ends).any():
            return {}
        (_, first_below, first_above), (_, second_below, second_above) = ends - ends[:, :1]
        below, above = np.hypot(first_below, second_above), np.hypot(first_above, second_below)
        z = _quantile(np.inf) * abs(value) / (below if value > 0 else above) if value else 0.0
        low, high = float(value - below), float(value + above)
        # The sign test's p if every patient favoured the same side: so few can show no more.
        least = min(2 ** float(1 - max(self.first.patients, self.second.patients)), 1.0)
        if least >= 2 * (1 - UPPER_QUANTILE):
            low, high = min(low, 0.0), max(high, 0.0)
        p_value = max(float(2 * special.ndtr(-z)), least)
        return {"low": low, "high": high, "p_value": p_value, "method": "mover"}


Metrics = dict[str, Estimate]


def mean_of(several: Sequence[Metrics]) -> Metrics:
    """Each metric's mean, over the targets or classes for which it is defined."""
    names = dict.fromkeys(name for metrics in several for name in metrics)
    return {name: Estimate.mean([each[name] for each in several if name in each]) for name in names}


def mean_of_defined(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Over the first axis. NaN where nothing is defined."""
    counted = np.isfinite(values) * weights
    total = (np.where(counted > 0, values, 0) * counted).sum(axis=0)
    return total / np.where(counted.any(axis=0), counted.sum(axis=0), np.nan)


def _centred(values: np.ndarray) -> np.ndarray:
    """Terms whose squares add up to the sample variance of the values that are defined."""
    defined = np.isfinite(values)
    if defined.sum() < 2:
        return np.zeros(len(values))
    return np.where(defined, values - values[defined].mean(), 0) / np.sqrt(defined.sum() - 1)


def _varies(deviations: np.ndarray, degrees_of_freedom: float) -> bool:
    return degrees_of_freedom >= 1 and bool(np.linalg.norm(deviations) > ROUNDING_ERROR)


def _quantile(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, UPPER_QUANTILE))


def _around(value: float, margin: float, scale: Scale) -> tuple[float, float]:
    """The margin is carried to the logit or log scale by the delta method, and the ends back."""
    signs, above, below = np.array([-1.0, 1.0]), value - scale.low, scale.high - value
    if np.isfinite(above) and np.isfinite(below):
        shift = signs * margin * (1 / above + 1 / below)
        ends = scale.low + (above + below) * special.expit(np.log(above / below) + shift)
    elif np.isfinite(above):
        ends = scale.low + above * np.exp(signs * min(margin / above, _WIDEST_LOG_MARGIN))
    elif np.isfinite(below):
        ends = scale.high - below * np.exp(-signs * min(margin / below, _WIDEST_LOG_MARGIN))
    else:
        ends = value + signs * margin
    return float(ends[0]), float(ends[1])


def _around_root(value: float, margin: float, second: float, third: float) -> tuple[float, float]:
    """By Hall's transformation: a sample that lacks the rare large errors also seems precise."""
    skewness, normal = (third / second**1.5 if second else 0.0), _quantile(np.inf)
    shifted = np.array([normal, -normal]) - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    quantiles = 3 * shifted / (root**2 + root + 1)  # 3 (root - 1) / skewness, but defined at 0.
    low, high = np.sqrt((value**2 - 2 * value * margin * quantiles / normal).clip(0))
    return float(low), float(high)


def _wilson(value: float, patients: float, scale: Scale) -> tuple[float, float]:
    """No mean of bounded scores varies more than a proportion does, and no AUROC either."""
    span, added = scale.high - scale.low, _quantile(np.inf) ** 2 / patients
    share = min(max((value - scale.low) / span, 0), 1)
    margin = np.sqrt(added * share * (1 - share) + added**2 / 4)
    ends = ((share + added / 2 + np.array([-margin, margin])) / (1 + added)).clip(0, 1)
    return float(scale.low + span * ends[0]), float(scale.low + span * ends[1])
