"""The transformer: a token for each time step, and the patient's vector at the cutoff."""

import numpy as np
import torch
from torch import Tensor, nn

from ehrkit import MultiHot, Network, Targets
from ehrkit.features import TimelineFeatures, Timelines, Tokens
from ehrkit.plugins.models.transformer import summaries
from ehrkit.plugins.models.transformer.attention import HEADS, Block, Layout


class Encoder(nn.Module):
    """From tokens to a state for each. It is the part that pre-training hands on."""

    def __init__(self, features: TimelineFeatures, size: int, layers: int, masking: float) -> None:
        super().__init__()
        self.size, self.masking = size, masking
        numbers = summaries.PER_TEST * features.tests + features.note_size + summaries.COVARIATES
        self.numbers = nn.Linear(numbers, size)
        self.codes = nn.Embedding(max(features.codes, 1), size, sparse=True)
        nn.init.normal_(self.codes.weight, std=0.1)
        states = layers * (16 * size + 2 * HEADS * features.most_steps)
        self.bytes_per_token = 4 * (states + 5 * numbers)
        self.blocks = nn.ModuleList(Block(size) for _ in range(layers))
        self.norm = nn.LayerNorm(size)

    def forward(self, tokens: Tokens) -> Tensor:
        layout = Layout(tokens, self.norm.weight.device)
        states = self.numbers(self._numbers(tokens)) + self._codes(tokens)
        for block in self.blocks:
            states = block(states, layout)
        return self.norm(states)

    def _numbers(self, tokens: Tokens) -> Tensor:
        tests = summaries.of_tests(tokens)
        if self.training:
            # A masked test looks as if this patient had never had it.
            kept = torch.rand(len(tokens.lengths), 1, tests.shape[2]).numpy() >= self.masking
            tests *= kept[tokens.sequences]
        parts = tests.reshape(len(tests), -1), np.sqrt(tokens.notes), summaries.covariates(tokens)
        return self.tensor(np.hstack(parts))

    def _codes(self, tokens: Tokens) -> Tensor:
        """The sum of the vectors of a step's codes and groups, over the root of their number."""
        ids, offsets = tokens.codes.indices, tokens.codes.indptr
        if self.training:
            kept = torch.rand(len(ids)).numpy() >= self.masking
            ids, offsets = ids[kept], np.append(0, kept.cumsum())[offsets]
        present = MultiHot(ids, offsets, self.norm.weight.device)
        counts = self.tensor(np.diff(offsets).clip(min=1))[:, None]
        return (present @ self.codes(present.distinct)) * counts.rsqrt()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.norm.weight.device)


class TransformerNetwork(Network):
    causal = True

    def __init__(self, encoder: Encoder, targets: Targets, dropout: float) -> None:
        super().__init__(encoder.size, targets)
        self.encoder, self.dropout = encoder, nn.Dropout(dropout)
        self.bytes_per_cost = encoder.bytes_per_token
        nn.init.zeros_(self.head.weight)

    def embed(self, tokens: Tokens) -> Tensor:
        ends = torch.as_tensor(tokens.ends, device=self.device)
        return self.dropout(self.encoder(tokens).index_select(0, ends))

    def collate(self, inputs: Tokens) -> Tokens:
        return inputs

    def costs(self, inputs: Timelines) -> np.ndarray:
        return inputs.lengths
