"""The eICU adapter, and that one hospital stay is never the past or the future of another."""

import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from tests.ingest.extracts import Bench

TABLES = {
    # Patient A has three hospital stays. The fatal one has the lowest id, and two unit stays.
    "patient": """
        patientunitstayid,patienthealthsystemstayid,uniquepid,gender,age,hospitalid,hospitaladmitoffset,hospitaldischargeoffset,hospitaldischargestatus,unitdischargeoffset,unitdischargestatus,dischargeweight
        1,10,A,Female,70,5,-120,9000,Expired,3000,Alive,77
        2,10,A,Female,70,5,-5120,4000,Expired,4000,Expired,
        3,20,A,Female,70,6,-60,5000,Alive,4000,Alive,
        4,30,A,Female,70,5,0,5000,Alive,4000,Alive,
        5,40,B,Male,> 89,5,-30,5000,,4000,Alive,
        6,50,C,Male,,6,-30,5000,Alive,4000,Alive,
    """,
    "lab": """
        patientunitstayid,labresultoffset,labresultrevisedoffset,labname,labresult,labmeasurenamesystem
        3,-300,95,creatinine,1.0,mg/dL
        4,60,20,creatinine,3.0,mg/dL
        1,-9000000,,lactate,4.2,mmol/L
    """,
    "diagnosis": """
        patientunitstayid,diagnosisoffset,diagnosisstring,icd9code
        3,30,sepsis,"038.9, A41.9"
        3,40,pain,
    """,
    "microLab": """
        patientunitstayid,culturetakenoffset,culturesite,organism,antibiotic,sensitivitylevel
        3,10,Urine,yeast,,
    """,
    "vitalPeriodic": "patientunitstayid,observationoffset,heartrate,sao2\n6,5,80,97\n6,10,,\n",
    "nurseCharting": """
        patientunitstayid,nursingchartoffset,nursingchartentryoffset,nursingchartcelltypevallabel,nursingchartcelltypevalname,nursingchartvalue
        6,60,75,Temperature,Temperature (F),98.6
    """,
    "intakeOutput": """
        patientunitstayid,intakeoutputoffset,intakeoutputentryoffset,cellpath,cellvaluenumeric
        6,60,200,flowsheet|Flowsheet Cell Labels|I&O|Output (ml)|Urine,150
    """,
    "apachePatientResult": """
        patientunitstayid,apacheversion,predictedhospitalmortality,actualhospitalmortality
        1,IVa,0.31,EXPIRED
        3,IVa,-1,ALIVE
    """,
}
AT_A_DAY = "predict_at: {visit: inpatient, moment: start, after: 24h}\n"
DEATH = "outcome: {event: death, within: visit}\n"


@pytest.fixture(scope="module")
def eicu(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("eicu")).write(**TABLES)
    bench.ingest("eicu")
    return bench


def stays_in(bench, text, **options):
    file = bench.folder.parent / "task.yaml"
    file.write_text(text)
    table = ehrkit.open(bench.path).cohort(file, **options).table
    stays = bench.rows(
        "SELECT start_time + INTERVAL 1 DAY, source_id FROM visits WHERE parent_id IS NULL"
    )
    return [stay for cutoff in table["cutoff"] for time, stay in stays if time == cutoff]


def test_stays_keep_their_ages_and_the_fatal_one_is_last(eicu):
    assert eicu.rows(
        """SELECT visits.source_id, age_at(birth_date, start_time), died,
            date_diff('minute', start_time, end_time)
        FROM visits JOIN patients USING (patient_id) WHERE kind = 'inpatient' ORDER BY visit_id"""
    ) == [
        ("20", 70, False, 5060),
        ("30", 70, False, 5000),
        ("10", 70, True, 9120),
        ("40", 91, None, None),
        ("50", None, False, 5030),
    ]
    assert eicu.column("SELECT attributes['hospital'] FROM patients") == ["5|6", "5", "6"]


def test_records_are_known_when_entered_and_outcomes_are_no_records(eicu):
    assert set(
        eicu.rows(
            """SELECT coalesce(alt_code, code), date_diff('minute', start_time, time),
                date_diff('minute', start_time, known_at)
            FROM events JOIN visits USING (visit_id)"""
        )
    ) == {
        ("creatinine", -300, 95),
        ("creatinine", 60, 60),
        ("lactate", -120 - 7 * 1440, -120 - 7 * 1440),
        ("0389", 30, 30),
        ("A419", 30, 30),
        ("pain", 40, 40),
        ("Urine: yeast", 10, 5000),
        ("8867-4", 5, 5),
        ("59408-5", 5, 5),
        ("8310-5", 60, 75),
        ("9187-6", 60, 200),
    }
    assert eicu.rows("SELECT label_set, value FROM labels") == [("APACHE IVa", "0.31")]


@pytest.mark.parametrize(
    ("condition", "stays"),
    [
        ("require: [has: sepsis]", ["20"]),
        ("require: [lacks: sepsis]", ["30", "10", "50"]),
        ("hindsight: [lacks: {set: lactate, within: 5y}]", ["20", "30", "10", "50"]),
        ("require: [not: {has: rise}, not: {has: {set: high, after: sepsis}}]", None),
        ("require: [sql: SELECT patient_id FROM events WHERE code = 'pain']", ["20"]),
    ],
)
def test_conditions_see_one_stay(eicu, condition, stays):
    sets = """sets:
      sepsis: [ICD10CM:A41]
      lactate: [LOINC:2524-7]
      high: {codes: [LOINC:2160-0], above: 2, unit: mg/dL}
      rise: {codes: [LOINC:2160-0], rise: 50%, within: 1y}\n"""
    found = stays_in(eicu, f"{sets}{AT_A_DAY}{DEATH}{condition}")
    assert found == (stays or ["20", "30", "10", "50"])


def test_a_population_sees_one_stay(eicu):
    several = (
        "SELECT patient_id FROM visits WHERE kind = 'inpatient' GROUP BY 1 HAVING count(*) = 1"
    )
    assert stays_in(eicu, AT_A_DAY + DEATH, population=several) == ["20", "30", "10", "50"]


def test_nothing_is_predicted_across_stays(eicu):
    with pytest.raises(EhrkitError, match="is empty"):
        ehrkit.open(eicu.path).cohort("readmission")
    with pytest.raises(EhrkitError, match="no next"):
        outcome = "outcome: {event: lactate, within: next_visit}"
        stays_in(eicu, f"sets: {{lactate: [LOINC:2524-7]}}\n{AT_A_DAY}{outcome}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4,60,20", "4,soon,20", r"lab.csv: 1 of 3 rows .*time is not a date"),
        ("4,60,20", "44,60,20", r"not among the patients .*unit:44"),
        ("5,0,5000", "5,,5000", r"patient.csv: 1 of 6 rows .*an offset is missing"),
    ],
)
def test_rows_that_cannot_be_placed_are_rejected(bench, old, new, message):
    bench.write(**{name: TABLES[name].replace(old, new) for name in ("patient", "lab")})
    with pytest.raises(EhrkitError, match=message):
        bench.ingest("eicu", max_rejects=0.1)


def test_the_demo(bench, shared_data):
    stored = bench.ingest("eicu", shared_data / "eicu-demo", tables="lab,diagnosis").stored
    assert stored["patients"] == 1841
    assert dict(bench.rows("SELECT kind, count(*) FROM visits GROUP BY 1")) == {
        "icu": 2520,
        "inpatient": 2174,
    }
    hospitals = "SELECT DISTINCT unnest(string_split(attributes['hospital'], '|')) FROM patients"
    assert len(bench.rows(hospitals)) == 186
    # Many of them have a dozen patients and no death, which is chance and no gap in the records.
    assert ehrkit.open(bench.path).cohort("mortality", split_by="hospital").positives > 100
