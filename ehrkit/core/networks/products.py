"""Matrix products by the quickest route that a CPU has.

Torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors. It also ships
oneDNN, which does not. During a fit, large products take bfloat16 operands on the processors that
multiply those twice as fast. Every other device, type and processor takes the usual route.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from ehrkit.core.networks.buffers import buffer, memory_is_tight

BLOCK_ROWS = 1024
"""So many rows are worked on at a time, and stay in the processor's cache meanwhile."""

# Below these sizes, calling oneDNN or converting to bfloat16 takes longer than it saves.
# Measure them in whole steps: a loop over one product hides what cold caches cost oneDNN.
_FEWEST_MULTIPLICATIONS, _FEWEST_WEIGHTS = 10_000_000, 16_000
_FEWEST_MULTIPLICATIONS_TO_CONVERT, _FEWEST_COLUMNS_TO_CONVERT = 16_000_000, 96
# Packing a matrix takes 0.2 ms. Each product is then 0.01 ms quicker, so smaller ones gain too.
_FEWEST_USES_TO_PACK, _FEWEST_PACKED_MULTIPLICATIONS = 20, 600_000

# Without AVX-512, MKL is the quicker, by a fifth of a training step.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"

_bfloat16_allowed = ContextVar("bfloat16_allowed", default=False)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


def _onednn_pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight.default(weight, 64)


@cache
def _has_onednn() -> bool:
    """The calls are private to torch, so they are tried out: any release may change them."""
    inputs, weight, bias = torch.arange(48.0, device="cpu").view(3, 4, 4).cos()
    try:
        with torch.autocast("cpu", enabled=False):
            results = [
                _onednn_linear(inputs, _onednn_pack(weight), bias[0]) - bias[0],
                _onednn_linear(inputs.T.contiguous().T, weight.T.contiguous().T, None),
            ]
            return all(each.allclose(inputs @ weight.T, atol=1e-5) for each in results)
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 itself. Others emulate it, slowly."""
    return (
        bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        and _has_onednn()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


@contextmanager
def bfloat16_products(allowed: bool) -> Iterator[None]:
    """Round the operands and results of large products in this block. All else stays float32."""
    token = _bfloat16_allowed.set(allowed)
    try:
        yield
    finally:
        _bfloat16_allowed.reset(token)


def _suits_onednn(matrix: Tensor, rows: int) -> bool:
    large = matrix.numel() >= _FEWEST_WEIGHTS and matrix.numel() * rows >= _FEWEST_MULTIPLICATIONS
    is_plain = matrix.is_cpu and matrix.dtype == torch.float32
    return large and is_plain and _HAS_AVX512 and _has_onednn()


def _operand_type(matrix: Tensor, rows: int) -> torch.dtype:
    large = matrix.numel() * rows >= _FEWEST_MULTIPLICATIONS_TO_CONVERT
    large = large and min(matrix.shape) >= _FEWEST_COLUMNS_TO_CONVERT
    pays = large and _bfloat16_allowed.get() and _suits_onednn(matrix, rows) and has_bfloat16()
    return torch.bfloat16 if pays else matrix.dtype


def _operand(rows: Tensor, dtype: torch.dtype, multiple: int) -> Tensor:
    """oneDNN compiles a kernel of 0.3 MB for each shape, so row counts are rounded up to a few."""
    count, width = rows.shape
    if memory_is_tight():
        multiple = max(2 ** (count.bit_length() - 2), 16)
    if not (extra := -count % multiple):
        return rows.to(dtype)
    padded = torch.empty(count + extra, width, dtype=dtype)
    padded[:count], padded[count:] = rows, 0
    return padded


class Factor:
    """The right-hand matrix of some products, made ready once. They have no gradient."""

    def __init__(self, matrix: Tensor, sizes: Sequence[int]) -> None:
        """`sizes` has the number of rows that it will multiply in each call."""
        rows, weights = sum(sizes), matrix.numel()
        self._matrix, self._uses, self.dtype = matrix, len(sizes), _operand_type(matrix, rows)
        gaining = sum(size * weights >= _FEWEST_PACKED_MULTIPLICATIONS for size in sizes)
        self._is_packed = gaining >= _FEWEST_USES_TO_PACK
        fewest = _FEWEST_PACKED_MULTIPLICATIONS if self._is_packed else _FEWEST_MULTIPLICATIONS
        self._fewest_rows = fewest / weights if _suits_onednn(matrix, rows) else torch.inf

    @cached_property
    def _for_mkl(self) -> Tensor:
        return self._matrix.contiguous() if self._uses > 64 else self._matrix

    @cached_property
    def _for_onednn(self) -> Tensor:
        weight = self._matrix.T.to(self.dtype)
        if not (weight.is_contiguous() or weight.T.is_contiguous()):
            weight = weight.contiguous()  # With gaps between its rows, oneDNN crawls.
        return _onednn_pack(weight) if self._is_packed else weight

    def times(self, left: Tensor, bias: Tensor | None = None) -> Tensor:
        """`left @ matrix + bias`, which may be in bfloat16."""
        rows = left.shape[0]
        if rows < self._fewest_rows:
            left = left.type_as(self._matrix)
            return left.mm(self._for_mkl) if bias is None else bias.addmm(left, self._for_mkl)
        if rows > BLOCK_ROWS:
            whole = buffer(self._matrix, rows, self._matrix.shape[1])
            for block, part in zip(left.split(BLOCK_ROWS), whole.split(BLOCK_ROWS), strict=True):
                part.copy_(self.times(block, bias))
            return whole
        padded = _operand(left, self.dtype, 1 if rows <= 64 else 2 ** (rows.bit_length() - 4))
        bias = None if bias is None else bias.to(self.dtype)
        result = _onednn_linear(padded, self._for_onednn, bias)
        return result if padded.shape[0] == rows else result[:rows]

    def add_product(self, total: Tensor, left: Tensor) -> Tensor:
        """`total += left @ matrix`."""
        if left.shape[0] < self._fewest_rows:
            return total.addmm_(left.type_as(total), self._for_mkl)
        return total.add_(self.times(left))


def add_outer_products(total: Tensor | None, left: Tensor, right: Tensor) -> Tensor:
    """`total + left.T @ right` for two tall matrices, which is the gradient of a layer's weights.

    It is added in place. A total of None is zero. `left` may be in bfloat16 already.
    """
    like = right.new_empty(()).expand(left.shape[1], right.shape[1])
    if not _suits_onednn(like, len(left)):
        left = left.type_as(right)
        return left.T.mm(right) if total is None else total.addmm_(left.T, right)
    dtype = _operand_type(like, len(left))
    for blocks in zip(left.split(BLOCK_ROWS), right.split(BLOCK_ROWS), strict=True):
        a, b = (_operand(block, dtype, 16 if len(block) <= 256 else 64) for block in blocks)
        if dtype == torch.bfloat16:
            part = a.T.mm(b)
        elif a.shape[1] <= b.shape[1]:  # The first gets transposed in memory, so keep it small.
            part = _onednn_linear(a.T, b.contiguous().T, None)
        else:
            part = _onednn_linear(b.T, a.contiguous().T, None).T
        total = part.type_as(right) if total is None else total.add_(part)
    assert total is not None
    return total


class _LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        # Detached, or autograd would refuse in-place changes to what may be a view.
        return Factor(weight.T, [len(inputs)]).times(inputs, bias).float().detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            Factor(weight, [len(inputs)]).times(gradient).float() if for_inputs else None,
            add_outer_products(None, gradient, inputs) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def fast_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, through oneDNN where that is quicker."""
    rows = inputs.shape[:-1]
    if inputs.dtype != weight.dtype or not _suits_onednn(weight, rows.numel()):
        return F.linear(inputs, weight, bias)
    if len(rows) == 1:
        return _LinearFunction.apply(inputs, weight, bias)
    return _LinearFunction.apply(inputs.reshape(rows.numel(), -1), weight, bias).view(*rows, -1)


class FastLinear(nn.Linear):
    """`torch.nn.Linear`, through oneDNN where that is quicker: large float32 inputs on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        return fast_linear(inputs, self.weight, self.bias)
