"""A cohort: its examples, and the account of who was left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.times import Moment, parse_moment
from ehrkit.core.targets import Targets

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


@dataclass(frozen=True)
class Selection:
    """The options that every task takes."""

    source: str | None = None
    population: str | None = None
    test_after: date | None = None
    subgroups: tuple[str, ...] = ()
    hindsight: bool = False
    """Judge the population on whole records, and not as known at each cutoff."""
    allow_gaps: bool = False
    allow_unmatched: bool = False
    test_on: str | None = None
    """An attribute and the values whose patients are the test set, as in `hospital=B,C`."""
    split_by: str | None = None
    """An attribute, each of whose values lies on one side of every split."""

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.test_after, self.test_on, self.split_by)) > 1:
            raise EhrkitError("Give only one of --test-after, --test-on and --split-by.")

    @classmethod
    def of(
        cls,
        source: str | None,
        population: str | None,
        test_after: Moment | None = None,
        subgroups: str | Sequence[str] = (),
        **others: Any,
    ) -> Selection:
        """From the values as a user gives them."""
        moment = parse_moment(test_after, "--test-after")
        names = subgroups.split(",") if isinstance(subgroups, str) else subgroups
        # Sex and age band are reported whether or not they are asked for.
        wanted = dict.fromkeys(name.strip() for name in names)
        kept = tuple(name for name in wanted if name.lower() not in ("", "sex", "age"))
        return cls(source, population, moment.date() if moment else None, kept, **others)


@dataclass(frozen=True)
class Step:
    """One line of the attrition, and what is left after it."""

    step: str
    excluded: int
    """Examples; patients, in the steps before there are examples."""
    examples: int | None
    patients: int
    affected: int | None = None
    """The patients whose examples were excluded, whether or not they have others."""


@dataclass(frozen=True)
class Cohort:
    task: str
    protocol: str
    question: str
    source: str
    synthetic: bool
    targets: Targets
    examples: int
    patients: int
    positives: int
    """With several targets: the examples with a class other than the first in any of them."""
    label_summary: dict[str, Any]
    """Unless they are yes or no: what `summary` says of the labels."""
    description: list[str]
    timeline: dict[str, Any]
    hindsight: bool
    attrition: list[Step]
    breakdowns: dict[str, dict[str, int]]
    tallies: dict[str, int]
    caveats: list[str]
    split_shares: tuple[float, float, float]
    note_span: str
    frozen: dict[str, Any]
    """What the design derived from the data, for `CohortRequest.frozen`."""
    parquet: bytes = field(repr=False)
    """The rows, unread: printing a cohort's counts should not wait for polars to load."""

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row per example, in the order of `source_id` and `cutoff`."""
        import polars as pl

        return pl.read_parquet(self.parquet).head(self.examples)

    @cached_property
    def censored(self) -> pl.DataFrame:
        """The examples whose follow-up was lost after `followed_days`, and so have no label."""
        import polars as pl

        return pl.read_parquet(self.parquet).slice(self.examples)

    @cached_property
    def labels(self) -> np.ndarray:
        """As `Examples.labels`."""
        return self.targets.labels_of(self.table)

    @property
    def size(self) -> str:
        """The examples and, where there is such a thing, the positives, for messages."""
        positives = f", {self.positives:,} positive" if self.targets.has_positives else ""
        return f"{self.examples:,} examples{positives}"

    def summary(self) -> dict[str, Any]:
        """Counts alone, as `--json` prints them."""
        return {
            "task": self.task,
            "protocol": self.protocol,
            "question": self.question,
            "source": self.source,
            "synthetic": self.synthetic,
            "examples": self.examples,
            "patients": self.patients,
            "kind": self.targets.kind,
            "positives": self.positives,
            **({} if self.targets.has_positives else {"positives": None, "prevalence": None}),
            **self.label_summary,
            "description": self.description,
            "timeline": self.timeline,
            "hindsight": self.hindsight,
            "attrition": [asdict(step) for step in self.attrition],
            "breakdowns": self.breakdowns,
            "tallies": self.tallies,
            "caveats": self.caveats,
        }
