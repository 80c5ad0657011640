"""Gradient-boosted trees, by LightGBM."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse

from ehrkit import current_resources
from ehrkit.features import Problem
from ehrkit.plugins.models.baselines.options import BoostingOptions
from ehrkit.plugins.models.baselines.tuning import Tuning, descend

_LEAVES = (4, 12, 36, 108)
# In units of the learning rate: at 0.1, at most 1,000 rounds, and 30 without gain end the search.
_MOST_ROUNDS, _PATIENCE, _UNTUNED_ROUNDS = 100, 3, 7.5


@dataclass(frozen=True, eq=False)
class Boosted:
    chosen: dict[str, Any]
    booster: lightgbm.Booster

    @property
    def importance(self) -> np.ndarray:
        gains = self.booster.feature_importance("gain")
        return gains / (gains.sum() or 1)

    def score(self, matrix: Any) -> np.ndarray:
        threads = current_resources().thread_count
        scores = self.booster.predict(
            sparse.csr_matrix(matrix), raw_score=True, num_threads=threads
        )
        return np.asarray(scores)

    def save(self, path: Path) -> None:
        path.with_suffix(".txt").write_text(self.booster.model_to_string())
        path.with_suffix(".json").write_text(json.dumps(self.chosen))

    @classmethod
    def load(cls, path: Path) -> "Boosted":
        booster = lightgbm.Booster(model_str=path.with_suffix(".txt").read_text())
        return cls(json.loads(path.with_suffix(".json").read_bytes()), booster)


def fit_boosted(problem: Problem, options: BoostingOptions) -> Boosted:
    tuning = Tuning.of(problem, options)
    rate = options.learning_rate
    leaves, rounds = _LEAVES[1], round(_UNTUNED_ROUNDS / rate)
    if tuning.folds:
        leaves, rounds = _tune(tuning, rate)
        # More examples bear more trees, and the folds saw only a part of them.
        seen = len(tuning.sample) * (1 - 1 / len(tuning.folds))
        rounds = round(rounds * np.sqrt(len(problem) / seen))
    booster = lightgbm.train(_parameters(problem, rate, leaves), _dataset(problem), rounds)
    return Boosted({"Leaves": leaves, "Trees": rounds, "Tuned": tuning.summary}, booster)


def _tune(tuning: Tuning, rate: float) -> tuple[int, int]:
    """The leaves and rounds with the lowest held-out log loss."""
    data = _dataset(tuning.sample)
    folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in tuning.folds]
    rounds: dict[int, int] = {}

    def loss(leaves: int) -> float:
        results: Any = lightgbm.cv(
            _parameters(tuning.sample, rate, leaves),
            data,
            round(_MOST_ROUNDS / rate),
            folds=folds,
            callbacks=[lightgbm.early_stopping(round(_PATIENCE / rate), verbose=False)],
        )
        losses = results["valid binary_logloss-mean"]
        rounds[leaves] = len(losses)
        return losses[-1]

    leaves, _ = descend(_LEAVES, loss, patience=1)
    return leaves, rounds[leaves]


def _dataset(problem: Problem) -> lightgbm.Dataset:
    return lightgbm.Dataset(sparse.csr_matrix(problem.matrix), problem.positive.astype(np.float32))


def _parameters(problem: Problem, rate: float, leaves: int) -> dict[str, Any]:
    return {
        "objective": "binary",
        "learning_rate": rate,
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
