"""The OMOP Common Data Model, versions 5.3, 5.4 and 6.0."""
