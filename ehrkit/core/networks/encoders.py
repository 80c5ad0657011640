"""Encoders that turn each sequence of vectors into one vector: attention, or convolution.

Sequences lie end to end and are never empty. With `index`, position `i` reads `inputs[index[i]]`,
so a word that occurs many times is multiplied by the first layer's weights only once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from ehrkit.core.networks.network import as_tensors
from ehrkit.core.networks.products import FastLinear, fast_linear
from ehrkit.core.networks.recurrence import BiLSTM
from ehrkit.core.text.ragged import offsets_of


def _owners(lengths: np.ndarray, device: torch.device) -> Tensor:
    return as_tensors(np.repeat(np.arange(len(lengths)), lengths), device)


def _maxima(values: Tensor, owners: Tensor, count: int) -> Tensor:
    index = owners[:, None].expand_as(values)
    lowest = values.new_full((count, values.shape[1]), -torch.inf)
    return lowest.scatter_reduce(0, index, values, "amax")


def _argmaxima(values: Tensor, maxima: Tensor, owners: Tensor) -> Tensor:
    """For each sequence and column, the last row of `values` that holds its maximum."""
    rows = torch.arange(len(values), dtype=values.dtype, device=values.device)
    return _maxima(
        maxima.index_select(0, owners).eq_(values).mul_(rows[:, None]), owners, len(maxima)
    ).long()


class _AttentionPooling(torch.autograd.Function):
    """u = tanh(x);  a = softmax(u . context) within a sequence;  its vector is the sum of a * u

    Autograd would make nine tensors of the size of `x`, not two, and slow a HAN step by 6%.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, context: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
        owners, starts = _owners(lengths, x.device), as_tensors(offsets_of(lengths)[:-1], x.device)
        # A CPU computes the sigmoid several times as fast as tanh.
        u = x.mul(2).sigmoid_().mul_(2).sub_(1)
        scores = u @ context
        a = (scores - _maxima(scores[:, None], owners, len(lengths))[owners, 0]).exp_()
        a /= a.new_zeros(len(lengths)).index_add_(0, owners, a)[owners]
        every = torch.arange(len(u), device=x.device)
        pooled = F.embedding_bag(every, u, starts, mode="sum", per_sample_weights=a)
        ctx.save_for_backward(u, context, a, pooled, owners)
        ctx.mark_non_differentiable(a)
        return pooled, a

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_pooled: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None]:
        u, context, a, pooled, owners = ctx.saved_tensors
        d_u = d_pooled.index_select(0, owners)
        d_a = d_u.mul_(u).sum(1)
        d_scores = a * (d_a - (d_pooled * pooled).sum(1)[owners])
        torch.index_select(d_pooled, 0, owners, out=d_u)
        d_u.mul_(a[:, None]).addcmul_(d_scores[:, None], context)
        return torch.ops.aten.tanh_backward(d_u, u, grad_input=d_u), d_scores @ u, None


class AttentionEncoder(nn.Module):
    """A BiLSTM with additive attention pooling, as in hierarchical attention networks:

    h = BiLSTM(x);  u = tanh(W h + b);  a = softmax(u . context);  output = sum of a * u
    """

    def __init__(self, input_size: int, hidden_size: int, size: int, gain: float) -> None:
        """`size` is the output's. `gain` scales the LSTM's first input weights."""
        super().__init__()
        self.size = size
        self.bytes_per_position = 4 * (24 * hidden_size + 3 * size + 2 * input_size)
        self.recurrence = BiLSTM(input_size, hidden_size)
        self.projection = FastLinear(2 * hidden_size, size)
        # Attention starts out uniform.
        self.unscaled_context = nn.Parameter(torch.zeros(size))
        # Orthogonal initialisation. With torch's default, each level shrinks its input's standard
        # deviation tenfold, and the network overfits before it learns anything general.
        for name, weight in self.recurrence.named_parameters():
            if "weight_ih" in name:
                nn.init.orthogonal_(weight, gain * max(len(weight) / input_size, 1) ** 0.5)
            elif "weight_hh" in name:
                nn.init.orthogonal_(weight, 0.5)
            else:
                nn.init.zeros_(weight)
        nn.init.orthogonal_(self.projection.weight, 3)
        nn.init.zeros_(self.projection.bias)

    @property
    def context(self) -> Tensor:
        """Scaled to learn faster, or attention would still be uniform when training stops."""
        return 4 * self.unscaled_context

    def forward(self, inputs: Tensor, lengths: np.ndarray, index: Tensor | None = None) -> Tensor:
        return self.attend(inputs, lengths, index)[0]

    def attend(
        self, inputs: Tensor, lengths: np.ndarray, index: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The vector of each sequence, and the weight of each position."""
        projected = self.projection(self.recurrence(inputs, lengths, index))
        with torch.autocast(inputs.device.type, enabled=False):
            return _AttentionPooling.apply(projected.float(), self.context, lengths)


class ConvolutionEncoder(nn.Module):
    """A text CNN: filters of several widths, ReLU and max pooling over time.

    A window starts at every position, and reads zeros past the end of its sequence.
    """

    def __init__(self, input_size: int, widths: Sequence[int], filters: int) -> None:
        super().__init__()
        self.size = len(widths) * filters
        self.widest = max(widths)
        self.bytes_per_position = 4 * (2 * sum(widths) * filters + 3 * input_size)
        self.convolutions: Any = nn.ModuleList(
            nn.Conv1d(input_size, filters, width) for width in widths
        )
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            else:
                nn.init.orthogonal_(weight, 0.6)

    def centre(self, inputs: Tensor, lengths: np.ndarray, index: Tensor | None = None) -> Tensor:
        """Data-dependent initialisation: lower each bias by most of its filter's mean output.

        Maxima are large and much alike for all sequences, which hides what tells them apart.
        Returns the new outputs.
        """
        return self.centre_on(self(inputs, lengths, index))

    def centre_on(self, outputs: Tensor) -> Tensor:
        """As `centre`, from outputs that are already computed."""
        excess = 0.9 * outputs.mean(0)
        for convolution, part in zip(
            self.convolutions, excess.chunk(len(self.convolutions)), strict=True
        ):
            convolution.bias -= part
        return (outputs - excess).relu()

    def forward(self, inputs: Tensor, lengths: np.ndarray, index: Tensor | None = None) -> Tensor:
        device, offsets = inputs.device, offsets_of(lengths)
        owners = _owners(lengths, device)
        taps = torch.arange(self.widest, device=device)
        windows = torch.arange(len(owners), device=device)[:, None] + taps
        outside = windows >= as_tensors(offsets[1:], device)[owners, None]
        if index is not None:
            windows = index[windows.masked_fill(outside, 0)]
        windows = windows.masked_fill(outside, len(inputs))
        table = F.pad(inputs, (0, 0, 0, 1))

        pooled = []
        for convolution in self.convolutions:
            filters, _, width = convolution.weight.shape
            # Each row's product with each tap of each filter; a window then adds up its taps.
            products = fast_linear(table, convolution.weight.permute(2, 0, 1).flatten(0, 1))
            products = products.reshape(-1, filters).float()
            rows = windows[:, :width] * width + taps[:width]
            sums = F.embedding_bag(rows, products.detach(), mode="sum")
            maxima = _maxima(sums, owners, len(lengths))
            if products.requires_grad:
                # Only the winning windows have a gradient, so autograd is shown those alone.
                winners = rows.T[:, _argmaxima(sums, maxima, owners)].flatten(0, 1)
                maxima = products.gather(0, winners).view(width, -1, filters).sum(0)
            pooled.append(maxima + convolution.bias)
        return torch.cat(pooled, dim=1).relu()
