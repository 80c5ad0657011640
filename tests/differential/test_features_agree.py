"""The same results and orders, coded, measured and named as each source would, give one matrix."""

from dataclasses import replace

import numpy as np
import pytest

import ehrkit
from ehrkit.features import FlatFeatures, Indicators, Summaries
from tests.differential.formats import WRITERS
from tests.differential.habits import Export, Habits
from tests.differential.population import invent
from tests.differential.test_formats_agree import EVERYONE

CREATININE, LACTATE = "2160-0", "2524-7"
# For each test: the code, the unit, and how many of that unit make one of the standard.
LABS = {
    "table": {CREATININE: (CREATININE, "mg/dL", 1), LACTATE: (LACTATE, "mmol/L", 1)},
    "mimic": {CREATININE: (CREATININE, "mg/dl", 1), LACTATE: (LACTATE, None, 1)},
    "fhir": {CREATININE: ("14682-9", "umol/L", 1e4 / 113.12), LACTATE: ("32693-4", "mEq/L", 1)},
    "omop": {CREATININE: (CREATININE, "MG/L", 10), LACTATE: ("14118-4", "mg/dL", 9.008)},
    "meds": {CREATININE: ("38483-4", "mg/dL", 1), LACTATE: (LACTATE, "mM", 1)},
}
DRUGS = {
    "table": "furosemide",
    "mimic": "Furosemide IV",
    "fhir": "furosemide 40 MG Oral Tablet",
    "omop": "LASIX 20mg",
    "meds": "Frusemide",
}


def features_through(format, folder):
    people = invent(0, 40, worded_results=False)
    for person in people:
        person.visits = [visit for visit in person.visits if visit.kind == "inpatient"]
        for visit in person.visits:
            visit.orders = [(time, DRUGS[format]) for time, _ in visit.orders]
            visit.labs = [
                replace(lab, code=code, unit=unit, value=lab.value * factor)
                for lab in visit.labs
                if lab.code in LABS[format]
                for code, unit, factor in [LABS[format][lab.code]]
            ]
    out = Export(folder / "files", Habits(), 0)
    WRITERS[format]([person for person in people if person.visits], out)
    store = ehrkit.open(folder / "ehrkit.duckdb")
    store.ingest(format, out.folder)
    flat = FlatFeatures(["medications", "labs"], groups=[Indicators(), Summaries()])
    return store.cohort("custom", query=EVERYONE.replace("1 DAY", "3 DAY")).features(flat)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return features_through("table", tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("format", [*WRITERS][1:])
def test_labs_and_drugs_give_the_same_features(format, plain, tmp_path):
    found = features_through(format, tmp_path)
    assert {"drug furosemide", "LOINC 2160-0 (mg/dL), median"} <= {*plain.names}
    assert found.names == plain.names
    np.testing.assert_allclose(found.X.toarray(), plain.X.toarray(), rtol=1e-6)
