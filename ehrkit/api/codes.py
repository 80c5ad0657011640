"""Looking up a word or a code set in every source of a store."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.cohorts.sources import open_source, source_names
from ehrkit.core.store.connection import reading
from ehrkit.core.vocabulary.lists import code_entries
from ehrkit.core.vocabulary.search import groups_named, search_set, search_words

_MEANT_AS_SET = re.compile(r"(?i)\w:\S|^-|\.(csv|tsv|txt|json)$|\d,\s*-?\w*\d")


def find_codes(path: Path, query: str | Path | Sequence[str], source: str | None) -> dict[str, Any]:
    given = [str(query)] if isinstance(query, str | Path) else list(map(str, query))
    typed = " ".join(given).strip()
    if not re.search(r"[^\W_]", typed):
        raise EhrkitError("Give a word, such as metformin, or a code set, such as I50,428.")
    entries: tuple[str, ...] = ()
    try:
        entries = code_entries(given)
    except ValueError as error:
        if _MEANT_AS_SET.search(typed):
            raise EhrkitError(f"This code set cannot be read: {error}.") from None
    found, failures = {}, []
    with reading(path) as db:
        for name in source_names(db, source):
            scope = open_source(db, name)
            try:
                found[name] = (
                    search_set(scope, entries, typed) if entries else search_words(scope, typed)
                )
            except NoData as error:
                failures.append(str(error))
    if not found:
        raise NoData("\n".join(failures))
    return {
        "query": typed,
        "entries": list(entries),
        "patients": sum(one["patients"] for one in found.values()),
        "patients_by_source": {name: one["patients"] for name, one in found.items()},
        "matches": [row for one in found.values() for row in one["matches"]],
        "near_misses": [row for one in found.values() for row in one["near_misses"]],
        "groups": [] if entries else groups_named(typed),
    }
