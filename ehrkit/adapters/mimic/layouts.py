"""Where MIMIC's ICU stays, billing codes, prescriptions, labs and notes go in the store."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Layout:
    """The arguments of `Staging.add` for one file."""

    into: str
    required: str
    """The file's columns that the SQL below reads, separated by spaces."""
    columns: Mapping[str, str]
    skip: Mapping[str, str] = field(default_factory=dict)
    dates_only: tuple[str, ...] = ()
    """MIMIC writes a date with no time of day as midnight."""
    join: str = ""
    variables: tuple[str, ...] = ()
    """In a wide table, the columns of values. The SQL then reads `variable` and `cell`."""
    further: tuple[tuple[str, "Layout"], ...] = ()
    """What else the file holds, each with the name under which it is accounted for."""

    def then(self, name: str, layout: "Layout") -> "Layout":
        return replace(self, further=(*self.further, (name, layout)))

    def with_dates(self) -> "Layout":
        return replace(self, dates_only=("time", "known_at"))


def _event(required: str, kind: str, system: str, code: str, **more: str) -> Layout:
    """Events of an admission. `code` is a column; a `time` whose name ends in date is a date."""
    return Layout(
        "events",
        f"subject_id hadm_id {code} {required}",
        {**OF_ADMISSION, "kind": f"'{kind}'", "system": system, "code": code, **more},
        skip={"no code": f"tidy({code}::VARCHAR) IS NULL"},
        dates_only=("time",) if more.get("time", "").endswith("date") else (),
    )


def _labs(**clocks: str) -> Layout:
    # An itemid is five digits. One that a spreadsheet has reformatted is rejected.
    respelled = "regexp_extract(tidy_id(itemid::VARCHAR), '^[0-9]+$')"
    columns = {
        **OF_ADMISSION,
        "kind": "'measurement'",
        "system": _LAB,
        "code": f"if(strlen(itemid::VARCHAR) = 5, itemid::VARCHAR, {respelled})",
        "value": "valuenum",
        "unit": "valueuom",
        "billed": "false",
        **clocks,
    }
    required = f"subject_id hadm_id itemid valuenum valueuom {' '.join(clocks.values())}"
    return Layout("events", required, columns)


def _cpt(code: str) -> Layout:
    return _event("chartdate", "procedure", _cpt_or_hcpcs(code), code, time="chartdate")


def dictionary(required: str, system: str, code: str, description: str) -> Layout:
    return Layout("codes", required, {"system": system, "code": code, "description": description})


def _icu_stays(stay_id: str) -> Layout:
    columns = {
        "patient_id": "subject_id",
        "visit_id": f"'icu ' || tidy_id({stay_id}::VARCHAR)",
        "source_id": stay_id,
        "parent_id": "hadm_id",
        "start_time": "intime",
        "end_time": "outtime",
        "kind": "'icu'",
    }
    return Layout("visits", f"subject_id hadm_id {stay_id} intime outtime", columns)


def _icd(ninth: str, tenth: str) -> str:
    """The version belongs in the key, since E and V codes of the two collide."""
    return (
        f"CASE tidy_id(icd_version::VARCHAR) WHEN '9' THEN '{ninth}' WHEN '10' THEN '{tenth}' END"
    )


def _cpt_or_hcpcs(code: str) -> str:
    """HCPCS includes CPT, whose codes are those that start with a digit."""
    return f"if(regexp_matches({code}::VARCHAR, '^ *[A-Za-z]'), 'HCPCS', 'CPT4')"


def _note_module(category: str) -> Layout:
    columns = {
        **OF_ADMISSION,
        "note_id": "note_id",
        "time": "charttime",
        "known_at": "storetime",
        "category": f"'{category}'",
        "text": "text",
    }
    return Layout(
        "notes",
        "note_id subject_id hadm_id charttime storetime text",
        columns,
        skip=STRANGER,
        dates_only=("time", "known_at"),
    )


OF_ADMISSION = {"patient_id": "subject_id", "visit_id": "hadm_id"}
# The modules are published apart from the rest, and cover patients whom some releases lack.
STRANGER = {
    "patient is not in this release": (
        "tidy_id(subject_id::VARCHAR) NOT IN (SELECT source_id FROM staged_patients)"
    )
}
_LAB = "'MIMIC-LAB'"
_LAB_ITEMS = dictionary(
    "itemid label fluid", _LAB, "itemid", "concat_ws(', ', tidy(label), tidy(fluid))"
)
DIAGNOSIS_SYSTEM = _icd("ICD9CM", "ICD10CM")
_PROCEDURE_SYSTEM = _icd("ICD9Proc", "ICD10PCS")

MIMIC_III = {
    "icustays": _icu_stays("icustay_id"),
    "diagnoses_icd": _event("", "diagnosis", "'ICD9CM'", "icd9_code"),
    "procedures_icd": _event("", "procedure", "'ICD9Proc'", "icd9_code"),
    "cptevents": _cpt("cpt_cd"),
    "prescriptions": _event("startdate", "medication", "'drug'", "drug", time="startdate"),
    "labevents": _labs(time="charttime"),
    "noteevents": Layout(
        "notes",
        "row_id subject_id hadm_id chartdate charttime storetime category iserror text",
        {
            **OF_ADMISSION,
            "note_id": "row_id",
            "time": "if(is_blank(charttime::VARCHAR), chartdate::VARCHAR, charttime::VARCHAR)",
            "known_at": "storetime",
            "category": "category",
            "text": "text",
        },
        skip={"marked as an error": "read_flag(iserror::VARCHAR)"},
        dates_only=("time",),
    ),
    "d_icd_diagnoses": dictionary("icd9_code long_title", "'ICD9CM'", "icd9_code", "long_title"),
    "d_icd_procedures": dictionary("icd9_code long_title", "'ICD9Proc'", "icd9_code", "long_title"),
    "d_labitems": _LAB_ITEMS,
}

_ICD_TITLES = "icd_code icd_version long_title"

MIMIC_IV = {
    "icustays": _icu_stays("stay_id"),
    "diagnoses_icd": _event("icd_version", "diagnosis", DIAGNOSIS_SYSTEM, "icd_code"),
    "procedures_icd": _event(
        "icd_version chartdate", "procedure", _PROCEDURE_SYSTEM, "icd_code", time="chartdate"
    ),
    "hcpcsevents": _cpt("hcpcs_cd"),
    "prescriptions": _event("starttime", "medication", "'drug'", "drug", time="starttime"),
    "labevents": _labs(time="charttime", known_at="storetime"),
    "discharge": _note_module("discharge_summary"),
    "radiology": _note_module("Radiology"),
    "d_icd_diagnoses": dictionary(_ICD_TITLES, DIAGNOSIS_SYSTEM, "icd_code", "long_title"),
    "d_icd_procedures": dictionary(_ICD_TITLES, _PROCEDURE_SYSTEM, "icd_code", "long_title"),
    "d_hcpcs": dictionary(
        "code long_description short_description",
        _cpt_or_hcpcs("code"),
        "code",
        "coalesce(tidy(long_description), short_description)",
    ),
    "d_labitems": _LAB_ITEMS,
}
