"""The options of `ehrkit ingest fhir`."""

import warnings
from typing import Annotated, Literal

from ehrkit import CommaSeparated
from ehrkit.ingest import VisitKindOptions

Doubt = Literal["provisional", "differential", "unconfirmed"]


with warnings.catch_warnings():
    # The option hides a deprecated method of pydantic's, which nothing calls.
    warnings.filterwarnings("ignore", 'Field name "validate"')

    class FhirOptions(VisitKindOptions):
        skip_diagnoses: Annotated[tuple[Doubt, ...], CommaSeparated] = ("differential",)
        """Leave out the Conditions with these verification statuses."""
        validate: bool = False  # type: ignore[assignment]
        """Check each resource with fhir.resources, and reject and name the invalid ones. Slow."""
