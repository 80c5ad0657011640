"""Random columns: one draw for each row of a table."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl


class Dice:
    """Draws expressions that are as long as `rows`."""

    def __init__(self, rng: np.random.Generator, rows: pl.DataFrame) -> None:
        self._rng = rng
        self._size = rows.height

    def between(self, low: float = 0, high: float = 1) -> pl.Expr:
        return pl.lit(pl.Series(self._rng.uniform(low, high, self._size)))

    def whole(self, low: int, high: int) -> pl.Expr:
        """Both ends are included."""
        return pl.lit(pl.Series(self._rng.integers(low, high + 1, self._size)))

    def chance(self, probability: float | pl.Expr) -> pl.Expr:
        return self.between() < probability

    def pick(self, choices: Sequence[Any], weights: Sequence[float] | None = None) -> pl.Expr:
        shares = None if weights is None else np.divide(weights, sum(weights))
        return pl.lit(
            pl.Series(choices).gather(self._rng.choice(len(choices), self._size, p=shares))
        )

    def say(self, patterns: Sequence[str], when: pl.Expr | bool = True) -> pl.Expr:
        """One wording of one of the patterns, or null where `when` is false."""
        wordings, weights = _wordings(tuple(patterns))
        return pl.when(when).then(self.pick(wordings, weights))


@cache
def _wordings(patterns: tuple[str, ...]) -> tuple[list[str], list[float]]:
    """Spell out each `{this|that}`. A pattern is no likelier for having many wordings."""
    wordings: list[str] = []
    weights: list[float] = []
    for pattern in patterns:
        parts = [part.split("|") for part in re.split(r"[{}]", pattern)]
        spelled = ["".join(words) for words in product(*parts)]
        wordings += spelled
        weights += [1 / len(spelled)] * len(spelled)
    return wordings, weights
