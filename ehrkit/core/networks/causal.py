"""The one exception to the cutoff: a causal network reads a timeline once for all its examples."""

from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import torch

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.networks.devices import running_on
from ehrkit.core.networks.network import Inputs, Network

_TIMELINES_TRIED = 8
_ROUNDING = 1e-3


@runtime_checkable
class Shareable(Protocol):
    """Inputs that give each example a sequence of its own, unless they are asked to share."""

    bounds: np.ndarray
    """The examples from `bounds[i]` up to `bounds[i + 1]` are read as one sequence."""

    def shared(self) -> Self: ...
    def apart(self) -> Self: ...
    def take(self, rows: np.ndarray) -> Any: ...


def inputs_for(network: Network, inputs: Any) -> Any:
    """Only a network that declares itself causal is handed steps past an example's cutoff."""
    return inputs.shared() if network.causal and isinstance(inputs, Shareable) else inputs


def sequence_bounds(inputs: Inputs) -> np.ndarray:
    """Batches are made of whole sequences. Mostly, each example is one."""
    return inputs.bounds if isinstance(inputs, Shareable) else np.arange(len(inputs) + 1)


@torch.no_grad()
def require_causal(network: Network, inputs: Any, model: str) -> None:
    """Some examples must get the same vectors with their patients' later steps as without."""
    bounds = sequence_bounds(inputs)
    [several] = np.nonzero(np.diff(bounds) > 1)
    if not len(several):
        return
    tried = several[:: -(-len(several) // _TIMELINES_TRIED)]
    first, last = bounds[tried], bounds[tried + 1] - 1
    early = np.unique([first, (first + last) // 2])
    rows = np.union1d(early, last)
    network.eval()
    with running_on(network.device):
        together = network.embed(network.collate(inputs.take(rows)))[rows.searchsorted(early)]
        alone = network.embed(network.collate(inputs.apart().take(early)))
    if not torch.allclose(together, alone, _ROUNDING, _ROUNDING):
        raise EhrkitError(
            f"The network of {model} declares itself causal, but an example's vector moved by "
            f"{(together - alone).abs().max():.2g} when its patient's later records were read with "
            "it. Let no step depend on a later one, or remove `causal = True`."
        )
