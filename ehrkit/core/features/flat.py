"""Each example's whole window as one row of a sparse matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.matrix import ColumnGroup, FeatureMatrix
from ehrkit.core.features.modalities import Features
from ehrkit.core.features.options import CodeLevel
from ehrkit.core.features.summaries import Indicators
from ehrkit.core.features.totals import VISITS, Totals, VisitCounts
from ehrkit.core.features.values import LatestValues
from ehrkit.core.models.description import inputs_of
from ehrkit.core.models.model import FitContext
from ehrkit.core.models.redaction import redact


@dataclass(frozen=True, eq=False)
class Flat:
    matrix: Any
    """(examples, columns), float32: a SciPy CSR array, or a numpy array if it is dense."""

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: np.ndarray) -> "Flat":
        return Flat(self.matrix[rows])


class FlatFeatures(Features):
    """The columns of `groups`, less the rare ones. See `FeatureMatrix` for `may_be_dense`."""

    _built: tuple[Examples, pl.DataFrame, Any] | None = None
    """The training matrix, which `fit` needs too, kept for the `transform` that mostly follows."""

    def __init__(
        self,
        *args: Any,
        groups: Sequence[ColumnGroup] = (),
        code_level: CodeLevel = "all",
        may_be_dense: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(*args, code_level=code_level, **settings)
        # A new group goes last, so that the columns of saved runs keep their positions.
        groups = groups or (Indicators(), Totals(), LatestValues(), VisitCounts())
        self._matrix = FeatureMatrix(self, groups, may_be_dense)

    @property
    def input_kinds(self) -> list[str]:
        visits = [VISITS] if VISITS in self.columns.get_column("group", default=[]) else []
        return inputs_of([*self.modalities, *visits])

    @property
    def columns(self) -> pl.DataFrame:
        """A row per column of the matrix: `name`, `description` and its training `patients`."""
        return self._matrix.columns

    @columns.setter
    def columns(self, kept: pl.DataFrame) -> None:
        self._matrix.columns = kept

    def fit(self, train: Examples, context: FitContext) -> Self:
        def learn(folder: Path) -> None:
            built.append(self._matrix.fit(train).drop_rare(train))
            self._matrix.save(folder)

        built: list[Any] = []
        super().fit(train, context)
        groups = [(type(group).__qualname__, vars(group)) for group in self._matrix.groups]
        wanted = self.wanted, self.wants_visits
        inputs = wanted, self.topic_options.model_dump(), self.code_level, self.time_step
        self._matrix.load(context.cached("flat", (groups, inputs, context.seed), learn, train))
        if self.columns.is_empty():
            raise EhrkitError(
                f"No two training patients share any {', '.join(self.modalities)}, so there is "
                "nothing to learn from. Use more patients, or other inputs (-o modalities=...)."
            )
        self._built = (train, self.columns, built[0]) if built else None
        return self

    def transform(self, examples: Examples) -> Flat:
        if self._built:
            (train, columns, matrix), self._built = self._built, None
            is_same = examples.snapshot is train.snapshot and columns is self.columns
            if is_same and np.array_equal(examples.ids, train.ids):
                return Flat(matrix)
        return Flat(self._matrix.transform(examples))

    @property
    def is_dense(self) -> bool:
        return self._matrix.is_dense

    def map(self, function: Callable[[Any], np.ndarray], examples: Examples) -> np.ndarray:
        """As `FeatureMatrix.map`."""
        return self._matrix.map(function, examples)

    def redact(self, train: Examples) -> np.ndarray:
        """It returns the former places of the columns that stay."""
        super().redact(train)
        return redact(self._matrix, train)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._matrix.save(folder)

    def load(self, folder: Path) -> Self:
        self._matrix.load(folder)
        return super().load(folder)
