"""The network. A batch's visits lie end to end, so there is no padding to mask."""

import torch
from torch import Tensor, nn

import ehrkit


class RetainNetwork(ehrkit.Network):
    def __init__(
        self, codes: int, targets: ehrkit.Targets, *, size: int, dropout: float, timestamps: bool
    ) -> None:
        super().__init__(size, targets)
        self.timestamps = timestamps
        self.codes = nn.EmbeddingBag(codes, size, mode="sum", include_last_offset=True)
        self.alpha_gru = ehrkit.GRU(size + timestamps, size, reverse=True)
        self.beta_gru = ehrkit.GRU(size + timestamps, size, reverse=True)
        self.alpha = nn.Linear(size, 1)
        self.beta = nn.Linear(size, size)
        self.dropout = nn.Dropout(dropout)
        nn.init.uniform_(self.codes.weight, -0.1, 0.1)

    def embed(self, visits: ehrkit.Visits) -> Tensor:
        """The context vector c = sum of alpha * beta * v. The head makes W c + b of it."""
        v, attention = self._attend(visits)
        return self.dropout(_sum_by(_owners(visits.visit_offsets), attention * v, len(visits)))

    def contributions(self, visits: ehrkit.Visits) -> Tensor:
        """What each of `visits.features` adds to each score: alpha * W (beta * its vector)."""
        _, attention = self._attend(visits)
        terms = attention[_owners(visits.feature_offsets)] * self.codes.weight[visits.features]
        return terms @ self.head.weight.T

    def _attend(self, visits: ehrkit.Visits) -> tuple[Tensor, Tensor]:
        """Each visit's vector v, and its weights alpha * beta."""
        v = self.dropout(self.codes(visits.features, visits.feature_offsets))
        read = torch.cat([v, visits.days_before.log1p()[:, None]], dim=1) if self.timestamps else v
        lengths = visits.visit_offsets.diff()
        g, h = self.alpha_gru(read, lengths), self.beta_gru(read, lengths)
        alpha = _softmax_by(_owners(visits.visit_offsets), self.alpha(g).float(), len(visits))
        return v, alpha * self.beta(h).tanh()


def _owners(offsets: Tensor) -> Tensor:
    """For each item, the list that it is in."""
    return torch.repeat_interleave(offsets.diff())


def _sum_by(owners: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, values.shape[1]).index_add(0, owners, values)


def _softmax_by(owners: Tensor, scores: Tensor, count: int) -> Tensor:
    peaks = scores.new_full((count, 1), -torch.inf)
    peaks = peaks.scatter_reduce(0, owners[:, None], scores.detach(), "amax")
    weights = (scores - peaks[owners]).exp()
    return weights / _sum_by(owners, weights, count)[owners]
