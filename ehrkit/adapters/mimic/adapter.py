"""MIMIC-III, and MIMIC-IV with its Note and ED modules."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter
from ehrkit.ingest import TableChoiceOptions

if TYPE_CHECKING:
    from ehrkit import Staging


class MimicAdapter(Adapter):
    """MIMIC-III, or MIMIC-IV with its Note and ED modules, as PhysioNet publishes them."""

    name = "mimic"
    options: TableChoiceOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.mimic.release import stage_release

        stage_release(paths, staging, self.options)

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.mimic.synth import write_mimic

        return write_mimic(folder, patients, seed)
