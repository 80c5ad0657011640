"""Choosing a network's weight decay on held-out training patients."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from ehrkit import Examples, FitContext, Flat, NetworkModel
from ehrkit.features import Problem
from ehrkit.nn import training
from ehrkit.plugins.models.baselines.tuning import descend, held_out_masks

_FACTORS = (1, 0.3, 0.1, 0.01)


def choose_weight_decay(
    model: NetworkModel, train: Examples, inputs: Flat, context: FitContext
) -> dict[str, Any]:
    """Train copies of the model's untrained network on four fifths, and judge on the rest."""
    first_target = train.labels[:, 0] > 0
    patients = train.table["patient"].to_numpy()
    folds = held_out_masks(Problem(inputs.matrix, first_target, patients, context.seed), 5)
    if not folds:
        return {}
    fitted, held = (
        training.Labelled(inputs.take(rows), train.labels[rows])
        for rows in (np.flatnonzero(~folds[0]), np.flatnonzero(folds[0]))
    )
    schedule = model.schedule(len(fitted.labels))

    def loss(decay: float) -> float:
        history = training.fit(
            deepcopy(model.network),
            fitted,
            held,
            replace(schedule, weight_decay=decay),
            seed=context.seed,
            scratch=context.scratch,
            description=f"Trying a weight decay of {decay:g}",
        )
        return min(filter(None, history.validation_loss), default=0.0)

    decays = dict.fromkeys(schedule.weight_decay * factor for factor in _FACTORS)
    best, _ = descend(decays, loss)
    return {"Weight decay": round(best, 12), "Tuned": f"on {len(held.labels):,} held-out examples"}
