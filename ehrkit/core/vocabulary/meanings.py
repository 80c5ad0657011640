"""What a source or its vocabulary says of each code, for featurisers, which never see a store."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import load_sql
from ehrkit.core.vocabulary.hierarchy import has_vocabulary, ingredients_in_store, parents_in_store


class _Source(NamedTuple):
    name: str
    db: DuckDBPyConnection
    frozen: None = None


def code_meanings(db: DuckDBPyConnection) -> str:
    """A query for the `system` and `code` of the source in view, with the `loinc` code that its
    rows have beside it, and the vocabulary's `ingredients` and `parents`, separated by |.

    Any of the three may be null.
    """
    listed = "SELECT system, code, code AS ingredient, code AS parent FROM codes WHERE false"
    if has_vocabulary(db):
        [(name,)] = db.execute("SELECT min(source) FROM patients").fetchall()
        source = _Source(name, db)
        listed = f"""
            SELECT DISTINCT used.system, used.code, ingredient, parent
            FROM (
                SELECT system, code, system AS by_system, code AS by_code FROM used_codes
                UNION SELECT system, code, alt_system, alt_code FROM used_codes
                WHERE kind = 'medication' OR system NOT IN ('ICD9CM', 'ICD10CM', 'ICD10')
            ) AS used
            JOIN (
                SELECT *, NULL FROM ({ingredients_in_store(source)})
                UNION ALL SELECT system, code, NULL, parent_system || ' ' || parent_code
                FROM ({parents_in_store(source)})
            ) AS found(by_system, by_code, ingredient, parent) USING (by_system, by_code)"""
    return load_sql(__package__, "meanings").format(listed=listed)
