"""Patients, hospital stays and unit stays, from the table `patient`."""

from ehrkit import Staging
from ehrkit.ingest import InputTable
from ehrkit.sql import literal, load_sql

COLUMNS = (
    "patientunitstayid", "patienthealthsystemstayid", "uniquepid", "gender", "age", "hospitalid",
    "hospitaladmitoffset", "hospitaldischargeoffset", "hospitaldischargestatus",
    "unitdischargeoffset", "unitdischargestatus",
)  # fmt: skip
_MARGIN_DAYS = 7
_OF_HOSPITAL = {"region": "region", "beds": "numbedscategory", "teaching": "teachingstatus"}


def stage_stays(staging: Staging, table: InputTable, hospitals: InputTable | None) -> None:
    """`table` is loaded as `eicu_patient`. This leaves `unit_stays`, for records to join to."""
    db = staging.db
    filler = table.filler(["patientunitstayid", "uniquepid"])
    db.execute(
        load_sql(__package__, "stays").format(
            **{name: table.optional(name) for name in ("ethnicity", "hospitaladmittime24")},
            filler=" OR ".join(f"({when})" for when in filler.values()) or "false",
            margin=_MARGIN_DAYS,
        )
    )
    staging.date_shifted = staging.stays_unordered = True
    _account_for_unfit_rows(staging, table)
    _add_patients(staging, hospitals)
    of_stay = {"patient_id": "patient", "start_time": "admitted"}
    stays = staging.query(f"{table.name}: hospital stays", "FROM hospital_stays")
    ending = {"end_time": "discharged", "died": "died"}
    staging.add("visits", stays, of_stay | ending | {"visit_id": "stay", "kind": "'inpatient'"})
    units = {
        "patient_id": "patient",
        "visit_id": "'unit ' || unit_stay",
        "source_id": "unit_stay",
        "parent_id": "stay",
        "start_time": "unit_start",
        "end_time": "unit_end",
        "kind": "'icu'",
        "died": "died_in_unit",
    }
    rows = staging.query(table.name, "FROM unit_stays")
    # As a file it is judged at once, before its faults show as records without a stay.
    rows.is_file = True
    staging.add("visits", rows, units)
    # Nothing is known of the time between stays, so no outcome can be looked for there.
    periods = staging.query(f"{table.name}: periods", "FROM hospital_stays")
    staging.add("periods", periods, of_stay | {"end_time": "last_seen", "kind": "'enrolment'"})
    if unknown := db.execute("SELECT count(*) - count(died) FROM hospital_stays").fetchall()[0][0]:
        staging.remark(
            f"{unknown:,} hospital stays do not say whether the patient survived. They are stored "
            "with no end, so that no task counts them as survived."
        )


def _account_for_unfit_rows(staging: Staging, table: InputTable) -> None:
    [(empty, copies)] = staging.db.execute(
        """SELECT (SELECT count(*) FROM eicu_patient) - count(*),
            count(*) FILTER (is_copy AND fault IS NULL) FROM given_units"""
    ).fetchall()
    rejected = staging.db.execute(
        f"""SELECT {literal(table.name)}, 'data row ' || data_row, fault
        FROM given_units WHERE fault IS NOT NULL"""
    ).fetchall()
    skipped = {"empty row, or repeated header": empty, "repeated row": copies}
    staging.leave_out(table.name, skipped=skipped, rejected=rejected)


def _add_patients(staging: Staging, hospitals: InputTable | None) -> None:
    """A patient who was at several hospitals has the values of them all, separated by |."""
    attributes, join = {"hospital": "hospital"}, ""
    if hospitals:
        attributes |= {name: hospitals.optional(own) for name, own in _OF_HOSPITAL.items()}
        join = f"LEFT JOIN {hospitals.relation} AS input ON tidy_id(hospitalid::VARCHAR) = hospital"
    pairs = ", ".join(
        f"'{name}': array_to_string(list_sort(list_distinct(list(tidy({sql}::VARCHAR)))), '|')"
        ".nullif('')"
        for name, sql in attributes.items()
    )
    people = f"""
        FROM (
            SELECT patient, if(min(sex) = max(sex), min(sex), NULL) AS sex,
                MAP {{{pairs}, 'ethnicity': min(ethnicity)}} AS attributes
            FROM given_units {join} WHERE fault IS NULL GROUP BY patient
        ) JOIN (
            SELECT patient, if(count(known_years) > 0, min(born), NULL) AS birth_date,
                bool_or(died) AS deceased, min(death_time) AS death_time
            FROM hospital_stays GROUP BY patient
        ) USING (patient)"""
    facts = ("sex", "birth_date", "deceased", "death_time", "attributes")
    columns = {"patient_id": "patient", **{name: name for name in facts}}
    staging.add("patients", staging.query("patients", people), columns)
