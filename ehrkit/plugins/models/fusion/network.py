"""Training some small networks side by side, on the loss of a learner's problem."""

import math
import zlib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit import Network, Target, Targets
from ehrkit.learners import Problem
from ehrkit.nn import Labelled, Schedule, fit_network, initialising
from ehrkit.plugins.models.fusion.options import FusionOptions

_NETWORKS = 3
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 18, 60, 900
"""A little past the lowest held-out loss. By then a network errs less like the trees do."""
_HIDDEN_DROPOUT, _FIRST_PACE = 0.1, 4.0


@dataclass(frozen=True, eq=False)
class _Rows:
    """Some examples of a problem, without a copy of its matrix."""

    problem: Problem
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def labelled(self) -> Labelled:
        """The labels are stand-ins: the loss goes by the problem's own."""
        return Labelled(self, np.zeros((len(self), 1), int))


class _SideBySide(Network):
    def __init__(self, problem: Problem, size: int, dropout: float) -> None:
        super().__init__(_NETWORKS * size, Targets((Target("outcome"),)))
        sample = problem.matrix[:: max(len(problem) // 2_000, 1)]
        # The first layer starts and moves at one pace, however many inputs there are.
        self.gain = _FIRST_PACE / max(float(np.linalg.norm(sample)) / math.sqrt(len(sample)), 1)
        self.first = nn.Parameter(torch.randn(sample.shape[1], _NETWORKS, size) / _FIRST_PACE)
        self.second = nn.Parameter(torch.randn(_NETWORKS, size, size) / math.sqrt(size))
        self.biases = nn.Parameter(torch.zeros(2, _NETWORKS, 1, size))
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, problem.constant)
        self.dropout, self.size = dropout, size

    def collate(self, inputs: _Rows) -> Problem:
        return inputs.problem.at(inputs.rows)

    def forward(self, batch: Problem) -> Tensor:
        """(networks, examples)."""
        inputs = self._dropped(torch.from_numpy(batch.matrix).to(self.device), self.dropout)
        sums = (inputs @ self.first.flatten(1)).unflatten(1, (_NETWORKS, -1)).transpose(0, 1)
        hidden = self._dropped(F.silu(sums * self.gain + self.biases[0]), _HIDDEN_DROPOUT)
        hidden = F.silu(hidden @ self.second + self.biases[1])
        return (hidden @ self.head.weight.view(_NETWORKS, -1, 1))[..., 0].float() + self.head.bias

    def _dropped(self, values: Tensor, share: float) -> Tensor:
        """Dropout, with eight masks to a random number: drawing them took most of a step."""
        if not self.training or not share:
            return values
        count, least = values.numel(), min(round(256 * share), 255)
        bits = torch.empty(count // 8 + 1, dtype=torch.int64, device=values.device)
        draws = bits.random_(-(2**63), None).view(torch.uint8)[:count].view(values.shape)
        return values * (draws >= least) * (256 / (256 - least))

    def loss(self, batch: Problem, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """The problem knows its loss and the slope of that, whatever the kind of target."""
        scores = self(batch)
        each = scores.detach().double().cpu().numpy()
        slopes = np.array([batch.derivatives(own)[0] for own in each], np.float32)
        change = (scores - scores.detach()) * torch.from_numpy(slopes).to(self.device)
        return (change.sum() + sum(map(batch.log_loss, each))) / _NETWORKS

    def layers(self) -> list[np.ndarray]:
        """In the order of `Perceptrons.saved`."""
        last, bias = self.head.weight.view(_NETWORKS, -1, 1), self.head.bias.expand(_NETWORKS, 1, 1)
        arrays = self.first * self.gain, self.biases[0], self.second, self.biases[1], last, bias
        return [each.detach().cpu().numpy().copy() for each in arrays]


def trained_layers(
    problem: Problem, held: np.ndarray, fold: int, options: FusionOptions, scratch: Path
) -> list[np.ndarray]:
    """Of networks that learn from all but the `held` examples."""
    problem = replace(problem, weights=problem.weights / problem.weights.mean())
    train = _Rows(problem, np.flatnonzero(~held))
    watched = _Rows(problem, np.flatnonzero(held & bool(options.patience)))
    dropout, seed = options.dropout, problem.seed + fold
    if dropout is None:
        # The more inputs there are, the more of them say the same: 0.1 of 40, 0.75 of 2,000.
        dropout = float(np.clip(np.log(max(problem.matrix.shape[1], 1) / 22) / 6, 0.1, 0.75))
    with initialising(seed):
        network = _SideBySide(problem, options.hidden_size, dropout)
    fit_network(
        network,
        train.labelled(),
        watched.labelled(),
        _schedule(options, len(train)),
        seed=seed,
        # The labels are stand-ins, so a checkpoint cannot tell one outcome from another itself.
        scratch=scratch / f"outcome-{zlib.crc32(problem.residuals.tobytes())}",
        description=f"Training the networks of fold {fold + 1}",
    )
    return network.layers()


def _schedule(options: FusionOptions, examples: int) -> Schedule:
    epoch = math.ceil(examples / options.batch_size)
    usual = min(max(_EPOCHS * epoch, _FEWEST_STEPS), _MOST_STEPS)
    steps = options.steps or (options.epochs or 0) * epoch or usual
    between = options.check_every or (epoch if options.patience else steps)
    own: dict[str, Any] = {
        "steps": steps,
        "check_every": between,
        "patience": (options.patience or steps) * between,
    }
    return Schedule(**options.model_dump(include={each.name for each in fields(Schedule)}) | own)
