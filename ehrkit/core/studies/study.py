"""The study contract: a planned set of runs, and the tables and figures made from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from ehrkit.core.contracts.options import Options
from ehrkit.core.contracts.plugin import Plugin

if TYPE_CHECKING:
    from ehrkit.core.base.sections import Section, Table
    from ehrkit.core.studies.workbench import Workbench


@dataclass(frozen=True)
class Findings:
    title: str
    introduction: list[str]
    sections: dict[str, Section]
    """By the name of the CSV file that holds a section's numbers."""
    numbers: dict[str, Table] = field(default_factory=dict)
    """For a section whose cells are text, such as `0.61 (0.01)`: a table to compute with."""


class StudyOptions(Options):
    protocol: Literal["paper", "prospective"] = "paper"
    """paper is the published design; prospective uses only what is known when predicting."""
    quick: bool = False
    """Run a small version, to see that the study works on your data."""


class Study(Plugin, ABC):
    """Its options become flags of `ehrkit reproduce NAME`."""

    _kind = "study"
    options: StudyOptions
    models: ClassVar[Sequence[str]] = ()
    """The models that it may fit. The user's `-o` options are checked against them at the start."""

    @abstractmethod
    def conduct(self, bench: Workbench) -> Findings:
        """Announce the cohort, ask `bench` for runs, and lay out their results."""
