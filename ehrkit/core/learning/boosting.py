"""Gradient-boosted trees, by LightGBM."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from ehrkit.core.base.openmp import importing_lightgbm
from ehrkit.core.base.resources import current_resources
from ehrkit.core.learning.boosted_scores import SplitBySplit
from ehrkit.core.learning.booster_text import read_trees, redacted_text
from ehrkit.core.learning.boosting_settings import usual_settings
from ehrkit.core.learning.learner import Learner
from ehrkit.core.learning.options import TuningOptions
from ehrkit.core.learning.problem import Problem
from ehrkit.core.learning.validation import CrossValidation, best_of
from ehrkit.core.models.redaction import require_some

with importing_lightgbm():
    import lightgbm

_LEAVES = (4, 12, 36, 108)
# Numbers of trees times the learning rate: at 0.1, from 10 to 1,000 trees.
_STAGES, _UNTUNED_STAGE = np.geomspace(1, 100, 13), 7.5
_OBJECTIVES = {"binary": "binary", "regression": "l2"}
"""LightGBM's own. For any other kind of problem it is handed the derivatives."""
_DENSE = {"is_enable_sparse": False, "enable_bundle": False, "bin_construct_sample_cnt": 20_000}
"""Where few columns are rare, these take a quarter less time. The sample is enough for 63 bins."""
_MANY_ROWS = 2_000
"""From here on, a dense matrix is scored sooner a split at a time."""


class Boosting(Learner):
    """The numbers of leaves and trees are those with the lowest held-out log loss.

    The other settings follow the problem. `parameters`, under LightGBM's main names, override
    any of them; `num_leaves` and `num_iterations` are then not tuned.
    """

    booster: lightgbm.Booster
    shared_settings = (1, 2, 4, 8, 16)
    _quick: tuple[lightgbm.Booster, SplitBySplit] | None = None

    def __init__(
        self,
        options: TuningOptions | None = None,
        rate: float | None = None,
        tune_leaves: bool = True,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(options)
        self.parameters = {**({"learning_rate": rate} if rate else {}), **(parameters or {})}
        self.tune_leaves = tune_leaves and "num_leaves" not in self.parameters

    def settings(self, problem: Problem, stage: float = _UNTUNED_STAGE) -> dict[str, Any]:
        """LightGBM's parameters before any search."""
        usual = usual_settings(problem, stage)
        # A smaller learning rate than the usual one calls for more trees.
        slowing = usual["learning_rate"] / (usual | self.parameters)["learning_rate"]
        trees = max(round(usual["num_iterations"] * slowing), 1)
        return usual | {"num_iterations": trees} | self.parameters

    def learn(self, problem: Problem, cv: CrossValidation) -> None:
        settings = self.settings(problem)
        if cv.folds:
            trees = self.parameters.get("num_iterations")
            stages = np.unique(np.round(_STAGES / settings["learning_rate"]).astype(int)).tolist()
            stages = [trees] if trees else stages
            searches = (
                cv.search(
                    [(size, n) for n in stages],
                    partial(_path, settings | {"num_leaves": size}, stages),
                    patience=1,
                )
                for size in (_LEAVES if self.tune_leaves else [settings["num_leaves"]])
            )
            (leaves, best), _, self.out_of_fold = best_of(searches, patience=1)
            # More examples bear more trees, and the folds saw only a part of them.
            seen = len(cv.problem) * (1 - 1 / len(cv.folds))
            trees = trees or round(best * np.sqrt(len(problem) / seen))
            settings |= {"num_leaves": leaves, "num_iterations": trees}
        self._fit_trees(problem, settings)

    def fit_with(self, problem: Problem, setting: float) -> Self:
        self._fit_trees(problem, self.settings(problem, setting))
        return self

    def _fit_trees(self, problem: Problem, settings: dict[str, Any]) -> None:
        trees = settings["num_iterations"]
        self.booster = _grown(_untrained(problem, settings), problem, trees).free_dataset()
        self.chosen = {
            "Leaves": settings["num_leaves"],
            "Trees": trees,
            "Learning rate": settings["learning_rate"],
            "Smallest leaf": settings["min_data_in_leaf"],
            "Penalty": settings["lambda_l2"],
            "Share of features": settings["feature_fraction"],
            "Random thresholds": "yes" if settings["extra_trees"] else "no",
        }

    def score(self, matrix: Any) -> np.ndarray:
        is_dense = isinstance(matrix, np.ndarray) and matrix.dtype == np.float32
        if not (is_dense and matrix.strides[0] == matrix.itemsize and len(matrix) >= _MANY_ROWS):
            return _scores(self.booster, matrix)
        if not self._quick or self._quick[0] is not self.booster:
            trees, values, *_ = read_trees(self.booster.model_to_string())
            self._quick = self.booster, SplitBySplit(trees, values)
        return self._quick[1](matrix)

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


def _path(settings: dict[str, Any], stages: list[int], train: Problem, held: Any) -> Iterator[Any]:
    booster, scores = _untrained(train, settings), np.zeros(held.shape[0])
    for done, trees in pairwise([0, *stages]):
        # No tree is added once nothing is left to split.
        before = booster.current_iteration()
        if _grown(booster, train, trees - done).current_iteration() > before:
            scores = scores + _scores(booster, held, start_iteration=before)
        yield scores


def _untrained(problem: Problem, settings: dict[str, Any]) -> lightgbm.Booster:
    parameters = {
        "objective": _OBJECTIVES.get(problem.kind, "none"),
        "max_bin": 63,
        "zero_as_missing": True,
        "seed": problem.seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": current_resources().thread_count,
        "verbosity": -1,
    } | settings
    matrix, outcome = _readable(problem.matrix), problem.outcome.astype(np.float32)
    if isinstance(matrix, np.ndarray):
        parameters = _DENSE | parameters
    data = lightgbm.Dataset(matrix, outcome, weight=problem.weights, params=parameters)
    if not any(map(data.construct().feature_num_bin, range(matrix.shape[1]))):
        # With no column to split on, LightGBM takes no derivatives. Any constant will do.
        parameters["objective"] = _OBJECTIVES.get(problem.kind, "l2")
    return lightgbm.Booster(parameters, data)


def _readable(matrix: Any) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else sparse.csr_matrix(matrix)


def _grown(booster: lightgbm.Booster, problem: Problem, more: int) -> lightgbm.Booster:
    def derivatives(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        return problem.derivatives(scores)

    for _ in range(more):
        booster.update(fobj=derivatives if booster.params["objective"] == "none" else None)
    return booster


def _scores(booster: lightgbm.Booster, matrix: Any, **trees: Any) -> Any:
    threads = current_resources().thread_count
    return booster.predict(_readable(matrix), raw_score=True, num_threads=threads, **trees)
