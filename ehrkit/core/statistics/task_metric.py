"""A metric that a task brings: a formula on sums over examples, so that it can be bootstrapped."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ehrkit.core.statistics.bootstrap import Bootstrap
from ehrkit.core.statistics.estimates import Estimate, Scale

NEVER = float(np.nextafter(1, 2))
"""The threshold that raises no alarm."""


@dataclass(frozen=True, eq=False)
class TaskMetric:
    """For a yes-or-no target. It gets intervals, subgroups and comparisons like any other."""

    name: str
    """Its key in `metrics.json`."""
    title: str
    sums: Mapping[str, pl.Expr]
    """By name, what each example adds. They may read the cohort's columns, `label` (0 or 1),
    `probability`, and `alarm`: whether that is at least the threshold. Each patient's examples come
    together, in the order of their cutoffs.
    """
    value: pl.Expr
    """The metric, from the sums."""
    low: float = -np.inf
    high: float = np.inf
    """The values that it can take."""
    better: Literal["higher", "lower"] | None = "higher"
    threshold: float | None = None
    """By default, the one at which the validation patients score best. To be chosen so, what an
    example adds may depend on its own alarm, and on no other."""

    @property
    def has_alarms(self) -> bool:
        return any("alarm" in term.meta.root_names() for term in self.sums.values())

    def terms(self, examples: pl.DataFrame, threshold: float) -> np.ndarray:
        """(sums, examples), weighted. NaN if there are alarms but no threshold."""
        rows = examples.with_columns(alarm=pl.col("probability") >= threshold)
        weighted = (term.cast(pl.Float64) * pl.col("weight") for term in self.sums.values())
        terms = rows.select(term.fill_null(0).alias(str(n)) for n, term in enumerate(weighted))
        return terms.to_numpy().T * (np.nan if self.has_alarms and np.isnan(threshold) else 1)

    def best_threshold(self, examples: pl.DataFrame) -> float:
        """The lowest risk that raises an alarm. NaN unless both outcomes occur."""
        if examples["label"].n_unique() < 2:
            return np.nan
        levels, level = np.unique(-examples["probability"].to_numpy(), return_inverse=True)
        silent = self.terms(examples, NEVER)
        gains = [np.bincount(level + 1, gain) for gain in self.terms(examples, 0) - silent]
        values = self._values(silent.sum(axis=1)[:, None] + np.cumsum(gains, axis=1))
        values = -values if self.better == "lower" else values
        return float(np.append(NEVER, -levels)[np.nan_to_num(values, nan=-np.inf).argmax()])

    def estimate(
        self, terms: np.ndarray, patient: np.ndarray, bootstrap: Bootstrap, patients: float
    ) -> Estimate:
        """From the `terms` of rows of these patients. It rests on so many `patients`."""
        distinct, owner = np.unique(patient, return_inverse=True)
        totals = np.array([np.bincount(owner, term) for term in terms], float)
        values = self._values(bootstrap.sums(totals, distinct))
        return Estimate(values, patients, Scale(self.low, self.high, self.better))

    def _values(self, sums: np.ndarray) -> np.ndarray:
        table = pl.DataFrame(dict(zip(self.sums, sums, strict=True)))
        values = table.select(self.value.cast(pl.Float64)).to_series().to_numpy()
        return np.where(np.isfinite(values) & np.isfinite(sums).all(axis=0), values, np.nan)
