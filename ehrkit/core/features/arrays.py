"""Examples as sequences of visits, in flat arrays with offsets. Needs numpy alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ehrkit.core.text.ragged import Ragged, offsets_of, ranges


@dataclass(frozen=True, eq=False)
class Visits:
    """Every example has at least one visit, and its visits run from the earliest to the latest."""

    visit_offsets: np.ndarray
    """Example `i` owns the visits from `visit_offsets[i]` up to `visit_offsets[i + 1]`."""
    feature_offsets: np.ndarray
    """Likewise, which of `features` each visit owns. It may own none."""
    features: np.ndarray
    """Feature ids, distinct and ascending within a visit."""
    demographics: np.ndarray
    """Per visit: sex (1 female, -1 male) and standardised age. What is unknown or unused is 0."""
    days_before: np.ndarray
    """Per visit: the days from it to the cutoff, in whole steps; 0 where either has no date."""
    feature_modality: np.ndarray
    """Per feature id: the position of its modality in `VisitFeatures.modalities`."""

    def __len__(self) -> int:
        return len(self.visit_offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of visits of each example."""
        return np.diff(self.visit_offsets)

    def take(self, rows: np.ndarray | Sequence[int]) -> "Visits":
        """The examples at these positions, in the order given."""
        rows = np.asarray(rows, dtype=np.int64)
        starts = self.visit_offsets[rows]
        lengths = self.visit_offsets[rows + 1] - starts
        visits = ranges(starts, lengths)
        features = Ragged(self.features, self.feature_offsets).take(visits)
        return Visits(
            offsets_of(lengths),
            features.offsets,
            features.values,
            self.demographics[visits],
            self.days_before[visits],
            self.feature_modality,
        )
