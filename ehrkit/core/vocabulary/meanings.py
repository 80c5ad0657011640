"""What a source or its vocabulary says of each code, for featurisers, which never see a store."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import load_sql
from ehrkit.core.vocabulary.hierarchy import has_vocabulary, ingredients_in_store


class _Source(NamedTuple):
    name: str
    db: DuckDBPyConnection
    frozen: None = None


def code_meanings(db: DuckDBPyConnection) -> str:
    """A query for the `system` and `code` of the source in view, with the `loinc` code that its
    rows have beside it, and the vocabulary's `ingredients`, separated by |. Either may be null.
    """
    if not has_vocabulary(db):
        listed = "SELECT system, code, NULL::VARCHAR AS ingredient FROM codes WHERE false"
    else:
        [(name,)] = db.execute("SELECT min(source) FROM patients").fetchall()
        listed = f"""
            SELECT DISTINCT used.system, used.code, ingredient
            FROM (
                SELECT system, code, system AS by_system, code AS by_code FROM used_codes
                UNION SELECT system, code, alt_system, alt_code FROM used_codes
            ) AS used
            JOIN ({ingredients_in_store(_Source(name, db))}) AS d(by_system, by_code, ingredient)
                USING (by_system, by_code)"""
    return load_sql(__package__, "meanings").format(listed=listed)
