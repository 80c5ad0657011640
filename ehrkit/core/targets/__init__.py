"""What is predicted, and how scores and labels are laid out in arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

TargetKind = Literal["binary", "multi-label", "multi-class"]

MISSING = -1
"""The label of an example that has none for a target. It counts in no loss and no metric."""


@dataclass(frozen=True)
class Target:
    name: str
    classes: tuple[str, ...] = ("0", "1")
    """A label is an index into these. Of two classes, the second is the positive one."""

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def scored_classes(self) -> range:
        """The classes that get a score: the positive one of two, else all."""
        return range(1, 2) if self.is_binary else range(len(self.classes))


@dataclass(frozen=True)
class Targets:
    """Labels have one column per target; scores have one per scored class, target by target."""

    items: tuple[Target, ...]

    def __iter__(self) -> Iterator[Target]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def kind(self) -> TargetKind:
        if not all(target.is_binary for target in self):
            return "multi-class"
        return "binary" if len(self) == 1 else "multi-label"

    @property
    def width(self) -> int:
        """The number of score columns."""
        return sum(len(target.scored_classes) for target in self)

    @property
    def columns(self) -> list[slice]:
        """Each target's score columns."""
        spans, start = [], 0
        for target in self:
            spans.append(slice(start, start + len(target.scored_classes)))
            start = spans[-1].stop
        return spans
