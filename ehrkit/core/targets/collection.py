"""A cohort's targets together, and how their labels and scores are laid out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Literal, cast

from ehrkit.core.targets.classes import Target

if TYPE_CHECKING:
    import polars as pl
    from numpy import ndarray
    from torch import Tensor

TargetKind = Literal["binary", "multi-label", "multi-class"]


@dataclass(frozen=True)
class Targets:
    """Labels have one column per target; scores have `width` columns, target by target.

    Code that uses these methods, and reads no label itself, works for every kind of target.
    """

    items: tuple[Target, ...]

    def __iter__(self) -> Iterator[Target]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def kind(self) -> TargetKind:
        """That of the first target that is not binary, if there is one."""
        binary = "binary" if len(self) == 1 else "multi-label"
        return cast(TargetKind, next((one.kind for one in self if one.kind != "binary"), binary))

    @property
    def width(self) -> int:
        """The number of score columns."""
        return sum(target.width for target in self)

    @property
    def columns(self) -> list[slice]:
        """Each target's score columns."""
        ends = accumulate((target.width for target in self), initial=0)
        return [slice(*span) for span in pairwise(ends)]

    @property
    def column_names(self) -> list[str]:
        """A name for each score column, such as `death` or `smoking = former`."""
        return [
            target.name if target.width == 1 else f"{target.name} = {name}"
            for target in self
            for name in target.score_names
        ]

    @property
    def sql_type(self) -> str:
        """Of a cohort's column `label`: a list where there are several targets."""
        return self.items[0].sql_type + ("[]" if len(self) > 1 else "")

    def label_sql(self) -> dict[Target, str]:
        """Each target's label within the column `label`."""
        if len(self) == 1:
            return {self.items[0]: "label"}
        return {target: f"label[{position}]" for position, target in enumerate(self, 1)}

    def missing_sql(self) -> str:
        """The condition under which an example has no label at all."""
        return "coalesce(list_count(label), 0) = 0" if len(self) > 1 else "label IS NULL"

    def positive_sql(self) -> str:
        """The condition under which an example has any of the outcomes."""
        each = (target.positive_sql(label) for target, label in self.label_sql().items())
        return f"list_bool_or([{', '.join(each)}])"

    def read_labels(self, column: pl.Series) -> ndarray:
        """A cohort's column `label` as an array of shape (examples, targets)."""
        flat = column.explode() if column.dtype.is_nested() else column
        missing = self.items[0].missing
        return flat.cast(type(missing)).fill_null(missing).to_numpy().reshape(-1, len(self)).copy()

    def known(self, labels: ndarray) -> ndarray:
        """Which labels are present, in the shape of `labels`."""
        import numpy as np

        return np.column_stack([target.known(column) for target, column in self._each(labels)])

    def outcomes(self, labels: ndarray) -> ndarray:
        """What each score column should predict, of shape (examples, `width`); NaN if unknown."""
        import numpy as np

        return np.hstack(
            [
                np.where(target.known(column)[:, None], target.outcomes(column), np.nan)
                for target, column in self._each(labels)
            ]
        )

    def positive(self, labels: ndarray) -> ndarray:
        """Which examples have any of the outcomes."""
        return self._strata(labels).max(axis=1) > 0

    def strata(self, labels: ndarray) -> ndarray:
        """Each example's rarest outcome, numbered from the rarest; the last number is for none."""
        import numpy as np

        strata = self._strata(labels)
        outcomes = np.where(strata > 0, strata * len(self) + np.arange(len(self)), -1)
        frequency = np.bincount(outcomes[strata > 0])
        rarity = np.append(frequency.argsort(kind="stable").argsort(), len(frequency))
        return rarity[outcomes].min(axis=1)

    def varies(self, labels: ndarray) -> bool:
        """Whether there is anything to learn: two examples that differ in some target."""
        present = (column[target.known(column)] for target, column in self._each(labels))
        return any((column != column[:1]).any() for column in present)

    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The `width` scores that minimise `loss` without any input: a head's first bias."""
        import numpy as np

        priors = []
        for target, column in self._each(labels):
            known = target.known(column)
            priors.append(target.prior(column[known], weights[known]))
        return np.concatenate(priors)

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """What a network minimises: a sum over the labels present, each by its example's weight."""
        if self.kind == "multi-label":  # In one operation, since there may be hundreds.
            return self.items[0].loss(scores, labels, weights)
        first, *others = (
            target.loss(scores[:, columns], column, weights)
            for target, columns, column in zip(self, self.columns, labels.T, strict=True)
        )
        return sum(others, first)

    def log_loss(self, scores: ndarray, labels: ndarray, weights: ndarray) -> float:
        """The weighted negative log-likelihood of the labels present, each column on its own."""
        return sum(
            target.log_loss(*rows) for target, *rows in self.labelled(scores, labels, weights)
        )

    def labelled(self, scores: ndarray, labels: ndarray, *others: ndarray) -> Iterator[Any]:
        """Each target, then its scores, its labels and any other arrays where it has a label."""
        for (target, column), columns in zip(self._each(labels), self.columns, strict=True):
            known = target.known(column)
            yield target, scores[known, columns], column[known], *(rows[known] for rows in others)

    def _each(self, labels: ndarray) -> Iterator[tuple[Target, ndarray]]:
        return zip(self, labels.T, strict=True)

    def _strata(self, labels: ndarray) -> ndarray:
        import numpy as np

        return np.column_stack([target.strata(column) for target, column in self._each(labels)])
