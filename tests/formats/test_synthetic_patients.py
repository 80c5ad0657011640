"""The same invented patients through MIMIC files, FHIR and the two exports."""

import json

import polars as pl
import pytest
from fhir.resources.R4B import get_fhir_model_class
from fhir.resources.riskassessment import RiskAssessment

import ehrkit
from tests.formats.resources import Ingested, encounter, ingest_resources, patient, ref, timelines
from tests.formats.test_meds import check_schemas

EXAMPLES = ("source_id", "cutoff", "label")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("synthetic")


@pytest.fixture(scope="module")
def stores(folder):
    for name in ("mimic", "fhir"):
        ehrkit.synth(name, folder / name, patients=250, seed=3)
    return {
        name: Ingested(folder / f"{name} store", name, folder / name) for name in ("mimic", "fhir")
    }


@pytest.fixture(scope="module")
def run(stores):
    return stores["fhir"].store.run("lasso", "mortality", window="1y")


@pytest.mark.parametrize(
    ("task", "options"),
    [("depression", {}), ("depression", {"protocol": "paper"}), ("mortality", {})],
)
def test_both_formats_give_the_same_cohort(stores, task, options):
    mimic, fhir = (found.store.cohort(task, **options) for found in stores.values())
    assert fhir.synthetic and fhir.positives
    assert fhir.table.select(EXAMPLES).equals(mimic.table.select(EXAMPLES))


def test_the_synthetic_resources_are_valid_r4(stores, folder):
    files = list((folder / "fhir").glob("*.ndjson"))
    assert len(files) == 7
    for file in files:
        lines = file.read_text().splitlines()
        assert not any(":null" in line for line in lines)
        for line in lines[:: len(lines) // 60]:
            get_fhir_model_class(file.stem).model_validate_json(line)


def test_a_run_exports_as_risk_assessments(stores, run, tmp_path):
    stores["fhir"].store.export("fhir", tmp_path / "out", run=run)
    lines = (tmp_path / "out" / "RiskAssessment.ndjson").read_text().splitlines()
    for line in lines:
        get_fhir_model_class("RiskAssessment").model_validate_json(line)
        RiskAssessment.model_validate_json(line)
    risks = {
        resource["subject"]["reference"]: resource["prediction"][0]["probabilityDecimal"]
        for resource in map(json.loads, lines)
    }
    predicted = run.predictions.select("Patient/" + pl.col("source_id"), "probability")
    assert len(lines) == predicted.height
    assert risks == pytest.approx(dict(predicted.rows()))


@pytest.mark.parametrize(
    ("offset", "timezone", "written"),
    [
        ("Z", None, "2020-07-02T20:00:00Z"),
        ("Z", "Asia/Tokyo", "2020-07-03T05:00:00+09:00"),
        ("-07:00", None, "2020-07-02"),
    ],
)
def test_an_exported_cutoff_claims_no_false_offset(tmp_path, offset, timezone, written):
    start, end = (f"2020-07-0{day}T20:00:00{offset}" for day in (1, 5))
    resources = []
    for id in map(str, range(40)):
        death = {"deceasedDateTime": end} if int(id) % 2 else {}
        stay = encounter(id, "IMP", start, end, subject=ref(f"Patient/{id}"))
        resources += [patient(id, birthDate=f"19{id:0>2}", **death), stay]
    store = ingest_resources(tmp_path, *resources, timezone=timezone).store
    run = store.run("rf", "mortality", options={"tune": False, "trees": 3})
    store.export("fhir", tmp_path / "out", run=run)
    lines = (tmp_path / "out" / "RiskAssessment.ndjson").read_text().splitlines()
    assert {json.loads(line)["occurrenceDateTime"] for line in lines} == {written}


def test_a_run_exports_as_meds_and_comes_back_as_the_same_cohort(stores, run, tmp_path):
    original = stores["fhir"].store
    original.export("meds", tmp_path / "out", run=run)
    check_schemas(tmp_path / "out")
    back = Ingested(tmp_path, "meds", tmp_path / "out")
    assert back.summary.synthetic
    assert timelines(back.store) == timelines(original)
    query = "SELECT patient_id, time AS cutoff, value::INTEGER AS label, split FROM labels"
    cohort = back.store.cohort("custom", query=query).table
    assert cohort.select(*EXAMPLES, "split").rows() == run.cohort.select(*EXAMPLES, "split").rows()
