"""Events that a code list or a drug list cannot recognise."""

from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.cohorts.checks.finding import Finding
from ehrkit.core.cohorts.task import Records, Source
from ehrkit.core.vocabulary import used
from ehrkit.core.vocabulary.matching import code_condition, listed
from ehrkit.core.vocabulary.notation import parse_all

_DIAGNOSIS_SYSTEMS = {"ICD9CM", "ICD10CM", "ICD10", "SNOMED"}
_DRUG_SYSTEMS = ("drug", "RxNorm", "NDC", "ATC")
_OTHER_STANDARDS = ("ICD9Proc", "ICD10PCS", "CPT4", "HCPCS", "SNOMED", "LOINC", *_DRUG_SYSTEMS)
_WORDS = "replace(lower(concat_ws(' ', code, description)), '_', ' ')"
# Of the patients who show the outcome, the share that may be lost to a few stray rows.
_STRAY_SHARE = 0.05


def _source(db: DuckDBPyConnection) -> Source:
    [(name,)] = db.execute("SELECT min(source) FROM patients").fetchall()
    return Source(name, db, None, False)


def count_codes(db: DuckDBPyConnection) -> None:
    used.count_codes(_source(db))


def is_matched(db: DuckDBPyConnection, records: Records) -> bool:
    rows = f"FROM used_codes WHERE {_matches(db, records)}"
    if records.table == "notes":
        names = literal(records.drugs or "")
        rows = f"SELECT 1 FROM notes WHERE regexp_matches(text, {names}, 'i')"
    return db.execute(f"{rows} LIMIT 1").fetchone() is not None


def kinds_of(db: DuckDBPyConnection, records: Records) -> list[str]:
    """The kinds of event that the outcome is mostly found in."""
    if records.drugs:
        return ["medication"]
    found = db.execute(
        f"SELECT kind FROM used_codes WHERE {_matches(db, records)} GROUP BY kind "
        "QUALIFY sum(occurrences) >= 0.1 * sum(sum(occurrences)) OVER () ORDER BY kind"
    ).fetchall()
    usual = ["diagnosis"] if _systems(records) & _DIAGNOSIS_SYSTEMS else []
    return [kind for (kind,) in found] or usual


def unmatched_rows(db: DuckDBPyConnection, records: Records, kinds: list[str]) -> Iterator[Finding]:
    yield from _near_misses(db, records)
    if records.drugs:
        yield from _nameless_orders(db, records)
    elif "diagnosis" in kinds:
        yield from _unlisted_systems(db, records)


def _near_misses(db: DuckDBPyConnection, records: Records) -> Iterator[Finding]:
    """Rows that would match but for their system or kind, of patients who have no other match."""
    if records.drugs:
        near = f"""
            SELECT kind, system, code FROM used_codes
            WHERE (kind = 'other' OR kind <> 'medication' AND system IN {_DRUG_SYSTEMS})
                AND {_listed(db, records)} AND NOT contains(lower(system) || {_WORDS}, 'allerg')"""
    else:
        near = load_sql(__package__, "near_misses").format(
            matches=_matches(db, records),
            listed_codes=listed(parse_all(records.codes)),
            systems=f"[{', '.join(map(literal, sorted(_systems(records))))}]",
            other_standards=_OTHER_STANDARDS,
        )
    db.execute(f"CREATE OR REPLACE TEMP TABLE near_misses AS {near}")
    if not db.execute("FROM near_misses").fetchone():
        return
    [(missed, matched, example)] = db.execute(
        f"""WITH matched AS (
            SELECT DISTINCT patient_id FROM events
            SEMI JOIN (FROM used_codes WHERE {_matches(db, records)}) USING (kind, system, code)
        )
        SELECT count(DISTINCT patient_id), (SELECT count(*) FROM matched), min([code, system, kind])
        FROM events SEMI JOIN near_misses USING (kind, system, code)
        ANTI JOIN matched USING (patient_id)"""
    ).fetchall()
    if missed:
        code, system, kind = example
        yield Finding(
            f"{missed:,} patients have a row that would match but for its system or kind, such as "
            f"{code[:40]!r} of system {system} and kind {kind} ({matched:,} patients do match)",
            "Ingest those rows again under their right system and kind, or list them as they are",
            stops=missed >= _STRAY_SHARE * (missed + matched),
        )


def _unlisted_systems(db: DuckDBPyConnection, records: Records) -> Iterator[Finding]:
    systems = _systems(records)
    systems |= {"ICD10"} if "ICD10CM" in systems else set()
    diagnoses = "kind = 'diagnosis' AND NOT regexp_matches(system, '(?i)drg|hrg')"
    known = f"system IN ({', '.join(map(literal, systems))})"
    # Little is lost where readable diagnoses stand beside the others, as with double coding.
    alone = f"""NOT EXISTS (
        FROM events WHERE {diagnoses} AND {known} AND patient_id = e.patient_id
            AND abs(date_diff('day', known_at, e.known_at)) <= 30
    )"""
    found = _unreadable(db, diagnoses, f"NOT {known}", alone)
    # The years before or after a change of revision hide every outcome, however few they are.
    revision = f"NOT {known} AND starts_with(system, 'ICD')"
    eras = [row for row in _unreadable(db, diagnoses, revision, alone, _STRAY_SHARE) if row[3]]
    for system, count, _, stops in eras or found:
        yield Finding(
            f"the code list has no {system} entry, and {count:,} diagnoses are coded that way",
            f"Add {system} codes to {records.option or '--codes'}",
            stops,
        )


def _nameless_orders(db: DuckDBPyConnection, records: Records) -> Iterator[Finding]:
    nameless = "system NOT IN ('drug', 'ATC') AND description IS NULL AND code !~ '.*[A-Za-z]{4}.*'"
    # Ingredient codes need no name, and one match shows that a system has them.
    unmatched = f"system NOT IN (SELECT system FROM used_codes WHERE {_matches(db, records)})"
    for system, count, orders, stops in _unreadable(db, "kind = 'medication'", nameless, unmatched):
        yield Finding(
            f"{count:,} of {orders:,} drug orders have a code of {system} and no name"
            if stops
            else f"there are orders whose {system} code has no name ({count:,})",
            "Ingest the names too (OMOP's CONCEPT.csv, or a `codes` table)",
            stops,
        )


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


def _systems(records: Records) -> set[str]:
    return {code.system for code in parse_all(records.codes)}


def _listed(db: DuckDBPyConnection, records: Records) -> str:
    named = f"regexp_matches({_WORDS}, {literal(records.drugs)})" if records.drugs else "false"
    return f"({code_condition(_source(db), records.codes)} OR {named})"


def _matches(db: DuckDBPyConnection, records: Records) -> str:
    return (
        f"kind = 'medication' AND {_listed(db, records)}" if records.drugs else _listed(db, records)
    )
