"""From a model's scores to probabilities, learned on validation patients."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.evaluation.logistic import fit_logistic, log_loss, logit, short_of_certain, sigmoid
from ehrkit.core.targets import MISSING, Targets

FILE_NAME = "calibration.json"

ISOTONIC_EVENTS = 100
"""Isotonic regression overfits with fewer events, or non-events, than this."""
PLATT_EVENTS = 10
"""With fewer of either, the score at which yes becomes likelier than no cannot be placed well."""
CONVINCING_GAIN = 1.0
"""The log-likelihood that one more parameter must gain, by Akaike's criterion."""
SMALLEST_STEP = 20
"""Examples per isotonic step, so that a lucky few at the top do not come out as near certain."""
LEAST_SLOPE = 0.05
"""In log-odds per standard deviation. A few patients may suggest a falling curve by chance."""
TIE_BREAK = 0.001
"""The sigmoid's share in an isotonic curve, whose flat ends would otherwise lose the order."""


@dataclass(frozen=True)
class Curve:
    """A rising map from one column of scores to probabilities."""

    method: str = "none"
    slope: float = 1.0
    intercept: float = 0.0
    step_scores: list[float] = field(default_factory=list)
    step_rates: list[float] = field(default_factory=list)

    @classmethod
    def fit(cls, scores: np.ndarray, events: np.ndarray) -> Self:
        if not len(scores):
            return cls()
        order = np.lexsort((events, scores))
        scores, events = scores[order], events[order]
        curve = cls("sigmoid", *_platt(scores, events))
        rarer = min(events.sum(), (~events).sum())
        if rarer < PLATT_EVENTS:
            # The model's own boundary, a score of 0, stands unless these few patients refute it.
            (slope,), _ = fit_logistic(scores[None] / _size(scores), _softened(events))
            scaled = cls("temperature", float(slope / _size(scores)))
            gain = scaled._loss(scores, events) - curve._loss(scores, events)
            return scaled if slope >= LEAST_SLOPE and gain < CONVINCING_GAIN else curve
        if rarer < ISOTONIC_EVENTS:
            return curve
        at, rates = _isotonic(scores, events)
        return replace(curve, method="isotonic", step_scores=at.tolist(), step_rates=rates.tolist())

    def apply(self, scores: np.ndarray) -> np.ndarray:
        probability = sigmoid(self.slope * scores + self.intercept)
        if self.step_scores:
            steps = np.interp(scores, self.step_scores, self.step_rates)
            probability = (1 - TIE_BREAK) * steps + TIE_BREAK * probability
        return short_of_certain(probability)

    def _loss(self, scores: np.ndarray, events: np.ndarray) -> float:
        return log_loss(self.slope * scores + self.intercept, _softened(events))


@dataclass(frozen=True)
class Calibration:
    curves: list[list[Curve]]
    """For each target, one curve per scored class."""
    thresholds: dict[str, float]
    """The decision threshold of each binary target whose validation patients had both outcomes."""

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, targets: Targets) -> Self:
        curves, thresholds = [], {}
        for target, columns, label in zip(targets, targets.columns, labels.T, strict=True):
            known = label != MISSING
            own, label = _finite(scores)[known, columns].T, label[known]
            classes = zip(own, target.scored_classes, strict=True)
            curves.append([Curve.fit(column, label == index) for column, index in classes])
            if target.is_binary:
                threshold = best_threshold(curves[-1][0].apply(own[0]), label == 1)
                if threshold is not None:
                    thresholds[target.name] = threshold
        return cls(curves, thresholds)

    @property
    def method(self) -> str:
        """Those in use of `isotonic`, `sigmoid`, `temperature` and, without labels, `none`."""
        return " and ".join(sorted({curve.method for own in self.curves for curve in own}))

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities in the shape of `scores`. The classes of one target sum to 1."""
        columns, parts = iter(_finite(scores).T), []
        for own in self.curves:
            part = np.column_stack([curve.apply(next(columns)) for curve in own])
            parts.append(part / part.sum(axis=1, keepdims=True) if len(own) > 1 else part)
        return short_of_certain(np.hstack(parts))

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = json.loads((folder / FILE_NAME).read_bytes())
        curves = [[Curve(**curve) for curve in own] for own in saved["curves"]]
        return cls(curves, saved["thresholds"])


def best_threshold(probability: np.ndarray, events: np.ndarray) -> float | None:
    """The cut with the highest sum of sensitivity and specificity, if there is any to make."""
    levels, level = np.unique(probability, return_inverse=True)
    if len(levels) < 2 or events.all() or not events.any():
        return None
    missed = np.bincount(level, events).cumsum() / events.sum()
    cleared = np.bincount(level, ~events).cumsum() / (~events).sum()
    best = (cleared - missed)[:-1].argmax()
    return float(levels[best : best + 2].mean())


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise EhrkitError(
            "The model gave a score that is infinite or not a number. If its training diverged, "
            "lower its learning rate; if it takes the logarithm of a probability, clip that first."
        )
    return np.asarray(scores, dtype=np.float64)


def _softened(events: np.ndarray) -> np.ndarray:
    """Platt's outcomes, a little short of 0 and 1, keep a curve finite on separated classes."""
    positives, negatives = events.sum(), (~events).sum()
    return np.where(events, (positives + 1) / (positives + 2), 1 / (negatives + 2))


def _size(scores: np.ndarray) -> float:
    return float(np.abs(scores).mean()) or 1.0


def _platt(scores: np.ndarray, events: np.ndarray) -> tuple[float, float]:
    """Slope and intercept."""
    softened = _softened(events)
    centre, spread = scores.mean(), scores.std() if np.ptp(scores) else 1.0
    standard = (scores - centre) / spread
    (slope, intercept), _ = fit_logistic(np.stack([standard, np.ones_like(standard)]), softened)
    if slope < LEAST_SLOPE:
        slope, intercept = LEAST_SLOPE, logit(softened.mean())
    return float(slope / spread), float(intercept - slope * centre / spread)


def _isotonic(scores: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean score and the event rate of each step, for ascending scores."""
    firsts = scores[: len(scores) - SMALLEST_STEP + 1 : SMALLEST_STEP]
    starts = np.unique(np.searchsorted(scores, firsts))
    steps = np.add.reduceat(np.stack([np.ones_like(scores), events, scores]), starts, axis=1)
    size, hits, total = _pool_violators(steps)
    # One more example of average risk keeps each step away from 0 and 1.
    padded = np.stack([size + 1, hits + events.mean(), total / size * (size + 1)])
    size, hits, total = _pool_violators(padded)
    return total / size, hits / size


def _pool_violators(steps: np.ndarray) -> np.ndarray:
    """Add up neighbouring columns until the second row, divided by the first, rises throughout."""
    while not (rises := np.diff(steps[1] / steps[0], prepend=-1) > 0).all():
        steps = np.add.reduceat(steps, np.flatnonzero(rises), axis=1)
    return steps
