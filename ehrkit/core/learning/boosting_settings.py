"""The booster's settings, as they follow from the shape of a problem."""

from typing import Any

import numpy as np
from scipy import sparse

from ehrkit.core.learning.problem import Problem

_FASTEST_RATE, _LARGEST_SHARE, _SMALLEST_SHARE = 0.1, 0.4, 0.1
_FILLED, _MANY_FILLED = 0.1, 100
"""A column is filled if this share of examples have it, and it varies. So many are redundant."""
_FEW_CASES = 3_000
_SAMPLE = 2_000


def usual_settings(problem: Problem, stage: float) -> dict[str, Any]:
    """Under LightGBM's names. `stage` is the trees times the learning rate for a narrow matrix.

    Summaries of the same tests say much the same, so a tree is offered about 40 of the filled
    columns, however many there are. Such trees learn less each, and more of them are grown. With
    few cases, the best threshold of the best column is mostly luck, and a random one does better
    (Geurts et al. 2006). Rare codes have no such stand-ins, and do not count.
    """
    filled, repeats = _filled_columns(problem.matrix), _repeats(problem)
    share = _LARGEST_SHARE * _MANY_FILLED / max(filled, _MANY_FILLED)
    share = round(max(float(share), _SMALLEST_SHARE), 2)
    slowing = np.sqrt(_LARGEST_SHARE / share)
    is_random = filled >= 2 * _MANY_FILLED and problem.cases < _FEW_CASES
    rate = round(float(_FASTEST_RATE / slowing), 3)
    return {
        "num_iterations": round(stage * (slowing if is_random else (1 + slowing) / 2) / rate),
        # A rule of thumb: trees grow with about the cube root of the number of cases.
        "num_leaves": round(np.clip(problem.cases**0.35, 4, 32)),
        "learning_rate": rate,
        "feature_fraction": share,
        "extra_trees": is_random,
        # A fixed minimum would forbid nearly every split in a cohort of a hundred.
        "min_data_in_leaf": int(np.clip(len(problem) // 50, 2, 40 * max(repeats / 2, 1))),
        # One patient's many examples are hardly more evidence than one.
        "lambda_l2": round(float(5 * slowing * repeats), 1),
    }


def _filled_columns(matrix: Any) -> int:
    sample = matrix[:: max(matrix.shape[0] // _SAMPLE, 1)]
    [filled] = np.nonzero(np.ravel((sample != 0).sum(axis=0)) >= _FILLED * sample.shape[0])
    values = sample[:, filled].toarray() if sparse.issparse(sample) else sample[:, filled]
    # Zero is missing, so a flag or a constant has a single value.
    highest = np.where(values == 0, -np.inf, values).max(axis=0, initial=-np.inf)
    return int(((values != 0) & (values < highest)).any(axis=0).sum())


def _repeats(problem: Problem) -> float:
    """The examples of the rarer outcome, or of any number, for each patient who has some."""
    patients = problem.patients
    if problem.kind != "regression":
        is_case = problem.outcome.astype(bool)
        patients = patients[is_case if 2 * is_case.sum() <= len(is_case) else ~is_case]
    return max(len(patients), 1) / max(len(np.unique(patients)), 1)
