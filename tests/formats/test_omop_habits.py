"""The ways in which hospitals fill the OMOP tables."""

from datetime import datetime

import pytest

from tests.formats.resources import ingest_files

PERSONS = "person_id,gender_concept_id,year_of_birth\n1,8532,1950\n2,8507,1950\n"
STAY = """visit_occurrence_id,person_id,visit_concept_id,visit_start_datetime,visit_end_datetime
1,1,9201,2020-03-01 10:00:00,2020-03-09 12:00:00
"""
DISCHARGE, CHARTED = datetime(2020, 3, 9, 12), datetime(2020, 3, 2, 8, 15)
THAT_DAY = datetime(2020, 3, 2, 23, 59, 59, 999999)


def ingest(folder, options=None, **tables):
    tables = {"person": PERSONS, "visit_occurrence": STAY} | tables
    files = {f"{name}.csv": text for name, text in tables.items()}
    return ingest_files(folder, "omop", files, **options or {})


def test_the_date_column_decides_the_day_and_the_others_the_clock(tmp_path):
    expected = {
        "2020-03-02,2020-03-02 08:15:00,": CHARTED,
        "2020-03-02,1900-01-01 08:15:00,": CHARTED,
        "2020-03-02,1899-12-30T08:15:00.000,": CHARTED,
        "2020-03-02,2000-01-01 08:15:00,": CHARTED,
        "2020-03-02 00:00:00,01JAN1960:08:15:00,": CHARTED,
        "20200302,1/1/1900 8:15:00 AM,": CHARTED,
        "2020-03-02,08:15:00,": CHARTED,
        " 2020-03-02, 1900-01-01 08:15:00,": CHARTED,
        "2020-03-02,,08:15:00": CHARTED,
        "2020-03-02,2020-03-02 00:00:00,08:15": CHARTED,
        "1900-01-01,2020-03-02 08:15:00,": CHARTED,
        ",2020-03-02 08:15:00,": CHARTED,
        "2020-03-01,2020-03-02 08:15:00,": CHARTED,
        "2020-03-02,1970-01-01T00:00:00Z,": THAT_DAY,
        "2020-03-02,1/1/1900 12:00:00 AM,": THAT_DAY,
        "2020-03-02,2020-03-02 00:00:00 UTC,2020-03-02": THAT_DAY,
        "2020-03-02,NULL,": THAT_DAY,
    }
    header = "person_id,measurement_concept_id,value_as_number,"
    header += "measurement_date,measurement_datetime,measurement_time\n"
    rows = "".join(f"1,5,{number},{times}\n" for number, times in enumerate(expected))
    found = ingest(tmp_path, measurement=header + rows)
    known = [time for (time,) in found.rows("SELECT known_at FROM events ORDER BY value")]
    assert dict(zip(expected, known, strict=True)) == expected


def test_a_stay_that_goes_on_has_no_end_and_no_outcome(tmp_path):
    visits = """visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,\
visit_type_concept_id,discharged_to_concept_id,discharged_to_source_value
1,1,9201,2020-06-20,2020-06-30,32220,0,
2,1,9201,2020-06-20,2020-06-30,32817,32220,
3,1,9201,2020-06-20,2020-06-30,32817,0,Still a patient in hospital
4,1,9201,2020-06-20,2099-12-31,32817,0,
5,2,9201,2020-06-20,2020-06-30,32817,0,Home
"""
    found = ingest(tmp_path, visit_occurrence=visits)
    ended = "SELECT source_id FROM visits WHERE end_time IS NOT NULL OR died IS NOT NULL"
    assert found.rows(ended) == [("5",)]


def test_version_6_and_sex_at_birth(tmp_path):
    persons = """person_id,gender_concept_id,death_datetime,sex_at_birth_concept_id,\
sex_at_birth_source_value,person_source_value
1,45880669,2020-03-20 10:00:00,45878463,,MRN-1
2,2000000002,,0,SexAtBirth_Male,MRN-2
3,8532,,903096,PMI_Skip,
"""
    found = ingest(tmp_path, person=persons)
    assert found.rows("SELECT sex, deceased, death_time FROM patients ORDER BY source_id") == [
        ("F", True, datetime(2020, 3, 20, 10)),
        ("M", False, None),
        ("F", False, None),
    ]
    assert found.rows("SELECT count(DISTINCT digest), count(*) FROM identifiers") == [(2, 2)]


@pytest.mark.parametrize(
    ("type_concept", "first_day", "last_day", "kind"),
    [
        (44814722, "2020-03-01", "2020-12-31", "enrolment"),
        (44814724, "2020-01-01", "2020-12-31", "records"),
        (32882, "2020-01-01", "2020-12-31", "enrolment"),
        (32882, "2020-03-01", "2020-05-08", "records"),
        (0, "2020-01-01", "2020-03-09", "records"),
    ],
)
def test_a_period_states_enrolment_unless_its_type_or_days_say_otherwise(
    tmp_path, type_concept, first_day, last_day, kind
):
    periods = "person_id,observation_period_start_date,observation_period_end_date,"
    periods += f"period_type_concept_id\n1,{first_day},{last_day},{type_concept}\n"
    found = ingest(tmp_path, observation_period=periods)
    assert found.rows("SELECT kind, end_time::DATE::TEXT FROM periods") == [(kind, last_day)]
    assert found.rows("SELECT count(observed_until) FROM patients") == [(kind == "enrolment",)]


def test_results_keep_their_content(tmp_path):
    expected = {
        "4171756,0.01,0,": ("<", 0.01, None),
        "4172704,60,0,>60": (">", 60, None),
        "0,60,0,>60": (">", 60, None),
        "4172703,7.2,0,7.2 H": (None, 7.2, "H"),
        "0,88.4,0,1.0": (None, 88.4, None),
        "0,,0,<5": ("<", 5, None),
        "0,,0,Not detected": (None, None, "Not detected"),
        "0,,9191,POS": (None, None, "Positive"),
        "0,,777,": (None, None, "777"),
    }
    header = "person_id,measurement_concept_id,measurement_source_value,measurement_datetime,"
    header += "operator_concept_id,value_as_number,value_as_concept_id,value_source_value\n"
    rows = "".join(f"1,0,test {n},{CHARTED},{cells}\n" for n, cells in enumerate(expected))
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n9191,Positive,SNOMED,10828004\n"
    found = ingest(tmp_path, measurement=header + rows, concept=concepts)
    stored = found.rows(
        f"SELECT comparator, value, result FROM events WHERE known_at = '{CHARTED}' ORDER BY code"
    )
    assert dict(zip(expected, stored, strict=True)) == expected


def test_billing_rows_among_the_observations_wait_without_a_link_or_a_vocabulary(tmp_path):
    expected = {
        f"3040464,{CHARTED},32817,1-8,871,": DISCHARGE,
        f"0,{CHARTED},32817,APR_DRG severity,4,": DISCHARGE,
        f"0,{CHARTED},32817,Discharge disposition,,Expired": DISCHARGE,
        f"0,{CHARTED},32855,revenue,3,": DISCHARGE,
        f"0,{CHARTED},32817,Z51.5,1,": DISCHARGE,
        "0,2020-03-01 10:00:00,32817,871,,Septicemia": DISCHARGE,
        "0,2020-03-01,32817,871,1.8,": DISCHARGE,
        f"0,{CHARTED},32817,1234,3,": CHARTED,
        f"0,{CHARTED},32817,Smoking,,Never": CHARTED,
        f"0,{CHARTED},32817,Pain score,3,": CHARTED,
    }
    header = "person_id,unit_source_value,observation_concept_id,observation_datetime,"
    header += (
        "observation_type_concept_id,observation_source_value,value_as_number,value_as_string\n"
    )
    rows = "".join(f"1,u{number},{cells}\n" for number, cells in enumerate(expected))
    found = ingest(tmp_path, observation=header + rows)
    known = [time for (time,) in found.rows("SELECT known_at FROM events ORDER BY unit")]
    assert dict(zip(expected, known, strict=True)) == expected
    assert found.pairs("SELECT result, kind FROM events")["Never"] == "measurement"


def test_billing_codes_wait_in_the_other_tables_too(tmp_path):
    def table(name, start, rows):
        header = f"person_id,{name}_concept_id,{start}_date,{name}_source_value,value_as_concept_id"
        return header + "".join(f"\n1,7,2020-03-02,{row}" for row in rows)

    found = ingest(
        tmp_path,
        drug_exposure=table("drug", "drug_exposure_start", ["J0171,", "Heparin,"]),
        device_exposure=table("device", "device_exposure_start", ["E0466,"]),
        measurement=table("measurement", "measurement", ["R740,9191", "R74.0,", "Culture,9191"]),
    )
    assert found.rows("SELECT known_at, count(*) FROM events GROUP BY ALL ORDER BY ALL") == [
        (THAT_DAY, 2),
        (DISCHARGE, 4),
    ]


def test_a_diagnosis_keeps_the_icd_codes_of_its_source_value(tmp_path):
    written = ["F33.1", '"I10, F32.9"', "ICD-9-CM#311", "Major depression [F32.1]", "P76"]
    conditions = "person_id,condition_concept_id,condition_start_date,condition_source_value\n"
    conditions += "".join(f"1,5,2020-03-01,{value}\n" for value in written)
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n5,Depression,SNOMED,35489007\n"
    found = ingest(tmp_path, condition_occurrence=conditions, concept=concepts)
    assert found.pairs("SELECT code, system FROM events") == {
        **dict.fromkeys(["F331", "I10", "F329", "F321"], "ICD10CM"),
        "311": "ICD9CM",
        "35489007": "SNOMED",
    }


def test_a_summary_is_known_by_its_class_code_or_title(tmp_path):
    expected = {
        "3020091,,": DISCHARGE,
        "5,,": DISCHARGE,
        "0,Hospital Course,": DISCHARGE,
        "6,Death Summary,": DISCHARGE,
        "0,,18842-5": DISCHARGE,
        "6,Day 2,": CHARTED,
    }
    header = "note_id,person_id,note_datetime,note_text,"
    header += "note_class_concept_id,note_title,note_source_value\n"
    rows = "".join(f"{n},1,{CHARTED},Seen.,{cells}\n" for n, cells in enumerate(expected))
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n"
    concepts += "5,Arztbrief,LOINC,11490-0\n6,Progress note,LOINC,11506-3\n"
    found = ingest(tmp_path, note=header + rows, concept=concepts)
    known = [time for (time,) in found.rows("SELECT known_at FROM notes ORDER BY note_id")]
    assert dict(zip(expected, known, strict=True)) == expected


def test_a_table_in_several_files_is_read_whole(tmp_path):
    names = [
        "condition_occurrence",
        "condition_occurrence_2",
        "condition_occurrence_icd10",
        "2021_CONDITION_OCCURRENCE",
        "more/condition_occurrence/year=2022/x",
    ]
    header = "person_id,condition_concept_id,condition_start_date,condition_source_value\n"
    tables = {name: f"{header}1,0,2020-03-01,F32.{n}\n" for n, name in enumerate(names)}
    others = {"note_nlp": "", "person_ext": "person_id,src_id\n1,x\n"}
    others["death_cohort"] = "person_id,death_date\n1,\n"
    others["about_person"] = "One row for each patient.\n\nAsk us, if in doubt.\n"
    found = ingest(tmp_path, **tables, **others)
    assert found.rows("SELECT count(DISTINCT code) FROM events") == [(len(names),)]
    assert all(name in found.remarks for name in others)
