"""Cutting examples into batches that fit a budget, and running a trained network over them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ehrkit.core.base.progress import progress
from ehrkit.core.networks.causal import sequence_bounds
from ehrkit.core.networks.devices import running_on
from ehrkit.core.networks.memory import affordable
from ehrkit.core.networks.network import Inputs, Network
from ehrkit.core.text.ragged import slices_within

_MOST_SCORED_AT_ONCE = 256


def within_budget(rows: np.ndarray, costs: np.ndarray, budget: float) -> Iterator[np.ndarray]:
    """Runs of `rows` that each cost at most `budget`. An example that costs more comes alone."""
    spent = np.ceil(costs[rows]).astype(np.int64)
    return (rows[block] for block in slices_within(spent, int(min(budget, spent.sum()))))


def scoring_batches(
    network: Network, inputs: Inputs, rows: np.ndarray, budget: float
) -> Iterator[np.ndarray]:
    costs, starts = network.costs(inputs), sequence_bounds(inputs)[:-1:_MOST_SCORED_AT_ONCE]
    for part in np.split(rows, rows.searchsorted(starts[1:])):
        yield from within_budget(part, costs, budget)


def map_batches(
    network: Network, inputs: Inputs, function: Callable[[Any], Any], budget: float = math.inf
) -> list[Any]:
    """What `function` makes of each batch, in order, with the network in evaluation mode."""
    network.eval()
    results, budget = [], affordable(network, budget)
    with running_on(network.device), torch.no_grad(), progress("Scoring", len(inputs)) as advance:
        for rows in scoring_batches(network, inputs, np.arange(len(inputs)), budget):
            results.append(function(network.collate(inputs.take(rows))))
            advance(len(rows))
    return results


def predict(network: Network, inputs: Inputs, budget: float = math.inf) -> np.ndarray:
    """Scores, a row per example. The log-odds of one class of several are one-versus-rest."""
    scores = _stacked(map_batches(network, inputs, network, budget), network.head.out_features)
    for target, columns in zip(network.targets, network.targets.columns, strict=True):
        # A softmax logit means nothing without the others, and each column is evaluated alone.
        if target.kind == "multi-class":
            logits = scores[:, columns]
            others = [np.delete(logits, column, axis=1) for column in range(target.width)]
            logits -= np.logaddexp.reduce(others, axis=2).T
    return scores


def embed(network: Network, inputs: Inputs, budget: float = math.inf) -> np.ndarray:
    """A vector per example."""
    return _stacked(map_batches(network, inputs, network.embed, budget), network.head.in_features)


def _stacked(parts: list[Tensor], width: int) -> np.ndarray:
    return torch.cat(parts).cpu().numpy() if parts else np.zeros((0, width), np.float32)
