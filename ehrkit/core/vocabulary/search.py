"""What a word or a code set matches in one source, and what it nearly matches."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ehrkit.core.base.sql import literal
from ehrkit.core.vocabulary import icd, misses
from ehrkit.core.vocabulary.comorbidities import INDICES, categories
from ehrkit.core.vocabulary.drug_classes import class_hint
from ehrkit.core.vocabulary.drugs import ingredients_of
from ehrkit.core.vocabulary.groupers import group_names
from ehrkit.core.vocabulary.ingredients import drugs_containing
from ehrkit.core.vocabulary.matching import Pairs, among, matched_codes, matching_events
from ehrkit.core.vocabulary.notation import Code, parse_all
from ehrkit.core.vocabulary.products import narrowing_words
from ehrkit.core.vocabulary.titles import key_words, titled
from ehrkit.core.vocabulary.used import Scope, count_codes

Found = dict[str, Any]
"""`patients`, `matches`, `values`, `near_misses` and `hints`."""
_OTHER_REVISION = {"ICD9CM": "ICD10CM", "ICD10CM": "ICD9CM"}


def search_set(source: Scope, entries: Sequence[str], typed: str) -> Found:
    events = matching_events(source, entries)
    wanted, excluded = matched_codes(source, entries)
    codes = [code for code in parse_all(entries) if not code.excluded]
    _add_titles(source)
    names = {key_words(name) for name in misses.names_of(source, codes)}
    misfiled = f"SELECT system, code FROM ({misses.misfiled(source, entries)})"
    near = {
        "excluded": excluded,
        "misfiled": set(source.db.execute(misfiled).fetchall()),
        "other ICD revision": _equivalents(source, wanted),
        "same ingredient": _other_products(source, codes),
        "named alike": _where(source, titled(sorted(names))),
        "same category": _same_category(source, codes),
        "written alike": _where(source, _holds(typed.rpartition(":")[2]))
        if len(codes) == 1
        else set(),
    }
    return _counted(source, events, near, class_hint(source, entries))


def search_words(source: Scope, words: str) -> Found:
    count_codes(source)
    _add_titles(source)
    found = _where(source, _holds(words))
    if _where(source, "kind = 'medication'"):
        found |= drugs_containing(source, [words])
    close = " AND ".join(
        rf"""list_max([jaro_winkler_similarity(word, {literal(word)}) FOR word IN
            regexp_extract_all(lower(concat_ws(' ', code, description)), '[\pL\d]+')]) >= 0.92"""
        for word in re.findall(r"[^\W_]+", words.lower())
    )
    events = f"FROM events WHERE {among(found)} OR {among(found, 'alt_')}"
    return _counted(
        source, events, {"spelled alike": _where(source, close)}, class_hint(source, (), words)
    )


def groups_named(words: str) -> list[dict[str, str]]:
    """The built-in groups whose name has these words, as entries for a code set."""
    names = group_names("CCS") | group_names("CCSProc")
    for index in INDICES:
        names |= {f"{index}:{name}": name.replace("_", " ") for name in categories(index)}
    stems = [word.rstrip("*") for word in key_words(words).split()]
    return [
        {"entry": entry, "name": name}
        for entry, name in names.items()
        if stems and all(re.search(rf"\b{stem}", name.lower()) for stem in stems)
    ]


def _holds(words: str) -> str:
    """The code or its description has words that begin so, or it is this code in any system."""
    starts = re.sub(r"(?<=[^\W\d]{3})( |$)", r"*\1", key_words(words) or words.lower())
    same = f"upper(replace(code, '.', '')) = {literal(words.upper().replace('.', ''))}"
    return f"{titled([starts])} OR {titled([starts], text='lower(code)')} OR {same}"


def _where(source: Scope, test: str) -> Pairs:
    query = f"SELECT stored_system, stored_code FROM code_names WHERE {test}"
    return set(source.db.execute(query).fetchall())


def _add_titles(source: Scope) -> None:
    nameless = "description IS NULL AND starts_with(system, 'ICD')"
    codes = source.db.sql(f"SELECT DISTINCT system, code FROM code_names WHERE {nameless}").pl()
    source.db.register("icd_titles", codes.with_columns(icd.titles(codes)).to_arrow())
    source.db.execute(
        f"""UPDATE code_names SET description = title
            FROM icd_titles AS icd(icd_system, icd_code, title)
            WHERE (system, code) = (icd_system, icd_code) AND {nameless}"""
    )
    source.db.unregister("icd_titles")


def _equivalents(source: Scope, wanted: Pairs) -> Pairs:
    used = _where(source, f"system IN {tuple(_OTHER_REVISION)}")
    found: Pairs = set()
    for system, other in _OTHER_REVISION.items():
        ours = [code for one, code in wanted if one == system]
        if ours and any(one == other for one, _ in used):
            forward = icd.equivalents(system).filter(pl.col("code").is_in(ours))["equivalent"]
            backward = icd.equivalents(other).filter(pl.col("equivalent").is_in(ours))["code"]
            found |= {(other, code) for code in (*forward, *backward)}
    return found & used


def _other_products(source: Scope, codes: Sequence[Code]) -> Pairs:
    narrowed = [c.code for c in codes if c.system == "drug" and narrowing_words(c.code)]
    drugs = [" + ".join(ingredients_of(name)) for name in narrowed]
    return drugs_containing(source, drugs) if drugs else set()


def _same_category(source: Scope, codes: Sequence[Code]) -> Pairs:
    diagnoses = [code[:2] for code in codes if code.system in _OTHER_REVISION]
    listed = pl.DataFrame(diagnoses, {"system": pl.String, "code": pl.String}, orient="row")
    starts = listed.select("system", start=icd.category(pl.col("system"), pl.col("code"))).unique()
    tests = [f"system = '{system}' AND code ^@ '{start}'" for system, start in starts.rows()]
    return _where(source, " OR ".join(tests) or "false")


def _counted(source: Scope, events: str, near: Mapping[str, Pairs], hint: str) -> Found:
    """A near miss takes the first of the reasons that applies."""
    db = source.db
    reasons = " ".join(
        f"WHEN {among(pairs)} OR {among(pairs, 'alt_')} THEN {literal(reason)}"
        for reason, pairs in near.items()
    )
    key = "patient_id, kind, system, code, alt_code"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE hits AS
            SELECT {key}, count(*) AS events FROM ({events}) GROUP BY ALL;
            CREATE OR REPLACE TEMP TABLE near_hits AS
            SELECT {key}, CASE {reasons} END AS reason, count(*) AS events
            FROM events WHERE reason IS NOT NULL GROUP BY ALL;
            DELETE FROM near_hits WHERE (kind, system, code, coalesce(alt_code, ''))
                IN (SELECT (kind, system, code, coalesce(alt_code, '')) FROM hits)"""
    )

    def by_code(table: str, more: str = "") -> list[dict[str, Any]]:
        query = f"""
            SELECT {literal(source.name)} AS source, system, code, description, kind,
                count(DISTINCT patient_id) AS patients, sum(events)::BIGINT AS events {more}
            FROM {table} LEFT JOIN (
                SELECT system, code, min(description) AS description FROM (
                    SELECT stored_system AS system, stored_code AS code, description FROM code_names
                    UNION ALL SELECT system, code, description FROM codes WHERE system = 'cohort'
                ) GROUP BY ALL
            ) USING (system, code)
            GROUP BY ALL ORDER BY patients DESC, system, code, kind"""
        return db.sql(query).pl().to_dicts()

    others = "count(DISTINCT patient_id) FILTER (patient_id NOT IN (SELECT patient_id FROM hits))"
    values = f"""
        SELECT {literal(source.name)} AS source, system, code, unit, count(*) AS "values",
            median(value) AS median, min(value) AS lowest, max(value) AS highest
        FROM ({events}) WHERE kind = 'measurement' AND value IS NOT NULL
        GROUP BY ALL ORDER BY count(*) DESC, system, code, unit"""
    has_tests = db.execute("FROM hits WHERE kind = 'measurement' LIMIT 1").fetchone()
    return {
        "patients": db.execute("SELECT count(DISTINCT patient_id) FROM hits").fetchall()[0][0],
        "matches": by_code("hits"),
        "values": db.sql(values).pl().to_dicts() if has_tests else [],
        "hints": [hint] * bool(hint),
        "near_misses": by_code("near_hits", f", {others} AS further_patients, reason"),
    }
