"""The Glasgow coma score, where a source charts its three parts and no total."""

from collections.abc import Sequence

from ehrkit.core.base.sql import literal
from ehrkit.core.ingest.staging import Staging


def add_coma_scores(staging: Staging, system: str, parts: Sequence[str], total: str = "") -> None:
    """Sum the staged events whose codes are `parts`, at each time that has all and no `total`."""
    listed = ", ".join(map(literal, parts))
    has_each = " AND ".join(f"bool_or(code = {literal(part)})" for part in parts)
    [(added,)] = staging.db.execute(
        f"""INSERT INTO events (patient_id, visit_id, time, known_at, kind, system, code, value)
        SELECT patient_id, min(visit_id), time, max(known_at), 'measurement', 'LOINC', '9269-2',
            sum(value)
        FROM (
            FROM events
            WHERE code IN ({listed}, {literal(total)}) AND system = {literal(system)}
                AND value IS NOT NULL AND known_at IS NOT NULL
        ) SEMI JOIN patient_keys USING (patient_id)
        GROUP BY patient_id, time
        HAVING count(*) = {len(parts)} AND {has_each}"""
    ).fetchall()
    if added:
        staging.remark(f"events: {added:,} Glasgow coma scores are summed from their three parts.")
