"""A hospital's own extract: files that are named after the store's tables."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter
from ehrkit.adapters.table.options import TableOptions

if TYPE_CHECKING:
    from ehrkit import Staging, Trial


class TableAdapter(Adapter):
    """Your own extract, as CSV, Excel, Parquet, SAS, Stata or SPSS files."""

    name = "table"
    options: TableOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.table.extract import stage_extract

        stage_extract(paths, staging, self.options)

    def draft(self, paths: Sequence[Path], staging: Staging) -> str:
        from ehrkit.adapters.table.draft import draft_mapping
        from ehrkit.adapters.table.files import Files

        files = Files(paths, staging, self.options)
        return draft_mapping(staging, [(file.stem, files.read(file)) for file in files.tabular()])

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.table.synth import write_spreadsheets

        return write_spreadsheets(folder, patients, seed)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return trial.tables
