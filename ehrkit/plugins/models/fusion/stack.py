"""The stack of linear models and trees on the whole record, and its blend with the network."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy import optimize

from ehrkit import Examples, FitContext, Targets
from ehrkit.learners import ColumnwiseModel
from ehrkit.plugins.models.fusion import members
from ehrkit.plugins.models.fusion.columns import FusionMatrix

_EXAMPLES_FOR_SCALES, _EXAMPLES_FOR_SIZE = 10_000, 300
_PRIOR_SHARE, _PRIOR_PRECISION = 0.25, 30.0
"""A normal prior on the network's share, which a few validation patients would make erratic."""
_CASES_FOR_HALF = 15
"""With this many validation cases the share is halved: so small a cohort trains a poor network."""


class TabularStack(ColumnwiseModel):
    name = "the stack"

    def __init__(self, matrix: FusionMatrix, targets: Targets, max_entries: int) -> None:
        self.features, self.targets, self.max_entries = matrix, targets, max_entries

    @property
    def importance_name(self) -> str:  # type: ignore[override]
        return f"{self.score_name.capitalize()} per standard deviation"

    def importances(self) -> dict[int, np.ndarray]:
        return self.effects()

    def make_features(self) -> Any:
        return self.features

    def make_learner(self) -> members.RecordStack:
        table = self.features.columns
        if table.is_empty():
            return members.RecordStack({}, table)
        # A ridge's scores have no scale until they are weighed, which many targets forgo.
        ridges = {} if self.shares_setting else members.ridges(table)
        return members.RecordStack(ridges | members.lasso_and_trees(table), table)

    def fit(self, train: Examples, validation: Examples, context: FitContext) -> None:
        self.features.fit(self._sample(train, _EXAMPLES_FOR_SCALES, context.seed))
        few = self._sample(train, _EXAMPLES_FOR_SIZE, context.seed)
        entries = self.features.transform(few).nnz / len(few)
        sample = self._sample(train, int(self.max_entries / max(entries, 1)), context.seed)
        if len(sample) < len(train):
            context.remark(
                f"To bound memory, the linear models and trees learned from {len(sample):,} of "
                f"{len(train):,} training examples, positives first (-o max_entries)."
            )
        matrix, patients = self.features.drop_rare(sample).tocsc(), sample.table["patient"]
        columns = members.with_scales(self.features.columns, matrix, patients.n_unique())
        self.features.columns = members.with_limits(columns, matrix)
        self.fit_matrix(matrix, sample, context.seed)

    def _sample(self, examples: Examples, most: int, seed: int) -> Examples:
        """A case-control sample, up to half of it cases, weighted to stand for all the examples."""
        if len(examples) <= most:
            return examples
        order = np.random.default_rng(seed).permutation(len(examples))
        case = self.targets.positive(examples.labels).astype(int)
        rank = np.where(case[order], case[order].cumsum(), (1 - case[order]).cumsum())
        kept = order[np.argsort(rank, kind="stable")[: max(most, 2)]]
        weights = examples.weights * np.bincount(case)[case] / np.bincount(case[kept])[case]
        return replace(examples, known_weights=weights).take(kept)

    def training_matrix(self, train: Examples) -> Any:
        return self.features.transform(train).tocsc()

    def redact(self, train: Examples) -> None:
        super().redact(train)
        # `load` makes a ridge regression only for each part that still has columns.
        names = list(self.make_learner().members)
        for learner in self.learners.values():
            cast(members.RecordStack, learner).keep_members(names)

    def predict(self, examples: Examples) -> np.ndarray:
        blocks = map(self._within_limits, self.features.blocks(examples))
        return np.vstack([self.score(block.tocsc()) for block in blocks])

    def _within_limits(self, rows: Any) -> Any:
        if "limit" in self.features.columns:  # A run of format 1 has none.
            limits = self.features.columns["limit"].to_numpy().astype(np.float32)[rows.indices]
            rows.data = rows.data.clip(-limits, limits)
        return rows


def network_share(
    network: np.ndarray, stack: np.ndarray, validation: Examples, targets: Targets
) -> float:
    """The network's weight in the blend of the two sets of scores, from 0 to 1."""

    def loss(share: float) -> float:
        blend = stack + share * (network - stack)
        prior = _PRIOR_PRECISION * (share - _PRIOR_SHARE) ** 2 / 2
        return targets.log_loss(blend, validation.labels, validation.weights) + prior

    outcomes = targets.outcomes(validation.labels)
    cases = min((outcomes == 0).sum(), (outcomes == 1).sum())
    if targets.kind == "regression":
        cases = targets.known(validation.labels).sum() // 2
    elif targets.kind == "survival":
        cases = min(outcomes.sum(), len(outcomes) // 2)
    best = optimize.minimize_scalar(loss, bounds=(0, 1)).x
    return round(float(best * cases / (cases + _CASES_FOR_HALF)), 2)
