"""Columns in any unit as normal scores, for learners that need smooth inputs on one scale."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, special

from ehrkit.core.features.blurring import blurred
from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation
from ehrkit.core.models.redaction import redact

_QUANTILES = np.r_[0.004, (np.arange(13) + 0.5) / 13, 0.996]
_LEAST_SHARE, _FEWEST = 0.005, 3
"""Of the examples, those that must have a value in a column."""
_MOST_COLUMNS, _MOST_CELLS = 1_200, 60_000_000
_SAMPLE, _ROWS_AT_ONCE = 10_000, 10_000
_PRESENT, _LEVEL, _EXTREMITY = range(3)


class OnRanks(Learner):
    """The learner reads the commonest of some columns, in which 0 stands for missing.

    A column gives up to three inputs, each centred: whether there is a value; its normal score
    among the training values; and the size of that, since both ends of a test may be bad. No
    label goes into them.
    """

    saved = ("sources", "forms", "knots", "levels", "centres")
    sources: np.ndarray
    """For each input: its column, ascending. The other arrays follow it."""
    forms: np.ndarray
    knots: np.ndarray
    levels: np.ndarray
    centres: np.ndarray

    def __init__(self, learner: Learner, candidates: np.ndarray) -> None:
        super().__init__()
        self.learner, self.parts, self.candidates = learner, [learner], candidates

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        rows = np.random.default_rng(problem.seed).permutation(len(problem))[:_SAMPLE]
        most = min(_MOST_COLUMNS, _MOST_CELLS // len(problem))
        self._learn_inputs(_by_column(problem.matrix[np.sort(rows)]), most)
        whole = sample = replace(problem, matrix=self.inputs(problem.matrix))
        if cv.problem is not problem:
            sample = replace(cv.problem, matrix=self.inputs(cv.problem.matrix))
        self.learner.learn(whole, replace(cv, problem=sample))
        self.out_of_fold = self.learner.out_of_fold

    def _learn_inputs(self, matrix: Any, most: int) -> None:
        counts = (matrix != 0).sum(axis=0)[self.candidates]
        commonest = np.argsort(-counts, kind="stable")[:most]
        commonest = commonest[counts[commonest] >= max(_LEAST_SHARE * matrix.shape[0], _FEWEST)]
        found, patterns = [], set()
        for source, values in _columns(matrix, np.sort(self.candidates[commonest])):
            has = values != 0
            knots = np.quantile(values[has], _QUANTILES, method="nearest")
            # Equal knots share the mean of their scores.
            _, tied, ties = np.unique(knots, return_inverse=True, return_counts=True)
            levels = (np.bincount(tied, special.ndtri(_QUANTILES)) / ties)[tied]
            # The summaries of one test are mostly missing together, and once says it.
            pattern = zlib.crc32(np.packbits(has).tobytes())
            wanted = not has.all() and pattern not in patterns, len(ties) > 1, len(ties) > 2
            patterns.add(pattern)
            found += [(source, form, knots, levels) for form in np.flatnonzero(wanted)]
        self.sources, self.forms = (np.array([each[n] for each in found], int) for n in (0, 1))
        self.knots, self.levels = (
            np.reshape([each[n] for each in found], (-1, len(_QUANTILES))).astype(float)
            for n in (2, 3)
        )
        self.centres = np.zeros(len(found), np.float32)
        self.centres = self.inputs(matrix).mean(axis=0)

    def inputs(self, matrix: Any) -> np.ndarray:
        """(examples, inputs), float32."""
        inputs = np.empty((matrix.shape[0], len(self.sources)), np.float32)
        sources, firsts = np.unique(self.sources, return_index=True)
        bounds = np.append(firsts, len(self.sources)).tolist()
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = _by_column(matrix[start : start + _ROWS_AT_ONCE])
            block = np.empty((len(self.sources), rows.shape[0]), np.float32)
            for n, (_, values) in enumerate(_columns(rows, sources)):
                has, own = values != 0, slice(bounds[n], bounds[n + 1])
                level = np.interp(values, self.knots[own.start], self.levels[own.start]) * has
                for place, form in enumerate(self.forms[own].tolist(), own.start):
                    block[place] = (has, level)[form] if form != _EXTREMITY else np.abs(level)
            np.subtract(block.T, self.centres, out=inputs[start : start + _ROWS_AT_ONCE])
        return inputs

    def score(self, matrix: Any) -> np.ndarray:
        scores = np.empty(matrix.shape[0])
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scores[rows] = self.learner.score(self.inputs(matrix[rows]))
        return scores

    def contributions(self, matrix: Any) -> sparse.csr_array:
        count = len(self.sources)
        cells = np.ones(count), (np.arange(count), self.sources)
        owners = sparse.csr_array(cells, (count, matrix.shape[1]))
        return self.learner.contributions(self.inputs(matrix)) @ owners

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        stays = np.isin(self.sources, kept)
        self.sources = np.where(stays, kept.searchsorted(self.sources), -1)
        for source, values in _columns(_by_column(matrix), np.unique(self.sources[stays])):
            own, has = self.sources == source, values != 0
            self.knots[own] = np.sort(blurred(self.knots[own][0], values[has], patients[has]))
        stays &= np.isfinite(self.knots).all(axis=1)
        for name in self.saved:
            setattr(self, name, getattr(self, name)[stays])
        # An exact mean or share would give away a count.
        self.centres = self.centres.round(2)
        redact(self.learner, np.flatnonzero(stays), self.inputs(matrix), patients)


def _by_column(matrix: Any) -> Any:
    return sparse.csc_array(matrix) if sparse.issparse(matrix) else matrix


def _columns(matrix: Any, wanted: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Of a dense or CSC matrix."""
    if sparse.issparse(matrix):
        return zip(wanted.tolist(), matrix[:, wanted].toarray("F").T, strict=True)
    return ((column, matrix[:, column]) for column in wanted.tolist())
