"""Torch's fused Adam, without the class around it.

Making any `torch.optim.Optimizer` imports torch's compiler, which takes as long as a small fit.
`benchmarks/training_optimiser.py` compares the two.
"""

import torch
from torch import Tensor
from torch.optim.adam import adam

from ehrkit.core.networks.network import Network

_FLUSH_EVERY = 100


class Adam:
    """Adam with an L2 penalty. It has as much of an optimiser's interface as `GradScaler` uses."""

    def __init__(self, network: Network, weight_decay: float) -> None:
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.param_groups = [{"params": self.parameters}]
        undecayed = set(network.undecayed())
        self._decays = [0.0 if p in undecayed else weight_decay for p in self.parameters]
        self.state: dict[str, Tensor] = {}
        for index, parameter in enumerate(self.parameters):
            # The fused kernel takes no sparse gradient, so autograd adds any to a dense one.
            parameter.grad = torch.zeros_like(parameter)
            self.state[f"mean.{index}"] = torch.zeros_like(parameter)
            self.state[f"square.{index}"] = torch.zeros_like(parameter)
            self.state[f"steps.{index}"] = torch.zeros((), device=parameter.device)

    @torch.no_grad()
    def step(self, learning_rate: float, step: int) -> None:
        for decay in set(self._decays):
            members = [index for index, each in enumerate(self._decays) if each == decay]
            parameters: list[Tensor] = [self.parameters[index] for index in members]
            means, squares, steps = (
                [self.state[f"{name}.{index}"] for index in members]
                for name in ("mean", "square", "steps")
            )
            gradients = [p.grad for p in parameters if p.grad is not None]
            adam(
                *(parameters, gradients, means, squares, [], steps),
                fused=True,
                lr=learning_rate,
                weight_decay=decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
            if (step + 1) % _FLUSH_EVERY == 0:
                # Rare codes' embeddings decay into subnormal numbers, on which CPUs are very slow.
                for tensors, floor in ((means, 1e-16), (squares, 1e-32), (parameters, 1e-12)):
                    for tensor in tensors:
                        torch.ops.aten.hardshrink.out(tensor, floor, out=tensor)
