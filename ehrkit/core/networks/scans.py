"""The CPU's time loops for `recurrence`, each with its backward pass written out.

Rows come in packed order: every sequence's first step, longest sequence first, then every second
step, and so on. `sizes[t]` sequences reach step `t`, and they are the first rows of step `t - 1`.
All that does not depend on the previous step is done outside the loops, in one large operation.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ehrkit.core.networks.buffers import buffer
from ehrkit.core.networks.products import (
    add_outer_products,
    add_product,
    summed_outer_products,
)

_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward.grad_input
_ZERO, _MINUS_ONE = torch.tensor(0.0), torch.tensor(-1.0)


@contextmanager
def _without_gc() -> Iterator[None]:
    """A scan's thousands of brief views would set off full garbage collections, of 0.1 s each."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _continuing(steps: Sequence[Tensor], sizes: list[int]) -> list[Tensor]:
    """For each step but the last, its rows whose sequences go on."""
    pairs = zip(steps, pairwise(sizes), strict=False)
    return [rows if size == later else rows[:later] for rows, (size, later) in pairs]


def _transposed(weight: Tensor, sizes: list[int]) -> Tensor:
    """Products with a contiguous copy are a little quicker, which repays it over many steps."""
    return weight.T.contiguous() if len(sizes) > 16 else weight.T


def _first_rows(rows: Tensor, sizes: list[int]) -> list[Tensor]:
    """For each step, as many of the first rows as it needs."""
    return [rows[:size] for size in sizes]


def _previous(states: Tensor, sizes: list[int]) -> Tensor:
    """The state before each row past the first step."""
    counts = np.array(sizes)
    rows = np.arange(sizes[0], len(states)) - np.repeat(counts[:-1], counts[1:])
    earlier = buffer(states, len(rows), states.shape[1])
    return torch.index_select(states, 0, torch.from_numpy(rows), out=earlier)


def _flush_subnormals(step: int, gradient: Tensor) -> None:
    """A gradient fades over a long history, and many CPUs are very slow on subnormal numbers."""
    if step % 8 == 0:
        torch.ops.aten.hardshrink.out(gradient, 1e-20, out=gradient)


def _tanh_from(sigmoid: Tensor, out: Tensor) -> Tensor:
    """tanh(x) from sigmoid(2 * x). Torch's own tanh takes several times as long."""
    return torch.add(_MINUS_ONE, sigmoid, alpha=2, out=out)


class GRUScan(torch.autograd.Function):
    """With `x` the projected input and `y = weight @ h + bias`, each in three parts:

    r = sigmoid(x_r + y_r);  z = sigmoid(x_z + y_z);  n = tanh(x_n + r * y_n);  h = n + z * (h - n)

    With a `decay`, h is multiplied by its row before each step.
    """

    @staticmethod
    @_without_gc()
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, sizes: list[int], decay: Tensor | None
    ) -> Tensor:
        rows, width, transposed = len(x), weight.shape[1], _transposed(weight, sizes)
        gates = buffer(x, rows, 3 * width)  # Ends up holding r, z and y_n.
        new, states = buffer(x, rows, width), buffer(x, rows, width)
        torch.add(x[:, :-width], bias[:-width], out=gates[:, :-width])
        gates[:, -width:] = bias[-width:]
        torch.mul(x[:, -width:], 2, out=new)
        hs = states.split_with_sizes(sizes)
        before = (x.new_zeros(sizes[0], width), *_continuing(hs, sizes))
        columns = (gates, gates[:, :-width], *gates.chunk(3, 1), new)
        steps = zip(before, hs, *(part.split_with_sizes(sizes) for part in columns), strict=True)
        decays = () if decay is None else decay.split_with_sizes(sizes)
        for step, (h_before, h, gates_t, r_and_z, r, z, y_n, n) in enumerate(steps):
            if step:
                h_before = h_before * decays[step] if decays else h_before
                add_product(gates_t, h_before, transposed)
            r_and_z.sigmoid_()
            _tanh_from(n.addcmul_(r, y_n, value=2).sigmoid_(), out=n)
            torch.lerp(n, h_before, z, out=h)
        ctx.save_for_backward(weight, gates, new, states, decay)
        ctx.sizes = sizes
        return states

    @staticmethod
    @once_differentiable
    @_without_gc()
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, gates, n, states, decay = ctx.saved_tensors
        sizes, (rows, width), first = ctx.sizes, states.shape, ctx.sizes[0]
        r, z, y_n = gates.chunk(3, 1)
        undecayed = _previous(states, sizes)
        previous = undecayed if decay is None else undecayed * decay[first:]

        # Each gradient of a step is that of its h times a factor that is known beforehand.
        by_x_n = torch.sub(1, z, out=buffer(n, rows, width))
        _tanh_backward(by_x_n, n, grad_input=by_x_n)
        by_y = buffer(n, rows, 3, width)
        by_y_r, by_y_z, by_y_n = by_y.unbind(1)
        _sigmoid_backward(torch.mul(by_x_n, y_n, out=by_y_r), r, grad_input=by_y_r)
        torch.neg(n[:first], out=by_y_z[:first])
        torch.sub(previous, n[first:], out=by_y_z[first:])
        _sigmoid_backward(by_y_z, z, grad_input=by_y_z)
        torch.mul(by_x_n, r, out=by_y_n)

        d_states, d_y = buffer(n, rows, width).copy_(gradient), by_y.view(rows, -1)
        columns = (d_states, d_states.unsqueeze(1), by_y, d_y, z)
        split = [part.split_with_sizes(sizes) for part in columns]
        steps = list(zip(_continuing(split[0], sizes), *(part[1:] for part in split), strict=True))
        decays = () if decay is None else decay.split_with_sizes(sizes)
        d_decay = None if decay is None else torch.zeros_like(decay)
        d_decayed = () if d_decay is None else d_decay.split_with_sizes(sizes)
        for step, (d_h_before, d_h, d_h_per_gate, factors, d_y_t, z_t) in enumerate(steps[::-1], 1):
            _flush_subnormals(step, d_h)
            factors.mul_(d_h_per_gate)
            d_previous = d_decayed[-step] if decays else d_h_before
            add_product(d_previous.addcmul_(d_h, z_t), d_y_t, weight)
            if decays:
                d_h_before.addcmul_(d_previous, decays[-step])
        if d_decay is not None:
            d_decay[first:] *= undecayed
        by_y[:first] *= d_states[:first, None]

        d_weight, d_bias = summed_outer_products(d_y[first:], previous), d_y.sum(0)
        torch.mul(by_x_n, d_states, out=by_y_n)  # x and y differ only in this part.
        return d_y, d_weight, d_bias, None, d_decay


def _lstm_forward(
    table: Tensor, rows: Tensor, weight: Tensor, sizes: list[int], states: Tensor, keep: bool
) -> list[Tensor]:
    """Fill `states`, and return the gates, c and tanh(c): those of every step, if `keep`.

    With x = table[rows] and i, f, s, o = sigmoid(x + weight @ h):

        c = f * c + i * (2 * s - 1);  h = o * tanh(c)

    The caller has doubled the third part of `x` and `weight`, so `2 * s - 1` is the usual tanh.
    """
    width, transposed = weight.shape[1], _transposed(weight, sizes)
    kept = [buffer(table, len(rows) if keep else sizes[0], k * width) for k in (4, 1, 1)]
    steps = zip(
        rows.split_with_sizes(sizes),
        states.split_with_sizes(sizes),
        *(part.split_with_sizes(sizes) if keep else _first_rows(part, sizes) for part in kept),
        strict=True,
    )
    before: tuple[Tensor, Tensor] | None = None
    for size, (rows_t, h, gates, c, tanh_c) in zip(sizes, steps, strict=True):
        i, f, s, o = torch.index_select(table, 0, rows_t, out=gates).chunk(4, 1)
        if before:
            add_product(gates, before[0][:size], transposed).sigmoid_()
            torch.mul(f, before[1][:size], out=c).addcmul_(i, _tanh_from(s, out=tanh_c))
        else:
            gates.sigmoid_()
            _tanh_from(s, out=c).mul_(i)
        _tanh_from(torch.add(c, c, out=tanh_c).sigmoid_(), out=tanh_c)
        torch.mul(o, tanh_c, out=h)
        before = h, c
    return kept


def _lstm_backward(
    d_states: Tensor,
    d_table: Tensor,
    rows: Tensor,
    weight: Tensor,
    sizes: list[int],
    saved: list[Tensor],
) -> Tensor:
    """Use up `d_states`, add to `d_table`, and return the gradient of `weight`."""
    states, all_gates, cells, tanh_cells = saved
    # Every step reuses these, so they stay in the processor's cache.
    d_gates, d_cells = torch.empty_like(all_gates[: sizes[0]]), torch.zeros_like(cells[: sizes[0]])
    d_transposed = weight.new_zeros(weight.T.shape)
    carried = (part.split_with_sizes(sizes) for part in (states, d_states, cells))
    earlier = zip(*(_continuing(part, sizes) for part in carried), strict=True)
    steps = zip(
        [None, *earlier],
        *(part.split_with_sizes(sizes) for part in (rows, d_states, all_gates, tanh_cells)),
        *(_first_rows(part, sizes) for part in (d_gates, d_cells)),
        strict=True,
    )
    for before, rows_t, d_h, gates, tanh_c, d_gates_t, d_c in reversed(list(steps)):
        (i, f, s, o), (d_i, d_f, d_s, d_o) = gates.chunk(4, 1), d_gates_t.chunk(4, 1)
        torch.mul(d_h, tanh_c, out=d_o)
        d_c.addcmul_(o, _tanh_backward(d_h, tanh_c, grad_input=d_h))
        _tanh_from(s, out=d_i).mul_(d_c)
        torch.addcmul(_ZERO, d_c, i, value=2, out=d_s)
        torch.mul(d_c, before[2] if before else _ZERO, out=d_f)
        d_table.index_add_(0, rows_t, _sigmoid_backward(d_gates_t, gates, grad_input=d_gates_t))
        if before:
            h_before, d_h_before, _ = before
            d_c.mul_(f)
            add_product(d_h_before, d_gates_t, weight)
            add_outer_products(d_transposed, h_before, d_gates_t)
    return d_transposed.T


class BiLSTMScan(torch.autograd.Function):
    """Both directions, with the states returned side by side in reading order.

    `rows[direction]` says which row of that direction's projected inputs each packed row reads.
    `slots` gives the place of each output among both directions' packed states.
    """

    @staticmethod
    @_without_gc()
    def forward(
        ctx: Any,
        rows: Tensor,
        slots: Tensor,
        sizes: list[int],
        keep: bool,
        *projected_and_weights: Tensor,
    ) -> Tensor:
        tables, weights = projected_and_weights[:2], projected_and_weights[2:]
        width = weights[0].shape[1]
        states = buffer(tables[0], *rows.shape, width)
        kept = [
            _lstm_forward(tables[i], rows[i], weights[i], sizes, states[i], keep) for i in range(2)
        ]
        ctx.save_for_backward(rows, slots, states, *weights, *kept[0], *kept[1])
        ctx.sizes, ctx.table_shape = sizes, tables[0].shape
        outputs = buffer(states, rows.shape[1], 2 * width)
        torch.index_select(states.view(-1, width), 0, slots, out=outputs.view(-1, width))
        return outputs

    @staticmethod
    @once_differentiable
    @_without_gc()
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, slots, states, *saved = ctx.saved_tensors
        weights, kept, sizes = saved[:2], (saved[2:5], saved[5:]), ctx.sizes
        width = states.shape[2]
        d_states = buffer(states, *states.shape)
        sources = torch.empty_like(slots).scatter_(0, slots, torch.arange(len(slots)))
        torch.index_select(gradient.reshape(-1, width), 0, sources, out=d_states.view(-1, width))
        d_tables = buffer(states, 2, *ctx.table_shape).zero_()
        d_weights = [
            _lstm_backward(
                d_states[i], d_tables[i], rows[i], weights[i], sizes, [states[i], *kept[i]]
            )
            for i in range(2)
        ]
        return None, None, None, None, *d_tables, *d_weights
