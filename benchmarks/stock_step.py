"""A training step as stock PyTorch would take it, to time ours against."""

import copy
from itertools import cycle

import numpy as np
import torch
from torch.nn import functional as F

from ehrkit.core.networks.products import has_bfloat16


def stock_steps(network, train, scores_of, batch_size, weight_decay=0.0):
    """By name, the steps that a skilled user would try. Each has the savings that ours has.

    On a CPU those are `SparseAdam` for the embedding, and autocast if it has bfloat16.
    """
    settings = {"float32": None}
    if network.device.type == "cuda":
        settings["float16"] = torch.float16
    elif has_bfloat16():
        settings["bfloat16"] = torch.bfloat16
    return {
        name: _step(network, train, scores_of, batch_size, weight_decay, dtype)
        for name, dtype in settings.items()
    }


def _step(network, train, scores_of, batch_size, weight_decay, dtype):
    """A function that trains a copy of `network`, whose scores are `scores_of(copy, inputs)`."""
    device = network.device
    network = copy.deepcopy(network).to(device).train()
    table = network.get_submodule(network.input_table.removesuffix(".weight"))
    table.sparse = device.type == "cpu"
    dense = [p for p in network.parameters() if not (table.sparse and p is table.weight)]
    optimisers = [torch.optim.Adam(dense, weight_decay=weight_decay, fused=True)]
    optimisers += [torch.optim.SparseAdam([table.weight])] if table.sparse else []
    scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)
    # The trainer's first epoch has these batches.
    order = np.random.default_rng([0, 0]).permutation(len(train.labels))
    batches = cycle(np.sort(order.reshape(-1, batch_size)))

    def step():
        rows = next(batches)
        labels = torch.tensor(train.labels[rows], dtype=torch.float32, device=device)
        with torch.autocast(device.type, dtype, enabled=dtype is not None):
            scores = scores_of(network, train.inputs.take(rows))
        network.zero_grad()
        scaler.scale(F.binary_cross_entropy_with_logits(scores.float(), labels)).backward()
        for optimiser in optimisers:
            scaler.step(optimiser)
        scaler.update()

    return step
