"""The way of concepts, ancestors and mappings into the store."""

from functools import cache

from duckdb import DuckDBPyConnection

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.ingest.destinations import AS_IS, Destination
from ehrkit.core.vocabulary.used import share_vocabulary

VOCABULARY_TABLES = ("concepts", "concept_ancestors", "concept_mappings")
_CONCEPT_ID = "read_concept_id"


@cache
def vocabulary_destinations(source: str) -> dict[str, Destination]:
    def pairs(table: str, *ids: str, **others: str) -> Destination:
        columns = dict.fromkeys(ids, _CONCEPT_ID) | others
        stored = {"source": literal(source), **{name: f"row.{name}" for name in columns}}
        return Destination(table, columns, ids, stored)

    described = ("system", "name", "domain", "class")
    concepts = Destination(
        table="concepts",
        columns={
            "concept_id": _CONCEPT_ID,
            **dict.fromkeys((*described, "code"), "tidy"),
            "standard": AS_IS,
        },
        required=("concept_id",),
        stored={
            "source": literal(source),
            **{name: f"row.{name}" for name in ("concept_id", *described)},
            "code": "if(row.system ^@ 'ICD', replace(upper(row.code), '.', ''), row.code)",
            "standard": "row.standard::BOOLEAN",
        },
    )
    return {
        "concepts": concepts,
        "concept_ancestors": pairs(
            "concept_ancestors", "ancestor_id", "descendant_id", levels=_CONCEPT_ID
        ),
        "concept_mappings": pairs("concept_mappings", "concept_id", "standard_id"),
    }


def make_way(db: DuckDBPyConnection, source: str, replace: bool) -> None:
    """Remove the vocabulary that was ingested under this name, if the user has asked for that."""
    if not _has_concepts(db, source):
        return
    if not replace:
        raise EhrkitError(
            f"The store already has a vocabulary called {source}. Give --replace to put these "
            "files in its place, or --source NAME to keep both."
        )
    for table in VOCABULARY_TABLES:
        db.execute(f"DELETE FROM {table} WHERE source = {literal(source)}")


def describe_codes(db: DuckDBPyConnection, source: str) -> None:
    """Name the nameless codes of a new source and, if it brought concepts, of the earlier ones."""
    if not db.execute("FROM concepts LIMIT 1").fetchall():
        return
    earlier = db.execute("SELECT source FROM sources").fetchall()
    for (name,) in [*(earlier if _has_concepts(db, source) else ()), (source,)]:
        share_vocabulary(db, name)
        db.execute(load_sql(__package__, "sql/describe_codes").format(source=literal(name)))


def _has_concepts(db: DuckDBPyConnection, source: str) -> bool:
    return db.execute(f"FROM concepts WHERE source = {literal(source)} LIMIT 1").fetchall() != []
