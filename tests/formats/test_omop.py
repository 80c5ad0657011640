import re
from datetime import datetime

import duckdb
import pytest

from ehrkit import EhrkitError
from tests.formats.resources import Ingested, ingest_files, timelines, write_files

TABLES = {
    "person.csv": """person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth
-9000000000000000001,8532,1950,3,4
2,8507,1960,,
""",
    "death.csv": "person_id,death_date,death_datetime\n2,2020-02-13,2020-02-13 00:00:00\n",
    "observation_period.csv": """person_id,observation_period_start_date,observation_period_end_date
2,2015-01-01,2016-01-01
2,2019-01-01,2020-02-13
""",
    "visit_occurrence.csv": """\
visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,admitted_from_concept_id,discharged_to_concept_id
10,2,9201,2020-02-01,2020-02-13,0,4216643
11,2,9202,2019-05-15,2019-05-15,8536,0
12,2,9203,2019-06-15,2019-06-20,8536,0
13,2,777,2019-07-15,2019-07-15,,
""",
    "visit_detail.csv": """\
visit_detail_id,person_id,visit_detail_concept_id,visit_detail_start_date,visit_detail_end_date,visit_occurrence_id
1,2,32037,2020-02-02,2020-02-03,10
2,2,9201,2020-02-03,2020-02-13,10
""",
    "condition_occurrence.csv": """\
person_id,visit_occurrence_id,condition_concept_id,condition_start_date,condition_source_value,condition_source_concept_id
2,10,100,2020-02-01,F32.9,101
2,10,0,2020-02-01,401.9,0
2,10,0,2020-02-01,428.0,0
2,10,0,2020-02-01,E8809,0
""",
    "drug_exposure.csv": """\
person_id,visit_occurrence_id,drug_concept_id,drug_exposure_start_date,drug_source_value
2,10,200,2020-02-01,00777310502
2,10,0,2020-02-01,Zoloft 50 mg
""",
    "measurement.csv": """\
person_id,visit_occurrence_id,measurement_concept_id,measurement_date,measurement_datetime,value_as_number,measurement_source_value
2,10,300,2020-02-01,2020-02-01 09:30:00,1.5,2160-0
""",
    "observation.csv": """\
person_id,visit_occurrence_id,observation_concept_id,observation_date,observation_source_value,observation_source_concept_id
2,10,400,2020-02-01,Z66,401
""",
    "note.csv": """note_id,person_id,visit_occurrence_id,note_date,note_title,note_text
1,2,10,2020-02-01,Progress,"Stable, ""for now"".
Sleeps."
2,2,10,2020-02-01,Discharge Summary,Died.
""",
}
CONCEPTS = """concept_id\tconcept_name\tvocabulary_id\tconcept_code
100\tMajor depression\tSNOMED\t370143000
101\t"Major depressive disorder\tICD10CM\tF32.9
200\tfluoxetine 20 MG Oral Capsule\tRxNorm\t310385
300\tCreatinine\tLOINC\t2160-0
400\tNot for resuscitation\tSNOMED\t304253006
401\tDo not resuscitate\tICD10CM\tZ66
"""
FULL = TABLES | {"CONCEPT.csv": CONCEPTS}
FIRST_DAY = datetime(2020, 2, 1, 23, 59, 59, 999999)
LAST_DAY = datetime(2020, 2, 13, 23, 59, 59, 999999)
EVENTS = "SELECT kind, system, code, known_at FROM events"


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return ingest_files(tmp_path_factory.mktemp("omop"), "omop", FULL)


def test_people_and_visits(full):
    query = "SELECT source_id, sex, birth_date::TEXT, death_time, observed_until FROM patients"
    assert set(full.rows(query)) == {
        ("-9000000000000000001", "F", "1950-03-04", None, None),
        ("2", "M", "1960-01-01", LAST_DAY, LAST_DAY),
    }
    assert set(full.rows("SELECT source_id, kind, died, parent_id IS NOT NULL FROM visits")) == {
        ("10", "inpatient", True, False),
        ("11", "outpatient", None, False),
        ("12", "inpatient", None, False),
        ("13", "other", None, False),
        ("1", "icu", None, True),
    }
    assert full.rows("SELECT year(start_time), year(end_time) FROM periods ORDER BY ALL") == [
        (2015, 2016),
        (2019, 2020),
    ]


def test_codes_come_from_the_vocabulary_and_billing_codes_wait_in_any_table(full):
    assert set(full.rows(EVENTS)) == {
        ("diagnosis", "ICD10CM", "F329", LAST_DAY),
        *(("diagnosis", "ICD9CM", code, LAST_DAY) for code in ("4019", "4280", "E8809")),
        ("diagnosis", "ICD10CM", "Z66", LAST_DAY),
        ("medication", "RxNorm", "310385", FIRST_DAY),
        ("medication", "drug", "zoloft 50 mg", FIRST_DAY),
        ("measurement", "LOINC", "2160-0", datetime(2020, 2, 1, 9, 30)),
    }
    names = full.pairs("SELECT code, description FROM codes")
    assert (names["310385"], names["F329"]) == (
        "fluoxetine 20 MG Oral Capsule",
        '"Major depressive disorder',
    )
    assert full.rows("SELECT category, known_at, text FROM notes ORDER BY note_id") == [
        ("Progress", FIRST_DAY, 'Stable, "for now".\nSleeps.'),
        ("discharge_summary", LAST_DAY, "Died."),
    ]


def test_without_a_vocabulary_source_values_serve(tmp_path):
    found = ingest_files(tmp_path, "omop", TABLES, visit_kind=["777=emergency"])
    assert {
        ("diagnosis", "ICD10CM", "F329", LAST_DAY),
        ("medication", "NDC", "00777310502", FIRST_DAY),
        ("measurement", "LOINC", "2160-0", datetime(2020, 2, 1, 9, 30)),
        ("diagnosis", "ICD10CM", "Z66", LAST_DAY),
    } < set(found.rows(EVENTS))
    assert "1 drug exposures have no drug name" in found.remarks
    assert found.pairs("SELECT source_id, kind FROM visits")["13"] == "emergency"


def test_a_sites_own_numbers_are_not_taken_for_icd9(tmp_path):
    header = "person_id,condition_concept_id,condition_start_date,condition_source_value\n"
    rows = "".join(f"2,0,2020-02-01,{number}\n" for number in (311, 1234567, 7654321))
    files = {"person.csv": TABLES["person.csv"], "condition_occurrence.csv": header + rows}
    found = ingest_files(tmp_path, "omop", files)
    assert found.rows("SELECT DISTINCT system FROM events") == [("condition_source_value",)]


@pytest.mark.slow
def test_a_duckdb_file_and_spark_parquet_give_the_same(tmp_path, full):
    files = write_files(tmp_path / "csv", FULL)
    with duckdb.connect(tmp_path / "site.duckdb") as db:
        db.execute("CREATE SCHEMA cdm")
        for file in files.iterdir():
            quote = "" if file.stem == "CONCEPT" else '"'
            db.read_csv(str(file), quotechar=quote, all_varchar=file.stem[:4] == "cond").create(
                f"cdm.{file.stem}"
            )
            (tmp_path / "spark" / file.stem).mkdir(parents=True)
            db.table(f"cdm.{file.stem}").to_parquet(
                str(tmp_path / "spark" / file.stem / "part-00000-ab.parquet")
            )
    for name in ("site.duckdb", "spark"):
        found = Ingested(tmp_path / f"from {name}", "omop", tmp_path / name)
        assert timelines(found.store) == timelines(full.store)


def test_shards_with_compact_dates_and_capital_headers_give_the_same(tmp_path, full):
    def respelled(text):
        header, _, rows = text.partition("\n")
        return (
            "\ufeff"
            + header.upper()
            + "\r\n"
            + re.sub(r"(\d{4})-(\d\d)-(\d\d)(?! )", r"\1\2\3", rows)
        )

    files = {name.upper(): respelled(text) for name, text in TABLES.items()}
    header, *rows = files.pop("VISIT_OCCURRENCE.CSV").splitlines(keepends=True)
    files |= {f"visit_occurrence_{n}.csv": header + "".join(rows[n::2]) for n in (0, 1)}
    found = ingest_files(tmp_path, "omop", files | {"CONCEPT.csv": CONCEPTS})
    assert timelines(found.store) == timelines(full.store)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"death.csv": TABLES["death.csv"]}, "no OMOP table called person"),
        (
            {"a/person.csv": "person_id\n1\n", "b/person.csv": "person_id\n1\n"},
            "Both a/person.csv and",
        ),
        ({"person.csv": "person_id\n1\n", "death.csv": "person_id,when\n"}, "no column death_date"),
        (
            {"person.csv": "person_id\n1\n", "death.csv": "person_id,death_date\n1,soon\n"},
            "death_time is not a date",
        ),
        ({"person.csv": "person_id\n1\n", "death.csv": ""}, "death.csv is empty"),
        ({"cdm.duckdb": "Not a database."}, "cannot be opened as a DuckDB database"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(EhrkitError, match=message):
        ingest_files(tmp_path, "omop", files)
