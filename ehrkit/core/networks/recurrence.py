"""Recurrent layers over sequences that lie end to end, with no padding.

Each takes `inputs` of shape (positions, features) and the `lengths` of the sequences, which may be
zero. Its weights live in `stock`, an ordinary torch layer. A GPU runs that layer, and so cuDNN; a
CPU runs loops of our own, which give the same numbers several times sooner.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from ehrkit.core.networks.gru_scan import GRUScan
from ehrkit.core.networks.lstm_scan import BiLSTMScan
from ehrkit.core.networks.network import as_tensors
from ehrkit.core.networks.products import fast_linear

Lengths = Tensor | np.ndarray


class _Packing:
    """Where each position goes when rows are ordered by step, longest sequence first."""

    def __init__(self, lengths: Lengths, device: torch.device, backwards: bool = False) -> None:
        lengths = torch.as_tensor(lengths).cpu().numpy().astype(np.int64)
        ranks = np.argsort(np.argsort(-lengths, kind="stable"))
        positions, ends = np.arange(lengths.sum()), np.cumsum(lengths)
        if backwards:
            steps = np.repeat(ends - 1, lengths) - positions
        else:
            steps = positions - np.repeat(ends - lengths, lengths)
        sizes = np.bincount(steps)
        slots = (np.cumsum(sizes) - sizes)[steps] + np.repeat(ranks, lengths)
        order = np.empty_like(slots)
        order[slots] = positions

        self.sizes: list[int] = sizes.tolist()
        """How many sequences reach each step."""
        self.slots = as_tensors(slots, device)
        """For each position, its packed row."""
        self.order = as_tensors(order, device)
        """For each packed row, its position."""
        self._device, self._lengths = device, lengths
        self._last_slots = slots[(ends - lengths if backwards else ends - 1)[lengths > 0]]

    def last(self, packed: Tensor) -> Tensor:
        """Each sequence's last packed row; zeros for an empty one."""
        last = packed.index_select(0, as_tensors(self._last_slots, self._device))
        if len(last) == len(self._lengths):
            return last
        filled = as_tensors(np.flatnonzero(self._lengths), self._device)
        return last.new_zeros(len(self._lengths), last.shape[1]).index_add(0, filled, last)

    def pack(self, rows: Tensor) -> Tensor:
        return _Permutation.apply(rows, self.order, self.slots)

    def unpack(self, rows: Tensor) -> Tensor:
        return _Permutation.apply(rows, self.slots, self.order)


class _Permutation(torch.autograd.Function):
    """`rows[order]`. Autograd would add up the gradient, unaware that each row is read once."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.inverse), None, None


def _uses_scans(inputs: Tensor) -> bool:
    return inputs.is_cpu


def _run_stock(layer: nn.RNNBase, packed: Tensor, packing: _Packing) -> Tensor:
    layer.train(torch.is_grad_enabled())  # In evaluation mode cuDNN has no backward pass.
    return layer(PackedSequence(packed, torch.tensor(packing.sizes)))[0].data


class GRU(nn.Module):
    def __init__(self, input_size: int, hidden_size: int, reverse: bool = False) -> None:
        """With `reverse`, it reads each sequence from its last position to its first."""
        super().__init__()
        self.stock, self.reverse = nn.GRU(input_size, hidden_size), reverse

    def forward(self, inputs: Tensor, lengths: Lengths, decay: Tensor | None = None) -> Tensor:
        """The state after each position. The state before it is multiplied by any `decay`."""
        packing = _Packing(lengths, inputs.device, self.reverse)
        return packing.unpack(self._packed_states(inputs, packing, decay))

    def step(self, inputs: Tensor, states: Tensor) -> Tensor:
        """Each of these states, one position further."""
        return torch.gru_cell(inputs, states, *self.stock.parameters())

    def final(self, inputs: Tensor, lengths: Lengths) -> Tensor:
        """The last state of each sequence; zeros for an empty one."""
        packing = _Packing(lengths, inputs.device, self.reverse)
        return packing.last(self._packed_states(inputs, packing))

    def _packed_states(
        self, inputs: Tensor, packing: _Packing, decay: Tensor | None = None
    ) -> Tensor:
        if not packing.sizes:
            return inputs.new_zeros(0, self.stock.hidden_size)
        packed, decay = packing.pack(inputs), None if decay is None else packing.pack(decay)
        if not _uses_scans(inputs):
            if decay is None:
                return _run_stock(self.stock, packed, packing)
            # cuDNN cannot change the state between steps.
            states = [decay.new_zeros(packing.sizes[0], self.stock.hidden_size)]
            for rows, kept in zip(*(x.split(packing.sizes) for x in (packed, decay)), strict=True):
                states.append(self.step(rows, states[-1][: len(rows)] * kept))
            return torch.cat(states[1:])
        keep = torch.is_grad_enabled()
        return GRUScan.apply(packing.sizes, keep, packed, decay, *self.stock.parameters())


class BiLSTM(nn.Module):
    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.stock = nn.LSTM(input_size, hidden_size, bidirectional=True)

    def forward(self, inputs: Tensor, lengths: Lengths, index: Tensor | None = None) -> Tensor:
        """Both directions' states at each position, side by side.

        With `index`, position `i` reads `inputs[index[i]]`. Pass the distinct words of a batch in
        this way, and each is projected only once.
        """
        ahead = _Packing(lengths, inputs.device)
        if not ahead.sizes:
            return inputs.new_zeros(0, 2 * self.stock.hidden_size)
        if not _uses_scans(inputs):
            packed = (
                ahead.pack(inputs) if index is None else F.embedding(index[ahead.order], inputs)
            )
            return ahead.unpack(_run_stock(self.stock, packed, ahead))

        back = _Packing(lengths, inputs.device, backwards=True)
        rows = torch.stack([ahead.order, back.order])
        slots = torch.stack([ahead.slots, back.slots + len(back.slots)], dim=1).flatten()
        parameters = list(self.stock.parameters())
        projected, weights = [], []
        for input_weight, state_weight, input_bias, state_bias in (parameters[:4], parameters[4:]):
            projected.append(fast_linear(inputs, input_weight, input_bias + state_bias))
            weights.append(state_weight)
        rows = rows if index is None else index[rows]
        keep = torch.is_grad_enabled() and any(each.requires_grad for each in projected + weights)
        return BiLSTMScan.apply(rows, slots, ahead.sizes, keep, *projected, *weights)
