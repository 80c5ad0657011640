"""For each store table: what an adapter may map, what is stored, and which rows are unfit.

In the SQL here, `raw_X` is the adapter's text for column X, and `X` is that text read as its
type. A time is the start of its period, and `X_end` is the period's end.
"""

from collections.abc import Mapping, Sequence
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
    derived: Sequence[Mapping[str, str]] = ()
    """Steps that add columns to the typed row, each of which may use the steps before it."""
    joins: str = ""
    resolved: Mapping[str, str] = field(default_factory=dict)
    """A last such step, after the joins. If there is one, only it can see the joined tables."""
    skips: Mapping[str, str] = field(default_factory=dict)
    rejects: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By reason, a condition and the column at fault. Unreadable times and flags are implied."""
    flags: Mapping[str, str] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    """Stored columns that identify a row, if it may occur only once."""


def same(*columns: str) -> dict[str, str]:
    return {column: f"row.{column}" for column in columns}


def unread(column: str) -> str:
    return f"CASE WHEN row.{column} IS NULL THEN NOT is_blank(raw_{column}) END"


def _rounded(column: str) -> dict[str, tuple[str, str]]:
    reason = f"{column} was rounded by a spreadsheet; export the ids as text"
    return {reason: (f"is_rounded_id(row.{column})", column)}


PATIENT = "LEFT JOIN patient_keys AS patient ON patient.key = row.patient_id"
_OWNER = {"patient_id": "patient.patient_id"}
UNKNOWN_PATIENT = "patient_id is not among the patients"
_ORPHAN = {UNKNOWN_PATIENT: ("patient.patient_id IS NULL", "patient_id")}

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
            **same("sex", "deceased"),
            "birth_date": "birth_date::DATE",
            "death_time": "death_time_end",
            "observed_until": "observed_until_end",
            "vital_status_until": "vital_status_until_end",
            "attributes": """map_from_entries(list_filter(
                map_entries(attributes::MAP(VARCHAR, VARCHAR)), lambda pair: pair.value IS NOT NULL
            ))""",
        },
        rejects=_rounded("patient_id"),
        flags={"sex is neither F nor M, and is stored as unknown": unread("sex")},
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
            **same("start_time", "died"),
            "end_time": "end_time_end",
            "kind": "coalesce(row.kind, 'other')",
        },
        joins=PATIENT,
        rejects=_ORPHAN | _rounded("visit_id"),
        flags={"kind is not a known kind of visit, and is stored as other": unread("kind")},
        key=("patient_id", "key"),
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
            **same("name", "value", "time", "split"),
        },
        joins=PATIENT,
        rejects=_ORPHAN | {"split is not train, validation or test": (unread("split"), "split")},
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
        stored={**_OWNER, **same("start_time", "kind"), "end_time": "end_time_end"},
        joins=PATIENT,
        rejects=_ORPHAN
        | {
            "the period ends before it starts": ("end_time_end < start_time", "end_time"),
            "kind is not enrolment or records": (unread("kind"), "kind"),
        },
    ),
    "identifiers": Destination(
        table="identifiers",
        columns={"patient_id": ID, "system": TEXT, "value": ID},
        required=("patient_id",),
        stored={**_OWNER, "digest": "sha256(concat(row.system, '|', row.value))"},
        joins=PATIENT,
        skips={"no value": "row.value IS NULL"},
        rejects=_ORPHAN,
    ),
    "cohort_entries": Destination(
        table="cohort_entries",
        columns={"patient_id": ID, "cohort": ID, "start_time": TIME, "end_time": TIME},
        required=("patient_id", "start_time", "cohort"),
        stored={**_OWNER, **same("cohort", "start_time"), "end_time": "end_time_end"},
        joins=PATIENT,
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
            **same("system", "description", "common_description"),
            "code": "read_code(system, code)",
        },
    ),
}
"""Those of events and notes depend on what is mapped, and are in records.py."""
