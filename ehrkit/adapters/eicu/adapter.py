"""The eICU Collaborative Research Database."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ehrkit import Adapter
from ehrkit.ingest import TableChoiceOptions

if TYPE_CHECKING:
    from ehrkit import Staging, Trial


class EicuAdapter(Adapter):
    """The eICU Collaborative Research Database, as PhysioNet publishes it."""

    name = "eicu"
    options: TableChoiceOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.eicu.release import stage_release

        stage_release(paths, staging, self.options)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return Path(__file__).with_name("sample")
