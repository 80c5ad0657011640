"""The one builder of flat matrices: a row per example, from groups of columns side by side."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from ehrkit.core.base.resources import current_resources, require_room
from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.examples.examples import Examples
from ehrkit.core.features.channels import blocks
from ehrkit.core.features.modalities import Features
from ehrkit.core.models.redaction import redact, require_some

_FEWEST_PATIENTS = 2
"""A column that only one training patient has could do nothing but memorise that patient."""
_REPEAT = 0.3
_MOST_THREADS = 4
_BLOCK_CELLS, _BYTES_PER_CELL, _BLOCK_SHARE = 25_000_000, 12, 0.15
"""A dense block's size; what a cell takes while it is made; and the blocks' share of a limit."""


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
    """The columns of some groups, over fitted `features`, as float32 CSR arrays.

    If it `may_be_dense` and most of its columns are, they are numpy arrays in column order.
    """

    columns: pl.DataFrame
    """A row per column: `name`, `description`, `unit`, `group`, `counted`, `recent`, `dense`, and
    `position` among all that the groups make. Rows may be dropped from it, and the matrix follows.
    """

    def __init__(
        self, features: Features, groups: Sequence[ColumnGroup], may_be_dense: bool = False
    ) -> None:
        self.features, self.groups, self.may_be_dense = features, groups, may_be_dense

    @property
    def is_dense(self) -> bool:
        dense = self.columns.get_column("dense", default=pl.Series([False]))
        return self.may_be_dense and 2 * dense.sum() > len(self.columns)

    def fit(self, train: Examples) -> Self:
        for group in self.groups:
            group.fit(self.features, train)
        self._list_columns(train)
        return self

    def _list_columns(self, train: Examples) -> None:
        described = [
            part.labels.select("name", pl.col("^(description|unit)$")).with_columns(
                group=pl.lit(part.group),
                counted=part.counted,
                recent=part.recent,
                dense=isinstance(part.values, np.ndarray),
            )
            for part in self._columns(train.take([0]))
        ]
        named = pl.DataFrame(schema=dict.fromkeys(("name", "description", "unit"), pl.String))
        table = pl.concat([named, *described], how="diagonal_relaxed")
        self.columns = table.with_row_index("position")

    def drop_rare(self, train: Examples, fewest: int = _FEWEST_PATIENTS) -> Any:
        """Keep the columns that several `patients` have, and return these examples' matrix."""
        matrix = self.transform(train)
        patients = _patients_with(matrix, train.table["patient"].to_numpy())
        kept = patients >= fewest
        self.columns = self.columns.with_columns(patients=patients).filter(kept)
        if sparse.issparse(matrix) == self.is_dense:
            matrix = matrix[:, kept]
            return matrix.toarray("F") if self.is_dense else sparse.csr_array(matrix)
        if kept.all() or not self.is_dense:
            return matrix if kept.all() else matrix[:, kept]
        # In place, since this is the largest array of a fit.
        for place, former in enumerate(np.flatnonzero(kept)):
            matrix[:, place] = matrix[:, former]
        return matrix[:, : kept.sum()]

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

    def transform(self, examples: Examples) -> Any:
        if not self.is_dense:
            return sparse.vstack([*self.blocks(examples)], format="csr")
        # A learner adds its own, smaller copy of the matrix: half as much again.
        require_room(
            6 * len(examples) * len(self.columns),
            f"Learning from {len(examples):,} examples with {len(self.columns):,} features",
            "take fewer features with -o look_backs=none",
        )
        matrix = self._empty(examples)

        def fill(block: Examples) -> None:
            first = examples.ids.searchsorted(block.ids[0]) if len(block) else 0
            self._fill(matrix[first : first + len(block)], block)

        self._each(fill, examples)
        return matrix

    def blocks(self, examples: Examples) -> Iterator[Any]:
        """The matrix, some rows at a time."""
        return map(self._block, self.divide(examples))

    def map(self, function: Callable[[Any], np.ndarray], examples: Examples) -> np.ndarray:
        """Its results for each block, joined.

        It may be called from several threads, and must keep no block: the memory is used again.
        """
        if not self.is_dense:
            return np.concatenate([*map(function, self.blocks(examples))])
        own = threading.local()

        def result(block: Examples) -> np.ndarray:
            shape = len(self.columns), len(block)
            if len(getattr(own, "cells", ())) <= (size := shape[0] * shape[1]):
                own.cells = np.empty(size + size // 4 + 1, np.float32)
            return function(self._fill(own.cells[:size].reshape(shape).T, block))

        return np.concatenate(self._each(result, examples))

    def divide(self, examples: Examples) -> Iterator[Examples]:
        """The examples in parts whose columns can be worked out at once."""
        if not self.is_dense:
            return blocks(examples, self.shares(examples))
        memory = (current_resources().memory or np.inf) * _BLOCK_SHARE / _threads()
        cells = min(_BLOCK_CELLS, memory / _BYTES_PER_CELL)
        return blocks(examples, self.shares(examples), max(int(cells / len(self.columns)), 1))

    def _each(self, work: Callable[[Examples], Any], examples: Examples) -> list[Any]:
        """The work on each block. The first is done alone, since it fills caches for the rest."""
        parts = self.divide(examples)
        results = [work(next(parts))]
        with ThreadPoolExecutor(_threads()) as pool:
            # Each block keeps its table once it has been read, so few are held at a time.
            while some := [*islice(parts, 4 * _threads())]:
                running = [pool.submit(copy_context().run, work, block) for block in some]
                results += [each.result() for each in running]
        return results

    def _block(self, examples: Examples) -> Any:
        if self.is_dense:
            return self._fill(self._empty(examples), examples)
        matrix = sparse.hstack([*map(_values, self._columns(examples))], format="csr")
        matrix = matrix[:, self.columns["position"].to_numpy()]
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    def _empty(self, examples: Examples) -> np.ndarray:
        return np.empty((len(examples), len(self.columns)), np.float32, order="F")

    def _fill(self, matrix: np.ndarray, examples: Examples) -> np.ndarray:
        positions, first = self.columns["position"].to_numpy().astype(int), 0
        for part in self._columns(examples):
            [places] = np.nonzero((positions >= first) & (positions < first + len(part.labels)))
            values, own = part.values, positions[places] - first
            if part.counted or not isinstance(values, np.ndarray):
                values, own = _values(part)[:, own].toarray("F"), np.arange(len(own))
            for place, column in zip(places, own, strict=True):
                matrix[:, place] = values[:, column]
            first += len(part.labels)
        return matrix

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


def _threads() -> int:
    return min(current_resources().thread_count, _MOST_THREADS)


def _values(part: Columns) -> sparse.csr_array:
    values = sparse.csr_array(part.values, dtype=np.float32)
    if part.counted:
        values.data = values.data.clip(max=1) + _REPEAT * np.log(values.data.clip(min=1))
    return values


def _patients_with(matrix: Any, patients: np.ndarray) -> np.ndarray:
    """For each column, how many patients have a value in it."""
    _, owners = np.unique(patients, return_inverse=True)
    if not sparse.issparse(matrix):
        return np.array([np.count_nonzero(np.bincount(owners[each != 0])) for each in matrix.T])
    owns = sparse.csr_array((np.ones(len(owners), bool), (owners, np.arange(len(owners)))))
    has = sparse.csr_array((matrix.data != 0, matrix.indices, matrix.indptr), matrix.shape)
    return np.bincount((owns @ has).indices, minlength=matrix.shape[1])
