"""Torch's fused Adam, without the class around it.

Making any `torch.optim.Optimizer` imports torch's compiler, which takes as long as a small fit.
`benchmarks/training_optimiser.py` compares the two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ehrkit.core.networks.network import Network

_FLUSH_EVERY = 100


class _Update(NamedTuple):
    """A parameter or some of its rows, with their gradient and Adam's moments."""

    weight: Tensor
    gradient: Tensor
    mean: Tensor
    square: Tensor
    steps: Tensor


class Adam:
    """Adam with an L2 penalty. It has as much of an optimiser's interface as `GradScaler` uses.

    With `sparse_updates`, a step leaves alone the rows of a sparse embedding that its batch did not
    read, as `torch.optim.SparseAdam` does. When next read, a row pays the penalty that it missed.
    """

    # So `GradScaler` hands over `found_inf` as a tensor, and does not wait to read it.
    _step_supports_amp_scaling = True

    def __init__(self, network: Network, weight_decay: float, sparse_updates: bool = False) -> None:
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.param_groups = [{"params": self.parameters}]
        undecayed = set(network.undecayed())
        self._decays = [0.0 if p in undecayed else weight_decay for p in self.parameters]
        layers = [m for m in network.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)]
        for layer in layers:
            # A GPU updates a whole table sooner than it could report which rows were read.
            layer.sparse = layer.sparse and layer.weight.is_cpu
        self._tables = {layer.weight for layer in layers if layer.sparse}
        self.lazy = self._tables if sparse_updates else set()
        self.state: dict[str, Tensor] = {}
        for index, parameter in enumerate(self.parameters):
            parameter.grad = None
            self.state[f"mean.{index}"] = torch.zeros_like(parameter)
            self.state[f"square.{index}"] = torch.zeros_like(parameter)
            self.state[f"steps.{index}"] = torch.zeros((), device=parameter.device)
            if parameter in self.lazy:
                self.state[f"last.{index}"] = torch.zeros(len(parameter))
            elif parameter in self._tables:
                parameter.grad = torch.zeros_like(parameter)  # Autograd adds sparse ones to it.

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            is_reused = parameter in self._tables and parameter not in self.lazy
            parameter.grad = parameter.grad.zero_() if is_reused else None  # type: ignore[union-attr]

    def gradients(self) -> list[Tensor]:
        """Call it after the backward pass. Each parameter gets one, sparse only if it is lazy."""
        gradients = []
        for parameter in self.parameters:
            gradient, is_lazy = parameter.grad, parameter in self.lazy
            if gradient is None:
                gradient = _no_rows(parameter) if is_lazy else torch.zeros_like(parameter)
            elif gradient.is_sparse:
                gradient = gradient.coalesce() if is_lazy else gradient.to_dense()
            parameter.grad = gradient
            gradients.append(gradient)
        return gradients

    @torch.no_grad()
    def step(self, learning_rate: float, step: int, max_norm: float | None = None) -> None:
        """Update the weights. A gradient longer than `max_norm` is first clipped to it."""
        gradients = self.gradients()
        if max_norm:
            parts = [each.values() if each.is_sparse else each for each in gradients]
            factor = (max_norm / (nn.utils.get_total_norm(parts) + 1e-6)).clamp(max=1)
            if not factor.is_cpu or factor < 1:
                torch._foreach_mul_(parts, factor)
        by_decay: dict[float, list[_Update]] = {}
        for index, (gradient, decay) in enumerate(zip(gradients, self._decays, strict=True)):
            moments = (self.state[f"{name}.{index}"] for name in ("mean", "square", "steps"))
            update = _Update(self.parameters[index], gradient, *moments)
            if gradient.is_sparse:
                self._step_rows(update, self.state[f"last.{index}"], learning_rate, decay)
            else:
                by_decay.setdefault(decay, []).append(update)
        for decay, updates in by_decay.items():
            self._step(updates, learning_rate, decay)
            if (step + 1) % _FLUSH_EVERY == 0:
                for update in updates:
                    _flush_subnormals(update)

    def _step_rows(self, table: _Update, last: Tensor, learning_rate: float, decay: float) -> None:
        """`last` holds the step at which each row was last updated."""
        rows, gradient = table.gradient.indices()[0], table.gradient.values()
        wholes = (table.weight, table.mean, table.square)
        weight, mean, square = parts = [whole.index_select(0, rows) for whole in wholes]
        if decay:
            now = table.steps + 1
            gradient.addcmul_((now - last[rows])[:, None], weight, value=decay)
            last[rows] = now
        self._step([_Update(weight, gradient, mean, square, table.steps)], learning_rate, 0.0)
        for whole, part in zip(wholes, parts, strict=True):
            # Numpy copies a row at a time, and torch a number at a time.
            whole.detach().numpy()[rows.numpy()] = part.numpy()

    def _step(self, updates: Sequence[_Update], learning_rate: float, decay: float) -> None:
        weights, gradients, means, squares, steps = map(list, zip(*updates, strict=True))
        adam(
            *(weights, gradients, means, squares, [], steps),
            fused=True,
            found_inf=getattr(self, "found_inf", None),
            lr=learning_rate,
            weight_decay=decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def _no_rows(table: Tensor) -> Tensor:
    rows, values = torch.zeros(1, 0, dtype=torch.int64), table.new_zeros(0, table.shape[1])
    return torch.sparse_coo_tensor(rows, values, table.shape, check_invariants=True).coalesce()


def _flush_subnormals(update: _Update) -> None:
    """Rare codes' embeddings decay into subnormal numbers, on which CPUs are very slow."""
    for tensor, floor in ((update.mean, 1e-16), (update.square, 1e-32), (update.weight, 1e-12)):
        torch.ops.aten.hardshrink.out(tensor, floor, out=tensor)
