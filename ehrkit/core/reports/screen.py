"""What a page may show: no small count, no rare name, and none of the user's private text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ehrkit.core.base.sections import Confusions, Section, Table
from ehrkit.core.base.suppression import (
    WITHHELD,
    is_small,
    pooled_steps,
    withheld_rows,
    without_small_counts,
)

_PATH = re.compile(r"(?<![^\s'\"(=])(?:~?/|[A-Z]:\\)[^\s/\\]+[/\\]\S*[^\s.,;:)'\"]")
_SHORTEST_NAME = 3
"""A class called `Q` or `2` says nothing of anyone, and would match inside any sentence."""


@dataclass(frozen=True)
class Screen:
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Text that may not be shown, and what stands for it."""
    exact: bool = False
    """For a page that stays with the data: nothing is withheld."""

    def small(self, patients: ArrayLike) -> bool:
        """Whether any of these counts is."""
        return not self.exact and bool(is_small(patients).any())

    def rows(
        self, patients: Any, hidden: Sequence[bool] | None = None, *, overlapping: bool = False
    ) -> list[bool]:
        if self.exact:
            return [False] * len(patients)
        return withheld_rows(patients, hidden, overlapping=overlapping)

    def steps(
        self, patients: np.ndarray, wanted: Sequence[int] = (), fixed: Sequence[int] = ()
    ) -> list[int]:
        """As `pooled_steps`, around the `fixed` ends, which another table has already shown.

        The `wanted` ends are tried before any other, in their order.
        """
        if self.exact:
            return list(range(1, len(patients) + 1))
        if not fixed and self.small(patients.sum(axis=0)):
            return []
        ends = sorted({0, *fixed, len(patients)})
        for end in wanted:
            trial = sorted({*ends, end})
            ends = ends if self.small(np.add.reduceat(patients, trial[:-1])) else trial
        return [
            start + end
            for start, stop in pairwise(ends)
            for end in pooled_steps(patients[start:stop]) or [stop - start]
        ]

    def is_rare(self, outcome: str) -> bool:
        """For a name such as `death` or `smoking = former`."""
        return not self.exact and any(part in self.aliases for part in outcome.split(" = "))

    def name(self, text: str) -> str:
        """Without rare names and paths."""
        if self.exact:
            return text
        if self._names:
            text = self._names.sub(lambda match: self.aliases[match[0]], text)
        return _PATH.sub(WITHHELD, text)

    def text(self, sentence: str) -> str:
        """For a remark on the data. A design's own words, such as "2 stays", count nobody."""
        return sentence if self.exact else without_small_counts(self.name(sentence))

    def section(self, section: Section) -> Section:
        """A model's or a study's. The counts in its tables are its author's to withhold."""

        def screened(value: Any) -> Any:
            if isinstance(value, dict):
                return {self.name(key): screened(item) for key, item in value.items()}
            if isinstance(value, list):
                return list(map(screened, value))
            return self.name(value) if isinstance(value, str) else value

        blocks = list(map(self._block, section.blocks))
        return section.model_copy(
            update={
                "title": self.text(section.title),
                "text": self.text(section.text),
                "blocks": [
                    block.model_copy(
                        update={name: screened(value) for name, value in block if name != "kind"}
                        | {"caption": self.text(block.caption)}
                    )
                    for block in blocks
                ],
            }
        )

    def _block(self, block: Any) -> Any:
        if isinstance(block, Confusions):
            return self._confusions(block)
        if not isinstance(block, Table) or block.columns[:1] != ["Target"]:
            return block
        # What a model learned of a rare class or label is a sketch of those few patients.
        rows = [row for row in block.rows if not self.is_rare(str(row[0]))]
        return block.model_copy(update={"rows": rows})

    def _confusions(self, block: Confusions) -> Confusions:
        """Matrices of the same patients have the same row totals, so all lose the same rows."""
        if not block.matrices:
            return block
        cells = np.nan_to_num(
            np.hstack([np.array(rows, float) for rows in block.matrices.values()])
        )
        hidden = self.rows(cells)
        matrices = {title: without_rows(rows, hidden) for title, rows in block.matrices.items()}
        return block.model_copy(update={"matrices": matrices})

    @cached_property
    def _names(self) -> re.Pattern[str] | None:
        names = [name for name in self.aliases if len(name) >= _SHORTEST_NAME]
        either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.compile(rf"(?<!\w)(?:{either})(?!\w)") if names else None


def without_rows(matrix: Sequence[Sequence[Any]], hidden: Sequence[bool]) -> list[list[int | None]]:
    return [
        [None] * len(row) if hide else list(row) for row, hide in zip(matrix, hidden, strict=True)
    ]
