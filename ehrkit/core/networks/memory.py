"""Keeping a network within `--memory`: smaller parts of a step, or a refusal before the first.

Sizes are worked out, not measured, so that a command divides its steps in the same way each time.
"""

import math

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import current_resources
from ehrkit.core.networks.network import Inputs, Network

_LIBRARIES = 620_000_000
"""Python with torch, polars and DuckDB, once they have done some work."""
_COPIES = 6
"""The weights, their gradient, Adam's two moments, the best weights, and their moving average."""
_SMALLEST_PART = 25_000_000


def affordable(network: Network, budget: float) -> float:
    """`budget`, or as much of `Network.costs` as fits in half of the memory that is left."""
    limit = _limit(network)
    if not (limit and network.bytes_per_cost):
        return budget
    spare = max((limit - _fixed(network)) // 2, _SMALLEST_PART)
    return min(budget, max(spare // network.bytes_per_cost, 1))


def require_memory(network: Network, *inputs: Inputs) -> None:
    """Refuse a fit that would exceed `--memory` however its steps were divided."""
    if not (limit := _limit(network)):
        return
    features = sum(map(_size, inputs))
    longest = max(network.least_costs(each).max(initial=0) for each in inputs)
    step = max(longest * network.bytes_per_cost, _SMALLEST_PART)
    # Features count twice, since a step may take half of what is left.
    if (needed := _fixed(network) + 2 * features + step) > limit:
        raise EhrkitError(
            f"Training this network needs about {_spelled(needed)}, and --memory leaves it "
            f"{limit / 1e6:,.0f}MB. Its weights take {_spelled(_fixed(network) - _LIBRARIES)} "
            f"while they learn, its features {_spelled(2 * features)} and its longest example "
            f"{_spelled(step)}. Give --memory {math.ceil(needed / 1e8) / 10:g}GB (that much for "
            "each of any --jobs), or choose a smaller network or fewer inputs with -o."
        )


def _limit(network: Network) -> int | None:
    """`--memory` is about the computer's memory, not a GPU's."""
    return current_resources().memory if network.device.type == "cpu" else None


def _fixed(network: Network) -> int:
    return _LIBRARIES + _COPIES * sum(parameter.nbytes for parameter in network.parameters())


def _size(inputs: object) -> int:
    """The bytes in its arrays, and in any sparse matrix."""
    parts = getattr(inputs, "__dict__", {}).values()
    arrays = sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    nested = (part for part in parts if hasattr(part, "toarray") or hasattr(part, "take"))
    return arrays + sum(map(_size, nested))


def _spelled(size: float) -> str:
    return f"{math.ceil(size / 1e6):,}MB"
