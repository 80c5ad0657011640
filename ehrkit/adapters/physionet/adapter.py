"""The data of the PhysioNet challenges of 2012 and 2019."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter

if TYPE_CHECKING:
    from ehrkit import Staging


class Physionet2012Adapter(Adapter):
    """The PhysioNet 2012 challenge: the first 48 hours of ICU stays, and their outcomes."""

    name = "physionet2012"

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.physionet.mortality import stage_2012

        stage_2012(paths, staging)

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.physionet.synth import write_2012

        return write_2012(folder, patients, seed)


class Physionet2019Adapter(Adapter):
    """The PhysioNet 2019 challenge: ICU stays by the hour, with a label of sepsis for each."""

    name = "physionet2019"

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.physionet.sepsis import stage_2019

        stage_2019(paths, staging)

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.physionet.synth import write_2019

        return write_2019(folder, patients, seed)
