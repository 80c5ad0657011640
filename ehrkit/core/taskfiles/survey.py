"""What each set of a task file matches in a source, for `ehrkit codes`."""

from typing import Any

from ehrkit.core.cohorts.task import Source
from ehrkit.core.taskfiles import set_wording
from ehrkit.core.taskfiles.definition import Definition
from ehrkit.core.taskfiles.moments import make_visits
from ehrkit.core.taskfiles.sets import Sets
from ehrkit.core.vocabulary.search import Found, search_set


def survey_sets(source: Source, definition: Definition) -> dict[str, Found]:
    """What each set's codes match and, under `chosen`, what is left after its test."""
    make_visits(source)
    sets, found = Sets(source, definition), {}
    for name, one in definition.sets.items():
        found[name] = search_set(source, one.codes, one.codes[0]) if one.codes else {}
        if one.any or one.result or one.reads_values:
            chosen = _chosen(sets, name)
            found[name] = {"patients": chosen["patients"]} | found[name] | {"chosen": [chosen]}
    for name, gap in sets.gaps:
        found[name]["hints"].append(f"In source {source.name}, {gap.what}. {gap.remedy}.")
    return found


def _chosen(sets: Sets, name: str) -> dict[str, Any]:
    """Values are in the unit in which the set tests them."""
    db, one = sets.source.db, sets.definition.sets[name]
    query = f"""SELECT count(*) AS events, count(DISTINCT patient_id) AS patients
        FROM {sets.events(name)}"""
    [counts] = db.sql(query).pl().to_dicts()
    if one.reads_values:
        query = f"""SELECT count(value) AS "values", median(value) AS median,
            min(value) AS lowest, max(value) AS highest FROM {sets.of_codes(name)}"""
        counts |= db.sql(query).pl().to_dicts()[0] | {"unit": sets.units[name]}
    return {"source": sets.source.name, "test": set_wording.test(one), **counts}
