"""Events that a code set or a drug list cannot recognise."""

import re
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sections import MIN_PATIENTS
from ehrkit.core.base.sql import literal
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.task import Records, Source
from ehrkit.core.vocabulary import misses
from ehrkit.core.vocabulary.matching import among, code_condition, cohorts_in, matching_events

_DIAGNOSIS_SYSTEMS = {"ICD9CM", "ICD10CM", "ICD10", "SNOMED", "title"}
_WORDS = "replace(lower(concat_ws(' ', code, description)), '_', ' ')"
_ADD_VOCABULARY = "add Athena's files with `ehrkit ingest vocabulary`"
# Of the patients who show the outcome, the share that may be lost to a few stray rows.
_STRAY_SHARE = 0.05


def is_matched(source: Source, records: Records) -> bool:
    if records.table == "notes":
        rows = (
            f"SELECT 1 FROM notes WHERE regexp_matches(text, {literal(records.drugs or '')}, 'i')"
        )
    elif cohorts_in(source, records.codes):
        rows = f"FROM ({matching_events(source, records.codes)})"
    else:
        rows = f"FROM used_codes WHERE {_matches(source, records)}"
    return bool(source.db.execute(f"{rows} LIMIT 1").fetchall())


def kinds_of(source: Source, records: Records) -> list[str]:
    """The kinds of event that the outcome is mostly found in."""
    if records.drugs:
        return ["medication"]
    found = source.db.execute(
        f"SELECT kind FROM used_codes WHERE {_matches(source, records)} GROUP BY kind "
        "QUALIFY sum(occurrences) >= 0.1 * sum(sum(occurrences)) OVER () ORDER BY kind"
    ).fetchall()
    usual = ["diagnosis"] if misses.systems_of(records.codes) & _DIAGNOSIS_SYSTEMS else []
    return [kind for (kind,) in found] or usual


def unmatched_rows(source: Source, records: Records, kinds: list[str]) -> Iterator[Finding]:
    systems = misses.systems_of(records.codes)
    yield from _misfiled(source, records)
    if records.drugs or "drug" in systems:
        yield from _nameless_orders(source, records)
    elif "ATC" in systems:
        yield from _unlisted_systems(source, records, "medication", "drug orders")
    if "diagnosis" in kinds or ("other" in kinds and "SNOMED" in systems):
        yield from _unlisted_descendants(source, records)
    if "RxNorm" in systems and not records.drugs:
        yield from _other_products(source, records)
    if "CCSR" in systems:
        yield from _further_categories(source, records)
    if "diagnosis" in kinds:
        yield from _unlisted_systems(source, records, "diagnosis", "diagnoses")
    if "procedure" in kinds and systems & {"ICD9Proc", "ICD10PCS"}:
        yield from _unlisted_systems(source, records, "procedure", "procedures")


def _misfiled(source: Source, records: Records) -> Iterator[Finding]:
    """Rows that would match but for their system or kind."""
    if records.drugs:
        near = f"""
            FROM used_codes
            WHERE (kind = 'other' OR kind <> 'medication' AND system IN {misses.DRUG_SYSTEMS})
                AND {_listed(source, records)}
                AND NOT contains(lower(system) || {_WORDS}, 'allerg')"""
    else:
        near = misses.misfiled(source, records.codes)
    missed, stops, examples = _patients_missed(source, records, near)
    if missed:
        kind, system, code, _ = examples[0]
        yield Finding(
            f"{missed:,} patients have a row that would match but for its system or kind",
            f"One is {code[:40]!r} of system {system} and kind {kind}. Ingest those rows again "
            "under their right system and kind, or list them as they are",
            stops,
        )


def _unlisted_descendants(source: Source, records: Records) -> Iterator[Finding]:
    alike = misses.namesakes(source, records.codes)
    # Where a row has an ICD code too, that has settled it.
    near = f"""FROM used_codes WHERE NOT starts_with(system, 'ICD')
        AND ({among(alike)} OR {among(alike, "alt_")})"""
    missed, stops, examples = _patients_missed(source, records, near)
    has_concepts = bool(misses.systems_of(records.codes) & {"SNOMED", "OMOP"})
    if missed:
        shown = ", ".join(
            f"{system}:{code[:40]}" + (f" ({name[:80]})" if name else "")
            for _, system, code, name in examples
        )
        by_hand = f"add each to {records.option}, with a leading - if it does not count"
        remedies = [_ADD_VOCABULARY] if has_concepts else []
        remedies += [by_hand] if records.option else []
        yield Finding(
            f"{missed:,} patients have an unlisted code whose description names the condition",
            f"Among them: {shown}. To settle it, {', or '.join(remedies)}",
            stops and bool(remedies),
        )
    if hidden := misses.hidden_descendants(source, records.codes):
        query = f"SELECT sum(occurrences) FROM used_codes WHERE {hidden}"
        if rows := source.db.execute(query).fetchall()[0][0]:
            yield Finding(
                f"{rows:,} rows have a concept that may lie beneath a listed one, which only "
                "`ehrkit ingest vocabulary` can show",
                "",
                stops=False,
            )


def _other_products(source: Source, records: Records) -> Iterator[Finding]:
    drugs, products = misses.other_products(source, records.codes)
    missed, stops, _ = _patients_missed(source, records, f"FROM used_codes WHERE {among(products)}")
    if missed:
        yield Finding(
            f"{missed:,} patients have a listed ingredient under another name or code",
            f"Write it as in drug:{drugs[0]}, or put exact: before its RxNorm code",
            stops,
        )


def _further_categories(source: Source, records: Records) -> Iterator[Finding]:
    near = f"FROM used_codes WHERE {among(misses.in_further_categories(source, records.codes))}"
    missed, stops, examples = _patients_missed(source, records, near)
    if missed:
        yield Finding(
            f"{missed:,} patients have a code that names the condition and has another CCSR "
            "category first, which is the only one that ehrkit knows",
            f"Among them: {', '.join(f'{system}:{code}' for _, system, code, _ in examples)}. Add "
            f"each to {records.option or 'the set'}, with a leading - if it does not count",
            stops,
        )
    else:
        yield Finding(
            "a CCSR category lacks the codes that AHRQ lists under another one first",
            "",
            stops=False,
        )


def _patients_missed(source: Source, records: Records, near: str) -> tuple[int, bool, list[tuple]]:
    """How many patients have one of these codes and no match; whether that is too many; and the
    commonest of the codes, each with its kind, system and description.
    """
    db = source.db
    codes = f"SELECT DISTINCT kind, system, code FROM ({near})"
    db.execute(f"CREATE OR REPLACE TEMP TABLE near_misses AS {codes}")
    if not db.execute("FROM near_misses LIMIT 1").fetchall():
        return 0, False, []
    matches = code_condition(source, records.codes)
    if records.drugs:
        orders = f"SELECT kind, system, code FROM used_codes WHERE {_matches(source, records)}"
        matches = f"(kind, system, code) IN ({orders})"
    db.execute(
        f"""CREATE OR REPLACE TEMP TABLE matched_patients AS
            SELECT DISTINCT patient_id FROM events WHERE {matches};
            CREATE OR REPLACE TEMP TABLE missed_patients AS
            SELECT DISTINCT patient_id, kind, system, code
            FROM events SEMI JOIN near_misses USING (kind, system, code)
            ANTI JOIN matched_patients USING (patient_id)"""
    )
    [(missed, matched)] = db.execute(
        "SELECT count(DISTINCT patient_id), (SELECT count(*) FROM matched_patients) "
        "FROM missed_patients"
    ).fetchall()
    examples = db.execute(
        """SELECT kind, system, code, min(description)
           FROM missed_patients LEFT JOIN codes USING (system, code)
           GROUP BY kind, system, code ORDER BY count(*) DESC, code, system, kind LIMIT 5"""
    ).fetchall()
    return missed, missed >= _STRAY_SHARE * (missed + matched), examples


def _unlisted_systems(source: Source, records: Records, kind: str, rows: str) -> Iterator[Finding]:
    db = source.db
    ours = f"kind = '{kind}' AND NOT regexp_matches(system, '(?i)drg|hrg')"
    readable = misses.readable(source, records.codes, kind)
    # Little is lost where readable rows stand beside the others, as with double coding.
    alone = f"""NOT EXISTS (
        FROM (FROM events WHERE {ours} AND {readable})
        WHERE patient_id = e.patient_id AND abs(date_diff('day', known_at, e.known_at)) <= 30
    )"""
    # Many procedures are coded in one system only, so a list need not have them all.
    found = _unreadable(db, ours, f"NOT {readable}", alone) if kind != "procedure" else []
    # The years before or after a change of revision hide every outcome, however few they are.
    revision = f"NOT {readable} AND starts_with(system, 'ICD')"
    eras = _unreadable(db, ours, revision, alone, _STRAY_SHARE)
    eras = [row for row in eras if row[3] or kind == "procedure"]
    for system, count, _, stops in eras or found:
        remedy = f"Add {system} codes to {records.option or 'the set'}"
        if misses.systems_of(records.codes) & {"SNOMED", "ATC"}:
            remedy += f", or {_ADD_VOCABULARY}"
        elif system == "ICD9Proc" and "CCSProc" in misses.systems_of(records.codes):
            remedy += ", or add AHRQ's file `$prref 2015.csv` with `ehrkit ingest vocabulary`"
        yield Finding(
            f"the code list has no {_shown(db, system)} entry, and {count:,} {rows} are "
            "coded that way",
            remedy,
            stops,
        )


def _nameless_orders(source: Source, records: Records) -> Iterator[Finding]:
    nameless = """system NOT IN ('drug', 'ATC') AND coalesce(description, alt_description) IS NULL
        AND code !~ '.*[A-Za-z]{4}.*'"""
    # Ingredient codes need no name, and one match shows that a system has them.
    unmatched = f"system NOT IN (SELECT system FROM used_codes WHERE {_matches(source, records)})"
    found = _unreadable(source.db, "kind = 'medication'", nameless, unmatched)
    for system, count, orders, stops in found:
        name = _shown(source.db, system)
        yield Finding(
            f"{count:,} of {orders:,} drug orders have a code of {name} and no name"
            if stops
            else f"there are {count:,} orders whose {name} code has no name",
            "Ingest the names too (`ehrkit ingest vocabulary`, or a `codes` table)",
            stops,
        )


def _shown(db: DuckDBPyConnection, system: str) -> str:
    """Findings reach reports, and a system that few patients have may be anyone's words."""
    if re.fullmatch(r"ICD\w{1,6}|SNOMED|RxNorm|NDC|ATC|CPT4|HCPCS|LOINC|OMOP", system):
        return system
    query = f"SELECT count(DISTINCT patient_id) FROM events WHERE system = {literal(system)}"
    return system if db.execute(query).fetchall()[0][0] >= MIN_PATIENTS else "local"


def _unreadable(
    db: DuckDBPyConnection, among: str, unreadable: str, lost: str, share: float = 1 / 4
) -> list[tuple[str, int, int, bool]]:
    """By system, largest first: how many rows cannot be read, of how many, and if that is too many.

    It is if nearly all are `lost`, or a `share` of them for more than a hundred patients.
    """
    [(total,)] = db.execute(f"SELECT sum(occurrences) FROM used_codes WHERE {among}").fetchall()
    codes = f"FROM used_codes WHERE {among} AND {unreadable}"
    query = f"SELECT system, sum(occurrences) {codes} GROUP BY 1 ORDER BY 2 DESC, 1"
    counts, stops = db.execute(query).fetchall(), False
    if counts and sum(count for _, count in counts) > total * share:
        [(rows, patients)] = db.execute(
            f"SELECT count(*), count(DISTINCT patient_id) FROM events AS e "
            f"SEMI JOIN ({codes}) USING (kind, system, code) WHERE {lost}"
        ).fetchall()
        stops = rows >= 100 and rows > total * (share if patients > 100 else 2 / 3)
    return [(system, count, total, stops) for system, count in counts]


def _listed(source: Source, records: Records) -> str:
    named = f"regexp_matches({_WORDS}, {literal(records.drugs)})" if records.drugs else "false"
    return f"({code_condition(source, records.codes)} OR {named})"


def _matches(source: Source, records: Records) -> str:
    listed = _listed(source, records)
    return f"kind = 'medication' AND {listed}" if records.drugs else listed
