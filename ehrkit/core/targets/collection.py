"""A cohort's targets together, and how their labels and scores are laid out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Literal, cast

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.targets.classes import Target
from ehrkit.core.targets.regression import RegressionTarget
from ehrkit.core.targets.survival import SurvivalTarget

if TYPE_CHECKING:
    import polars as pl
    from numpy import ndarray
    from torch import Tensor

TargetKind = Literal["binary", "multi-label", "multi-class", "regression", "survival"]
AnyTarget = Target | RegressionTarget | SurvivalTarget


@dataclass(frozen=True)
class Targets:
    """Labels have one column per target; scores have `width` columns, target by target.

    A survival target stands alone, and its labels have two columns: days and cause.
    Code that uses these methods, and reads no label itself, works for every kind of target.
    """

    items: tuple[AnyTarget, ...]

    def __post_init__(self) -> None:
        families = {type(target) for target in self}
        if len(families) > 1 or (len(self) > 1 and SurvivalTarget in families):
            raise EhrkitError(
                "A task's targets must be all classes, all numbers, or one time to an event."
            )

    def __iter__(self) -> Iterator[AnyTarget]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def kind(self) -> TargetKind:
        """That of the first target that is not binary, if there is one."""
        binary = "binary" if len(self) == 1 else "multi-label"
        return cast(TargetKind, next((one.kind for one in self if one.kind != "binary"), binary))

    @property
    def has_positives(self) -> bool:
        """Whether it means anything to count the examples with an outcome."""
        return self.kind not in ("regression", "multi-class")

    @property
    def predicted(self) -> str:
        """The column of a run's predictions that users read."""
        return self.items[0].predicted

    @property
    def ranking_metric(self) -> str:
        return self.items[0].ranking_metric

    @cached_property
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
        return [name for target in self for name in target.column_names]

    @property
    def sql_type(self) -> str:
        """Of a cohort's column `label`: a list where there are several targets."""
        return self.items[0].sql_type + ("[]" if len(self) > 1 else "")

    def invalid_sql(self, table: str) -> str:
        """A query for a target's position and an invalid label of it, if the table has one."""
        positions: dict[str, list[int]] = {}
        for position, target in enumerate(self):
            positions.setdefault(target.invalid_sql("one")[0], []).append(position)
        invalid = " OR ".join(f"({rule}) AND place IN {at}" for rule, at in positions.items())
        labels = "label" if len(self) > 1 else "[label]"
        each = f"SELECT generate_subscripts({labels}, 1) - 1 AS place, unnest({labels}) AS one"
        return f"FROM ({each} FROM {table}) WHERE {invalid} ORDER BY ALL LIMIT 1"

    def missing_sql(self) -> str:
        """The condition under which an example has no label at all."""
        if len(self) > 1:
            return "coalesce(list_count(label), 0) = 0"
        return "label IS NULL OR isnan(label)"

    def positive_sql(self) -> str:
        """The condition under which an example has any of the outcomes."""
        return self.items[0].positive_sql("list_max(label)" if len(self) > 1 else "label")

    def read_labels(self, column: pl.Series) -> ndarray:
        """A cohort's column `label` as an array of shape (examples, targets)."""
        flat = column.explode() if column.dtype.is_nested() else column
        missing = self.items[0].missing
        return flat.cast(type(missing)).fill_null(missing).to_numpy().reshape(-1, len(self)).copy()

    def labels_of(self, cohort: pl.DataFrame) -> ndarray:
        """The labels of a cohort's table, as `Examples` hold them."""
        return self.items[0].cohort_labels(self.read_labels(cohort["label"]), cohort)

    def known(self, labels: ndarray) -> ndarray:
        """Which labels are present, of shape (examples, targets)."""
        return self.items[0].known(labels).reshape(len(labels), len(self))

    def outcomes(self, labels: ndarray) -> ndarray:
        """What happened, or NaN: a column for each score, but only one for a survival target."""
        import numpy as np

        if self.kind == "multi-label":
            return np.where(self.known(labels), labels, np.nan)
        return np.hstack(
            [
                np.where(target.known(column)[:, None], target.outcomes(column), np.nan)
                for target, column in self.each(labels)
            ]
        )

    def severity(self, labels: ndarray) -> ndarray:
        """As `outcomes`, but fit to be correlated with inputs: higher is more, or sooner."""
        return self.items[0].severity(labels) if self.kind == "survival" else self.outcomes(labels)

    def positive(self, labels: ndarray) -> ndarray:
        """Which examples have any of the outcomes."""
        return self.items[0].positive(labels).reshape(len(labels), len(self)).max(axis=1)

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
        return any(target.varies(known) for target, known in self.present(labels))

    def prior(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The `width` scores that minimise `loss` without any input: a head's first bias."""
        import numpy as np

        return np.concatenate([one.prior(*rows) for one, *rows in self.present(labels, weights)])

    def spread(self, labels: ndarray, weights: ndarray) -> ndarray:
        """The scale of each score: a numeric label's standard deviation, and otherwise 1."""
        import numpy as np

        return np.concatenate([one.spread(*rows) for one, *rows in self.present(labels, weights)])

    def widen(self, scores: ndarray) -> ndarray:
        """A model's scores with all `width` columns, if the kind allows it to give fewer."""
        return self.items[0].widen(scores)

    def loss(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """What a network minimises: a sum over the labels present, each by its example's weight."""
        if self.kind != "multi-class":  # In one operation, since there may be hundreds.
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
        for (target, column), columns in zip(self.each(labels), self.columns, strict=True):
            known = target.known(column)
            yield target, scores[known, columns], column[known], *(rows[known] for rows in others)

    def present(self, labels: ndarray, *others: ndarray) -> Iterator[Any]:
        """As `labelled`, without scores."""
        for target, column in self.each(labels):
            known = target.known(column)
            yield target, column[known], *(rows[known] for rows in others)

    def each(self, labels: ndarray) -> Iterator[tuple[AnyTarget, ndarray]]:
        """Each target with its own labels."""
        return zip(self, [labels] if self.kind == "survival" else labels.T, strict=True)

    def _strata(self, labels: ndarray) -> ndarray:
        import numpy as np

        return np.column_stack([target.strata(column) for target, column in self.each(labels)])
