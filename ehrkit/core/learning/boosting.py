"""Gradient-boosted trees, by LightGBM."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
from scipy import sparse

from ehrkit.core.base.resources import current_resources
from ehrkit.core.learning.booster_text import redacted_text
from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation, best_of
from ehrkit.core.models.redaction import require_some

_LEAVES = (4, 12, 36, 108)
# Numbers of trees times the learning rate: at 0.1, from 10 to 1,000 trees.
_STAGES, _UNTUNED_STAGE = np.geomspace(1, 100, 13), 7.5
_OBJECTIVES = {"binary": "binary", "regression": "l2"}
"""LightGBM's own. For any other kind of problem it is handed the derivatives."""


class Boosting(Learner):
    """The numbers of leaves and trees are those with the lowest held-out log loss."""

    booster: lightgbm.Booster
    shared_settings = (1, 2, 4, 8, 16)

    def __init__(
        self, options: TuningOptions | None = None, rate: float = 0.1, tune_leaves: bool = True
    ) -> None:
        super().__init__(options)
        self.rate, self.tune_leaves = rate, tune_leaves

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        leaves, trees = _usual_leaves(problem), round(_UNTUNED_STAGE / self.rate)
        if cv.folds:
            stages = np.unique(np.round(_STAGES / self.rate).astype(int)).tolist()
            searches = (
                cv.search(
                    [(size, n) for n in stages], partial(self._path, size, stages), patience=1
                )
                for size in (_LEAVES if self.tune_leaves else [leaves])
            )
            (leaves, trees), _, self.out_of_fold = best_of(searches, patience=1)
            # More examples bear more trees, and the folds saw only a part of them.
            seen = len(cv.problem) * (1 - 1 / len(cv.folds))
            trees = round(trees * np.sqrt(len(problem) / seen))
        self._fit_trees(problem, leaves, trees)

    def fit_with(self, problem: Problem, setting: float) -> Self:
        self._fit_trees(problem, _usual_leaves(problem), round(setting / self.rate))
        return self

    def _fit_trees(self, problem: Problem, leaves: int, trees: int) -> None:
        self.booster = _grown(self._untrained(problem, leaves), problem, trees).free_dataset()
        self.chosen = {"Leaves": leaves, "Trees": trees}

    def _path(self, leaves: int, stages: list[int], train: Problem, held: Any) -> Iterator[Any]:
        booster = self._untrained(train, leaves)
        for done, trees in pairwise([0, *stages]):
            yield _scores(_grown(booster, train, trees - done), held)

    def _untrained(self, problem: Problem, leaves: int) -> lightgbm.Booster:
        parameters = {
            "objective": _OBJECTIVES.get(problem.kind, "none"),
            "learning_rate": self.rate,
            "num_leaves": leaves,
            # A fixed minimum would forbid nearly every split in a cohort of a hundred.
            "min_data_in_leaf": int(np.clip(len(problem) // 50, 2, 40)),
            "feature_fraction": 0.4,
            "lambda_l2": 5.0,
            "max_bin": 63,
            "zero_as_missing": True,
            "seed": problem.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": current_resources().thread_count,
            "verbosity": -1,
        }
        matrix, outcome = sparse.csr_matrix(problem.matrix), problem.outcome.astype(np.float32)
        data = lightgbm.Dataset(matrix, outcome, weight=problem.weights, params=parameters)
        if not any(map(data.construct().feature_num_bin, range(matrix.shape[1]))):
            # With no column to split on, LightGBM takes no derivatives. Any constant will do.
            parameters["objective"] = _OBJECTIVES.get(problem.kind, "l2")
        return lightgbm.Booster(parameters, data)

    def score(self, matrix: Any) -> np.ndarray:
        return _scores(self.booster, matrix)

    @property
    def importance(self) -> np.ndarray:
        gains = self.booster.feature_importance("gain")
        return gains / (gains.sum() or 1)

    def redact(self, kept: np.ndarray, matrix: Any, patients: np.ndarray) -> None:
        require_some(len(kept), "input in its trees")
        text = redacted_text(self.booster.model_to_string(), kept, matrix, patients)
        self.booster = lightgbm.Booster(model_str=text)

    def save(self, path: Path) -> None:
        path.with_suffix(".txt").write_text(self.booster.model_to_string())
        path.with_suffix(".json").write_text(json.dumps(self.chosen))

    def load(self, path: Path) -> Self:
        self.booster = lightgbm.Booster(model_str=path.with_suffix(".txt").read_text())
        self.chosen = json.loads(path.with_suffix(".json").read_bytes())
        return self


def _usual_leaves(problem: Problem) -> int:
    """A rule of thumb: trees grow with about the cube root of the number of cases."""
    return round(np.clip(problem.cases**0.35, 4, 32))


def _grown(booster: lightgbm.Booster, problem: Problem, more: int) -> lightgbm.Booster:
    def derivatives(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        return problem.derivatives(scores)

    for _ in range(more):
        booster.update(fobj=derivatives if booster.params["objective"] == "none" else None)
    return booster


def _scores(booster: lightgbm.Booster, matrix: Any) -> Any:
    threads = current_resources().thread_count
    return booster.predict(sparse.csr_matrix(matrix), raw_score=True, num_threads=threads)
