"""The vocabulary tables, as Athena gives them or as they lie beside the data."""

from ehrkit import EhrkitError, Staging
from ehrkit.adapters.omop.tables import Tables

# Athena quotes nothing. A program that saves its files again quotes the names that hold a quote.
_NAME = """CASE WHEN input.concept_name::VARCHAR LIKE '"%""%"'
    THEN replace((input.concept_name::VARCHAR)[2:-2], '""', '"')
    ELSE input.concept_name::VARCHAR END"""


def add_vocabulary(staging: Staging, tables: Tables) -> None:
    for table in tables["concept"]:
        columns = {
            "concept_id": "input.concept_id",
            "system": "input.vocabulary_id",
            "code": "input.concept_code",
            "name": _NAME,
            "domain": table.optional("domain_id"),
            "class": table.optional("concept_class_id"),
        }
        if "standard_concept" in table.columns:
            columns["standard"] = "input.standard_concept::VARCHAR IS NOT DISTINCT FROM 'S'"
        staging.add("concepts", table, columns)
    ends = {f"{end}_id": f"input.{end}_concept_id" for end in ("ancestor", "descendant")}
    for table in tables["concept_ancestor"]:
        levels = table.optional("min_levels_of_separation")
        staging.add("concept_ancestors", table, ends | {"levels": levels})
    for table in tables["concept_relationship"]:
        skip = {
            "not Maps to": "input.relationship_id::VARCHAR IS DISTINCT FROM 'Maps to'",
            "maps to itself": "input.concept_id_1 = input.concept_id_2",
            "no longer valid": f"trim({table.optional('invalid_reason')}::VARCHAR) IN ('D', 'U')",
        }
        ends = {"concept_id": "input.concept_id_1", "standard_id": "input.concept_id_2"}
        staging.add("concept_mappings", table, ends, skip=skip)


def check_download(staging: Staging, tables: Tables) -> None:
    if not staging.db.execute("FROM concepts WHERE source = this_source() LIMIT 1").fetchall():
        raise EhrkitError(f"{tables['concept'][0].name} holds no concepts. Download it again.")
    purposes = {
        "concept_ancestor": "a code does not stand for its descendants",
        "concept_relationship": "a source code is not matched by its standard one",
    }
    for name, loss in purposes.items():
        if not tables[name]:
            staging.remark(f"There is no {name.upper()}.csv, and without it {loss}.")
