"""From a model's scores to the predictions that users see, learned on validation patients."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from ehrkit.core.targets import SurvivalTarget, Targets

FILE_NAME = "calibration.json"


@dataclass(frozen=True)
class Calibration:
    targets: Targets
    curves: list[list[dict[str, Any]]]
    """What each target's `fit_calibration` gave."""
    thresholds: dict[str, float]
    """The decision threshold of each target that has one."""

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        targets: Targets,
        training: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
        patients: np.ndarray | None = None,
    ) -> Self:
        """From validation patients. A baseline hazard comes from the same arrays of `training`."""
        curves, thresholds = [], {}
        trained = targets.labelled(*(training or (scores, labels, weights)))
        owners = np.arange(len(scores)) if patients is None else patients
        for target, score, label, weight, owner in targets.labelled(
            scores, labels, weights, owners
        ):
            curves.append(target.fit_calibration((score, label, weight), owner, next(trained)[1:]))
            threshold = target.threshold(target.calibrate(curves[-1], score), label, weight)
            if threshold is not None:
                thresholds[target.name] = threshold
        return cls(targets, curves, thresholds)

    @property
    def method(self) -> str:
        """Those in use, such as `sigmoid`, `linear`, `breslow` or `none`."""
        return " and ".join(sorted({curve["method"] for each in self.curves for curve in each}))

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities or numbers in the shape of `scores`, or risks at a target's `times`."""
        each = zip(self.targets, self.curves, self.targets.columns, strict=True)
        return np.hstack([target.calibrate(curves, scores[:, at]) for target, curves, at in each])

    def risks_by(self, days: Sequence[float], scores: np.ndarray) -> np.ndarray:
        """Of a survival target: a column of risks for each of `days`."""
        [target] = self.targets
        return cast(SurvivalTarget, target).calibrate(self.curves[0], scores, days)

    def redacted(self) -> Self:
        """For a shared copy: without what it says of single patients."""
        each = zip(self.targets, self.curves, strict=True)
        return replace(self, curves=[target.redact_calibration(curves) for target, curves in each])

    def save(self, folder: Path) -> None:
        saved = {"curves": self.curves, "thresholds": self.thresholds}
        (folder / FILE_NAME).write_text(json.dumps(saved), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, targets: Targets) -> Self:
        return cls(targets, **json.loads((folder / FILE_NAME).read_bytes()))
