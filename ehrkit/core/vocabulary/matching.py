"""From a code set to the events that it matches. Every task comes through here."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ehrkit.core.base.errors import NoData
from ehrkit.core.base.sql import literal
from ehrkit.core.vocabulary.comorbidities import INDICES, categories
from ehrkit.core.vocabulary.drugs import ingredients_of
from ehrkit.core.vocabulary.hierarchy import expansion, has_vocabulary, placed
from ehrkit.core.vocabulary.ingredients import drug_ingredients, drugs_containing
from ehrkit.core.vocabulary.measures import codes_measuring
from ehrkit.core.vocabulary.notation import (
    BY_PREFIX,
    GROUPERS,
    NUMBERED,
    WITH_DESCENDANTS,
    Code,
    parse_all,
)
from ehrkit.core.vocabulary.titles import IS_CONDITION, MAY_BE_CONDITION, titled
from ehrkit.core.vocabulary.used import Scope, count_codes

GROUPINGS = (*GROUPERS, *INDICES)
Pairs = set[tuple[str, str]]
"""Codes as they are stored, each with its system."""


def code_condition(source: Scope, entries: Iterable[str]) -> str:
    """A SQL condition on the columns of `events` that holds for those of a code set.

    An event matches if either of its codes is listed, and neither is excluded.
    """
    count_codes(source)
    db, entries = source.db, list(entries)
    if not entries:
        return "false"
    key = literal(json.dumps(entries))
    if known := db.execute(
        f"SELECT condition FROM set_conditions WHERE entries = {key}"
    ).fetchall():
        return str(known[0][0])
    wanted, excluded = matched_codes(source, entries)
    alternatives = db.execute("SELECT DISTINCT alt_system FROM used_codes").fetchall()

    def either(pairs: Pairs) -> str:
        second = {pair for pair in pairs if pair[:1] in alternatives}
        return f"({among(pairs)} OR {among(second, 'alt_')} IS true)" if second else among(pairs)

    condition = f"({either(wanted)} AND NOT {either(excluded)})"
    db.execute(f"INSERT INTO set_conditions VALUES ({key}, {literal(condition)})")
    return condition


def matching_events(source: Scope, entries: Iterable[str]) -> str:
    """A query for the events of a code set, with the entries into any OMOP cohort that it names."""
    entries = list(entries)
    events = f"FROM events WHERE {code_condition(source, entries)}"
    if not (cohorts := cohorts_in(source, entries)):
        return events
    return f"""
        {events} UNION ALL BY NAME
        SELECT patient_id, start_time AS time, 'cohort' AS kind, 'cohort' AS system, cohort AS code,
            if(start_time::TIME = '00:00', end_of_day(start_time), start_time) AS known_at
        FROM cohort_entries SEMI JOIN patients USING (patient_id)
        WHERE cohort IN ({", ".join(map(literal, cohorts))})"""


def cohorts_in(source: Scope, entries: Iterable[str]) -> list[str]:
    """The ids of the OMOP cohorts that a set names, by id or by name. The source must have them."""
    named = [code for code in map(Code.parse, entries) if code.system == "cohort"]
    if not named:
        return []
    known = source.db.execute(
        "SELECT code, description FROM codes WHERE system = 'cohort'"
    ).fetchall()
    ids = {(name or "").lower(): number for number, name in known} | {n: n for n, _ in known}
    for code in named:
        if code.code.lower() not in ids:
            listed = ", ".join(sorted(number for number, _ in known)[:20])
            raise NoData(
                f"Source {source.name} has no cohort:{code.code}. "
                + (f"It has: {listed}." if known else "Ingest it again with OMOP's table `cohort`.")
            )
    excluded = {ids[code.code.lower()] for code in named if code.excluded}
    return sorted({ids[code.code.lower()] for code in named} - excluded)


def matched_codes(source: Scope, entries: Iterable[str]) -> tuple[Pairs, Pairs]:
    """The source's codes that a set lists, and those that it excludes."""
    count_codes(source)
    codes = parse_all(entries)
    excluded = _covered(source, [code for code in codes if code.excluded])
    wanted = _covered(source, [code for code in codes if not code.excluded])
    wanted |= unplaced_conditions(source, codes, _titles(codes, excluded=False))
    return wanted - excluded, excluded


def unplaced_conditions(source: Scope, codes: Sequence[Code], test: str) -> Pairs:
    """The diagnoses that pass a test of their description, unless their ancestors settle it."""
    candidates = f"FROM code_names WHERE {MAY_BE_CONDITION} LIMIT 1"
    if test == titled(()) or not source.db.execute(candidates).fetchall():
        return set()
    others = _titles(codes, excluded=True)
    rows = f"FROM code_names WHERE {test} AND {IS_CONDITION} AND NOT {others}"
    found = set(source.db.execute(f"SELECT stored_system, stored_code {rows}").fetchall())
    has_concepts = any(code.system in WITH_DESCENDANTS and not code.excluded for code in codes)
    if found and has_concepts and has_vocabulary(source.db):
        found -= set(source.db.execute(placed(rows)).fetchall())
    return found


def listed(codes: Iterable[Code]) -> str:
    """A condition on `system` and `code` for these entries as written, without any vocabulary."""
    tests = defaultdict(list)
    for system, code, _, _, exact in codes:
        first, _, last = code.partition("-")
        if system in BY_PREFIX and last:
            tests[system, "range"].append(_between(first, last))
        elif system in NUMBERED and last:
            # 0001F and 0001T are in other series than 00010.
            series = "[0-9]" if first[-1].isdecimal() else first[-1]
            within = f"code BETWEEN '{first}' AND '{last}' AND code ~ '.{{4}}{series}'"
            tests[system, "range"].append(within)
        elif system in BY_PREFIX and not exact:
            tests[system, "prefix"].append(code)
        elif system != "title":
            tests[system, "code"].append(literal(code))
    conditions = []
    for (system, how), parts in tests.items():
        if system == "NDC":
            parts = [f"concept_code('NDC', {part})" for part in parts]
        test = {
            "range": " OR ".join(parts),
            "prefix": f"regexp_matches(code, '^(?:{'|'.join(parts)})')",
            "code": f"code IN ({', '.join(parts)})",
        }[how]
        # The WHO's ICD-10 agrees with ICD-10-CM at the depth of most lists.
        systems = "'ICD10CM', 'ICD10'" if system == "ICD10CM" else literal(system)
        # HCPCS includes CPT, and claims give both in one column.
        systems = ", ".join(map(literal, NUMBERED)) if system in NUMBERED else systems
        conditions.append(f"system IN ({systems}) AND ({test})")
    return f"({' OR '.join(conditions) or 'false'})"


def _between(first: str, last: str) -> str:
    start = f"code[:{len(first)}]"
    lowest = highest = start
    if (first[1:] + last[1:]).isdecimal():
        # C7A stands somewhere among C70 to C79, so it is in a range only if they all are.
        lowest, highest = (
            f"code[1] || regexp_replace({start}[2:], '[A-Z]', '{digit}', 'g')" for digit in "09"
        )
    return f"strlen(code) >= {len(first)} AND {lowest} >= '{first}' AND {highest} <= '{last}'"


def _covered(source: Scope, codes: Sequence[Code]) -> Pairs:
    if not codes:
        return set()
    tests = [listed(codes)]
    if beneath := expansion(source, codes):
        tests.append(f"(system, code) IN ({beneath})")
    drugs = [code.code for code in codes if code.system == "drug" and not code.exact]
    if whole := [code.code for code in codes if code.system == "drug" and code.exact]:
        tests.append(f"kind = 'medication' AND {titled((), whole)}")
    if unknown := [name for name in drugs if not ingredients_of(name)]:
        tests.append(f"kind = 'medication' AND {titled(unknown)}")
    if groups := [code for code in codes if code.system in GROUPERS]:
        tests.append(f"(system, code) IN ({_grouped(source, groups)})")
    query = f"SELECT stored_system, stored_code FROM code_names WHERE {' OR '.join(tests)}"
    found = set(source.db.execute(query).fetchall())
    loincs = [code.code for code in codes if code.system == "LOINC" and not code.exact]
    found |= codes_measuring(source.db, loincs) if loincs else set()
    return found | (drugs_containing(source, drugs) if drugs else set())


def _grouped(source: Scope, groups: Sequence[Code]) -> str:
    # Polars and the tables are loaded only for a set that names a group.
    from ehrkit.core.vocabulary.groupers import group_members

    return " UNION ALL ".join(
        f"SELECT system, code FROM {group_members(source, code.system, code.code)} "
        f"WHERE entry = '{code.system}:{code.code}'"
        for code in groups
    )


def _titles(codes: Iterable[Code], excluded: bool) -> str:
    titles = [code for code in codes if code.system == "title" and code.excluded == excluded]
    return titled(
        [code.code for code in titles if not code.exact],
        [code.code for code in titles if code.exact],
    )


def among(pairs: Pairs, prefix: str = "") -> str:
    """A condition on `system` and `code` that holds for these."""
    by_system = defaultdict(list)
    for system, code in sorted(pairs):
        by_system[system].append(literal(code))
    tests = [
        f"{prefix}system = {literal(system)} AND {prefix}code IN ({', '.join(codes)})"
        for system, codes in by_system.items()
    ]
    return f"({' OR '.join(tests) or 'false'})"


def code_groups(source: Scope, grouping: str) -> str:
    """A query for the `system` and `code` of the source's codes, each with the `entry` and the
    `name` of every group that it is in. `grouping` is one of `GROUPINGS`, or `drug` for
    ingredients.
    """
    count_codes(source)
    if grouping == "drug":
        held = [
            [system, code, f"drug:{name}", name]
            for (system, code), names in drug_ingredients(source).items()
            for name in names
        ]
        listing = f"unnest({literal(json.dumps(held))}::JSON::VARCHAR[][]) AS held(row)"
        rows = f"SELECT row[1], row[2], row[3], row[4] FROM {listing}"
    elif grouping in INDICES:
        rows = " UNION ALL ".join(
            f"SELECT stored_system, stored_code, '{grouping}:{name}', '{name.replace('_', ' ')}' "
            f"FROM code_names WHERE {listed(map(Code.parse, members))}"
            for name, members in categories(grouping).items()
        )
    else:
        from ehrkit.core.vocabulary.groupers import group_members

        rows = f"""SELECT stored_system, stored_code, entry, name
            FROM code_names JOIN {group_members(source, grouping)} USING (system, code)"""
    return f"SELECT DISTINCT * FROM ({rows}) AS grouped(system, code, entry, name)"
