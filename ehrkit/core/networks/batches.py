"""Cutting examples into batches that fit a budget, and running a trained network over them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ehrkit.core.base.progress import progress
from ehrkit.core.networks.devices import running_on
from ehrkit.core.networks.network import Inputs, Network
from ehrkit.core.text.ragged import blocks

_MOST_SCORED_AT_ONCE = 256


def within_budget(rows: np.ndarray, costs: np.ndarray, budget: float) -> Iterator[np.ndarray]:
    """Runs of `rows` that each cost at most `budget`. A dearer example comes alone."""
    spent = np.ceil(costs[rows]).astype(np.int64)
    return (rows[block] for block in blocks(spent, int(min(budget, spent.sum()))))


def scoring_batches(rows: np.ndarray, costs: np.ndarray, budget: float) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), _MOST_SCORED_AT_ONCE):
        yield from within_budget(rows[start : start + _MOST_SCORED_AT_ONCE], costs, budget)


def map_batches(
    network: Network, inputs: Inputs, function: Callable[[Any], Any], budget: float = math.inf
) -> list[Any]:
    """What `function` makes of each batch, in order, with the network in evaluation mode."""
    network.eval()
    results = []
    with running_on(network.device), torch.no_grad(), progress("Scoring", len(inputs)) as advance:
        for rows in scoring_batches(np.arange(len(inputs)), network.costs(inputs), budget):
            results.append(function(network.collate(inputs.take(rows))))
            advance(len(rows))
    return results


def predict(network: Network, inputs: Inputs, budget: float = math.inf) -> np.ndarray:
    """Log-odds, a row per example. Those of a class are against the rest of its target's."""
    scores = _stacked(map_batches(network, inputs, network, budget), network.head.out_features)
    for columns in network.targets.columns:
        # A softmax logit means nothing without its rivals, and each column is judged alone.
        if (classes := columns.stop - columns.start) > 1:
            own = scores[:, columns]
            rivals = [
                np.logaddexp.reduce(np.delete(own, k, axis=1), axis=1) for k in range(classes)
            ]
            own -= np.column_stack(rivals)
    return scores


def embed(network: Network, inputs: Inputs, budget: float = math.inf) -> np.ndarray:
    """A vector per example."""
    return _stacked(map_batches(network, inputs, network.embed, budget), network.head.in_features)


def _stacked(parts: list[Tensor], width: int) -> np.ndarray:
    return torch.cat(parts).cpu().numpy() if parts else np.zeros((0, width), np.float32)
