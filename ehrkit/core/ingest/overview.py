"""What a store holds, source by source."""

from dataclasses import asdict
from typing import Any

from duckdb import DuckDBPyConnection

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.quality import findings, records
from ehrkit.core.ingest.vocabularies import VOCABULARY_TABLES

_COUNTS = {
    "visits": ("visits", "kind"),
    "events": ("events", "kind"),
    "code_systems": ("events", "system"),
    "notes": ("notes", "coalesce(category, 'uncategorised')"),
    "labels": ("labels", "label_set"),
}


def overview(db: DuckDBPyConnection) -> dict[str, Any]:
    sources = records(db, "SELECT * EXCLUDE (summary) FROM sources ORDER BY source")
    for source in sources:
        name = source["source"]
        ours = f"WHERE source = {literal(name)}"
        people = "SELECT count(*) AS patients, count(*) FILTER (deceased) AS deceased FROM patients"
        source |= records(db, f"{people} {ours}")[0]
        for key, (table, by) in _COUNTS.items():
            query = (
                f"SELECT {by}, count(*) FROM {table} JOIN patients USING (patient_id) "
                f"{ours} GROUP BY 1 ORDER BY 2 DESC, 1"
            )
            source[key] = dict(db.execute(query).fetchall())
        source |= records(db, f"SELECT count(*) AS rejects FROM rejects {ours}")[0]
        source["findings"] = [asdict(finding) for finding in findings(db, name)]
    cohorts = records(
        db, "SELECT name, source, task, saved_at, stale FROM saved_cohorts ORDER BY 1"
    )
    counted = " UNION ALL ".join(
        f"SELECT source, '{table}' AS name, count(*) FROM {table} GROUP BY source"
        for table in VOCABULARY_TABLES
    )
    vocabularies: dict[str, dict[str, int]] = {}
    for name, table, rows in db.execute(f"FROM ({counted}) ORDER BY 1, 2 DESC").fetchall():
        vocabularies.setdefault(name, {})[table] = rows
    return {"sources": sources, "cohorts": cohorts, "vocabularies": vocabularies}
