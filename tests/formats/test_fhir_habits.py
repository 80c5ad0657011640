"""What hospitals' exports do that the examples of the standard do not."""

from datetime import datetime

import pytest

from tests.formats.resources import (
    ICD10,
    LOINC,
    RXNORM,
    SNOMED,
    bundle,
    concept,
    condition,
    encounter,
    ingest_files,
    ingest_resources,
    ndjson,
    patient,
    record,
    ref,
)

ICD9 = "http://hl7.org/fhir/sid/icd-9-cm"
STAY = ref("Encounter/e")
DAY_2, DISCHARGE = "2020-01-02T09:00:00Z", datetime(2020, 1, 5, 12)


def test_every_icd_code_of_a_condition_is_kept(tmp_path):
    several = concept(
        *((SNOMED, "1"), (ICD10, "F41.9"), (ICD10, "F32.A"), (ICD10, "F32A"), (ICD9, "311")),
        text="Anxiety and depression",
    )
    found = ingest_resources(
        tmp_path,
        *(patient(), encounter(diagnosis=[{"condition": ref("Condition/listed")}])),
        condition("listed", code=several),
        condition("pair", encounter=STAY, code=concept((ICD10, "E11.30 H36.0"))),
        condition("odd", encounter=STAY, code=concept(("urn:a", "77"), ("urn:b", "I50.9"))),
        condition("refuted", code=several, verificationStatus="refuted"),
        record("Procedure", "r", encounter=STAY, code=concept((ICD9, "31.1"), (ICD9, "96.04"))),
    )
    assert sorted(found.rows("SELECT kind, code, known_at FROM events")) == [
        *(("diagnosis", code, DISCHARGE) for code in ("311", "77", "E1130", "F32A", "F419")),
        *(("diagnosis", code, DISCHARGE) for code in ("H360", "I50.9")),
        *(("procedure", code, DISCHARGE) for code in ("311", "9604")),
    ]
    assert found.accounts["Condition"].stored == 3
    assert not found.rows("FROM codes WHERE description IS NOT NULL")


def test_a_type_in_another_letter_case_is_read_and_other_files_are_named(tmp_path):
    resources = [
        patient() | {"resourceType": "patient"},
        record("CONDITION ", "c", code={"text": "x"}),
    ]
    found = ingest_files(tmp_path, "fhir", {"a.ndjson": ndjson(*resources), "Condition.csv": "id"})
    assert found.rows("SELECT kind, code FROM events") == [("diagnosis", "x")]
    assert "Not read: Condition.csv." in found.remarks


def test_utc_among_offsets_is_made_local_and_nothing_is_counted_twice(tmp_path):
    found = ingest_resources(
        tmp_path,
        patient(),
        encounter("e", "IMP", "2020-01-01T20:00:00-08:00", "2020-01-05T12:00:00-08:00"),
        condition("c", onsetDateTime="2011", recordedDate="2020-01-03T02:00:00Z"),
        *(condition("wrong", verificationStatus="refuted"), condition("broken", code=7)),
        max_rejects=0.5,
    )
    assert found.rows("SELECT known_at FROM events") == [(datetime(2020, 1, 2, 18),)]
    account = found.accounts["Condition"]
    assert (account.stored, account.skipped, account.rejected) == (1, {"refuted": 1}, 1)
    assert "Not read" not in found.remarks


def quantity(value, unit=None, comparator=None):
    given = {"value": value, "unit": unit, "comparator": comparator}
    return {name: part for name, part in given.items() if part is not None}


def coded(*coding):
    return {"valueCodeableConcept": concept(coding)}


RESULTS = [
    (coded(SNOMED, "260373001", "Detected"), (None, None, "Detected", None)),
    (coded(SNOMED, "260415000"), (None, None, "260415000", None)),
    ({"valueCodeableConcept": {"text": "Never smoked"}}, (None, None, "Never smoked", None)),
    (coded("http://terminology.hl7.org/CodeSystem/v3-NullFlavor", "UNK"), (None,) * 4),
    ({"valueQuantity": quantity(60, "mL/min", ">")}, (60, "mL/min", None, ">")),
    ({"valueQuantity": quantity(1e-5, None, "<=")}, (1e-5, None, None, "<")),
    ({"valueQuantity": quantity(1.234, None, "<")}, (1.234, None, None, "<")),
    ({"valueQuantity": quantity(0.1 + 0.2)}, (0.1 + 0.2, None, None, None)),
    (
        {"valueQuantity": quantity(7.2), "interpretation": [concept(("", "H", "High"))]},
        (7.2, None, "H", None),
    ),
    ({"interpretation": concept(("", "POS"))}, (None, None, "POS", None)),
    ({"valueString": "<0.01"}, (0.01, None, None, "<")),
    ({"valueString": "Trace", "interpretation": [concept(("", "A"))]}, (None, None, "Trace", None)),
    ({"valueRange": {"low": quantity(3, "/HPF"), "high": quantity(5)}}, (4, "/HPF", "3-5", None)),
    ({"valueRange": {"low": quantity(50)}}, (50, None, None, ">")),
    (
        {"valueRatio": {"numerator": quantity(1), "denominator": quantity(160)}},
        (160, None, "1:160", None),
    ),
    (
        {"valueRatio": {"numerator": quantity(30, "mg", "<"), "denominator": quantity(2, "g")}},
        (15, "mg/g", None, "<"),
    ),
    ({"valueRatio": {"numerator": quantity(1), "denominator": quantity(0)}}, (None,) * 4),
    ({"valueBoolean": False}, (0, None, None, None)),
]


def test_results_keep_their_content_alone_and_as_components(tmp_path):
    def parts(prefix):
        return [
            {"code": concept((LOINC, f"{prefix}{number}-0")), **given}
            for number, (given, _) in enumerate(RESULTS, 10)
        ]

    found = ingest_resources(
        tmp_path,
        patient(),
        *(record("Observation", str(n), **part) for n, part in enumerate(parts("1"))),
        record("Observation", "panel", code={"text": "panel"}, component=parts("2")),
    )
    query = "SELECT value, unit, result, comparator FROM events WHERE code <> 'panel' ORDER BY code"
    assert found.rows(query) == 2 * [stored for _, stored in RESULTS]


def test_billing_codes_wait_in_whatever_resource_they_come(tmp_path):
    def observation(id, *coding):
        when = {"effectiveDateTime": DAY_2, "encounter": STAY}
        return record("Observation", id, code={"text": id}, **when, **coded(*coding))

    found = ingest_resources(
        tmp_path,
        *(patient(), encounter()),
        observation("principal diagnosis", ICD10, "R57.0"),
        observation("group", "https://www.cms.gov/Medicare/ms-drg", "871"),
        observation("discharge disposition", SNOMED, "371827001"),
        observation("local", SNOMED, "1") | {"code": concept(("urn:a", "7", "MS-DRG weight"))},
        observation("rhythm", SNOMED, "49436004"),
        record(
            "Procedure",
            "german",
            code=concept(("http://fhir.de/CodeSystem/bfarm/ops", "8-771")),
            performedDateTime=DAY_2,
            encounter=STAY,
        ),
    )
    assert found.pairs("SELECT code, known_at FROM events") == {
        **dict.fromkeys(
            ("principal diagnosis", "group", "discharge disposition", "7", "8-771"), DISCHARGE
        ),
        "rhythm": datetime(2020, 1, 2, 9),
    }


def test_classes_that_a_hospital_numbers_itself_are_read_by_name(tmp_path):
    visits = {
        ("5", "Appointment", "Office Visit"): "outpatient",
        ("13", "Support OP Encounter", "Refill"): "outpatient",
        ("4", "HOV", "Hospital Encounter"): "outpatient",
        ("3", "Emergency", "Hospital Encounter"): "emergency",
        ("1", "Admission", "Hospital Encounter"): "inpatient",
        ("3", "Admission", "Emergency"): "emergency",
        ("3", "Admission", "Outpatient"): "outpatient",
        ("2", "Discharge", "Inpatient"): "inpatient",
        ("7", "Pre-admission", "Hospital Encounter"): "other",
        ("10", "Surgery Log", "Surgery"): "icu",
    }
    resources = [
        encounter(
            str(number),
            type=[{"text": type}],
            **{"class": {"system": "urn:oid:1.2.3", "code": code, "display": name}},
        )
        for number, (code, name, type) in enumerate(visits)
    ]
    # An emergency admission is still a stay.
    resources.append(encounter("stay", "IMP", type=[{"text": "Emergency"}]))
    found = ingest_resources(tmp_path, patient(), *resources, visit_kind="surgery log=icu")
    kinds = found.rows("SELECT kind FROM visits ORDER BY source_id")
    assert [kind for (kind,) in kinds] == [*visits.values(), "inpatient"]
    assert "Appointment -> outpatient" in found.remarks


def test_a_visit_that_never_took_place_is_no_readmission(tmp_path):
    states = ("finished", "planned", "cancelled", "booked", "noshow", "Cancelled")
    resources = []
    for state in states:
        subject = ref(f"Patient/{state}")
        resources += [
            patient(state),
            encounter(f"{state} 1", subject=subject),
            encounter(f"{state} 2", "IMP", "2020-01-20", None, status=state, subject=subject),
        ]
    found = ingest_resources(tmp_path, *resources, data_until=datetime(2020, 6, 1))
    labels = dict(found.store.cohort("readmission").table.select("source_id", "label").rows())
    assert labels == {state: state == "finished" for state in states}


def test_a_stay_that_is_under_way_has_no_end(tmp_path):
    gone = {"dischargeDisposition": concept(("", "home"))}
    found = ingest_resources(
        tmp_path,
        *(patient(), encounter("open", status="in-progress"), encounter("away", status="onleave")),
        encounter("stale status", status="in-progress", hospitalization=gone),
    )
    ends = found.pairs("SELECT source_id, end_time FROM visits")
    assert ends == {"open": None, "away": None, "stale status": DISCHARGE}


@pytest.mark.parametrize("dated", [False, True])
def test_a_medication_given_twice_is_one_and_two_under_one_id_are_not(tmp_path, dated):
    def medication(id, *coding, **elements):
        return {"resourceType": "Medication", "id": id, "code": concept(coding), **elements}

    def order(id):
        return record("MedicationRequest", id, medicationReference=ref(f"Medication/{id}"))

    meta = {"meta": {"lastUpdated": "2021-01-01T00:00:00Z"}} if dated else {}
    mixture = {
        "resourceType": "Medication",
        "id": "mix",
        "ingredient": [{"itemReference": ref("Medication/m")}],
    }
    served = [
        patient(),
        medication("m", RXNORM, "36437", **meta),
        medication("clash", RXNORM, "1191", **meta),
        mixture | meta,
    ]
    files = {
        "bundle.json": bundle(
            *((f"https://a.example/{r['resourceType']}/{r['id']}", r) for r in served)
        ),
        "drugs.ndjson": ndjson(
            medication("m", RXNORM, "36437", "sertraline"),
            medication("clash", RXNORM, "4493"),
            mixture,
        ),
        "orders.ndjson": ndjson(order("m"), order("mix"), order("clash")),
    }
    found = ingest_files(tmp_path, "fhir", files, max_rejects=0.5)
    codes = found.rows("SELECT code FROM events ORDER BY 1")
    assert codes == [("36437",), ("36437" if dated else "sertraline",)]
    assert found.rows("SELECT place FROM rejects") == [("line 3",)]


def test_a_product_without_a_standard_code_takes_that_of_its_ingredient(tmp_path):
    product = {
        "resourceType": "Medication",
        "id": "m",
        "code": concept(("http://fhir.de/CodeSystem/ifa/pzn", "01028733", "Sertralin Hexal")),
        "ingredient": [{"itemCodeableConcept": concept(("http://www.whocc.no/atc", "N06AB06"))}],
    }
    order = record("MedicationRequest", "r", medicationReference=ref("Medication/m"))
    found = ingest_resources(tmp_path, patient(), product, order)
    assert found.rows("SELECT system, code FROM events") == [("ATC", "N06AB06")]
