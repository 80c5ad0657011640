"""The network of a run of format 1: attention over each visit's codes, and then over visits."""

import numpy as np
import torch
from torch import Tensor, nn

from ehrkit import MultiHot, Network, Targets, Visits
from ehrkit.nn import AttentionEncoder

_COVARIATES = 5


class TimelineNetwork(Network):
    def __init__(self, features: int, targets: Targets, size: int) -> None:
        super().__init__(size, targets)
        self.codes = nn.Embedding(features, size, sparse=True)
        self.salience = nn.Linear(size, 1, bias=False)  # A code's attention score.
        self.circumstances = nn.Linear(_COVARIATES, size)  # Embeds a visit's covariates.
        self.visits = AttentionEncoder(size, size, size, gain=1.0)

    def embed(self, visits: Visits) -> Tensor:
        vectors = self._pool_codes(visits) + self.circumstances(self._tensor(_covariates(visits)))
        return self.visits.attend(vectors, visits.lengths)[0]

    def _pool_codes(self, visits: Visits) -> Tensor:
        """Attention pooling of each visit's codes, times the square root of their number."""
        multi_hot = MultiHot(visits.features, visits.feature_offsets, self.device)
        vectors = self.codes(multi_hot.distinct)
        weights = self.salience(vectors).float().clamp(-8, 8).exp()
        sums = multi_hot @ torch.cat([weights * vectors, weights], dim=1)
        counts = self._tensor(np.diff(visits.feature_offsets))[:, None]
        return sums[:, :-1] / sums[:, -1:].clamp(min=1e-6) * counts.sqrt()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def collate(self, inputs: Visits) -> Visits:
        return inputs

    def costs(self, inputs: Visits) -> np.ndarray:
        return inputs.lengths


def _covariates(visits: Visits) -> np.ndarray:
    """Per visit: sex, age, the days to the cutoff and since the last visit, and its size."""
    gaps = -np.diff(visits.days_before, prepend=0)
    gaps[visits.visit_offsets[:-1]] = 0
    amounts = np.column_stack([visits.days_before, gaps, np.diff(visits.feature_offsets)])
    return np.hstack([visits.demographics, np.log1p(amounts.clip(min=0)) / 3])
