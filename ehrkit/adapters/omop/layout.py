"""The tables of the Common Data Model that are read, and the columns that they must have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EventTable:
    prefix: str
    """Begins the names of its concept and source columns."""
    start: str
    """Its `_date` and `_datetime` columns, without the ending."""
    kind: str
    has_results: bool = False


EVENT_TABLES = {
    "condition_occurrence": EventTable("condition", "condition_start", "diagnosis"),
    "procedure_occurrence": EventTable("procedure", "procedure", "procedure"),
    "drug_exposure": EventTable("drug", "drug_exposure_start", "medication"),
    "measurement": EventTable("measurement", "measurement", "measurement", has_results=True),
    "observation": EventTable("observation", "observation", "other", has_results=True),
    "device_exposure": EventTable("device", "device_exposure_start", "other"),
}

VOCABULARY = {
    "concept": ("concept_id", "concept_name", "vocabulary_id", "concept_code"),
    "concept_ancestor": ("ancestor_concept_id", "descendant_concept_id"),
    "concept_relationship": ("concept_id_1", "concept_id_2", "relationship_id"),
}

REQUIRED = {
    "person": ("person_id",),
    "death": ("person_id",),
    "observation_period": ("person_id",),
    "visit_occurrence": ("person_id", "visit_occurrence_id", "visit_concept_id"),
    "visit_detail": ("person_id", "visit_detail_id", "visit_detail_concept_id"),
    **{name: ("person_id", f"{table.prefix}_concept_id") for name, table in EVENT_TABLES.items()},
    "note": ("person_id", "note_text"),
    "cohort": ("cohort_definition_id", "subject_id", "cohort_start_date"),
    "cohort_definition": ("cohort_definition_id", "cohort_definition_name"),
    **VOCABULARY,
}

IN_PARTS = {*VOCABULARY, "cohort", "cohort_definition"}
"""A site's own rows of these often lie apart from the standard ones, and are no copy of them."""

DATED = {
    "death": ("death",),
    "observation_period": ("observation_period_end",),
    "visit_occurrence": ("visit_start", "visit_end"),
    "visit_detail": ("visit_detail_start", "visit_detail_end"),
    **{name: (table.start,) for name, table in EVENT_TABLES.items()},
    "note": ("note",),
}
"""Times that a table must have as a `_date` column, a `_datetime` column or both."""
