"""Float32 matrix products through oneDNN, where that is quicker.

Torch sends them to MKL, which leaves AVX-512 unused on AMD processors. It also ships oneDNN, which
does not, and is twice as fast there. Every other device, type and processor takes the usual route.
"""

from functools import cache, reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from ehrkit.core.networks.buffers import buffer

_FEWEST_MULTIPLICATIONS = 700_000
"""Below this, calling oneDNN takes longer than it saves."""
_MOST_ROWS = 2048
_FEWEST_ROWS_PER_SUM, _MOST_ROWS_PER_SUM = 16, 1024


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


@cache
def _has_onednn() -> bool:
    """The call is private to torch, so it is tried out: any release may drop or change it."""
    inputs, weight, bias = torch.arange(48.0, device="cpu").view(3, 4, 4).cos()
    layouts = [(inputs, weight, bias[0]), (inputs.T, weight.T, None)]
    try:
        with torch.autocast("cpu", enabled=False):
            agrees = all(_onednn_linear(*a).allclose(F.linear(*a), atol=1e-5) for a in layouts)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return agrees and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def _suits_onednn(left: Tensor, columns: int) -> bool:
    large = left.numel() * columns >= _FEWEST_MULTIPLICATIONS
    return large and left.is_cpu and left.dtype == torch.float32 and _has_onednn()


def _padded(matrix: Tensor, multiple: int) -> Tensor:
    """oneDNN compiles a kernel of 0.3 MB for each shape, so row counts are rounded up to a few."""
    if extra := -matrix.shape[0] % multiple:
        return torch.cat([matrix, matrix.new_zeros(extra, matrix.shape[1])])
    return matrix


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias`, with no gradient. A contiguous `right` is quickest."""
    if not _suits_onednn(left, right.shape[1]):
        return left.mm(right) if bias is None else torch.addmm(bias, left, right)
    rows = left.shape[0]
    if rows > _MOST_ROWS:
        whole = buffer(left, rows, right.shape[1])
        for block, part in zip(left.split(_MOST_ROWS), whole.split(_MOST_ROWS), strict=True):
            part.copy_(product(_padded(block, 256), right, bias)[: len(part)])
        return whole
    weight = right.T
    padded = left if rows <= 64 else _padded(left, 2 ** (rows.bit_length() - 4))
    if not (right.is_contiguous() or weight.is_contiguous()):
        weight = weight.contiguous()  # With gaps between its rows, oneDNN crawls.
    result = _onednn_linear(padded, weight, bias)
    return result if padded is left else result[:rows]


def add_product(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`total += left @ right`, with no gradient."""
    if _suits_onednn(left, right.shape[1]):
        return total.add_(product(left, right))
    return total.addmm_(left, right)


def summed_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right` for two tall matrices, which is the gradient of a layer's weights."""
    if not _suits_onednn(left, right.shape[1]):
        return left.T.mm(right)
    if min(left.shape) > right.shape[1]:  # `left` gets transposed in memory, so keep it small.
        return summed_outer_products(right, left).T.contiguous()
    blocks = zip(left.split(_MOST_ROWS_PER_SUM), right.split(_MOST_ROWS_PER_SUM), strict=True)
    multiple = 32 if len(left) <= 512 else 128
    parts = (product(_padded(a, multiple).T, _padded(b, multiple)) for a, b in blocks)
    return reduce(Tensor.add_, parts)


def add_outer_products(total: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`total += left.T @ right`."""
    if len(left) < _FEWEST_ROWS_PER_SUM:
        return total.addmm_(left.T, right)
    return total.add_(summed_outer_products(left, right))


class _LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        # Detached, or autograd would refuse in-place changes to what may be a view.
        return product(inputs, weight.T, bias).detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            product(gradient, weight) if for_inputs else None,
            summed_outer_products(gradient, inputs) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, through oneDNN where that is quicker."""
    if not _suits_onednn(inputs, len(weight)):
        return F.linear(inputs, weight, bias)
    return _LinearFunction.apply(inputs.reshape(-1, inputs.shape[-1]), weight, bias).view(
        *inputs.shape[:-1], -1
    )


class FastLinear(nn.Linear):
    """`torch.nn.Linear`, through oneDNN where that is quicker: large float32 inputs on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        return fast_linear(inputs, self.weight, self.bias)
