"""How far to trust the network: the one number that the validation patients decide."""

import numpy as np
from scipy import optimize

from ehrkit import MISSING, Targets

_USUAL_TRUST, _PULL_TO_USUAL = 0.25, 15.0
"""A few validation patients would give an erratic share, so it takes many to move it far."""
_CASES_FOR_HALF = 15
"""With this many validation cases the share is halved: so small a cohort trains a poor network."""


def trust_in(
    network: np.ndarray, committee: np.ndarray, labels: np.ndarray, targets: Targets
) -> float:
    """The network's share of a blend of the two sets of scores."""

    def loss(trust: float) -> float:
        blend = committee + trust * (network - committee)
        return _log_loss(blend, labels, targets) + _PULL_TO_USUAL * (trust - _USUAL_TRUST) ** 2

    cases = min((labels == 0).sum(), (labels > 0).sum())
    best = optimize.minimize_scalar(loss, bounds=(0, 1)).x
    return round(float(best * cases / (cases + _CASES_FOR_HALF)), 2)


def _log_loss(scores: np.ndarray, labels: np.ndarray, targets: Targets) -> float:
    total = 0.0
    for target, columns, classes in zip(targets, targets.columns, labels.T, strict=True):
        known = classes != MISSING
        own, holds = scores[known, columns], classes[known, None] == np.array(target.scored_classes)
        total += (np.logaddexp(0, own) - holds * own).sum()
    return total
