"""For each store table: what an adapter may map, what is stored, and which rows are unfit.

In the SQL here, `raw_X` is the adapter's text for column X, and `X` is that text read as its
type. A time is the start of its period, and `X_end` is the period's end.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# The macro that reads each type of column. Times and numbers also need the file's spelling.
TIME, NUMBER, ID, TEXT, FLAG, AS_IS = "time", "number", "tidy_id", "tidy", "read_flag", ""


@dataclass(frozen=True)
class Destination:
    table: str
    columns: Mapping[str, str]
    """What may be mapped, with its type."""
    required: tuple[str, ...]
    stored: Mapping[str, str]
    """SQL for each column of `table`."""
    derived: Mapping[str, str] = field(default_factory=dict)
    """SQL for further columns of the typed row, each of which may use those before it."""
    joins: str = ""
    skips: Mapping[str, str] = field(default_factory=dict)
    rejects: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By reason, a condition and the column at fault. Unreadable times and flags are implied."""
    flags: Mapping[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    """Stored columns that identify a row, if it may occur only once."""


def _same(*columns: str) -> dict[str, str]:
    return {column: f"row.{column}" for column in columns}


def _unread(column: str) -> str:
    return f"CASE WHEN row.{column} IS NULL THEN NOT is_blank(raw_{column}) END"


def _rounded(column: str) -> dict[str, tuple[str, str]]:
    reason = f"{column} was rounded by a spreadsheet; export the ids as text"
    return {reason: (f"is_rounded_id(row.{column})", column)}


_PATIENT = "LEFT JOIN patient_keys AS patient ON patient.key = row.patient_id"
# The spans are looked up only for a row that waits, and that its own visit does not account for.
# If it has only a month or a year, the visits of its last day are those that can delay it.
_PATIENT_AND_VISIT = f"""{_PATIENT} LEFT JOIN visit_keys AS visit
    ON visit.patient_id = patient.patient_id AND visit.key = row.visit_id
    LEFT JOIN visit_spans AS around ON around.patient_id = CASE WHEN row.waits
        THEN if(visit.visit_id IS NULL OR falls_at::DATE > visit.until, patient.patient_id, NULL)
    END AND around.day = coalesce(time_end, falls_at)::DATE"""
_OWNER = {"patient_id": "patient.patient_id"}
_ORPHAN = {"patient_id is not among the patients": ("patient.patient_id IS NULL", "patient_id")}
UNKNOWN_VISIT = "visit_id is not among the patient's visits"


# A date such as 1900-01-01 stands for a missing one, and would pass every cutoff.
_IS_PLACEHOLDER = """CASE WHEN greatest(row.time, row.known_at) < patient.earliest_record
    THEN row.known_at IS NOT NULL OR NOT row.waits OR visit.visit_id IS NULL END"""

# When the last of the visits that a row names, or falls in, is billed: infinity if it has no known
# end. A midnight may be a date. `greatest` and `least` ignore nulls.
_BILLED_AT = """coalesce(
    greatest(visit.billed_at, list_max([
        span.billed_at FOR span IN around.spans IF falls_at <= span.until
            AND (falls_at::TIME = '00:00' OR span.start_time <= greatest(time_end, falls_at))
    ])),
    if(row.visit_id IS NOT NULL AND row.known_at IS NULL, TIMESTAMP 'infinity', NULL)
)"""
_OWN_CLOCK = """CASE
    WHEN row.known_at IS NULL THEN time_end
    -- A row recorded at the midnight before it happened has only a date.
    WHEN row.known_at < row.time AND row.known_at = row.time::DATE THEN end_of_day(row.time)
    ELSE greatest(known_at_end, row.time)
END"""
# What events and notes share: the columns that may be mapped, and what is stored for them.
_RECORD = {"patient_id": ID, "visit_id": ID, "time": TIME, "known_at": TIME}
_PLACED = {
    **_OWNER,
    "visit_id": "visit.visit_id",
    "time": "coalesce(row.time, least(if(row.waits, visit.closed_at, NULL), row.known_at))",
    "known_at": f"""CASE
        WHEN {_IS_PLACEHOLDER} THEN NULL
        WHEN row.waits THEN nullif(greatest({_BILLED_AT}, {_OWN_CLOCK}), 'infinity')
        ELSE {_OWN_CLOCK}
    END""",
}
_FALLS_AT = {"falls_at": "coalesce(time, known_at)"}
_DOUBTS = {
    UNKNOWN_VISIT: "row.visit_id IS NOT NULL AND visit.visit_id IS NULL",
    "undated, so seen at no cutoff": (
        "falls_at IS NULL AND NOT (row.waits AND row.visit_id IS NOT NULL)"
    ),
    "dated over a year before birth, so seen at no cutoff": _IS_PLACEHOLDER,
    "written after a visit with no known end, so seen at no cutoff": (
        f"CASE WHEN row.waits THEN isinf({_BILLED_AT}) END"
    ),
}

_EVENT_KIND = """coalesce(
    row.kind,
    nullif(kind_of_system(row.system), 'other'),
    if(has_result AND NOT row.waits, 'measurement', 'other')
)"""
_HAS_RESULT = "value IS NOT NULL OR wording IS NOT NULL OR result IS NOT NULL"
# A billing row has its own clock if the source says when it was recorded.
_EVENT_WAITS = """CASE WHEN known_at IS NOT NULL THEN false
    ELSE coalesce(billed, is_billed(kind, raw_kind, system, code, has_result), false) END"""
# A summary does not: it is often begun, and stamped, days before the end that it tells of.
_NOTE_WAITS = "coalesce(category = 'discharge_summary', false)"
_EVENT_SYSTEM = "system_for_kind(row.system, row.kind)"
_ALT_SYSTEM = "system_for_kind(row.alt_system, row.kind)"
ALT_CODE = {
    "alt_system": f"CASE WHEN row.alt_code IS NOT NULL THEN {_ALT_SYSTEM} END",
    "alt_code": f"CASE WHEN row.alt_code IS NOT NULL THEN read_code({_ALT_SYSTEM}, alt_code) END",
}
"""What is stored of events that have a second code. The others are spared the time to plan it."""

DESTINATIONS = {
    "patients": Destination(
        table="staged_patients",
        columns={
            "patient_id": ID,
            "sex": "read_sex",
            "birth_date": TIME,
            "deceased": FLAG,
            "death_time": TIME,
            "observed_until": TIME,
            "vital_status_until": TIME,
            "attributes": AS_IS,
        },
        required=("patient_id",),
        stored={
            "source_id": "row.patient_id",
            **_same("sex", "deceased"),
            "birth_date": "birth_date::DATE",
            "death_time": "death_time_end",
            "observed_until": "observed_until_end",
            "vital_status_until": "vital_status_until_end",
            "attributes": """map_from_entries(list_filter(
                map_entries(attributes::MAP(VARCHAR, VARCHAR)), lambda pair: pair.value IS NOT NULL
            ))""",
        },
        rejects=_rounded("patient_id"),
        flags={"sex is neither F nor M, and is stored as unknown": _unread("sex")},
        key=("source_id",),
    ),
    "visits": Destination(
        table="staged_visits",
        columns={
            "patient_id": ID,
            "visit_id": ID,
            "source_id": ID,
            "parent_id": ID,
            "start_time": TIME,
            "end_time": TIME,
            "kind": "read_visit_kind",
            "died": FLAG,
        },
        required=("patient_id", "visit_id"),
        stored={
            **_OWNER,
            "key": "row.visit_id",
            "source_id": "coalesce(row.source_id, row.visit_id)",
            "parent_key": "row.parent_id",
            **_same("start_time", "died"),
            "end_time": "end_time_end",
            "kind": "coalesce(row.kind, 'other')",
        },
        joins=_PATIENT,
        rejects=_ORPHAN | _rounded("visit_id"),
        flags={"kind is not a known kind of visit, and is stored as other": _unread("kind")},
        key=("patient_id", "key"),
    ),
    "events": Destination(
        table="events",
        columns={
            **_RECORD,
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
        },
        required=("patient_id", "code"),
        stored={
            **_PLACED,
            "kind": _EVENT_KIND,
            "system": _EVENT_SYSTEM,
            "code": f"read_code({_EVENT_SYSTEM}, row.code)",
            **_same("value", "unit", "comparator"),
            "result": "CASE WHEN NOT is_no_result(row.result) THEN row.result END",
        },
        derived={**_FALLS_AT, "wording": "NULL", "has_result": _HAS_RESULT, "waits": _EVENT_WAITS},
        joins=_PATIENT_AND_VISIT,
        rejects=_ORPHAN,
        flags={
            **_DOUBTS,
            "kind is not a known kind of event, and is taken from the system": _unread("kind"),
        },
    ),
    "notes": Destination(
        table="notes",
        columns={"note_id": ID, **_RECORD, "category": "read_category", "text": "plain_text"},
        required=("patient_id", "text"),
        stored={**_PLACED, **_same("note_id", "category", "text")},
        derived={**_FALLS_AT, "waits": _NOTE_WAITS},
        joins=_PATIENT_AND_VISIT,
        skips={"blank note": r"text IS NULL OR NOT regexp_matches(text, '\S')"},
        rejects=_ORPHAN | {"the note is longer than the limit of 4 MB": ("strlen(text) > 4e6", "")},
        flags=_DOUBTS,
    ),
    "labels": Destination(
        table="labels",
        columns={
            "patient_id": ID,
            "label_set": TEXT,
            "name": TEXT,
            "value": "read_label",
            "time": TIME,
            "split": "read_split",
        },
        required=("patient_id", "name"),
        stored={
            **_OWNER,
            "label_set": "coalesce(label_set, 'labels')",
            **_same("name", "value", "time", "split"),
        },
        joins=_PATIENT,
        rejects=_ORPHAN | {"split is not train, validation or test": (_unread("split"), "split")},
    ),
    "periods": Destination(
        table="staged_periods",
        columns={
            "patient_id": ID,
            "start_time": TIME,
            "end_time": TIME,
            "kind": "read_period_kind",
        },
        required=("patient_id",),
        stored={**_OWNER, **_same("start_time", "kind"), "end_time": "end_time_end"},
        joins=_PATIENT,
        rejects=_ORPHAN
        | {
            "the period ends before it starts": ("end_time_end < start_time", "end_time"),
            "kind is not enrolment or records": (_unread("kind"), "kind"),
        },
    ),
    "identifiers": Destination(
        table="identifiers",
        columns={"patient_id": ID, "system": TEXT, "value": ID},
        required=("patient_id",),
        stored={**_OWNER, "digest": "sha256(concat(row.system, '|', row.value))"},
        joins=_PATIENT,
        skips={"no value": "row.value IS NULL"},
        rejects=_ORPHAN,
    ),
    "cohort_entries": Destination(
        table="cohort_entries",
        columns={"patient_id": ID, "cohort": ID, "start_time": TIME, "end_time": TIME},
        required=("patient_id", "start_time", "cohort"),
        stored={**_OWNER, **_same("cohort", "start_time"), "end_time": "end_time_end"},
        joins=_PATIENT,
        # Cohorts are made on a whole database, of which the extract may be a part.
        skips={"not among the patients": "patient.patient_id IS NULL"},
    ),
    "codes": Destination(
        table="staged_codes",
        columns={
            "system": "read_system",
            "code": TEXT,
            "description": TEXT,
            "common_description": TEXT,
        },
        required=("system", "code"),
        stored={
            **_same("system", "description", "common_description"),
            "code": "read_code(system, code)",
        },
    ),
}
