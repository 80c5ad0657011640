"""The output layer while it is trained. Before and after, it is a plain linear layer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ehrkit.core.targets import Targets
from ehrkit.core.targets.survival import INTERVALS

_OWN_PACE = 0.3
"""How fast one interval's weights learn, beside those that all intervals share."""

Relabel = Callable[[np.ndarray], np.ndarray]


@torch.no_grad()
def start_weights(
    head: nn.Linear, targets: Targets, labels: np.ndarray, weights: np.ndarray
) -> None:
    """Bring random first weights to a number's scale, and make hazards start proportional."""
    if targets.kind == "regression":
        head.weight *= torch.from_numpy(targets.spread(labels, weights)).to(head.weight)[:, None]
    elif targets.kind == "survival":
        head.weight[:] = head.weight[::INTERVALS].repeat_interleave(INTERVALS, 0)


@contextmanager
def in_training(
    head: nn.Linear, targets: Targets, labels: np.ndarray, weights: np.ndarray | None
) -> Iterator[Relabel]:
    """Put the head in the form that learns best. It gives what to do to any labels meanwhile."""
    weights = np.ones(len(labels)) if weights is None else weights
    if targets.kind == "regression":
        # In standard deviations, one learning rate suits both days and dollars.
        mean, spread = targets.prior(labels, weights), targets.spread(labels, weights)
        _rescale(head, 1 / spread, -mean / spread)
        yield lambda values: (values - mean) / spread
        _rescale(head, spread, mean)
    elif targets.kind == "survival":
        parametrize.register_parametrization(head, "weight", _NearlyProportional())
        yield np.asarray
        parametrize.remove_parametrizations(head, "weight")
    else:
        yield np.asarray


@torch.no_grad()
def _rescale(head: nn.Linear, factor: np.ndarray, shift: np.ndarray) -> None:
    head.weight *= torch.from_numpy(factor).to(head.weight)[:, None]
    head.bias[:] = torch.from_numpy(head.bias.cpu().numpy() * factor + shift)


class _NearlyProportional(nn.Module):
    """A cause's intervals share their weights, and each departs from them only as events demand.

    Otherwise every interval would have to learn the same thing from its own few events.
    """

    def forward(self, shared: Tensor, own: Tensor) -> Tensor:
        return shared.repeat_interleave(INTERVALS, 0) + _OWN_PACE * own

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        shared = weight[::INTERVALS].clone()
        return shared, (weight - shared.repeat_interleave(INTERVALS, 0)) / _OWN_PACE
