"""What each kind of resource becomes."""

from datetime import datetime

import pytest

from ehrkit import EhrkitError
from tests.formats.resources import (
    ICD10,
    LOINC,
    RXNORM,
    SNOMED,
    attachment,
    concept,
    condition,
    document,
    encounter,
    ingest_resources,
    patient,
    record,
    ref,
)

STAY = ref("Encounter/e")
DAY_2, DAY_3 = "2020-01-02T09:00:00Z", "2020-01-03T09:00:00Z"
SECOND, THIRD = datetime(2020, 1, 2, 9), datetime(2020, 1, 3, 9)
DISCHARGE = datetime(2020, 1, 5, 12)


def coded(type, id, system=SNOMED, **elements):
    return record(type, id, code=concept((system, id)), **elements)


def drug(type, id, **elements):
    return record(type, id, medicationCodeableConcept={"text": id}, **elements)


def test_each_version_gives_both_clocks(tmp_path):
    r5 = {"medication": {"concept": {"text": "r5 dose"}}, "occurenceDateTime": DAY_2}
    stay = encounter(diagnosis=[{"condition": ref("Condition/listed")}])
    found = ingest_resources(
        tmp_path,
        *(patient(), stay),
        condition("undated", encounter=STAY),
        condition("dated", encounter=STAY, onsetDateTime=DAY_2),
        condition("listed", onsetDateTime=DAY_2),
        condition("recorded", encounter=STAY, onsetDateTime="2011", recordedDate=DAY_3),
        condition("stu3", context=STAY, onsetPeriod={"start": DAY_2}, assertedDate=DAY_3),
        condition("lost visit", encounter=ref("Encounter/gone"), onsetDateTime=DAY_2),
        condition("no visit", onsetDateTime=DAY_2),
        condition("lost, in no stay", encounter=ref("Encounter/gone"), onsetDateTime="2018"),
        coded(
            "Procedure", "bedside", encounter=STAY, performedPeriod={"start": DAY_2, "end": DAY_3}
        ),
        coded("Procedure", "r5", encounter=STAY, occurrenceDateTime=DAY_2),
        coded(
            "Procedure",
            "0BH17EZ",
            "http://www.cms.gov/Medicare/Coding/ICD10",
            encounter=STAY,
            performedDateTime=DAY_2,
        ),
        coded("Observation", "lab", effectiveDateTime=DAY_2, issued=DAY_3),
        drug("MedicationRequest", "order", authoredOn=DAY_2),
        drug("MedicationStatement", "history", context=STAY, effectivePeriod={"start": "2015-03"}),
        drug("MedicationStatement", "told", effectiveDateTime=DAY_2, dateAsserted=DAY_3),
        record("MedicationAdministration", "dose", **r5),
    )
    assert found.pairs("SELECT code, [time, known_at] FROM events") == {
        "undated": [DISCHARGE, DISCHARGE],
        "dated": [SECOND, DISCHARGE],
        "listed": [SECOND, DISCHARGE],
        "recorded": [datetime(2011, 1, 1), THIRD],
        "stu3": [SECOND, THIRD],
        "lost visit": [SECOND, DISCHARGE],
        "no visit": [SECOND, DISCHARGE],
        "lost, in no stay": [datetime(2018, 1, 1), None],
        "bedside": [SECOND, THIRD],
        "r5": [SECOND, SECOND],
        "0BH17EZ": [SECOND, DISCHARGE],
        "lab": [SECOND, THIRD],
        "order": [SECOND, SECOND],
        "history": [datetime(2015, 3, 1), DISCHARGE],
        "told": [SECOND, THIRD],
        "r5 dose": [SECOND, SECOND],
    }


def test_what_did_not_happen_is_skipped_and_counted(tmp_path):
    def verified(status):
        return concept(("http://terminology.hl7.org/CodeSystem/condition-ver-status", status))

    found = ingest_resources(
        tmp_path,
        patient(),
        encounter(status="cancelled"),
        condition("error", verificationStatus=verified("entered-in-error")),
        condition("refuted", verificationStatus="refuted"),
        condition("maybe", verificationStatus=verified("differential")),
        condition("provisional", verificationStatus=verified("provisional")),
        condition("no code", code=None),
        coded("Procedure", "not done", status="not-done"),
        coded("Procedure", "stu3", notDone=True),
        drug("MedicationRequest", "forbidden", doNotPerform=True),
        drug("MedicationRequest", "stopped", status="stopped"),
        drug("MedicationStatement", "untaken", taken="n"),
        drug("MedicationStatement", "r5", adherence={"code": concept(("", "not-taking"))}),
        drug("MedicationAdministration", "withheld", notGiven=True),
        document("wrong", attachment("Not hers."), docStatus="entered-in-error"),
        document("old", attachment("Hers."), status="superseded"),
        record("Claim", "bill"),
        {"exportId": "a line of the log"},
    )
    assert found.rows("SELECT code FROM events ORDER BY 1") == [("provisional",), ("stopped",)]
    assert found.rows("SELECT text FROM notes") == [("Hers.",)]
    assert found.accounts["Condition"].skipped == dict.fromkeys(
        ("entered in error", "refuted", "differential diagnosis", "has no code"), 1
    )
    assert sum(a.read for name, a in found.accounts.items() if name != "Code names") == 18


def test_the_usable_coding_is_kept(tmp_path):
    local = ("http://hospital.example/codes", "77", "Low mood")
    oid = "urn:oid:2.16.840.1.113883.6."
    pressure = [
        {
            "code": concept(local, (LOINC, "8480-6")),
            "valueQuantity": {"value": 120, "code": "mm[Hg]"},
        },
        {"code": concept((LOINC, "44261-6")), "valueInteger": 14},
    ]
    found = ingest_resources(
        tmp_path,
        patient(),
        condition("a", code=concept(local, (SNOMED, "999"), (ICD10, "F32.9"))),
        condition("b", code=concept(local, (f"{oid}103", "296.20"))),
        condition("c", code=concept(local)),
        condition("d", code={"text": "Sore Knee"}),
        record("Procedure", "e", code=concept(("http://hl7.org/fhir/sid/icd-9-cm", "31.1"))),
        coded("Observation", "85354-9", LOINC, component=pressure),
    )
    assert set(found.rows("SELECT system, code, value, unit FROM events")) == {
        ("ICD10CM", "F329", None, None),
        ("ICD9CM", "29620", None, None),
        (local[0], "77", None, None),
        ("text", "sore knee", None, None),
        ("ICD9Proc", "311", None, None),
        ("LOINC", "85354-9", None, None),
        ("LOINC", "8480-6", 120, "mm[Hg]"),
        ("LOINC", "44261-6", 14, None),
    }


def test_the_depression_task_finds_a_drug_however_it_is_given(tmp_path):
    product = (RXNORM, "310385")
    named = concept((*product, "Fluoxetine 20 MG Oral Capsule"))

    def medication(id, **elements):
        return {"resourceType": "Medication", "id": id, **elements}

    orders = {
        "product": {"medicationCodeableConcept": named},
        "local": {"medicationCodeableConcept": concept(("urn:local", "9", "ZOLOFT 50MG"))},
        "text": {"medicationCodeableConcept": concept((RXNORM, "312938"), text="Sertraline 100")},
        "atc": {
            "medicationCodeableConcept": concept(
                (RXNORM, "1"), ("http://www.whocc.no/atc", "N06AB04")
            )
        },
        "referred": {"medicationReference": ref("Medication/m")},
        "mixture": {"medicationReference": ref("Medication/mix")},
        "contained": {"medicationReference": ref("#m"), "contained": [medication("m", code=named)]},
        "shown": {"medicationReference": {"reference": "Medication/gone", "display": "Paxil"}},
        "r5": {"medication": {"reference": ref("Medication/m")}},
        "aspirin": {
            "medicationReference": ref("#m"),
            "contained": [medication("m", code={"text": "Aspirin"})],
        },
    }
    resources = [
        medication("m", code=named),
        medication("mix", ingredient=[{"itemReference": ref("Medication/m")}]),
    ]
    for name, order in orders.items():
        subject = ref(f"Patient/{name}")
        resources += [
            patient(name),
            encounter(name, subject=subject),
            record("MedicationRequest", name, subject=subject, authoredOn="2020-03-01", **order),
        ]
    found = ingest_resources(tmp_path, *resources, data_until=datetime(2022, 1, 1))
    labels = dict(found.store.cohort("depression").table.select("source_id", "label").rows())
    assert labels == {name: name != "aspirin" for name in orders}


def test_notes_come_from_documents_reports_and_binaries_once(tmp_path):
    html = "<style>p {}</style><p>Feels <b>low</b> &amp; tired.</p><p>Sleeps.</p>"
    pdf = attachment("%PDF-1.4", "application/pdf")
    context = {"encounter": [STAY], "period": {"start": DAY_2}}
    found = ingest_resources(
        tmp_path,
        *(patient(), encounter()),
        document("plain", attachment("Twice."), context=context, date=DAY_3),
        record("DiagnosticReport", "copy", encounter=STAY, presentedForm=[attachment("Twice.")]),
        record("DiagnosticReport", "own", issued=DAY_3, conclusion="No fracture."),
        document("renderings", pdf, attachment(html, "text/html"), attachment("The plain one.")),
        document("html", attachment(html, "text/html")),
        document("latin", attachment("Café.", "text/plain; charset=ISO-8859-1", "latin-1")),
        document("linked", {"url": "/Binary/b"}, context=[STAY], period={"end": DAY_3}),
        {"resourceType": "Binary", "id": "b", **attachment("From a binary.")},
        document(
            "summary", attachment("Went home."), context=context, type=concept((LOINC, "18842-5"))
        ),
        document("scan", pdf),
        document("elsewhere", {"url": "https://files.example/note.txt"}),
    )
    assert found.pairs("SELECT text, known_at FROM notes") == {
        "Twice.": THIRD,
        "No fracture.": THIRD,
        "The plain one.": None,
        "Feels low & tired.\nSleeps.": None,
        "Café.": None,
        "From a binary.": THIRD,
        "Went home.": DISCHARGE,
    }
    assert found.summary.stored["notes"] == 7
    assert found.accounts["DiagnosticReport"].skipped == {"repeated note": 1}
    assert sum(found.accounts["DocumentReference"].skipped.values()) == 2


VISITS = [
    patient(),
    encounter("ward", hospitalization={"dischargeDisposition": concept(("", "exp"))}),
    encounter("clinic", "AMB", hospitalization={"dischargeDisposition": concept(("", "07"))}),
    encounter("typed", "EMER", type=[concept((SNOMED, "32485007"))]),
    encounter("follow-up", "AMB", type=[{"text": "Follow-up after hospital admission"}]),
    encounter("admitted", "AMB", hospitalization={"admitSource": {"text": "home"}}),
    encounter("brief", "EMER", end="2020-01-01T11:00:00Z", hospitalization={"admitSource": {}}),
    encounter("parent", "EMER"),
    encounter("child", "ACUTE", partOf=ref("Encounter/parent"), type=[{"text": "Intensive care"}]),
    record(
        "Encounter", "r5", actualPeriod={"start": DAY_2}, **{"class": [concept(("", "OBSENC"))]}
    ),
    encounter("odd", "XYZ"),
]


def test_a_visits_kind_comes_from_more_than_its_class(tmp_path):
    found = ingest_resources(tmp_path, *VISITS)
    assert found.pairs("SELECT source_id, kind FROM visits") == {
        **dict.fromkeys(("ward", "typed", "admitted", "parent", "r5"), "inpatient"),
        **{"clinic": "outpatient", "follow-up": "outpatient", "brief": "emergency"},
        **{"child": "icu", "odd": "other"},
    }
    assert found.pairs("SELECT source_id, died FROM visits WHERE died IS NOT NULL") == {
        "ward": True
    }
    assert "XYZ -> other for 1" in found.remarks


def test_visit_kinds_can_be_overruled(tmp_path, cli):
    folder = ingest_resources(tmp_path, *VISITS).store.path.parent / "in put [1]'s"
    shown = cli("ingest", "fhir", folder, "--visit-kind", "xyz=icu", "--visit-kind", "AMB=other")
    assert "AMB -> other for 3 (--visit-kind)" in " ".join(shown.output.split())
    kinds = cli("sql", "SELECT kind FROM visits WHERE source_id = 'odd'", "--format", "csv")
    assert kinds.stdout.split() == ["kind", "icu"]
    assert "CODE=KIND" in cli.refusal("ingest", "fhir", folder, "--visit-kind", "AMB=ward")
    with pytest.raises(EhrkitError, match="names ambb, which no visit has"):
        ingest_resources(tmp_path / "typo", *VISITS, visit_kind="AMBB=other")


def test_a_second_coding_is_kept_beside_the_first(tmp_path):
    both = concept((SNOMED, "84114007"), (ICD10, "I50.9"))
    product = concept(("http://www.whocc.no/atc", "C03CA01"), (RXNORM, "313988"))
    found = ingest_resources(
        tmp_path,
        patient(),
        record("Condition", "c", code=both, recordedDate=DAY_2),
        record("Medication", "m", code=product, subject=None),
        record("MedicationRequest", "r", medicationReference=ref("Medication/m"), authoredOn=DAY_2),
        coded("Observation", "2160-0", LOINC, effectiveDateTime=DAY_2),
    )
    assert found.rows("SELECT code, alt_system, alt_code FROM events ORDER BY code") == [
        ("2160-0", None, None),
        ("C03CA01", "RxNorm", "313988"),
        ("I509", "SNOMED", "84114007"),
    ]
