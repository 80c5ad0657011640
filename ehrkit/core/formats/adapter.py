"""The adapter contract: files of one format in, the store's tables out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.contracts.plugin import Plugin

if TYPE_CHECKING:
    import polars as pl

    from ehrkit.core.cohorts.task import Source
    from ehrkit.core.experiments.run import Run
    from ehrkit.core.ingest.staging import Staging


@dataclass(frozen=True)
class Export:
    """What `ehrkit export` was asked to write."""

    folder: Path
    """Empty. It takes the name that the user gave once the export is complete."""
    source: Source
    run: Run | None = None
    cohort: pl.DataFrame | None = None
    """The run's cohort with its first `split`, or a saved cohort, if the user named either."""


class Adapter(Plugin, ABC):
    """Reads one format. Its options become flags of `ehrkit ingest NAME`."""

    _kind = "adapter"

    @abstractmethod
    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        """Stage the rows found under `paths`. The core checks, counts and stores them."""

    def draft(self, paths: Sequence[Path], staging: Staging) -> str:
        """A mapping for these files, for the user to complete. Nothing is staged."""
        raise EhrkitError(f"The {self.name} adapter knows its format, and needs no mapping.")

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        """Write invented patients into an empty folder, and return figures about them."""
        raise EhrkitError(f"The {self.name} adapter cannot write synthetic data.")

    def export(self, export: Export) -> dict[str, Any]:
        """Write a source or a run in this format, and return counts of what was written."""
        raise EhrkitError(f"The {self.name} adapter cannot export.")
