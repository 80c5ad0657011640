"""OMOP CDM tables in."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ehrkit import Adapter, ReadOptions
from ehrkit.ingest import VisitKindOptions

if TYPE_CHECKING:
    from ehrkit import Staging, Trial


class OmopOptions(ReadOptions, VisitKindOptions):
    pass


class OmopAdapter(Adapter):
    """OMOP CDM 5.3, 5.4 or 6.0, as CSV, Parquet, an archive of either, or a DuckDB file."""

    name = "omop"
    options: OmopOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.omop.athena import add_vocabulary
        from ehrkit.adapters.omop.people import add_people, add_periods
        from ehrkit.adapters.omop.records import add_cohorts, add_events, add_notes
        from ehrkit.adapters.omop.tables import open_tables
        from ehrkit.adapters.omop.visits import add_visits
        from ehrkit.adapters.omop.vocabulary import look_up_concepts

        tables = open_tables(paths, staging.find_files(paths), staging, self.options)
        add_vocabulary(staging, tables)
        look_up_concepts(staging, tables)
        add_people(staging, tables)
        add_visits(staging, tables, self.options)
        add_periods(staging, tables)
        add_events(staging, tables)
        add_notes(staging, tables)
        add_cohorts(staging, tables)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return Path(__file__).with_name("sample")


class VocabularyAdapter(Adapter):
    """A vocabulary from Athena, or a public table of ICD procedures. It serves every source."""

    name = "vocabulary"
    options: ReadOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.omop.athena import add_vocabulary, check_download
        from ehrkit.adapters.omop.layout import VOCABULARY
        from ehrkit.adapters.omop.procedures import add_procedure_tables
        from ehrkit.adapters.omop.tables import open_tables

        staging.vocabulary_only = True
        files = staging.find_files(paths)
        if add_procedure_tables(staging, files) and not any("concept" in f.stem for f in files):
            return
        tables = open_tables(paths, files, staging, self.options, VOCABULARY)
        add_vocabulary(staging, tables)
        check_download(staging, tables)

    @classmethod
    def check_sample(cls, trial: Trial) -> Path:
        return Path(__file__).with_name("sample")
