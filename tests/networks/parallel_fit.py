"""Run under torchrun: a fit that is interrupted once, then resumed from the leader's checkpoint."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from ehrkit.core.networks.checkpoints import Checkpoint
from tests.networks.toys import Coded, Toy, fit_toy, weights

folder, rank = Path(sys.argv[1]), os.environ["RANK"]
Checkpoint.due = rank == "0"
sizes = []


def watch(network, _, scores):
    if network.training:
        sizes.append(len(scores))
        if len(sizes) == 10:
            raise KeyboardInterrupt


for _ in range(2):
    network = Toy()
    network.register_forward_hook(watch)
    with suppress(KeyboardInterrupt):
        _, history = fit_toy(folder / f"scratch-{rank}", network, weight_decay=0.01)
coded = Coded()
fit_toy(folder / f"lazy-{rank}", coded, weight_decay=0.01, sparse_updates=True)
np.savez(
    folder / rank,
    weights=weights(network).numpy(),
    lazy=weights(coded).numpy(),
    losses=history.validation_loss,
    largest_batch=max(sizes),
    steps=len(sizes) - 10,
)
