"""The network, with the numbers of the paper's equations."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ehrkit import GRU, Network, Targets
from ehrkit.features import Series, Steps
from ehrkit.nn import FastLinear, as_tensors

_LONGEST = 10.0
"""In units of a usual history. A gap of years between two stays must not swamp the gradient."""
_USUAL_STEPS = 48
"""The default time step cuts a typical history into about this many."""


class GRUDNetwork(Network):
    causal = True

    def __init__(
        self, tests: int, usual_days: float, targets: Targets, hidden_size: int, dropout: float
    ) -> None:
        super().__init__(hidden_size, targets)
        self.bytes_per_cost = 4 * (20 * tests + 14 * hidden_size)
        self.usual_days = usual_days
        # Every decay starts slow, and on the side of max(0, ...) that has a gradient.
        self.input_rate = nn.Parameter(torch.ones(tests))  # The diagonal of the input decay
        self.input_offset = nn.Parameter(torch.zeros(tests))
        self.state_rate = FastLinear(tests, hidden_size)
        nn.init.uniform_(self.state_rate.weight, 0, 0.2 / tests)
        nn.init.zeros_(self.state_rate.bias)
        self.gru = GRU(2 * tests + 2, hidden_size)
        # Chrono initialisation (Tallec and Ollivier 2018): from the start, the units' memories
        # range from one step to a whole history. Otherwise the first epochs go to learning that.
        _, update_bias, _ = self.gru.stock.get_parameter("bias_ih_l0").detach().chunk(3)
        update_bias += torch.empty(hidden_size).uniform_(1, _USUAL_STEPS - 1).log()
        self.dropout = nn.Dropout(dropout)

    def embed(self, steps: Steps) -> Tensor:
        batch = as_tensors(steps, self.device)
        delta = (batch.since / self.usual_days).clamp_(max=_LONGEST)  # (2)
        gamma_x = _decay(torch.addcmul(self.input_offset, delta, self.input_rate))
        gamma_h = _decay(self.state_rate(delta))
        # A missing value decays from the last one to the training mean, which is 0.
        measured = batch.values * batch.mask
        x = torch.addcmul(measured, batch.values - measured, gamma_x)  # (11)
        inputs = torch.cat([x, batch.mask, batch.demographics], dim=1)
        sizes = [len(inputs) - len(steps.parents), len(steps.parents)]
        (inputs, last_inputs), (gamma_h, last_gamma_h) = inputs.split(sizes), gamma_h.split(sizes)
        h = self.gru(inputs, steps.lengths, gamma_h)  # (12) to (16)
        if len(steps.parents):
            h = torch.cat([h, self.gru.step(last_inputs, h[batch.parents] * last_gamma_h)])
        return self.dropout(h.index_select(0, batch.ends))

    def collate(self, inputs: Steps) -> Steps:
        """The lengths stay with numpy, since they are only used to work out indices."""
        return inputs

    def costs(self, inputs: Series) -> np.ndarray:
        return inputs.lengths


def _decay(rate: Tensor) -> Tensor:
    """(10), short of subnormal numbers. `hardtanh` is `clamp`, with a quicker gradient."""
    return F.hardtanh(rate, 0, 30).neg_().exp_()
