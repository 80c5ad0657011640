"""The GRU's time loop on a CPU. `scans` explains the order of its rows."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ehrkit.core.networks.buffers import buffer
from ehrkit.core.networks.products import Factor, add_outer_products
from ehrkit.core.networks.scans import (
    blocks_of,
    continuing,
    flush_subnormals,
    sigmoid_backward,
    tanh_backward,
    tanh_from,
    without_gc,
)


class GRUScan(torch.autograd.Function):
    """With `x` and `y` the linear maps of the input and of the state h, each in three parts:

    r = sigmoid(x_r + y_r);  z = sigmoid(x_z + y_z);  n = tanh(x_n + r * y_n);  h = n + z * (h - n)

    With a `decay`, h is multiplied by its row before each step. `keep` allows a backward pass.
    """

    @staticmethod
    @without_gc()
    def forward(
        ctx: Any, sizes: list[int], keep: bool, inputs: Tensor, decay: Tensor | None, *layer: Tensor
    ) -> Tensor:
        input_weight, state_weight, input_bias, state_bias = layer
        rows, width, blocks = len(inputs), state_weight.shape[1], blocks_of(sizes)
        from_input = Factor(input_weight.T, [sum(block.sizes) for block in blocks])
        from_state = Factor(state_weight.T, sizes[1:])
        bias = input_bias.clone()
        bias[:-width] += state_bias[:-width]
        states, kept = buffer(inputs, rows, width), []
        hs = states.split_with_sizes(sizes)
        before = (inputs.new_zeros(sizes[0], width), *continuing(hs, sizes))
        decays = () if decay is None else decay.split_with_sizes(sizes)
        for block in blocks:
            x = from_input.times(inputs[block.rows], bias)
            gates = buffer(inputs, len(x), 3 * width)  # Ends up holding r, z and y_n.
            gates[:, :-width], gates[:, -width:] = x[:, :-width], state_bias[-width:]
            new = buffer(inputs, len(x), width).copy_(x[:, -width:]).mul_(2)
            columns = (gates, gates[:, :-width], *gates.chunk(3, 1), new)
            for step, gates_t, r_and_z, r, z, y_n, n in block.by_step(*columns):
                h_before = before[step]
                if step:
                    h_before = h_before * decays[step] if decays else h_before
                    from_state.add_product(gates_t, h_before)
                r_and_z.sigmoid_()
                tanh_from(n.addcmul_(r, y_n, value=2).sigmoid_(), out=n)
                torch.lerp(n, h_before, z, out=hs[step])
            kept += [gates, new] if keep else []
        ctx.save_for_backward(inputs, decay, input_weight, state_weight, states, *kept)
        ctx.sizes, ctx.blocks = sizes, blocks
        return states

    @staticmethod
    @once_differentiable
    @without_gc()
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, decay, input_weight, state_weight, states, *kept = ctx.saved_tensors
        sizes, blocks, (rows, width) = ctx.sizes, ctx.blocks, states.shape
        to_input = Factor(input_weight, [sum(block.sizes) for block in blocks])
        to_state = Factor(state_weight, sizes[1:])
        d_states = buffer(states, rows, width).copy_(gradient)
        d_before = continuing(d_states.split_with_sizes(sizes), sizes)
        d_inputs = buffer(inputs, *inputs.shape) if ctx.needs_input_grad[2] else None
        d_decay = None if decay is None else torch.zeros_like(decay)
        decays, d_decays = (
            () if x is None else x.split_with_sizes(sizes) for x in (decay, d_decay)
        )
        d_input_weight = d_state_weight = None
        d_input_bias, d_state_bias = (states.new_zeros(3 * width) for _ in range(2))

        for block, gates, n in reversed(list(zip(blocks, kept[::2], kept[1::2], strict=True))):
            first, d_hs = block.first, d_states[block.rows]
            undecayed = states.index_select(0, block.previous)
            previous = undecayed if decay is None else undecayed * decay[block.rows][first:]
            by_x_n, by_y = _derivatives(gates, n, previous)
            d_y = by_y.view(len(n), -1)
            columns = (d_hs, d_hs.unsqueeze(1), by_y, d_y, gates[:, width:-width])
            for step, d_h, d_h_per_gate, by_y_t, d_y_t, z in [*block.by_step(*columns)][::-1]:
                flush_subnormals(step, d_h)
                by_y_t.mul_(d_h_per_gate)
                if step:
                    d_previous = d_decays[step] if decays else d_before[step - 1]
                    to_state.add_product(d_previous.addcmul_(d_h, z), d_y_t)
                    if decays:
                        d_before[step - 1].addcmul_(d_previous, decays[step])
            if d_decay is not None:
                d_decay[block.rows][first:] *= undecayed

            d_state_weight = add_outer_products(d_state_weight, d_y[first:], previous)
            d_state_bias += d_y.sum(0)
            # Now it becomes the gradient of x, which differs only in its last part.
            d_input_bias[-width:] += torch.mul(by_x_n, d_hs, out=by_y[:, 2]).sum(0)
            d_x = d_y.to(to_input.dtype)
            d_input_weight = add_outer_products(d_input_weight, d_x, inputs[block.rows])
            if d_inputs is not None:
                d_inputs[block.rows] = to_input.times(d_x)
        d_input_bias[:-width] = d_state_bias[:-width]
        d_layer = (d_input_weight, d_state_weight, d_input_bias, d_state_bias)
        return None, None, d_inputs, d_decay, *d_layer


def _derivatives(gates: Tensor, n: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
    """Those of h by x_n, and by the three parts of y. First steps have no `previous` state."""
    (rows, width), first, (r, z, y_n) = n.shape, len(n) - len(previous), gates.chunk(3, 1)
    by_x_n = torch.sub(1, z, out=buffer(n, rows, width))
    tanh_backward(by_x_n, n, grad_input=by_x_n)
    by_y = buffer(n, rows, 3, width)
    by_y_r, by_y_z, by_y_n = by_y.unbind(1)
    sigmoid_backward(torch.mul(by_x_n, y_n, out=by_y_r), r, grad_input=by_y_r)
    torch.neg(n[:first], out=by_y_z[:first])
    torch.sub(previous, n[first:], out=by_y_z[first:])
    sigmoid_backward(by_y_z, z, grad_input=by_y_z)
    torch.mul(by_x_n, r, out=by_y_n)
    return by_x_n, by_y
