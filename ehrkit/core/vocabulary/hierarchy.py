"""What the store's vocabulary tables say: descendants, "Maps to" and ingredients."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.vocabulary.notation import GROUPERS, ICD, Code
from ehrkit.core.vocabulary.used import Scope, count_codes, has_table

FROZEN_KEY = "code_sets"
# A run keeps the codes of these systems, which any other store may use, and of its own source's.
_USUAL_SYSTEMS = ("SNOMED", "ICD9CM", "ICD10CM", "ICD10", "RxNorm", "ATC", "LOINC", "OMOP")
_NOT_CONCEPTS = (*ICD, *GROUPERS, "title", "cohort")
PROCEDURE_GROUPS = """
    SELECT DISTINCT member.system, member.code, 'CCSProc:' || ccs.code AS entry
    FROM (FROM our_concepts WHERE system = 'CCSProc') AS ccs
    JOIN our_ancestors ON ancestor_id = ccs.concept_id
    JOIN our_concepts AS member ON member.concept_id = descendant_id
    SEMI JOIN code_names ON (code_names.system, code_names.code) = (member.system, member.code)"""
"""A query for the source's ICD-9 procedures and their groups, if AHRQ's table was ingested."""


def entry_of(code: Code) -> str:
    return str(code._replace(excluded=False, group=""))


def has_vocabulary(db: DuckDBPyConnection) -> bool:
    query = "SELECT EXISTS (FROM concepts) OR EXISTS (FROM concept_ancestors)"
    return bool(db.execute(query).fetchall()[0][0])


def expansion(source: Scope, codes: Sequence[Code]) -> str | None:
    """A query for the `system` and `code` of all that these entries cover, if any is known.

    A finished run adds what its own store knew, so that a set keeps its meaning in any other.
    """
    db = source.db
    wanted = {entry_of(code): code for code in codes if code.system not in _NOT_CONCEPTS}
    kept = (source.frozen or {}).get(FROZEN_KEY, {})
    if not wanted or not (kept or has_vocabulary(db)):
        return None
    done = {entry for (entry,) in db.execute("SELECT DISTINCT entry FROM expansions").fetchall()}
    rows = []
    for entry in wanted.keys() - done:
        code = wanted[entry]
        rows.append(
            f"({literal(entry)}, {literal(code.system)}, {literal(code.code)}, {code.exact})"
        )
        db.execute(f"INSERT INTO expansions (entry) VALUES ({literal(entry)})")
        for system, listed in kept.get(entry, {}).items():
            db.execute(
                f"INSERT INTO expansions SELECT {literal(entry)}, {literal(system)}, "
                f"unnest(string_split({literal(listed)}, '|'))"
            )
    if rows:
        db.execute(load_sql(__package__, "expand").format(wanted=", ".join(rows)))
    listed = ", ".join(map(literal, wanted))
    return f"SELECT system, code FROM expansions WHERE entry IN ({listed}) AND code IS NOT NULL"


def frozen_sets(db: DuckDBPyConnection) -> dict[str, dict[str, dict[str, str]]]:
    """For `Design.frozen`: the codes that the vocabulary tables added to each entry, by system.

    They are all that the vocabulary knows, and so do not tell which codes any patient has.
    """
    if not has_table(db, "expansions"):
        return {}
    sets: dict[str, dict[str, str]] = {}
    for entry, system, codes in db.execute(
        f"""SELECT entry, system, string_agg(DISTINCT code, '|' ORDER BY code) FROM expansions
            WHERE system IN {_USUAL_SYSTEMS} OR system IN (SELECT system FROM code_names)
            GROUP BY ALL ORDER BY ALL"""
    ).fetchall():
        sets.setdefault(entry, {})[system] = codes
    return {FROZEN_KEY: sets} if sets else {}


def _standard_concepts(rows: str) -> str:
    """`rows` of `code_names`, with the `concept_id` of each and of what each maps to."""
    return f"""
        WITH own AS MATERIALIZED (
            SELECT stored_system, stored_code, concept_id
            FROM our_concepts JOIN ({rows}) USING (system, code)
            UNION SELECT stored_system, stored_code, try_cast(code AS BIGINT)
            FROM ({rows}) WHERE system = 'OMOP'
        )
        FROM own UNION
        SELECT stored_system, stored_code, standard_id
        FROM our_mappings JOIN own USING (concept_id)"""


def placed(rows: str) -> str:
    """A query for the stored `system` and `code` of those rows whose ancestors are known.

    Only Athena's count: the parents from a table of procedures have ids below zero.
    """
    return f"""
        SELECT DISTINCT stored_system AS system, stored_code AS code
        FROM our_ancestors JOIN ({_standard_concepts(rows)}) ON descendant_id = concept_id
        WHERE ancestor_id >= 0"""


def ingredients_in_store(source: Scope) -> str:
    """A query for the `system`, `code` and `ingredient` of each drug in the source."""
    count_codes(source)
    drugs = _standard_concepts("FROM code_names WHERE kind = 'medication'")
    return f"""
        WITH drugs AS MATERIALIZED ({drugs}), above AS (
            FROM drugs UNION
            SELECT stored_system, stored_code, ancestor_id
            FROM our_ancestors JOIN drugs ON descendant_id = concept_id
        )
        SELECT DISTINCT stored_system AS system, stored_code AS code, lower(name) AS ingredient
        FROM above JOIN our_concepts USING (concept_id) WHERE class = 'Ingredient'"""


def parents_in_store(source: Scope) -> str:
    """A query for the `system` and `code` of each diagnosis and procedure, with the
    `parent_system` and `parent_code` of what it maps to and of what stands just above either.

    ICD's diagnoses are left to their own categories and groups.
    """
    count_codes(source)
    rows = _standard_concepts(
        """FROM code_names WHERE kind IN ('diagnosis', 'procedure')
            AND stored_system NOT IN ('ICD9CM', 'ICD10CM', 'ICD10')"""
    )
    return f"""
        WITH ours AS MATERIALIZED ({rows}), above AS (
            FROM ours UNION
            SELECT stored_system, stored_code, ancestor_id
            FROM our_ancestors JOIN ours ON descendant_id = concept_id WHERE levels = 1
        )
        SELECT DISTINCT
            stored_system AS system, stored_code AS code,
            concept.system AS parent_system, concept.code AS parent_code
        FROM above JOIN our_concepts AS concept USING (concept_id)
        WHERE (stored_system, stored_code) <> (concept.system, concept.code)"""
