"""The destinations of events and notes, which place each row in a visit and set its `known_at`.

Their SQL is put together for the columns that are mapped, since what cannot apply would still take
time to plan and to run.
"""

from collections.abc import Mapping
from dataclasses import replace

from ehrkit.core.ingest.destinations import (
    AS_IS,
    FLAG,
    ID,
    NUMBER,
    PATIENT,
    TEXT,
    TIME,
    UNKNOWN_PATIENT,
    Destination,
    same,
    unread,
)
from ehrkit.core.ingest.results import with_values

UNKNOWN_VISIT = "visit_id is not among the patient's visits"
_NEVER = "false"
_FALLS_AT = "coalesce(row.time, row.known_at)"

_VISIT = """LEFT JOIN visit_keys AS visit
    ON visit.patient_id = patient.patient_id AND visit.key = row.visit_id"""
# The spans are looked up only for a row that waits, and that its own visit does not account for.
# If it has only a month or a year, the visits of its last day are those that can delay it.
_SPANS = f"""LEFT JOIN visit_spans AS around ON around.patient_id = CASE WHEN row.waits
        THEN if(visit.visit_id IS NULL OR {_FALLS_AT}::DATE > visit.until, patient.patient_id, NULL)
    END AND around.day = coalesce(time_end, {_FALLS_AT})::DATE"""

# When the last of the visits that a row names, or falls in, is billed: infinity if it has no known
# end. A midnight may be a date. `greatest` and `least` ignore nulls.
_BILLED_AT = f"""CASE WHEN row.waits THEN coalesce(
    greatest(visit.billed_at, list_max([
        span.billed_at FOR span IN around.spans IF {_FALLS_AT} <= span.until
            AND ({_FALLS_AT}::TIME = '00:00' OR span.start_time <= greatest(time_end, {_FALLS_AT}))
    ])),
    if(row.visit_id IS NOT NULL AND row.known_at IS NULL, TIMESTAMP 'infinity', NULL)
) END"""
_OWN_CLOCK = """CASE
    WHEN row.known_at IS NULL THEN time_end
    -- A row recorded at the midnight before it happened has only a date.
    WHEN row.known_at < row.time AND row.known_at = row.time::DATE THEN end_of_day(row.time)
    ELSE greatest(known_at_end, row.time)
END"""
# A date such as 1900-01-01 stands for a missing one, and would pass every cutoff.
_IS_PLACEHOLDER = """CASE WHEN {latest} < patient.earliest_record
    THEN row.known_at IS NOT NULL OR NOT row.waits OR visit.visit_id IS NULL END"""

_EVENT_COLUMNS = {
    "kind": "read_event_kind",
    "system": "read_system",
    "code": TEXT,
    "alt_system": "read_system",
    "alt_code": TEXT,
    "value": NUMBER,
    "value_text": AS_IS,
    "unit": TEXT,
    "result": TEXT,
    "comparator": "read_comparator",
    "billed": FLAG,
}
_EVENT_KIND = """coalesce(
    row.kind,
    nullif(kind_of_system(row.system), 'other'),
    if(({has_result}) AND NOT row.waits, 'measurement', 'other')
)"""
# The kinds that settle by themselves whether an event is coded after its visit, as in `is_billed`.
_BILLED_BY_KIND = {"'diagnosis'": "true", "'procedure'": "true", "'medication'": _NEVER}
_KINDS = (*_BILLED_BY_KIND, "'measurement'", "'other'")
_ALT_SYSTEM = "system_for_kind(row.alt_system, row.kind)"
_ALT_CODE = {
    "alt_system": f"CASE WHEN row.alt_code IS NOT NULL THEN {_ALT_SYSTEM} END",
    "alt_code": f"CASE WHEN row.alt_code IS NOT NULL THEN read_code({_ALT_SYSTEM}, alt_code) END",
}


def _placed(table: str, mapping: Mapping[str, str], waits: str) -> Destination:
    """What events and notes share. `waits` is SQL for whether a row waits for its visit to end."""
    is_recorded, joins = "known_at" in mapping, f"{PATIENT} {_VISIT}"
    known_at = _OWN_CLOCK if is_recorded else "time_end"
    latest = "greatest(row.time, row.known_at)" if is_recorded else "row.time"
    resolved = {
        "owner": "patient.patient_id",
        "own_visit": "visit.visit_id",
        "happened": _FALLS_AT,
        "is_placeholder": _IS_PLACEHOLDER.format(latest=latest),
    }
    flags = {
        UNKNOWN_VISIT: "row.visit_id IS NOT NULL AND own_visit IS NULL",
        "undated, so seen at no cutoff": (
            f"{_FALLS_AT} IS NULL AND NOT (row.waits AND row.visit_id IS NOT NULL)"
        ),
        "dated over a year before birth, so seen at no cutoff": "is_placeholder",
    }
    if waits != _NEVER:
        joins += f" {_SPANS}"
        closed_at = "if(row.waits, visit.closed_at, NULL)"
        resolved["happened"] = f"coalesce(row.time, least({closed_at}, row.known_at))"
        resolved["billed_at"] = _BILLED_AT
        known_at = f"if(isinf(billed_at), NULL, greatest(billed_at, {known_at}))"
        flags["written after a visit with no known end, so seen at no cutoff"] = "isinf(billed_at)"
    return Destination(
        table=table,
        columns={"patient_id": ID, "visit_id": ID, "time": TIME, "known_at": TIME},
        required=("patient_id",),
        stored={
            "patient_id": "owner",
            "visit_id": "own_visit",
            "time": "happened",
            "known_at": f"if(is_placeholder, NULL, {known_at})",
        },
        derived=[{"waits": waits}],
        joins=joins,
        resolved=resolved,
        rejects={UNKNOWN_PATIENT: ("owner IS NULL", "patient_id")},
        flags=flags,
    )


def events(mapping: Mapping[str, str]) -> Destination:
    has_values = bool({"value", "value_text"} & mapping.keys())
    has_result = "row.result IS NOT NULL"
    if has_values:
        has_result += " OR row.value IS NOT NULL OR wording IS NOT NULL"
    placed = _placed("events", mapping, _event_waits(mapping, has_result))
    system = "system_for_kind(row.system, row.kind)"
    stored = {
        **placed.stored,
        **same("kind"),
        "system": "own_system",
        "code": "read_code(own_system, row.code)",
        **same(*(name for name in ("unit", "comparator") if name in mapping)),
        **(_ALT_CODE if "alt_code" in mapping else {}),
    }
    flags = dict(placed.flags)
    if "result" in mapping:
        stored["result"] = "CASE WHEN NOT is_no_result(row.result) THEN row.result END"
    if mapping.get("kind") not in _KINDS:
        stored["kind"] = _EVENT_KIND.format(has_result=has_result)
        flags["kind is not a known kind of event, and is taken from the system"] = unread("kind")
    found = replace(
        placed,
        columns={**placed.columns, **_EVENT_COLUMNS},
        required=("patient_id", "code"),
        stored=stored,
        resolved={**placed.resolved, "own_system": system},
        flags=flags,
    )
    return with_values(found, mapping) if has_values else found


def _event_waits(mapping: Mapping[str, str], has_result: str) -> str:
    by_kind = _BILLED_BY_KIND.get(mapping.get("kind", ""))
    billed = by_kind or f"is_billed(kind, raw_kind, system, code, {has_result})"
    if stated := mapping.get("billed"):
        billed = stated if stated in ("true", _NEVER) else f"coalesce(billed, {billed})"
    if billed == _NEVER:
        return _NEVER
    # A billing row has its own clock if the source says when it was recorded.
    return f"if(known_at IS NULL, coalesce({billed}, false), false)"


def notes(mapping: Mapping[str, str]) -> Destination:
    # A summary waits even if it is stamped: it is often begun days before the end that it tells of.
    placed = _placed("notes", mapping, "coalesce(category = 'discharge_summary', false)")
    too_long = {"the note is longer than the limit of 4 MB": ("strlen(text) > 4e6", "")}
    return replace(
        placed,
        columns={
            "note_id": ID,
            **placed.columns,
            "category": "read_category",
            "text": "plain_text",
        },
        required=("patient_id", "text"),
        stored={**placed.stored, **same("note_id", "category", "text")},
        skips={"blank note": r"text IS NULL OR NOT regexp_matches(text, '\S')"},
        rejects={**placed.rejects, **too_long},
    )


RECORDS = {"events": events, "notes": notes}
"""By store table, what makes its destination from an adapter's mapping."""
