"""Asking a model for its scores."""

import numpy as np

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.examples.examples import Examples
from ehrkit.core.models.model import Model


def checked_scores(model: Model, examples: Examples) -> np.ndarray:
    """The model's scores, of shape (examples, score columns). It is never shown the labels."""
    scores = np.asarray(model.predict(examples.unlabelled()), dtype=np.float64)
    if scores.ndim == 1:
        scores = scores[:, None]
    scores = model.targets.widen(scores)
    if scores.shape != (wanted := (len(examples), model.targets.width)):
        raise EhrkitError(
            f"The model {model.name} gave scores of shape {scores.shape}, not {wanted}."
        )
    if not np.isfinite(scores).all():
        raise EhrkitError(
            f"The model {model.name} gave scores that are not finite numbers. If its training "
            "diverged, lower its learning rate; if it takes the logarithm of a probability, clip "
            "that first."
        )
    return scores
