"""The notes that say that their patient takes, or took, one of some drugs."""

import re
from collections.abc import Sequence

import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.plugins.tasks.onset.drugs import drug_names, name_pattern, squeezed
from ehrkit.sql import literal
from ehrkit.text import mentions

_NOTES_AT_ONCE = 8192

# Only the paragraphs that name a drug are read, each with the two before it. Those may open a
# section, unless they are long and do not end in a colon.
_PASSAGES = r"""
SELECT * EXCLUDE (parts, named) REPLACE (array_to_string([
    if(named[i] OR strlen(parts[i]) < 80 OR rtrim(parts[i], e' \n') LIKE '%:', parts[i], 'Text.')
    FOR i IN range(1, len(parts) + 1) IF named[i] OR named[i + 1] OR named[i + 2]
], e'\n\n') AS text)
FROM (
    SELECT
        *,
        string_split(replace(text, e'\r\n', e'\n'), e'\n\n') AS parts,
        [regexp_matches(part, {pattern}, 'i') FOR part IN parts] AS named
    FROM ({notes})
)
"""


def affirming_notes(db: DuckDBPyConnection, query: str, drugs: Sequence[str]) -> pl.DataFrame:
    """The query's notes, with the first affirmed `drug` in place of their `text`."""
    terms = {
        spelling: drug
        for name, drug in drug_names(drugs).items()
        for spelling in (name, squeezed(name), re.sub("[^a-z0-9]+", " ", name))
    }
    passages = _PASSAGES.format(notes=query, pattern=literal(name_pattern(drugs)))
    batches = db.sql(passages).to_arrow_reader(_NOTES_AT_ONCE)
    found = [pl.DataFrame(batches.schema.empty_table()).rename({"text": "drug"})]
    for notes in map(pl.DataFrame, batches):
        first = (
            mentions(notes["text"], terms).filter(status="affirmed").unique("text", keep="first")
        )
        drug = first["term"].replace(terms).alias("drug")
        found.append(notes.drop("text")[first["text"]].with_columns(drug))
    return pl.concat(found)
