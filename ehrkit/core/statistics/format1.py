"""In run format 1, an isotonic curve also has a slope, and holds a little of that sigmoid."""

import numpy as np

_SIGMOID_SHARE = 0.001


def blended(steps: np.ndarray, sigmoid: np.ndarray) -> np.ndarray:
    return (1 - _SIGMOID_SHARE) * steps + _SIGMOID_SHARE * sigmoid
