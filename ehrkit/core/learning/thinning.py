"""Learning from a weighted sample, where each patient has many examples that are much alike."""

from dataclasses import replace

import numpy as np

from ehrkit.core.examples.examples import Examples
from ehrkit.core.targets import Targets

_CONTROLS_PER_CASE, _PER_PATIENT = 4, 2
_FEWEST, _MOST = 50_000, 150_000
"""The bounds of how many examples are kept with an outcome, and of how many without."""


def thinned(train: Examples, targets: Targets, seed: int) -> Examples:
    """Case-control sampling. Each example that stays is weighted by those that it stands for.

    Patients keep two examples each on average, so only repeated predictions are ever thinned. One
    is drawn from each run of neighbours, so the sample covers every long stay from end to end.
    """
    if len(train) <= _FEWEST:
        return train
    positive = targets.positive(train.labels)
    rarer = min(positive.sum(), (~positive).sum()) or len(train)
    most = np.clip(_CONTROLS_PER_CASE * rarer, _FEWEST, _MOST)
    most = max(most, _PER_PATIENT * train.table["patient"].n_unique())
    random, factors = np.random.default_rng(seed), np.zeros(len(train))
    for rows in map(np.flatnonzero, (positive, ~positive)):
        edges = np.linspace(0, len(rows), min(len(rows), most) + 1).round().astype(int)
        factors[rows[random.integers(edges[:-1], edges[1:])]] = np.diff(edges)
    if factors.all():
        return train
    return replace(train, known_weights=train.weights * factors).take(factors > 0)
