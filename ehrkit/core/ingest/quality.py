"""What is odd about a source's data, for `ehrkit info`."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal, load_sql
from ehrkit.core.ingest.records import UNKNOWN_VISIT
from ehrkit.core.vocabulary.measures import find_tests


@dataclass(frozen=True)
class Finding:
    name: str
    """What was counted, as a plural phrase."""
    count: int
    consequence: str
    """What ehrkit does with them."""


_MOST_NAMED = 3
_KEPT = "They are kept as they are."
_BEFORE_BIRTH = "They are kept. Those over a year before it count as undated."
_AFTER_DEATH = "They are kept. Tasks that predict for the living leave out cutoffs after death."
_UNDATED = "Only a task that reads the whole record sees them."
_MIDNIGHT = (
    "They are seen from the start of their day. If they are really dates, export them without "
    "the time, so that they count as known at its end."
)

# By the column of quality.sql that counts them.
_MEANINGS = {
    "events_before_birth": ("events before birth", _BEFORE_BIRTH),
    "events_after_death": ("events after the day of death", _AFTER_DEATH),
    "notes_before_birth": ("notes before birth", _BEFORE_BIRTH),
    "visits_after_death": ("visits that start after the day of death", _AFTER_DEATH),
    "backward_visits": (
        "visits that end before they start",
        "They are kept. Their billing codes are known from their start.",
    ),
    "endless_visits": (
        "visits with no end",
        "An outpatient visit ends with its day. The billing codes and discharge summaries of any "
        "other are known at no cutoff.",
    ),
    "outlived_visits": (
        "visits marked died, although the death is dated over a day later",
        "The flag decides who died in hospital. Set it only on the visit in which they died.",
    ),
    "startless_visits": ("visits with no start", _KEPT),
    "undated_events": ("events with no time at which they were known", _UNDATED),
    "undated_notes": ("notes with no time at which they were known", _UNDATED),
    "midnight_events": ("events known at exactly midnight", _MIDNIGHT),
    "midnight_notes": ("notes known at exactly midnight", _MIDNIGHT),
    "undated_deaths": ("deaths with no date", "The mortality task leaves these patients out."),
    "deaths_before_birth": ("deaths before birth", _KEPT),
    "unknown_births": ("patients with no birth date", "Their age is unknown; tasks keep them."),
    "repeated_events": (
        "events that repeat another exactly",
        "They are kept, since a source may record the same thing twice at one time.",
    ),
    "repeated_notes": ("notes that repeat another exactly", _KEPT),
    "rejected_rows": ("input rows that were rejected", "The table rejects says where and why."),
}


def findings(db: DuckDBPyConnection, source: str) -> list[Finding]:
    """Everything that occurs at least once in `source`."""
    name = literal(source)
    [counts] = records(db, load_sql(__package__, "sql/quality").format(source=name))
    found = [Finding(what, counts[column], effect) for column, (what, effect) in _MEANINGS.items()]
    found.append(
        Finding(
            "rows that name a visit which the patient does not have",
            _visit_orphans(db, name),
            "They are kept without a visit. Billing codes among them wait for the visit that they "
            "fall in. If there is none, they are known at no cutoff.",
        )
    )
    found += impossible_values(db, source)
    for system, count in db.execute(
        load_sql(__package__, "sql/unknown_systems").format(source=name)
    ).fetchall():
        effect = "Models use them, but the tasks' code lists cannot match them."
        found.append(Finding(f"events in the unknown code system {system}", count, effect))
    return [finding for finding in found if finding.count]


def impossible_values(db: DuckDBPyConnection, source: str) -> list[Finding]:
    """Measurements that no patient can have, such as a temperature of 370 degrees."""
    ours = f"WHERE source = {literal(source)}"
    rows = "FROM events WHERE kind = 'measurement' AND value IS NOT NULL"
    if db.execute(f"FROM patients WHERE source <> {literal(source)} LIMIT 1").fetchone():
        rows = f"FROM ({rows}) SEMI JOIN (FROM patients {ours}) USING (patient_id)"
    tests = find_tests(db, rows, f"FROM codes {ours}")
    effects = {
        False: "They stay in the store, and are kept from models and from tasks' thresholds.",
        True: "They are much of their test, so its name or unit is probably wrong. Models read "
        "that test as it is written, and no threshold with a unit applies to it.",
    }
    found = []
    for doubted, effect in effects.items():
        counts = Counter[str]()
        for test in tests:
            if test.measure and test.is_doubted == doubted:
                counts[test.measure.analyte.name] += test.odd if doubted else test.impossible
        if counts := +counts:
            names = "; ".join(name for name, _ in counts.most_common(_MOST_NAMED))
            more = "; and others" if len(counts) > _MOST_NAMED else ""
            what = "implausible" if doubted else "impossible"
            found.append(Finding(f"{what} values ({names}{more})", counts.total(), effect))
    return found


def records(db: DuckDBPyConnection, query: str) -> list[dict[str, Any]]:
    result = db.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _visit_orphans(db: DuckDBPyConnection, name: str) -> int:
    """The store keeps no trace of a visit that was not found, but the ingest counted them."""
    summaries = db.execute(f"SELECT coalesce(summary, '{{}}') FROM sources WHERE source = {name}")
    inputs = (
        account
        for (text,) in summaries.fetchall()
        for account in json.loads(text).get("inputs", [])
    )
    return sum(account["flagged"].get(UNKNOWN_VISIT, 0) for account in inputs)
