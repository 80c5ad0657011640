"""The network, with the numbers of the paper's equations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ehrkit import GRU, MultiHot, Network, Targets, Visits
from ehrkit.nn import FastLinear, as_tensors


class HCETNetwork(Network):
    modality_mask: Tensor
    input_table = "codes.weight"

    def __init__(
        self,
        modalities: Sequence[str],
        feature_modality: np.ndarray,
        targets: Targets,
        *,
        attention: bool = True,
        embedding_size: int = 200,
        hidden_size: int = 256,
    ) -> None:
        """`feature_modality` gives each multi-hot feature's position in `modalities`."""
        super().__init__(hidden_size, targets)
        self.modalities = list(modalities)
        self.bytes_per_cost = 4 * (12 * embedding_size + 10 * hidden_size)
        # The columns of W_D, W_C, W_M and W_X, as the rows of one table.
        self.codes = nn.Embedding(len(feature_modality), embedding_size, sparse=True)
        self.demographics = nn.Linear(2, embedding_size, bias=False)  # W_P
        self.visit = FastLinear(embedding_size, embedding_size, bias=False)  # W_e
        self.gru = GRU(embedding_size, hidden_size)
        self.logits = nn.Parameter(torch.zeros(len(modalities))) if attention else None
        self.register_buffer("modality_mask", torch.ones(len(modalities)), persistent=False)

        # Glorot's scale, modality by modality. With torch's N(0, 1), rare codes would stay noise.
        sizes = torch.from_numpy(np.bincount(feature_modality)[feature_modality])
        with torch.no_grad():
            self.codes.weight *= (2 / (sizes[:, None] + embedding_size)).sqrt()
        nn.init.xavier_normal_(self.demographics.weight)

    def modality_weights(self) -> Tensor:
        """Lambda, which sums to one (6). Without attention it is all ones, and (7) becomes (5)."""
        if self.logits is None:
            return self.modality_mask
        return self.modality_mask * self.logits.softmax(0)

    def embed(self, visits: Visits) -> Tensor:
        f = self._weighted_sum(visits)  # (7)
        e = f.relu() + f  # (4)
        v = self.visit(e).relu() + e  # (3)
        return self.gru.final(v, visits.lengths)  # (2)

    def _weighted_sum(self, visits: Visits) -> Tensor:
        weights = self.modality_weights()
        multi_hot = MultiHot(visits.features, visits.feature_offsets, self.device)
        modality = as_tensors(visits.feature_modality[multi_hot.ids], self.device)
        f = multi_hot @ (
            weights.index_select(0, modality)[:, None] * self.codes(multi_hot.distinct)
        )
        if "demographics" in self.modalities:
            p = as_tensors(visits.demographics, self.device)
            w_p = weights[self.modalities.index("demographics")] * self.demographics.weight
            f = f.addmm(p, w_p.T)
        return f

    @contextmanager
    def without(self, modality: str) -> Iterator[None]:
        """Ablation: drop one modality's term from the sum, to measure what it adds."""
        self.modality_mask[self.modalities.index(modality)] = 0
        try:
            yield
        finally:
            self.modality_mask.fill_(1)

    def collate(self, inputs: Visits) -> Visits:
        """The arrays stay with numpy, since they are only used to work out indices."""
        return inputs

    def costs(self, inputs: Visits) -> np.ndarray:
        return inputs.lengths
