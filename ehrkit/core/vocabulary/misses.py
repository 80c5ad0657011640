"""Codes that a set does not match, although they may belong in it."""

import re
from collections.abc import Sequence

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.vocabulary.drugs import ingredients_of
from ehrkit.core.vocabulary.hierarchy import FROZEN_KEY, PROCEDURE_GROUPS, has_vocabulary, placed
from ehrkit.core.vocabulary.ingredients import drugs_containing
from ehrkit.core.vocabulary.matching import (
    Pairs,
    among,
    code_condition,
    listed,
    matched_codes,
    unplaced_conditions,
)
from ehrkit.core.vocabulary.notation import GROUPED_SYSTEMS, WITH_DESCENDANTS, Code, parse_all
from ehrkit.core.vocabulary.products import narrowing_words
from ehrkit.core.vocabulary.titles import IS_CONDITION, key_words, titled
from ehrkit.core.vocabulary.used import Scope

DRUG_SYSTEMS = ("drug", "RxNorm", "NDC", "ATC")
_OTHER_STANDARDS = ("ICD9Proc", "ICD10PCS", "CPT4", "HCPCS", "SNOMED", "LOINC", *DRUG_SYSTEMS)


def systems_of(entries: Sequence[str]) -> set[str]:
    """The code systems that a set speaks of."""
    named = {code.system for code in parse_all(entries) if not code.excluded}
    return named.union(*(GROUPED_SYSTEMS.get(name, ()) for name in named))


def misfiled(source: Scope, entries: Sequence[str]) -> str:
    """A query for the `kind`, `system` and `code` of those that would match, were they under
    another system or alone in their cell.
    """
    return load_sql(__package__, "misfiled").format(
        matches=code_condition(source, entries),
        listed_codes=" AND NOT ".join(
            listed(code for code in parse_all(entries) if code.excluded == excluded)
            for excluded in (False, True)
        ),
        systems=f"[{', '.join(map(literal, sorted(systems_of(entries))))}]",
        other_standards=_OTHER_STANDARDS,
    )


def namesakes(source: Scope, entries: Sequence[str]) -> Pairs:
    """Unlisted diagnoses that no hierarchy can place, and whose description names a listed one."""
    codes = parse_all(entries)
    worded = "regexp_matches(coalesce(description, code), '[a-zA-Z]{4}')"
    described = f"FROM code_names WHERE {IS_CONDITION} AND {worded} LIMIT 1"
    if FROZEN_KEY in (source.frozen or {}) or not source.db.execute(described).fetchall():
        return set()
    broad = [code for code in codes if not (code.excluded or code.exact)]
    phrases = {key_words(name) for name in names_of(source, broad)}
    wanted, excluded = matched_codes(source, entries)
    return unplaced_conditions(source, codes, titled(sorted(phrases))) - wanted - excluded


def in_further_categories(source: Scope, entries: Sequence[str]) -> Pairs:
    """Unlisted ICD-10 codes whose title has that of an ICD category in one of a set's CCSR groups.

    AHRQ lists a code under each condition that it names, as I11.0 under heart failure too.
    """
    from ehrkit.core.vocabulary.groupers import whole_categories
    from ehrkit.core.vocabulary.icd import titles

    groups = [c.code for c in parse_all(entries) if c.system == "CCSR" and not c.excluded]
    names = titles(whole_categories("CCSR", groups)).drop_nulls()
    phrases = [re.sub(r"\s*[(\[].*?[)\]]|,.*", "", name.lower()) for name in names]
    if not phrases:
        return set()
    # From P on, the chapters are of newborns, symptoms, injuries and histories.
    used = "SELECT stored_system, stored_code, system, code FROM code_names"
    codes = source.db.sql(f"{used} WHERE system IN ('ICD10CM', 'ICD10') AND code < 'P'").pl()
    aside = r"\b(without|not|except|following|sequelae?) [^,]*"
    stated = titles(codes).str.to_lowercase().str.replace_all(aside, "")
    found = codes.filter(stated.str.contains_any(phrases))
    wanted, excluded = matched_codes(source, entries)
    return set(found.select("stored_system", "stored_code").rows()) - wanted - excluded


def other_products(source: Scope, entries: Sequence[str]) -> tuple[list[str], Pairs]:
    """The ingredients that a set gives by their RxNorm code, and the unlisted drugs whose names
    have them.
    """
    broad = [code for code in parse_all(entries) if not (code.excluded or code.exact)]
    names = _names_of_concepts(source, [code for code in broad if code.system == "RxNorm"])
    drugs = sorted(name.lower() for name in names if name.lower() in ingredients_of(name))
    if not drugs:
        return [], set()
    wanted, excluded = matched_codes(source, entries)
    return drugs, drugs_containing(source, drugs) - wanted - excluded


def too_narrow(source: Scope, entries: Sequence[str]) -> str | None:
    """A `drug:` entry whose further words leave the set none of the source's orders of its drug."""
    for code in parse_all(entries):
        if code.system == "drug" and not code.excluded and narrowing_words(code.code):
            orders = drugs_containing(source, [" and ".join(ingredients_of(code.code))])
            if orders and orders.isdisjoint(matched_codes(source, entries)[0]):
                return code.code
    return None


def hidden_descendants(source: Scope, entries: Sequence[str]) -> str | None:
    """A condition on `used_codes` for those that may lie beneath an entry with nothing to show it:
    their ancestors are unknown, and either they or the entry have no name.
    """
    broad = [code for code in parse_all(entries) if not (code.excluded or code.exact)]
    concepts = [code for code in broad if code.system in WITH_DESCENDANTS]
    if not concepts or FROZEN_KEY in (source.frozen or {}):
        return None
    unnamed = "description IS NULL" if names_of(source, broad) else "true"
    is_concept = "(system = 'SNOMED' OR system = 'OMOP' AND kind = 'diagnosis')"
    rows = f"FROM code_names WHERE {is_concept} AND {IS_CONDITION} AND {unnamed}"
    found = set(source.db.execute(f"SELECT stored_system, stored_code {rows}").fetchall())
    if found and has_vocabulary(source.db):
        found -= set(source.db.execute(placed(rows)).fetchall())
    return f"{among(found)} AND NOT {code_condition(source, entries)}" if found else None


def readable(source: Scope, entries: Sequence[str], kind: str) -> str:
    """A condition on `events`: a set can tell whether a row of this kind is one of its own."""
    systems = systems_of(entries)
    systems |= {"ICD10"} if "ICD10CM" in systems else set()
    known = f"({', '.join(map(literal, sorted(systems)))})"
    others = f"FROM code_names WHERE kind = '{kind}' AND stored_system NOT IN {known}"
    translated = f"SELECT stored_system, stored_code {others} AND system IN {known}"
    if systems & {*WITH_DESCENDANTS, "ATC", "RxNorm"} and has_vocabulary(source.db):
        translated += f" UNION ({placed(others)})"
    if "CCSProc" in systems:
        translated += f" UNION SELECT system, code FROM ({PROCEDURE_GROUPS})"
    pairs = set(source.db.execute(translated).fetchall())
    second = f"(alt_system IN {known} OR {among(pairs, 'alt_')}) IS true"
    return f"(system IN {known} OR {among(pairs)} OR {second})"


def names_of(source: Scope, codes: Sequence[Code]) -> set[str]:
    """What the entries themselves are called, by the source, the vocabulary or ICD."""
    names = _names_of_concepts(source, [code for code in codes if code.system in WITH_DESCENDANTS])
    names |= {code.code for code in codes if code.system == "title"}
    icd = [code[:2] for code in codes if code.system in ("ICD9CM", "ICD10CM")]
    if icd and not any(code.system == "title" for code in codes):
        # The titles take a moment to load.
        import polars as pl

        from ehrkit.core.vocabulary.icd import titles

        names |= set(titles(pl.DataFrame(icd, ["system", "code"], orient="row")).drop_nulls())
    return names


def _names_of_concepts(source: Scope, codes: Sequence[Code]) -> set[str]:
    query = f"""SELECT description FROM (
            SELECT system, code, description FROM codes
            UNION ALL SELECT system, code, name FROM our_concepts
        ) WHERE {listed(codes)} AND description IS NOT NULL"""
    return {name for (name,) in source.db.execute(query).fetchall()}
