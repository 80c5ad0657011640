"""FHIR resources in; risk assessments and synthetic patients out."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ehrkit import Adapter, CommaSeparated, Export
from ehrkit.ingest import VisitKindOptions

if TYPE_CHECKING:
    from ehrkit import Staging

Doubt = Literal["provisional", "differential", "unconfirmed"]


with warnings.catch_warnings():
    # The option hides a deprecated method of pydantic's, which nothing calls.
    warnings.filterwarnings("ignore", 'Field name "validate"')

    class FhirOptions(VisitKindOptions):
        skip_diagnoses: Annotated[tuple[Doubt, ...], CommaSeparated] = ("differential",)
        """Leave out the Conditions with these verification statuses."""
        validate: bool = False  # type: ignore[assignment]
        """Check each resource with fhir.resources, and reject and name the invalid ones. Slow."""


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
