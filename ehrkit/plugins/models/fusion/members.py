"""The members of the stack, and the columns that each of them reads."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit import EhrkitError, learners
from ehrkit.features import ORDER
from ehrkit.learners import Learner, OnColumns, OnRanks, Screened
from ehrkit.plugins.models.fusion.columns import NOTES, TEXT_VECTORS, TIMELINE_VECTORS, TOTALS
from ehrkit.plugins.models.fusion.fragments import FRAGMENTS
from ehrkit.plugins.models.fusion.options import FusionOptions
from ehrkit.plugins.models.fusion.perceptrons import Perceptrons

_PART = "group", "counted", "recent"
"""Columns that agree in these are scaled together, and have a ridge regression to themselves."""
_GROUP = pl.col("group")
_IS_COUNT = pl.col("counted") | (_GROUP == FRAGMENTS)
_IS_VECTOR = _GROUP.is_in([TEXT_VECTORS, TIMELINE_VECTORS])
_IS_SUMMARY = ~(_IS_COUNT | (_GROUP == TEXT_VECTORS))
"""The columns of `lightgbm`, each in its own unit and with 0 for missing; and timeline vectors."""
_PIVOT = 3.0
"""About the IDF of one term. See `tf_idf`."""
_LEAST_SPREAD = 0.1
"""That of a code that 1% of examples have. A rarer one is penalised about as much."""
_USUAL_PENALTY = 3.0
"""That of a common code in a group of 200, which thus gets a penalty factor of 1."""
_SCREENED_FOR_LASSO, _SCREENED_FOR_TREES = 500, 100
_SLOW_RATE, _FEW_EXAMPLES = 0.03, 2_000


def with_scales(columns: pl.DataFrame, matrix: Any, patients: int) -> pl.DataFrame:
    """Add each column's `spread` and scales, which a run keeps.

    `scale` gives a part's rows about unit length. For counts it is the IDF, and `typical_scale`
    includes the division by a row's length. `lasso_scale` is the inverse of a penalty factor.
    """
    means, variances = learners.column_moments(matrix)
    idf = learners.inverse_document_frequency(pl.col("patients"), patients)
    weight = pl.when(_IS_COUNT).then(idf).otherwise(1)
    length = (pl.col("square") * weight**2).sum().over(_PART).sqrt().clip(lower_bound=1e-6)
    typical = weight / (length + _PIVOT * _IS_COUNT)
    scale = pl.when(_IS_COUNT).then(weight).otherwise(typical).cast(pl.Float32)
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
    limits, [recent] = np.zeros(len(columns)), np.nonzero(columns["recent"].to_numpy())
    if len(recent):
        limits[recent] = abs(sparse.csc_array(matrix[:, recent])).max(axis=0).toarray().ravel()
    columns = columns.with_columns(limit=limits)
    largest = pl.col("limit").max().over(_PART)
    # Rounded up to an eighth of a doubling, so that it is no patient's own value.
    rounded = 2 ** ((8 * largest.log(2)).ceil() / 8)
    return columns.with_columns(limit=pl.when("recent").then(rounded).otherwise(np.inf))


def within_limits(columns: pl.DataFrame, matrix: Any) -> Any:
    """The dense or CSR matrix, clipped in place."""
    if "limit" not in columns:  # A run of format 1 has none.
        return matrix
    limits = columns["limit"].to_numpy().astype(np.float32)
    if sparse.issparse(matrix):
        matrix.data = matrix.data.clip(-limits[matrix.indices], limits[matrix.indices])
    else:
        [own] = np.nonzero(np.isfinite(limits))
        matrix[:, own] = matrix[:, own].clip(-limits[own], limits[own])
    return matrix


def by_column(matrix: Any) -> Any:
    """In the form from which members take their columns soonest."""
    return matrix.tocsc() if sparse.issparse(matrix) else matrix


def members(
    columns: pl.DataFrame, options: FusionOptions, many: bool, scratch: Path | None
) -> dict[str, Learner]:
    """On a table from `with_scales`. Of `many` targets, each gets trees and a lasso."""

    def where(condition: pl.Expr, value: Any = 1) -> np.ndarray:
        each = columns.with_columns(value=pl.when(condition).then(value).otherwise(0))
        return each["value"].to_numpy().astype(np.float32)

    is_plain = _GROUP.is_in([NOTES, TEXT_VECTORS, ORDER]) & ~pl.col("recent")
    summaries, for_trees = np.flatnonzero(where(_IS_SUMMARY)), where(_IS_SUMMARY | is_plain)
    trees, always = Trees(options.leaves), () if many else summaries
    found: dict[str, Learner] = {"trees": Screened(trees, for_trees, _SCREENED_FOR_TREES, always)}
    if many:
        # With no out-of-fold scores to scale a ridge by, a lasso takes its place.
        scale = where(pl.col("counted") | _IS_VECTOR | (_GROUP == TOTALS), "lasso_scale")
        if scale.any():
            found["lasso"] = Screened(learners.Lasso(), scale, _SCREENED_FOR_LASSO)
        return found
    if where(_IS_SUMMARY, "spread").any():
        found["networks"] = OnRanks(Perceptrons(options, scratch), summaries)
    found |= _ridges(columns)
    kinds = {name: "ridges" if name.startswith("ridge") else name for name in found}
    if {*kinds.values()} <= {*options.without}:
        raise EhrkitError(
            "-o without leaves no member of fusion that reads these inputs. Keep the "
            f"{' or the '.join(dict.fromkeys(kinds.values()))}."
        )
    return {name: found[name] for name, kind in kinds.items() if kind not in options.without}


def parts(columns: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """By the name of its ridge regression, each part's rows with their `index`."""
    # Pairs of codes only repeat the codes.
    each = columns.with_row_index().remove(group=ORDER).partition_by(_PART, as_dict=True)
    return {
        f"ridge on {'counts of ' if counted else ''}{'recent ' if recent else ''}{group}": part
        for (group, counted, recent), part in each.items()
    }


def _ridges(columns: pl.DataFrame) -> dict[str, Learner]:
    """For many weak signs: one for each kind of count, and for each encoder."""
    found: dict[str, Learner] = {}
    for name, part in parts(columns).items():
        reads = learners.Ridge(), part["index"].to_numpy(), columns["scale"].to_numpy()
        if part.select(_IS_COUNT.all()).item():
            found[name] = learners.NaiveBayesWeighted(*reads, _PIVOT)
        elif part.select(_IS_VECTOR.all()).item():
            found[name] = OnColumns(*reads)
    return found


class Trees(learners.Boosting):
    """As `lightgbm`, in shorter steps where there are examples enough to gain by them."""

    def __init__(self, leaves: int | None = None) -> None:
        super().__init__(tune_leaves=False, parameters={"num_leaves": leaves} if leaves else {})

    def learn(self, problem: learners.Problem, cv: learners.CrossValidation) -> None:
        if len(problem) >= _FEW_EXAMPLES:
            self.parameters["learning_rate"] = _SLOW_RATE
        super().learn(problem, cv)

    def contributions(self, matrix: Any) -> sparse.csr_array:
        """TreeSHAP (Lundberg et al. 2020). LightGBM adds a column for the mean score."""
        found = self.booster.predict(sparse.csr_matrix(matrix), pred_contrib=True, num_threads=1)
        return sparse.csr_array(found)[:, :-1]


class RecordStack(learners.Stack):
    weighted_cox = False

    def fit(self, problem: learners.Problem) -> Self:
        if self.weighted_cox and isinstance(problem, learners.TimeProblem):
            problem = problem.averaged()
        return super().fit(problem)

    def keep_members(self, names: list[str]) -> None:
        """The others have lost all their columns, and so are constants."""
        weights = dict(zip(self.members, self.weights, strict=True))
        for name in weights.keys() - {*names}:
            [constant] = self.members[name].score(sparse.csc_array((1, 0)))
            self.bias = self.bias + weights[name] * constant
        self.members = {name: self.members[name] for name in names}
        self.parts = list(self.members.values())
        self.weights = np.array([weights[name] for name in names])

    def slopes(self, columns: pl.DataFrame) -> np.ndarray:
        """About what a rise of 1 in each column adds to the score, by the linear members."""
        slopes, typical = np.zeros(len(columns)), columns["typical_scale"].to_numpy()
        for member, weight in self.weighed():
            if isinstance(member, OnColumns) and not isinstance(member.learner, Trees):
                scale = (typical if member.pivot else member.scale)[member.columns]
                scale = scale * getattr(member, "factors", 1)
                slopes[member.columns] += weight * scale * member.learner.importance
        return slopes
