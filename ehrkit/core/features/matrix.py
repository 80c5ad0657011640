"""The one builder of flat matrices: a row per example, from groups of columns side by side."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import blocks
from ehrkit.core.features.modalities import Features
from ehrkit.core.models.redaction import redact, require_some

_FEWEST_PATIENTS = 2
"""A column that only one training patient has could do nothing but memorise that patient."""
_REPEAT = 0.3


class Columns(NamedTuple):
    """Some columns of the matrix."""

    labels: pl.DataFrame
    """`name` and, optionally, the `description` and `unit` of each column."""
    values: sparse.sparray | np.ndarray
    group: str = ""
    """The kind of input, for learners that treat each kind apart."""
    counted: bool = False
    """Whether the values are counts, which the matrix holds as 1 + 0.3 log(count) above 1."""
    recent: bool = False
    """Whether older records count for less."""

    @classmethod
    def of(cls, table: pl.DataFrame, group: str = "", units: list[str] | None = None) -> Self:
        """From a table of numbers with a row per example."""
        labels = pl.DataFrame({"name": table.columns} | ({"unit": units} if units else {}))
        return cls(labels, table.cast(pl.Float32).to_numpy(), group)

    def suffixed(self, summary: str) -> Self:
        return self._replace(labels=self.labels.with_columns(pl.col("name") + f", {summary}"))


class ColumnGroup(ABC):
    """Makes columns from examples. `features` holds the vocabularies that all groups share."""

    @abstractmethod
    def columns(self, features: Features, examples: Examples) -> Iterator[Columns]:
        """The same columns in the same order, whatever the examples."""

    def fit(self, features: Features, train: Examples) -> None:  # noqa: B027
        """Learn whatever else the columns need."""

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write what `fit` learned, in a file of a name that no other group uses."""

    def load(self, folder: Path) -> None:  # noqa: B027
        """Read what `save` wrote."""

    def redact(self, features: Features, train: Examples) -> None:  # noqa: B027
        """As `Model.redact`, for what `save` writes. `features` are redacted already."""


class FeatureMatrix:
    """The columns of some groups, over fitted `features`, as float32 CSR arrays."""

    columns: pl.DataFrame
    """A row per column: `name`, `description`, `unit`, `group`, `counted`, `recent`, and `position`
    among all that the groups make. Rows may be dropped from it, and the matrix follows."""

    def __init__(self, features: Features, groups: Sequence[ColumnGroup]) -> None:
        self.features, self.groups = features, groups

    def fit(self, train: Examples) -> Self:
        for group in self.groups:
            group.fit(self.features, train)
        self._list_columns(train)
        return self

    def _list_columns(self, train: Examples) -> None:
        described = [
            part.labels.select("name", pl.col("^(description|unit)$")).with_columns(
                group=pl.lit(part.group), counted=part.counted, recent=part.recent
            )
            for part in self._columns(train.take([0]))
        ]
        named = pl.DataFrame(schema=dict.fromkeys(("name", "description", "unit"), pl.String))
        table = pl.concat([named, *described], how="diagonal_relaxed")
        self.columns = table.with_row_index("position")

    def drop_rare(self, train: Examples, fewest: int = _FEWEST_PATIENTS) -> sparse.csr_array:
        """Keep the columns that several `patients` have, and return these examples' matrix."""
        matrix = self.transform(train)
        _, owners = np.unique(train.table["patient"].to_numpy(), return_inverse=True)
        owns = sparse.csr_array((np.ones(len(owners), bool), (owners, np.arange(len(owners)))))
        has = sparse.csr_array((matrix.data != 0, matrix.indices, matrix.indptr), matrix.shape)
        patients = np.bincount((owns @ has).indices, minlength=matrix.shape[1])
        kept = patients >= fewest
        self.columns = self.columns.with_columns(patients=patients).filter(kept)
        return matrix if kept.all() else matrix[:, kept]

    def redact(self, train: Examples) -> np.ndarray:
        """Follow the redacted `features`, and return the former places of the columns that stay."""
        former = self.columns.with_row_index("former").filter(pl.col("patients") >= MIN_PATIENTS)
        for group in self.groups:
            redact(group, self.features, train)
        self._list_columns(train)
        self.drop_rare(train, MIN_PATIENTS)
        key = [name for name in ("name", "group", "counted", "recent") if name in former.columns]
        # One code may be both a diagnosis and a procedure.
        twin = pl.int_range(pl.len()).over(key)
        renewed = ["position", "description", "patients"]
        present = self.columns.select(*key, *renewed, twin=twin)
        former = former.drop(renewed).with_columns(twin=twin)
        kept = former.join(present, on=[*key, "twin"], maintain_order="left")
        require_some(len(kept), "input")
        self.features.relabel()
        self._list_columns(train)
        names = self.columns["name"].gather(kept["position"])
        self.columns = kept.drop("former", "twin").with_columns(names)
        return kept["former"].to_numpy()

    def transform(self, examples: Examples) -> sparse.csr_array:
        return sparse.vstack([*self.blocks(examples)], format="csr")

    def blocks(self, examples: Examples) -> Iterator[sparse.csr_array]:
        """The matrix, some rows at a time."""
        kept = self.columns["position"].to_numpy()
        for block in blocks(examples, self.shares(examples)):
            matrix = sparse.hstack([*map(_values, self._columns(block))], format="csr")[:, kept]
            matrix.eliminate_zeros()
            matrix.sort_indices()
            yield matrix

    def shares(self, examples: Examples) -> np.ndarray:
        """How much of a block each example fills, if the groups need more memory than usual."""
        return np.zeros(len(examples))

    def save(self, folder: Path) -> None:
        self.columns.write_parquet(folder / "columns.parquet")
        for group in self.groups:
            group.save(folder)

    def load(self, folder: Path) -> Self:
        self.columns = pl.read_parquet(folder / "columns.parquet", glob=False)
        for group in self.groups:
            group.load(folder)
        return self

    def _columns(self, examples: Examples) -> Iterator[Columns]:
        for group in self.groups:
            yield from group.columns(self.features, examples)


def _values(part: Columns) -> sparse.csr_array:
    values = sparse.csr_array(part.values, dtype=np.float32)
    if part.counted:
        values.data = values.data.clip(max=1) + _REPEAT * np.log(values.data.clip(min=1))
    return values
