"""The two baselines that are networks: a perceptron, and a variational autoencoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit import Network, Target, Targets
from ehrkit.nn import Linear, as_tensors


class Perceptron(Network):
    """Two tanh layers. The first reads the sparse rows as they are."""

    def __init__(self, columns: int, hidden: int, targets: Targets) -> None:
        super().__init__(hidden, targets)
        self.first = nn.EmbeddingBag(columns, hidden, mode="sum", sparse=True)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second = nn.Linear(hidden, hidden)
        nn.init.xavier_uniform_(self.first.weight)

    def collate(self, inputs: Any) -> dict[str, Tensor]:
        matrix = inputs.matrix
        bags = {"input": matrix.indices, "offsets": matrix.indptr[:-1]}
        return as_tensors(bags | {"per_sample_weights": matrix.data}, self.device)

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return self.second((self.first(**batch) + self.first_bias).tanh()).tanh()


class Autoencoder(Network):
    """Its targets are its own inputs: Bernoulli for the `binary` columns, Gaussian for others."""

    binary: Tensor

    def __init__(self, binary: np.ndarray, means: np.ndarray, hidden: int, latent: int) -> None:
        super().__init__(hidden, Targets((Target("none"),)))
        self.register_buffer("binary", torch.from_numpy(binary))
        self.encoder = Linear(len(binary), hidden)
        self.mean = nn.Linear(hidden, latent)
        self.log_variance = nn.Linear(hidden, latent)
        self.decoder = nn.Linear(latent, hidden)
        self.head = Linear(hidden, len(binary))
        average = torch.from_numpy(means).float()
        self.head.bias.data = torch.where(self.binary, average.logit(1e-4), average)

    def loss(self, batch: Any, labels: Tensor) -> Tensor:
        inputs = batch.matrix
        hidden = self.encoder(inputs).tanh()
        mean, log_variance = self.mean(hidden).float(), self.log_variance(hidden).float()
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        outputs = self.head(self.decoder(code).tanh()).float()
        bernoulli = F.binary_cross_entropy_with_logits(
            outputs, inputs, self.binary.float(), reduction="sum"
        )
        # A variance of a half suits standardised age and the logarithms of counts.
        gaussian = (outputs[:, ~self.binary] - inputs[:, ~self.binary]).square().sum()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return bernoulli + gaussian + divergence
