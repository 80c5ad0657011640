"""Bands of predicted risk, each with enough patients. Every curve is drawn from the same ones.

Curves that cut the risks at different places would show, between them, the few patients that lie
from one cut to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ehrkit.core.reports.material import patients_by, patients_by_step
from ehrkit.core.reports.screen import Screen
from ehrkit.core.statistics.outcomes import Outcomes

_MOST_BANDS = 100
_PATIENTS_PER_BIN = 20


@dataclass(frozen=True)
class Bands:
    edges: np.ndarray
    """The risk at which each band but the lowest begins."""
    rows: Outcomes
    predicted: np.ndarray
    events: np.ndarray
    ranking: "Bands | None" = None
    """For the ROC and precision-recall curves, where that is another order than the risks'."""

    @classmethod
    def of(
        cls,
        rows: Outcomes,
        predicted: np.ndarray,
        events: np.ndarray,
        screen: Screen,
        thresholds: Sequence[float] = (),
    ) -> Self:
        """Any `thresholds` become edges, since a table of decisions cuts the patients there."""
        quantiles = np.quantile(predicted, np.arange(1, _MOST_BANDS) / _MOST_BANDS)
        cuts = np.union1d(rounded(quantiles), thresholds)
        step = np.searchsorted(cuts, predicted, side="right")
        patients = patients_by_step(step, events.astype(int), rows.patient, (len(cuts) + 1, 2))
        ends = screen.steps(
            patients, fixed=[int(np.searchsorted(cuts, cut)) + 1 for cut in thresholds]
        )
        # An edge with nobody between it and the next, or beyond it, makes no band.
        below = np.bincount(step, minlength=len(cuts) + 1).cumsum()
        kept = {
            below[end - 1]: cuts[end - 1] for end in ends[:-1] if 0 < below[end - 1] < len(step)
        }
        bands = cls(np.array(list(kept.values())), rows, predicted, events)
        if not events.any():
            return bands
        # Neighbours in which nobody has the outcome, or everybody has, are better as one band.
        rates = bands.means(events)
        is_flat = np.isin(rates[1:], (0, 1)) & (rates[1:] == rates[:-1])
        return replace(bands, edges=bands.edges[~is_flat])

    def with_ranking(self, scores: np.ndarray, screen: Screen) -> Self:
        """Each split has its own scale, so pooled risks would rank worse than any split does."""
        ranks = pl.DataFrame({"split": self.rows.split, "score": scores})
        if ranks["split"].n_unique() == 1:
            return self
        share = ((pl.col("score").rank() - 0.5) / pl.len()).over("split")
        places = ranks.select(share).to_series().to_numpy()
        return replace(self, ranking=self.of(self.rows, places, self.events, screen))

    def __len__(self) -> int:
        return len(self.edges) + 1

    @property
    def band(self) -> np.ndarray:
        return np.searchsorted(self.edges, self.predicted, side="right")

    def sums(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        return np.bincount(self.band, self.rows.weight * values, len(self))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sums()

    @property
    def patients(self) -> np.ndarray:
        return patients_by(self.band, self.rows.patient, len(self))

    def merged(self, most: int) -> Self:
        """At most this many bands, as nearly equal in size as the edges allow."""
        most = min(most, max(self.rows.count_patients() // _PATIENTS_PER_BIN, 2))
        if len(self) <= most:
            return self
        below = self.sums().cumsum()[:-1] / self.sums().sum()
        nearest = np.abs(below[:, None] - np.arange(1, most) / most).argmin(axis=0)
        return type(self)(self.edges[np.unique(nearest)], self.rows, self.predicted, self.events)


def rounded(values: np.ndarray, digits: int = 3) -> np.ndarray:
    """To a few significant digits, so that no value is one patient's own."""
    return np.array([float(f"{value:.{digits}g}") for value in values])
