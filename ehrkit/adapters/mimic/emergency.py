"""Where the files of MIMIC-IV's emergency department module go in the store."""

from ehrkit.adapters.mimic.layouts import DIAGNOSIS_SYSTEM, STRANGER, Layout

_OF_STAY = {"patient_id": "subject_id", "visit_id": "'ed ' || tidy_id(stay_id::VARCHAR)"}
# Triage has no time of its own. It is done on arrival.
_ARRIVAL = f"""LEFT JOIN (SELECT key AS own_key, start_time AS arrival FROM staged_visits)
    ON own_key = {_OF_STAY["visit_id"]}"""
_VITALS = {
    "temperature": ("8310-5", "degF"),
    "heartrate": ("8867-4", "/min"),
    "resprate": ("9279-1", "/min"),
    "o2sat": ("59408-5", "%"),
    "sbp": ("8480-6", "mmHg"),
    "dbp": ("8462-4", "mmHg"),
}


def _vitals(required: str, time: str, others: tuple[str, ...], join: str = "") -> Layout:
    loinc, unit = (
        " ".join(f"WHEN '{name}' THEN '{facts[place]}'" for name, facts in _VITALS.items())
        for place in range(2)
    )
    # Some temperatures are in Celsius.
    is_celsius = "variable = 'temperature' AND try_cast(cell AS DOUBLE) BETWEEN 25 AND 45"
    columns = {
        **_OF_STAY,
        "time": time,
        "kind": "'measurement'",
        "system": "'MIMIC-ED'",
        "code": "variable",
        "alt_system": "'LOINC'",
        "alt_code": f"CASE variable {loinc} END",
        "value": "cell",
        "unit": f"if({is_celsius}, 'Cel', CASE variable {unit} END)",
    }
    required = f"subject_id stay_id {required}"
    return Layout("events", required, columns, STRANGER, join=join, variables=(*_VITALS, *others))


def _drugs(copy: str) -> Layout:
    columns = {"time": "charttime", "kind": "'medication'", "system": "'drug'", "code": "name"}
    skip = {
        **STRANGER,
        "no code": "tidy(name) IS NULL",
        "the same drug under another class or code": f"try_cast({copy} AS INTEGER) > 1",
    }
    return Layout("events", f"subject_id stay_id charttime name {copy}", _OF_STAY | columns, skip)


_COMPLAINTS = Layout(
    "notes",
    "",
    {**_OF_STAY, "time": "arrival", "category": "'Chief complaint'", "text": "chiefcomplaint"},
    STRANGER,
    join=_ARRIVAL,
)

EMERGENCY = {
    "edstays": Layout(
        "visits",
        "subject_id hadm_id stay_id intime outtime",
        {
            **_OF_STAY,
            "source_id": "stay_id",
            "parent_id": "hadm_id",
            "start_time": "intime",
            "end_time": "outtime",
            "kind": "'emergency'",
        },
        STRANGER,
    ),
    "triage": _vitals("chiefcomplaint", "arrival", ("pain", "acuity"), _ARRIVAL).then(
        "complaints", _COMPLAINTS
    ),
    "vitalsign": _vitals("charttime", "charttime", ("pain", "rhythm")),
    "medrecon": _drugs("etc_rn"),
    "pyxis": _drugs("gsn_rn"),
    "diagnosis": Layout(
        "events",
        "subject_id stay_id icd_code icd_version",
        {**_OF_STAY, "kind": "'diagnosis'", "system": DIAGNOSIS_SYSTEM, "code": "icd_code"},
        STRANGER,
    ),
}
