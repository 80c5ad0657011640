"""Samples of a cohort that is too large to hold."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ehrkit import Examples, Targets


def entries(matrix: Any) -> int:
    """Of a sparse matrix, or as many as take the memory of a dense one."""
    return matrix.nnz if sparse.issparse(matrix) else matrix.size // 2


def at_random(examples: Examples, most: int, seed: int) -> Examples:
    if len(examples) <= most:
        return examples
    return examples.take(np.random.default_rng(seed).permutation(len(examples))[:most])


def cases_first(examples: Examples, targets: Targets, most: int, seed: int) -> Examples:
    """A case-control sample, up to half of it cases, weighted to stand for all the examples."""
    order = np.random.default_rng(seed).permutation(len(examples))
    case = targets.positive(examples.labels).astype(int)
    rank = np.where(case[order], case[order].cumsum(), (1 - case[order]).cumsum())
    kept = order[np.argsort(rank, kind="stable")[: max(most, 2)]]
    weights = examples.weights * np.bincount(case)[case] / np.bincount(case[kept])[case]
    return replace(examples, known_weights=weights).take(kept)
