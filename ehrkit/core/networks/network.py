"""What the training loop asks of a torch module, and of its inputs."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ehrkit.core.networks.heads import start_weights
from ehrkit.core.targets import Targets


class Inputs(Protocol):
    """The features of some examples, as numpy arrays."""

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray) -> Any:
        """The examples at these ascending positions."""


class Network(nn.Module):
    """Turns each example into a vector of `size` numbers, and that into scores.

    A subclass writes `embed`. The other methods have defaults that suit most networks.
    """

    input_table: ClassVar[str | None] = None
    """For `ehrkit share`: the name of the only parameter that has a row for each feature."""
    causal: ClassVar[bool] = False
    """Whether no step depends on a later one. If so, a patient's examples may share one sequence
    of steps, which is then read once. Each fit checks the claim."""
    bytes_per_cost: int = 0
    """The memory that a unit of `costs` takes in a step. With it, steps follow `--memory`."""

    def __init__(self, size: int, targets: Targets) -> None:
        super().__init__()
        self.targets = targets
        self.head = nn.Linear(size, targets.width)

    @property
    def device(self) -> torch.device:
        return self.head.bias.device

    def replace_head(self, targets: Targets) -> None:
        """Take a new, untrained output layer, for other targets."""
        self.targets = targets
        self.head = nn.Linear(self.head.in_features, targets.width).to(self.device)

    def embed(self, batch: Any) -> Tensor:
        """One vector per example, which must not depend on the rest of the batch."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Tensor:
        return self.head(self.embed(batch))

    def collate(self, inputs: Any) -> Any:
        """The batch that `embed` is handed: the inputs, with tensors in place of arrays."""
        return as_tensors(inputs, self.device)

    def costs(self, inputs: Any) -> np.ndarray:
        """The memory that each example needs, in the units of the schedule's budget."""
        return np.ones(len(inputs))

    def least_costs(self, inputs: Any) -> np.ndarray:
        """As `costs`, without what the network itself can take in parts."""
        return self.costs(inputs)

    def undecayed(self) -> Iterable[nn.Parameter]:
        """The parameters that weight decay leaves alone: biases, gains and other vectors."""
        return [parameter for parameter in self.parameters() if parameter.ndim < 2]

    def loss(self, batch: Any, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """The targets' loss, summed over the labels present, each times its example's weight."""
        weights = labels.new_ones(len(labels)) if weights is None else weights
        return self.targets.loss(self(batch).float(), labels, weights)

    @cached_property
    def takes_weights(self) -> bool:
        """A subclass's `loss` may have no such parameter. All its examples then count alike."""
        return "weights" in inspect.signature(self.loss).parameters

    @torch.no_grad()
    def start_at_prevalence(self, labels: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Set the output bias to the prior, so that no steps go on learning how rare it is."""
        weights = np.ones(len(labels)) if weights is None else weights
        self.head.bias[:] = torch.from_numpy(self.targets.prior(labels, weights))
        start_weights(self.head, self.targets, labels, weights)


def as_tensors(value: Any, device: torch.device) -> Any:
    """A copy of a dataclass or dict in which each array, at any depth, is a tensor on `device`.

    Integers become int64 and floats float32. A SciPy sparse matrix becomes dense. The copy does
    not wait for a GPU to finish its earlier work.
    """
    if hasattr(value, "toarray"):
        value = value.toarray()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        dtype = {"b": np.bool_, "f": np.float32}.get(value.dtype.kind, np.int64)
        return torch.from_numpy(np.array(value, dtype)).to(device, non_blocking=True)
    if isinstance(value, dict):
        return {name: as_tensors(part, device) for name, part in value.items()}
    if dataclasses.is_dataclass(value):
        value = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(value, field.name, as_tensors(getattr(value, field.name), device))
    return value
