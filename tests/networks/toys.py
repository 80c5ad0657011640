"""A small network and data for it, which need only torch and numpy."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from ehrkit.core.networks.devices import seeded
from ehrkit.core.networks.network import Network
from ehrkit.core.networks.schedule import Schedule
from ehrkit.core.networks.training import Labelled, fit_network
from ehrkit.core.targets import MISSING, Target, Targets

TARGETS = Targets((Target("sign"), Target("largest", ("a", "b", "c"))))


@dataclass(frozen=True)
class Points:
    values: np.ndarray

    def __len__(self):
        return len(self.values)

    def take(self, rows):
        return Points(self.values[rows])


class Toy(Network):
    def __init__(self, dropout=0.0, targets=TARGETS):
        with seeded(0):
            super().__init__(16, targets)
            self.layers = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Dropout(dropout))

    def embed(self, batch):
        return self.layers(batch.values)


class Interrupted(Toy):
    """Counts its training steps, and presses Ctrl-C during one of them."""

    def __init__(self, at=None, targets=TARGETS):
        super().__init__(0.3, targets)
        self.at, self.steps = at, 0

    def embed(self, batch):
        self.steps += self.training
        if self.steps == self.at:
            raise KeyboardInterrupt
        return super().embed(batch)


class Coded(Interrupted):
    """Reads each number as one of 200 codes, through a sparse embedding."""

    def __init__(self, at=None):
        super().__init__(at)
        with seeded(0):
            self.layers = nn.EmbeddingBag(200, 16, sparse=True)

    def collate(self, inputs):
        codes = ((inputs.values + 2.5) * 10).clip(0, 49).astype(int) + 50 * np.arange(4)
        return super().collate(Points(codes))


def points(count, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, 4))
    labels = np.stack([values[:, 0] > 0, values[:, 1:].argmax(axis=1)], axis=1)
    labels[random.random(labels.shape) < 0.2] = MISSING
    return Labelled(Points(values), labels, random.uniform(1, 5, count))


def fit_toy(scratch, network=None, train=None, validation=None, on_validation=None, **settings):
    network = network or Toy()
    settings = {"steps": 30, "batch_size": 9, "learning_rate": 0.02, "check_every": 7} | settings
    train, validation = train or points(100, 1), validation or points(41, 2)
    history = fit_network(
        network,
        train,
        validation,
        Schedule(**settings),
        seed=3,
        scratch=scratch,
        on_validation=on_validation,
    )
    return network, history


def weights(network):
    return torch.cat([parameter.detach().cpu().flatten() for parameter in network.parameters()])
