"""Why the MIMIC-IV demo has more depression as FHIR than as CSV."""

import gzip
import json

from tests.formats.resources import Ingested


def test_without_the_emergency_department_both_forms_give_one_cohort(shared_data, tmp_path):
    folder = shared_data / "mimic4-demo-fhir" / "fhir"
    with gzip.open(folder / "MimicPatient.ndjson.gz") as lines:
        subjects = {item["id"]: item["identifier"][0]["value"] for item in map(json.loads, lines)}
    files = [file for file in folder.iterdir() if "ED." not in file.name and "Obs" not in file.name]
    fhir, csv = (
        found.store.cohort("depression").table.select("source_id", "cutoff", "label").rows()
        for found in (
            Ingested(tmp_path / "fhir", "fhir", *files),
            Ingested(tmp_path / "csv", "mimic", shared_data / "mimic4-demo"),
        )
    )
    assert sorted((subjects[id], *rest) for id, *rest in fhir) == sorted(csv)
    assert sum(label for *_, label in csv) == 4
