"""FHIR resources in; risk assessments and synthetic patients out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrkit import Adapter, Export
from ehrkit.adapters.fhir.options import FhirOptions

if TYPE_CHECKING:
    from ehrkit import Staging


class FhirAdapter(Adapter):
    """FHIR Bundles, single resources and bulk NDJSON, in JSON or XML, from STU3 to R5."""

    name = "fhir"
    options: FhirOptions

    def ingest(self, paths: Sequence[Path], staging: Staging) -> None:
        from ehrkit.adapters.fhir.stage import stage_resources

        stage_resources(paths, staging, self.options)

    def synthesise(self, folder: Path, patients: int, seed: int) -> dict[str, Any]:
        from ehrkit.adapters.fhir.synth import write_fhir

        return write_fhir(folder, patients, seed)

    def export(self, export: Export) -> dict[str, Any]:
        from ehrkit.adapters.fhir.assessments import write_assessments

        return write_assessments(export)
