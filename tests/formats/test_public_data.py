"""The public data sets, and the same 100 real patients through three formats."""

import gzip
import json
from datetime import timedelta

import polars as pl
import pytest

from ehrkit import EhrkitError
from tests.formats.resources import Ingested, timelines

COUNTS = (
    """SELECT count(*), count_if(deceased)::INTEGER, (SELECT count(*) FROM visits) FROM patients"""
)
STAYS = """SELECT patients.source_id, sex, year(birth_date), count(*), count(*) FILTER (died)
    FROM visits JOIN patients USING (patient_id) WHERE kind = 'inpatient' GROUP BY ALL"""


@pytest.fixture(scope="module")
def demo(shared_data, tmp_path_factory):
    folders = {"mimic": "mimic4-demo", "fhir": "mimic4-demo-fhir", "omop": "mimic4-demo-omop"}
    return {
        name: Ingested(tmp_path_factory.mktemp(name), name, shared_data / folder)
        for name, folder in folders.items()
    }


def examples(found, task, ids=None, **options):
    """The label at each subject's cutoffs."""
    rows = found.store.cohort(task, **options).table.select("source_id", "cutoff", "label").rows()
    return {((ids or {}).get(who, who), cutoff): label for who, cutoff, label in rows}


def stored(found, *names):
    return [found.accounts[name].stored for name in names]


@pytest.fixture(scope="module")
def subject_ids(shared_data):
    """By format, MIMIC's subject_id for each source_id."""
    with gzip.open(shared_data / "mimic4-demo-fhir/fhir/MimicPatient.ndjson.gz") as lines:
        fhir = {item["id"]: item["identifier"][0]["value"] for item in map(json.loads, lines)}
    persons = pl.read_csv(shared_data / "mimic4-demo-omop/person.csv", infer_schema=False)
    omop = dict(persons.select("person_id", "person_source_value").rows())
    return {"mimic": {subject: subject for subject in fhir.values()}, "fhir": fhir, "omop": omop}


@pytest.fixture(scope="module")
def by_subject(demo, subject_ids):
    """For each format, a table keyed by subject_id in place of its first column."""

    def gather(table):
        return [
            {subject_ids[name][first]: tuple(rest) for first, *rest in table(found.store).rows()}
            for name, found in demo.items()
        ]

    return gather


def test_the_demo_has_the_published_counts(demo):
    assert demo["fhir"].rows(COUNTS) == [(100, 31, 637)]
    assert stored(demo["fhir"], "Condition", "Procedure", "MedicationRequest") == [
        5051,
        3450,
        17552,
    ]
    assert not any(found.summary.stored["rejects"] for found in demo.values())


def test_every_resource_and_row_of_the_demo_is_accounted_for(demo, shared_data):
    files = (shared_data / "mimic4-demo-fhir").glob("fhir/*.gz")
    lines = sum(gzip.decompress(file.read_bytes()).count(b"\n") for file in files)
    accounts = demo["fhir"].accounts
    assert lines == sum(accounts[name].read for name in accounts if name.isalpha())
    for name, account in demo["omop"].accounts.items():
        if name.endswith(".csv"):
            rows = pl.read_csv(shared_data / "mimic4-demo-omop" / name, infer_schema=False)
            assert account.read == rows.height


def test_three_formats_give_the_same_patients_stays_and_deaths(by_subject):
    mimic, fhir, omop = by_subject(lambda store: store.sql(STAYS))
    assert mimic == fhir == omop
    assert (len(mimic), sum(stays for *_, stays, _ in mimic.values())) == (100, 275)
    died_in_hospital = {subject for subject, (*_, died) in mimic.items() if died}
    deaths = "SELECT source_id, death_time::DATE FROM patients WHERE deceased"
    mimic, fhir, omop = by_subject(lambda store: store.sql(deaths))
    assert mimic == fhir
    # The OMOP files' death table has the 15 deaths in hospital, and not the 16 later ones.
    assert omop == {subject: mimic[subject] for subject in died_in_hospital}


def test_no_discharge_diagnosis_is_known_24_hours_into_a_stay(demo):
    for found in demo.values():
        found.store.cohort("mortality", save="at_24_hours")
        [(coded, early)] = found.rows(
            """SELECT count(*), count_if(known_at <= cutoff)::INTEGER
               FROM cohorts.at_24_hours AS example
               JOIN visits AS stay ON stay.patient_id = example.patient_id
                   AND stay.kind = 'inpatient' AND cutoff BETWEEN stay.start_time AND stay.end_time
               JOIN visits AS part ON stay.visit_id IN (part.visit_id, part.parent_id)
               JOIN events ON events.visit_id = part.visit_id AND events.kind = 'diagnosis'"""
        )
        assert coded > 1000 and early == 0


def test_mortality_cohorts_agree_but_for_what_the_files_say(by_subject, shared_data):
    def cohorts(**options):
        columns = ("source_id", "cutoff", "label")
        return by_subject(lambda store: store.cohort("mortality", **options).table.select(columns))

    def labels(cohort):
        return {subject: label for subject, (_, label) in cohort.items()}

    mimic, fhir, omop = cohorts()
    assert mimic == fhir
    # The OMOP files start a stay at emergency registration, which takes two stays past 24 hours.
    assert labels(mimic).items() <= labels(omop).items() and len(omop) == len(mimic) + 2
    [admissions] = (shared_data / "mimic4-demo").rglob("admissions.csv*")
    stays = pl.read_csv(admissions, try_parse_dates=True)
    starts = set(
        stays.select(pl.col("subject_id").cast(str), pl.coalesce("edregtime", "admittime")).rows()
    )
    assert {
        (subject, cutoff - timedelta(days=1)) for subject, (cutoff, _) in omop.items()
    } <= starts


def test_death_after_discharge_is_refused_where_only_deaths_in_hospital_are_recorded(
    demo, subject_ids
):
    mimic, fhir = (
        examples(demo[name], "mortality", subject_ids[name], window="1y")
        for name in ("mimic", "fhir")
    )
    assert mimic == fhir
    with pytest.raises(EhrkitError, match="deaths outside hospital"):
        demo["omop"].store.cohort("mortality", window="1y")


def test_readmission_agrees_although_the_omop_periods_end_with_the_records(demo, subject_ids):
    mimic, fhir, omop = (examples(demo[name], "readmission", subject_ids[name]) for name in demo)
    assert mimic == fhir
    assert (len(mimic), sum(mimic.values())) == (257, 50)
    assert omop.keys() == mimic.keys()
    # This patient came to the emergency department on day 30, and was admitted after midnight.
    assert [key[0] for key in mimic if mimic[key] != omop[key]] == ["10021487"]


def test_synthea_bundles(shared_data, tmp_path):
    found = Ingested(tmp_path, "fhir", shared_data / "fhir-synthea-r4")
    assert found.rows(COUNTS) == [(49, 8, 1841)]
    assert stored(found, "Condition", "Procedure", "MedicationRequest") == [652, 1143, 1910]
    assert found.summary.stored["notes"] == 1841


@pytest.mark.parametrize(
    ("folder", "patients"),
    [
        ("fhir-smart-bundles/r4-synthea", 5),
        ("fhir-smart-bundles/stu3-synthea", 4),
        ("fhir-hl7-examples/r4-xml", 4),
        ("fhir-hl7-examples/r5", 5),
        ("fhir-hl7-examples", 50),
    ],
)
def test_other_fhir_examples(shared_data, tmp_path, folder, patients):
    counts = Ingested(tmp_path, "fhir", shared_data / folder).summary.stored
    assert (counts["patients"], counts["rejects"]) == (patients, 0)
    assert counts["events"]


def test_smart_bundles(shared_data, tmp_path):
    for name in ("dstu2-synthea", "dstu2-smart-xml"):
        with pytest.raises(EhrkitError, match="DSTU2"):
            Ingested(tmp_path, "fhir", shared_data / "fhir-smart-bundles" / name)
    found = Ingested(tmp_path, "fhir", shared_data / "fhir-smart-bundles/stu3-smart")
    # Two of the four bundles have no Patient.
    assert found.summary.stored["patients"] == 2
    assert "have no Patient" in found.remarks


def test_omop_synthea_as_csv_and_as_parquet(shared_data, tmp_path):
    archives = sorted((shared_data / "omop-synthea27nj").glob("*.zip"))
    first, second = (Ingested(tmp_path / archive.stem, "omop", archive) for archive in archives)
    assert first.rows(COUNTS) == [(28, 3, 1791)]
    assert timelines(first.store) == timelines(second.store)


def test_meds_demo_agrees_with_the_mimic_files(shared_data, tmp_path, demo):
    found = Ingested(tmp_path, "meds", shared_data / "mimic4-demo-meds")
    assert sum(a.read for name, a in found.accounts.items() if name.startswith("data/")) == 112_174
    assert found.summary.stored["patients"] == 20
    assert set(found.rows(STAYS)) < set(demo["mimic"].rows(STAYS))
    diagnoses = """SELECT source_id, system, code, known_at::DATE
        FROM events JOIN patients USING (patient_id) WHERE system LIKE 'ICD%'"""
    assert set(found.rows(diagnoses)) < set(demo["mimic"].rows(diagnoses))
    subjects = {subject for (subject,) in found.rows("SELECT source_id FROM patients")}
    for task in ("readmission", "mortality"):
        theirs = examples(demo["mimic"], task).items()
        assert examples(found, task) == {key: label for key, label in theirs if key[0] in subjects}
    units = "SELECT DISTINCT unit FROM events WHERE system = 'LOINC' AND code = '2160-0'"
    assert found.rows(units) == [("mg/dL",)]
