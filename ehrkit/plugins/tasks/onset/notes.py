"""The notes that say that their patient takes, or took, one of some drugs."""

import re
from collections.abc import Sequence

import polars as pl
from duckdb import DuckDBPyConnection

from ehrkit.plugins.tasks.onset.drugs import drug_names, name_pattern, squeezed
from ehrkit.sql import literal
from ehrkit.text import mentions

_NOTES_AT_ONCE = 8192

# Only the paragraphs that name a drug are read, with any that may open a section above them.
_PASSAGES = r"""
SELECT * REPLACE (array_to_string([
    if(strlen(part) < 80 OR regexp_matches(part, {pattern} || '|:\s*$', 'i'), part, 'Text.')
    FOR part IN string_split(replace(text, e'\r\n', e'\n'), e'\n\n')
], e'\n\n') AS text)
FROM ({notes})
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
        drugs = first["term"].replace(terms).alias("drug")
        found.append(notes.drop("text")[first["text"]].with_columns(drugs))
    return pl.concat(found)
