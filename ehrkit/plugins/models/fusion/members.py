"""The members of the stack, and the columns that each of them reads."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.sparsefuncs import mean_variance_axis

from ehrkit import learners
from ehrkit.features import ORDER
from ehrkit.learners import OnColumns, Screened

_PART = "group", "counted", "recent"
"""Columns that agree in these are scaled together, and have a ridge regression to themselves."""
_PIVOT = 3.0
"""About the IDF of one term. See `tf_idf`."""
_LEAST_SPREAD = 0.1
"""That of a code that 1% of examples have. A rarer one is penalised about as much."""
_USUAL_PENALTY = 3.0
"""That of a common code in a group of 200, which thus gets a penalty factor of 1."""
_SCREENED_FOR_LASSO, _SCREENED_FOR_TREES = 500, 100
_MOST_VARIED = 60
"""Trees also get so many of each group: a partner in an interaction may show no effect alone."""


def with_scales(columns: pl.DataFrame, matrix: Any, patients: int) -> pl.DataFrame:
    """Add each column's `spread` and scales, which a run keeps.

    `scale` gives a part's rows about unit length. For counts it is the IDF, and `typical_scale`
    includes the division by a row's length. `lasso_scale` is the inverse of a penalty factor.
    """
    means, variances = mean_variance_axis(matrix, axis=0)
    idf = learners.inverse_document_frequency(pl.col("patients"), patients)
    weight = pl.when("counted").then(idf).otherwise(1)
    length = (pl.col("square") * weight**2).sum().over(_PART).sqrt().clip(lower_bound=1e-6)
    typical = weight / (length + _PIVOT * pl.col("counted"))
    scale = pl.when("counted").then(weight).otherwise(typical).cast(pl.Float32)
    # The penalty grows with the root of a column's spread (Pareto scaling), and with
    # sqrt(log p) of its group, as the best of p noise columns does.
    spread = (pl.col("spread") ** 2 + _LEAST_SPREAD**2).sqrt()
    size = (2 * pl.len().over("group")).log().clip(lower_bound=2)
    lasso_scale = (_USUAL_PENALTY / (spread * size)).sqrt().cast(pl.Float32)
    return (
        columns.with_columns(spread=np.sqrt(variances), square=variances + means**2)
        .with_columns(scale=scale, typical_scale=typical, lasso_scale=lasso_scale)
        .drop("square")
    )


def with_limits(columns: pl.DataFrame, matrix: Any) -> pl.DataFrame:
    """Add each column's `limit`: for a recent one, about the largest training value of its part.

    If all training records lay a month before their cutoffs, one of today would otherwise count
    dozens of times more than any that the linear models have seen.
    """
    columns = columns.with_columns(limit=abs(matrix).max(axis=0).toarray().ravel())
    largest = pl.col("limit").max().over(_PART)
    # Rounded up to an eighth of a doubling, so that it is no patient's own value.
    rounded = 2 ** ((8 * largest.log(2)).ceil() / 8)
    return columns.with_columns(limit=pl.when("recent").then(rounded).otherwise(np.inf))


def ridges(columns: pl.DataFrame) -> dict[str, OnColumns]:
    """For many weak signs: one for each part. Pairs of codes only repeat the codes."""
    parts = columns.with_row_index().remove(group=ORDER).partition_by(_PART, as_dict=True)
    members: dict[str, OnColumns] = {}
    for (group, counted, recent), part in parts.items():
        name = f"ridge on {'counts of ' if counted else ''}{'recent ' if recent else ''}{group}"
        scale, pivot = columns["scale"].to_numpy(), _PIVOT if counted else None
        members[name] = OnColumns(learners.Ridge(), part["index"].to_numpy(), scale, pivot)
    return members


def lasso_and_trees(columns: pl.DataFrame) -> dict[str, OnColumns]:
    """For a few strong signs, and for thresholds and interactions."""
    scale = columns["lasso_scale"].to_numpy()
    untimed = columns.with_row_index().remove(pl.col("recent") | (pl.col("group") == ORDER))
    rank = pl.col("spread").rank("ordinal", descending=True).over("group")
    varied = untimed.filter(rank <= _MOST_VARIED)["index"].to_numpy()
    trees = learners.Boosting(tune_leaves=False)
    return {
        "lasso": Screened(learners.Lasso(tolerance=1e-3), scale, _SCREENED_FOR_LASSO),
        "trees": Screened(trees, scale, _SCREENED_FOR_TREES, always=varied),
    }


class RecordStack(learners.Stack):
    """A stack of such members, on the columns of a table from `with_scales`."""

    members: dict[str, Any]

    def __init__(self, members: dict[str, OnColumns], table: pl.DataFrame) -> None:
        super().__init__(members)
        self.table = table

    def keep_members(self, names: list[str]) -> None:
        """The others are ridge regressions without a column, and so are constants."""
        weights = dict(zip(self.members, self.weights, strict=True))
        for name in weights.keys() - {*names}:
            self.bias = self.bias + weights[name] * self.members[name].learner.bias
        self.members = {name: self.members[name] for name in names}
        self.parts = list(self.members.values())
        self.weights = np.array([weights[name] for name in names])

    @property
    def importance(self) -> np.ndarray:
        """What one standard deviation of each column adds to the score, the trees aside."""
        effects, typical = np.zeros(len(self.table)), self.table["typical_scale"].to_numpy()
        for member, weight in zip(self.members.values(), self.weights, strict=True):
            if not isinstance(member.learner, learners.Boosting):
                scale = (typical if member.pivot else member.scale)[member.columns]
                effects[member.columns] += weight * scale * member.learner.weights
        return effects * self.table["spread"].to_numpy()
