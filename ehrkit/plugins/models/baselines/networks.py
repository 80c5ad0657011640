"""The two baselines that are networks: a perceptron, and a variational autoencoder."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit import Examples, FitContext, Flat, Network, NetworkModel, Target, Targets
from ehrkit.learners import CLASS_KINDS, Candidate, NumberProblem, Problem, best_of
from ehrkit.nn import FastLinear, Labelled, as_tensors, fit_network

_DECAY_FACTORS = (1, 0.3, 0.1, 0.01)


class Perceptron(Network):
    """Two tanh layers. The first reads the sparse rows as they are."""

    input_table = "first.weight"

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


def choose_weight_decay(
    model: NetworkModel, train: Examples, inputs: Flat, context: FitContext
) -> dict[str, Any]:
    """Train copies of the model's untrained network on four fifths, and judge on the rest."""
    patients = train.table["patient"].to_numpy()
    rest = patients, train.weights, context.seed
    if model.targets.kind in CLASS_KINDS:
        first = Problem(inputs.matrix, model.targets.outcomes(train.labels)[:, 0] == 1, *rest)
    else:
        first = NumberProblem(inputs.matrix, np.zeros(len(train)), *rest)
    folds = first.folds(5)
    if not folds:
        return {}
    everyone = Labelled(inputs, train.labels, train.weights)
    fitted, held = (everyone.take(np.flatnonzero(rows)) for rows in (~folds[0], folds[0]))
    schedule = model.schedule(len(fitted.labels))

    def judged(decay: float) -> Candidate:
        history = fit_network(
            deepcopy(model.network),
            fitted,
            held,
            replace(schedule, weight_decay=decay),
            seed=context.seed,
            scratch=context.scratch,
            description=f"Trying a weight decay of {decay:g}",
        )
        return Candidate(round(decay, 12), min(filter(None, history.validation_loss), default=0.0))

    decays = dict.fromkeys(schedule.weight_decay * factor for factor in _DECAY_FACTORS)
    best = best_of(map(judged, decays)).setting
    return {"Weight decay": best, "Tuned": f"on {len(held.labels):,} held-out examples"}


class Autoencoder(Network):
    """Its targets are its own inputs: Bernoulli for the `binary` columns, Gaussian for others."""

    binary: Tensor

    def __init__(self, binary: np.ndarray, means: np.ndarray, hidden: int, latent: int) -> None:
        super().__init__(hidden, Targets((Target("none"),)))
        self.register_buffer("binary", torch.from_numpy(binary))
        self.encoder = FastLinear(len(binary), hidden)
        self.mean = nn.Linear(hidden, latent)
        self.log_variance = nn.Linear(hidden, latent)
        self.decoder = nn.Linear(latent, hidden)
        self.head = FastLinear(hidden, len(binary))
        average = torch.from_numpy(means).float()
        self.head.bias.data = torch.where(self.binary, average.logit(1e-4), average)

    def loss(self, batch: Any, labels: Tensor, weights: Tensor | None = None) -> Tensor:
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
