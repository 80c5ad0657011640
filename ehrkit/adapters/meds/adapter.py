"""MEDS data sets in and out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter, Export
from ehrkit.ingest import VisitKindOptions

if TYPE_CHECKING:
    from ehrkit import Staging, Trial


class MedsAdapter(Adapter):
    """A MEDS data set, version 0.3 or 0.4, with its labels and splits."""

    name = "meds"
    options: VisitKindOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.meds.stage import stage_dataset

        stage_dataset(paths, staging, self.options)

    def export(self, export: Export) -> dict[str, Any]:
        from ehrkit.adapters.meds.writer import write_dataset

        return write_dataset(export)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        folder = trial.new_folder()
        trial.hospital.export(cls.name, folder)
        return folder
