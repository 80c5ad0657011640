"""The base of models whose score is a weighted sum of named features. Imports quickly."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from ehrkit.core.base.sections import Section
from ehrkit.core.learning.columnwise import ColumnwiseModel
from ehrkit.core.learning.sections import top_features
from ehrkit.core.models.description import INTERCEPT

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class LinearModel(ColumnwiseModel):
    """Its learner is linear, and its `importance` holds the weights."""

    importance_name = "Coefficient"

    def importances(self) -> dict[int, np.ndarray]:
        return self.effects()

    def top_features(self, columns: pl.DataFrame, remark: str = "") -> Section:
        is_ratio = self.targets.kind == "survival"
        return top_features(
            columns,
            self.outcome_names,
            self.importances(),
            "Hazard ratio" if is_ratio else self.score_name.capitalize(),
            f"{remark} Each is for a rise of 1 in the feature, with the others held as they are.",
            shown_as=(lambda weight: math.exp(min(weight, 50))) if is_ratio else float,
            units="unit" in columns.columns,
        )

    def coefficients(self) -> pl.DataFrame:
        import numpy as np
        import polars as pl
        from scipy import sparse

        columns = self.features.columns
        unit = pl.col("unit") if "unit" in columns.columns else pl.lit(None, pl.String)
        terms = columns.select(feature="name", description="description", unit=unit)
        terms = terms.with_columns(patients=columns["patients"].cast(pl.Int64))
        names, weights = self.outcome_names, self.importances()
        at_zero = self.score(sparse.csr_array((1, len(columns)), dtype=np.float32))
        parts = []
        for number, constants in enumerate(at_zero.reshape(len(names), -1)):
            own = weights.get(number, np.zeros(len(columns))).astype(float)
            first = pl.DataFrame({"feature": self._constant_names(), "coefficient": constants})
            part = pl.concat(
                [first, terms.with_columns(coefficient=own).filter(own != 0)], how="diagonal"
            )
            parts.append(part.with_columns(target=pl.lit(names[number])))
        scale = pl.lit(self.score_name)
        return pl.concat(parts).select("target", *terms.columns, "coefficient", scale=scale)

    def _constant_names(self) -> list[str]:
        if self.targets.kind != "survival":
            return [INTERCEPT]
        target: Any = self.targets.items[0]
        spans = pairwise(target.edges)
        return [f"(log baseline cumulative hazard, day {a:.5g} to {b:.5g})" for a, b in spans]
