"""The bidirectional LSTM's time loop on a CPU. `scans` explains the order of its rows."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ehrkit.core.networks.buffers import buffer
from ehrkit.core.networks.products import Factor, add_outer_products
from ehrkit.core.networks.scans import (
    Block,
    blocks_of,
    continuing,
    sigmoid_backward,
    tanh_backward,
    tanh_from,
    without_gc,
)

_ZERO = torch.tensor(0.0)


def _steps_of(blocks: list[Block], tensors: list[Tensor]) -> list[Tensor]:
    """Each step's rows, from a tensor for each block."""
    return [rows for b, each in zip(blocks, tensors, strict=True) for _, rows in b.by_step(each)]


def _first_rows(rows: Tensor, sizes: list[int]) -> list[Tensor]:
    """For each step, as many of the first rows as it needs."""
    views = {size: rows[:size] for size in set(sizes)}
    return [views[size] for size in sizes]


def _forward(
    table: Tensor, rows: Tensor, weight: Tensor, blocks: list[Block], states: Tensor, keep: bool
) -> list[Tensor]:
    """Fill `states`. If `keep`, return the gates, c and tanh(c) of each block.

    With i, f, g, o = table[rows] + weight @ h:

        c = sigmoid(f) * c + sigmoid(i) * tanh(g);  h = sigmoid(o) * tanh(c)

    One sigmoid serves all four gates: the third holds s = sigmoid(2 * g), and tanh(g) = 2 * s - 1.
    """
    sizes, width = [size for block in blocks for size in block.sizes], weight.shape[1]
    from_state = Factor(weight.T, sizes[1:])
    if keep:
        kept = [buffer(table, sum(b.sizes), k * width) for b in blocks for k in (4, 1, 1)]
        places = [_steps_of(blocks, kept[part::3]) for part in range(3)]
    else:  # Every step reuses the same memory, which stays in the processor's cache.
        kept, places = (
            [],
            [_first_rows(buffer(table, sizes[0], k * width), sizes) for k in (4, 1, 1)],
        )
    hs = states.split_with_sizes(sizes)
    before = [None, *zip(continuing(hs, sizes), continuing(places[1], sizes), strict=True)]
    steps = zip(before, rows.split_with_sizes(sizes), hs, *places, strict=True)
    for earlier, rows_t, h, gates, c, tanh_c in steps:
        i, f, s, o = torch.index_select(table, 0, rows_t, out=gates).chunk(4, 1)
        if earlier:
            from_state.add_product(gates, earlier[0])
        s.add_(s)
        gates.sigmoid_()
        torch.mul(f, earlier[1] if earlier else _ZERO, out=c).addcmul_(i, tanh_from(s, out=tanh_c))
        tanh_from(torch.add(c, c, out=tanh_c).sigmoid_(), out=tanh_c)
        torch.mul(o, tanh_c, out=h)
    return kept


def _backward(
    d_states: Tensor,
    d_table: Tensor,
    rows: Tensor,
    weight: Tensor,
    blocks: list[Block],
    states: Tensor,
    kept: list[Tensor],
) -> Tensor | None:
    """Use up `d_states`, add to `d_table`, and return the gradient of `weight`."""
    sizes = [size for block in blocks for size in block.sizes]
    to_state, d_weight = Factor(weight, sizes[1:]), None
    c_before = [_ZERO, *continuing(_steps_of(blocks, kept[1::3]), sizes)]
    d_before = continuing(d_states.split_with_sizes(sizes), sizes)
    d_cells = _first_rows(torch.zeros_like(states[: sizes[0]]), sizes)
    d_steps = _first_rows(buffer(states, sizes[0], len(weight)), sizes)
    for block, gates, tanh_cells in [*zip(blocks, kept[::3], kept[2::3], strict=True)][::-1]:
        operands = buffer(gates.new_empty(0, dtype=to_state.dtype), *gates.shape)
        steps = block.by_step(rows[block.rows], d_states[block.rows], gates, tanh_cells, operands)
        for step, rows_t, d_h, gates_t, tanh_c, operand in [*steps][::-1]:
            d_c, d_gates = d_cells[step], d_steps[step]
            (i, f, s, o), (d_i, d_f, d_s, d_o) = gates_t.chunk(4, 1), d_gates.chunk(4, 1)
            torch.mul(d_h, tanh_c, out=d_o)
            d_c.addcmul_(o, tanh_backward(d_h, tanh_c, grad_input=d_h))
            tanh_from(s, out=d_i).mul_(d_c)
            torch.addcmul(_ZERO, d_c, i, value=4, out=d_s)
            torch.mul(d_c, c_before[step], out=d_f)
            d_table.index_add_(0, rows_t, sigmoid_backward(d_gates, gates_t, grad_input=d_gates))
            if step:
                d_c.mul_(f)
                to_state.add_product(d_before[step - 1], operand.copy_(d_gates))
        previous = states.index_select(0, block.previous)
        d_weight = add_outer_products(d_weight, operands[block.first :], previous)
    return d_weight


class BiLSTMScan(torch.autograd.Function):
    """Both directions, with the states returned side by side in reading order.

    `rows[direction]` says which row of that direction's projected inputs each packed row reads.
    `slots` gives the place of each output among both directions' packed states.
    """

    @staticmethod
    @without_gc()
    def forward(
        ctx: Any,
        rows: Tensor,
        slots: Tensor,
        sizes: list[int],
        keep: bool,
        *projected_and_weights: Tensor,
    ) -> Tensor:
        tables, weights = projected_and_weights[:2], projected_and_weights[2:]
        width, blocks = weights[0].shape[1], blocks_of(sizes)
        states = buffer(tables[0], *rows.shape, width)
        kept = [_forward(tables[i], rows[i], weights[i], blocks, states[i], keep) for i in range(2)]
        ctx.save_for_backward(rows, slots, states, *weights, *kept[0], *kept[1])
        ctx.blocks, ctx.table_shape = blocks, tables[0].shape
        outputs = buffer(states, rows.shape[1], 2 * width)
        torch.index_select(states.view(-1, width), 0, slots, out=outputs.view(-1, width))
        return outputs

    @staticmethod
    @once_differentiable
    @without_gc()
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, slots, states, *saved = ctx.saved_tensors
        blocks, width = ctx.blocks, states.shape[2]
        weights, kept = saved[:2], (saved[2 : 2 + 3 * len(blocks)], saved[2 + 3 * len(blocks) :])
        sources = torch.empty_like(slots).scatter_(0, slots, torch.arange(len(slots))).view(2, -1)
        halves, d_states = gradient.reshape(-1, width), buffer(states, *states.shape[1:])
        d_tables, d_weights = buffer(states, 2, *ctx.table_shape), []
        for i in range(2):
            torch.index_select(halves, 0, sources[i], out=d_states)
            d_table = d_tables[i].zero_()
            d_weights.append(
                _backward(d_states, d_table, rows[i], weights[i], blocks, states[i], kept[i])
            )
        return None, None, None, None, *d_tables, *d_weights
