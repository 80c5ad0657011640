"""Looking up a word, a code set or a task file's sets in every source of a store."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ehrkit.core.base.errors import EhrkitError, NoData
from ehrkit.core.cohorts.sources import open_source, source_names
from ehrkit.core.cohorts.task import Source
from ehrkit.core.store.connection import reading
from ehrkit.core.vocabulary.lists import code_entries
from ehrkit.core.vocabulary.search import Found, groups_named, search_set, search_words

_MEANT_AS_SET = re.compile(r"(?i)\w:\S|^-|\.(csv|tsv|txt|json)$|\d,\s*-?\w*\d")


def find_codes(path: Path, query: str | Path | Sequence[str], source: str | None) -> dict[str, Any]:
    given = [str(query)] if isinstance(query, str | Path) else list(map(str, query))
    typed = " ".join(given).strip()
    if not re.search(r"[^\W_]", typed):
        raise EhrkitError("Give a word, such as metformin, or a code set, such as I50,428.")
    if len(given) == 1 and typed.lower().endswith((".yaml", ".yml")):
        return _of_task_file(path, Path(typed).expanduser(), source)
    entries: tuple[str, ...] = ()
    try:
        entries = code_entries(given)
    except ValueError as error:
        if _MEANT_AS_SET.search(typed):
            raise EhrkitError(f"This code set cannot be read: {error}.") from None
    found = _in_each_source(
        path,
        source,
        lambda scope: search_set(scope, entries, typed) if entries else search_words(scope, typed),
    )
    groups = [] if entries else groups_named(typed)
    return {"query": typed, **_joined(entries, found), "groups": groups}


def _of_task_file(path: Path, file: Path, source: str | None) -> dict[str, Any]:
    # A word or a code is found sooner without YAML and the compiler.
    from ehrkit.core.base.yaml_files import read_text
    from ehrkit.core.taskfiles.reading import read_definition
    from ehrkit.core.taskfiles.survey import survey_sets

    definition = read_definition(read_text(file), file, keep_unused=True)
    found = _in_each_source(path, source, lambda scope: survey_sets(scope, definition))
    sets = {
        name: _joined(one.codes, {where: each[name] for where, each in found.items()})
        for name, one in definition.sets.items()
    }
    return {"query": str(file), "sets": sets}


def _in_each_source(
    path: Path, source: str | None, search: Callable[[Source], dict[str, Any]]
) -> dict[str, dict[str, Any]]:
    found, failures = {}, []
    with reading(path) as db:
        for name in source_names(db, source):
            try:
                found[name] = search(open_source(db, name))
            except NoData as error:
                failures.append(str(error))
    if not found:
        raise NoData("\n".join(failures))
    return found


def _joined(entries: Sequence[str], found: Mapping[str, Found]) -> dict[str, Any]:
    lists = {
        key: [row for one in found.values() for row in one.get(key, ())]
        for key in ("matches", "values", "chosen", "near_misses", "hints")
    }
    return {
        "entries": list(entries),
        "patients": sum(one["patients"] for one in found.values()),
        "patients_by_source": {name: one["patients"] for name, one in found.items()},
        **lists,
        "hints": list(dict.fromkeys(lists["hints"])),
    }
