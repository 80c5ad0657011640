"""Each example's whole window as one row of a sparse matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import blocks
from ehrkit.core.features.modalities import EVENT_KINDS, Features
from ehrkit.core.models.model import FitContext

_FEWEST_PATIENTS = 2
"""A column that only one training patient has could do nothing but memorise that patient."""


@dataclass(frozen=True, eq=False)
class Flat:
    matrix: Any
    """(examples, columns), float32: a SciPy CSR array, or a numpy array if it is dense."""

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def take(self, rows: np.ndarray) -> "Flat":
        return Flat(self.matrix[rows])


class Part(NamedTuple):
    """Some columns of the matrix."""

    labels: pl.DataFrame
    """`name` and `description` of each column."""
    values: sparse.sparray | np.ndarray


def sparse_values(
    entries: pl.DataFrame, value: pl.Expr, shape: tuple[int, int]
) -> sparse.coo_array:
    """A matrix that holds `value` at each `row` and `feature` of `entries`."""
    entries = entries.select("row", "feature", value=value.cast(pl.Float32)).drop_nulls()
    rows, features = (entries[name].cast(pl.Int32).to_numpy() for name in ("row", "feature"))
    return sparse.coo_array((entries["value"].to_numpy(), (rows, features)), shape=shape)


class FlatFeatures(Features):
    """Multi-hot over the window, then log(1 + records) of each modality, then sex and age."""

    columns: pl.DataFrame
    """A row per column of the matrix: `name`, `description` and its training `patients`."""

    def fit(self, train: Examples, context: FitContext) -> Self:
        super().fit(train, context)
        inputs = (type(self).__name__, self.wanted, self.topic_options.model_dump())
        settings = (*inputs, context.seed, train.ids.tolist())
        self._load_columns(context.cached("flat", settings, lambda to: self._learn(train, to)))
        if self.columns.is_empty():
            raise EhrkitError(
                f"No two training patients share any {', '.join(self.modalities)}, so there is "
                "nothing to learn from. Use more patients, or other inputs (-o modalities=...)."
            )
        return self

    def _learn(self, train: Examples, folder: Path) -> None:
        patients = train.table["patient"].unique().sort().to_numpy()
        has = []
        for block in blocks(train):
            parts = list(self.parts(block))
            owners = np.searchsorted(patients, block.table["patient"].to_numpy())
            owns = sparse.eye_array(len(patients), dtype=bool, format="csc")[:, owners]
            has.append(owns @ (_joined(parts) != 0))
        labels = [part.labels.select("name", "description") for part in parts]
        self.columns = (
            pl.concat(labels, how="vertical_relaxed")
            .with_columns(patients=sum(has[1:], has[0]).count_nonzero(axis=0))
            .with_row_index("position")
            .filter(pl.col("patients") >= _FEWEST_PATIENTS)
        )
        self.columns.write_parquet(folder / "columns.parquet")

    def transform(self, examples: Examples) -> Flat:
        kept = self.columns["position"].to_numpy()
        rows = [_joined(list(self.parts(block)))[:, kept] for block in blocks(examples)]
        matrix = sparse.vstack(rows, format="csr")
        matrix.sort_indices()
        return Flat(matrix)

    def parts(self, examples: Examples) -> Iterator[Part]:
        """Every candidate column, of which `fit` keeps those that several patients have."""
        labels = self.labels
        found = self.occurrences(examples, by_day=False)
        yield Part(labels, sparse_values(found, pl.lit(1), (len(examples), len(labels))))
        yield self.totals(examples)

    def totals(self, examples: Examples) -> Part:
        """The numbers of records, known to the vocabulary or not, and the demographics."""
        kinds = {**EVENT_KINDS, "labs": "measurement", "topics": "note"}
        records = pl.concat(
            [
                examples.events().select("row", "kind"),
                examples.notes().select("row", kind=pl.lit("note")),
            ]
        )
        counted = [kinds[modality] for modality in self.channels]
        counts = records.group_by("row").agg(
            (pl.col("kind") == kind).sum().log1p().alias(f"number of {kind} records")
            for kind in counted
        )
        table = examples.table.join(
            counts.collect(engine="streaming"), on="row", how="left", maintain_order="left"
        ).select(pl.col("^number of .*$").fill_null(0), *self.demographics.columns(pl.col("age")))
        labels = pl.DataFrame({"name": table.columns}).with_columns(description=None)
        return Part(labels, table.cast(pl.Float32).to_numpy())

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.columns.write_parquet(folder / "columns.parquet")

    def load(self, folder: Path) -> Self:
        self._load_columns(folder)
        return super().load(folder)

    def _load_columns(self, folder: Path) -> None:
        self.columns = pl.read_parquet(folder / "columns.parquet", glob=False)


def _joined(parts: list[Part]) -> sparse.csr_array:
    matrices = [sparse.csr_array(part.values) for part in parts]
    return sparse.hstack(matrices, format="csr", dtype=np.float32)
