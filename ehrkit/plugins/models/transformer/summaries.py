"""What a token says of each test, and of time. Each number rests on earlier rows alone."""

import numpy as np

from ehrkit.features import Tokens

PER_TEST, COVARIATES = 6, 5
_APART = 64.0
"""More than any two standardised values differ by."""


def of_tests(tokens: Tokens) -> np.ndarray:
    """(rows, `PER_TEST`, tests): the latest, mean, lowest and highest value so far, and how often
    the test was taken, in this step and in all. With no value yet, all are 0.
    """
    measured = tokens.counts > 0
    means = tokens.sums / np.maximum(tokens.counts, 1)
    counts = _running_sum(tokens.counts, tokens)
    rows = np.arange(len(means), dtype=np.float64)[:, None]
    latest = _running_max(np.where(measured, rows, -1), tokens, len(means) + 1).astype(np.int64)
    values = [
        np.take_along_axis(means, latest, axis=0),
        _running_sum(tokens.sums, tokens) / np.maximum(counts, 1),
        -_running_max(np.where(measured, -means, -_APART / 2), tokens, _APART),
        _running_max(np.where(measured, means, -_APART / 2), tokens, _APART),
    ]
    parts = [*values, np.log1p(tokens.counts), np.log1p(counts) / 3]
    return np.stack(parts, axis=1, dtype=np.float32) * (counts > 0)[:, None]


def covariates(tokens: Tokens) -> np.ndarray:
    """(rows, `COVARIATES`): sex, age, the time since the first row and the last, and the codes."""
    previous = np.append(np.arange(tokens.lengths.sum()) - 1, tokens.parents)
    gaps = (tokens.times - tokens.times[previous]) * (tokens.depths > 0)
    amounts = np.column_stack([tokens.times, gaps, np.diff(tokens.codes.indptr)])
    return np.hstack([tokens.demographics, np.log1p(amounts) / 3], dtype=np.float32)


def _running_sum(values: np.ndarray, tokens: Tokens) -> np.ndarray:
    steps = tokens.lengths.sum()
    sums, starts = values[:steps].cumsum(0, np.float64), tokens.depths[:steps] == 0
    sums -= (sums[starts] - values[:steps][starts]).repeat(tokens.lengths, 0)
    return np.vstack([sums, sums[tokens.parents] + values[steps:]])


def _running_max(values: np.ndarray, tokens: Tokens, apart: float) -> np.ndarray:
    """Each sequence is lifted clear of those before it, so that one pass serves them all."""
    steps = tokens.lengths.sum()
    lift = tokens.sequences[:steps, None] * float(apart)
    highest = np.maximum.accumulate(values[:steps] + lift) - lift
    return np.vstack([highest, np.maximum(highest[tokens.parents], values[steps:])])
