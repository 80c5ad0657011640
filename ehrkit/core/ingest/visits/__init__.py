"""What the FHIR, OMOP and MEDS adapters share: making sense of visits."""
