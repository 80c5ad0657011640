"""MIMIC's charts, fluids, cultures and emergency department: when each row becomes known."""

import shutil

import pytest

from ehrkit.core.base.errors import EhrkitError
from tests.ingest.extracts import Bench, at, end_of, write

CHARTS = "subject_id,hadm_id,stay_id,charttime,storetime,itemid,value,valuenum,valueuom\n"
TABLES = {
    "patients": """
        subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod
        1,F,60,2150,2008 - 2010,
        2,M,40,2150,2017 - 2019,
    """,
    "admissions": """
        subject_id,hadm_id,admittime,dischtime,deathtime,hospital_expire_flag
        1,11,2150-01-01 10:00:00,2150-01-09 12:00:00,,0
    """,
    "labevents": """
        subject_id,hadm_id,itemid,charttime,storetime,valuenum,valueuom
        1,11,50912,2150-01-02 06:00:00,2150-01-02 07:30:00,1.2,mg/dL
    """,
    "chartevents": f"""{CHARTS}1,11,5,2150-01-02 06:00:00,2150-01-02 07:35:00,220615,1.2,1.2,mg/dL
1,11,5,2150-01-02 08:00:00,2150-01-02 08:10:00,220739,To Speech,3,
1,11,5,2150-01-02 08:00:00,2150-01-02 08:10:00,223900,Confused,4,
1,11,5,2150-01-02 08:00:00,2150-01-02 09:20:00,223901,Obeys Commands,6,
1,11,5,2150-01-02 12:00:00,2150-01-02 11:50:00,223758,Comfort measures only,,
""",
    "inputevents": """
        subject_id,hadm_id,starttime,endtime,storetime,itemid,amount,amountuom,rate,rateuom,statusdescription
        1,11,2150-01-02 01:00:00,2150-01-02 09:00:00,2150-01-02 01:05:00,221906,8,mg,0.2,mg/h,
        1,11,2150-01-02 02:00:00,2150-01-02 03:00:00,2150-01-02 02:05:00,225168,350,mL,,,Stopped
        1,11,2150-01-02 02:00:00,2150-01-02 03:00:00,2150-01-02 02:05:00,225168,999,mL,,,Rewritten
    """,
    "procedureevents": """
        subject_id,hadm_id,starttime,endtime,storetime,itemid,value,statusdescription
        1,11,2150-01-02 01:00:00,2150-01-06 01:00:00,2150-01-02 01:30:00,225792,5760,FinishedRunning
    """,
    "microbiologyevents": """
        subject_id,hadm_id,chartdate,charttime,storedate,storetime,spec_type_desc,test_name,org_name,ab_name,interpretation
        1,11,2150-01-02 00:00:00,2150-01-02 04:00:00,,2150-01-05 09:00:00,BLOOD,,E. COLI,CEFEPIME,R
        1,11,2150-01-02 00:00:00,2150-01-02 04:00:00,,2150-01-05 09:00:00,BLOOD,,E. COLI,MEROPENEM,S
        1,11,2150-01-02 00:00:00,,2150-01-04 00:00:00,,URINE,,,,
        1,11,2150-01-03 00:00:00,,,,SPUTUM,,,,
        1,,2150-03-01 00:00:00,,,,STOOL,,,,
    """,
    "emar": """
        subject_id,hadm_id,charttime,storetime,medication,event_txt
        1,11,2150-01-02 08:00:00,2150-01-02 08:15:00,Furosemide,Administered
        1,11,2150-01-02 20:00:00,2150-01-02 20:15:00,Furosemide,Not Given
    """,
    "omr": "subject_id,chartdate,result_name,result_value\n1,2149-06-01,Blood Pressure,120/80\n",
    "drgcodes": "subject_id,hadm_id,drg_type,drg_code,description\n1,11,APR,720,SEPTICEMIA\n",
    "edstays": """
        subject_id,hadm_id,stay_id,intime,outtime
        1,11,31,2150-01-01 06:00:00,2150-01-01 11:00:00
        2,,32,2150-05-01 06:00:00,2150-05-01 09:00:00
        9,,39,2150-05-01 06:00:00,2150-05-01 09:00:00
    """,
    "triage": "subject_id,stay_id,temperature,acuity,chiefcomplaint\n2,32,98.6,,Fall\n9,39,97,,x\n",
    "vitalsign": "subject_id,stay_id,charttime,heartrate\n2,32,2150-05-01 07:00:00,88\n",
    "pyxis": """
        subject_id,stay_id,charttime,name,gsn_rn
        2,32,2150-05-01 07:30:00,Morphine,1
        2,32,2150-05-01 07:30:00,Morphine,2
    """,
    "diagnosis": "subject_id,stay_id,icd_code,icd_version\n1,31,A419,10\n2,32,S0990,10\n",
}
DISCHARGE = at("2150-01-09 12:00")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("bedside")).write(**TABLES)
    bench.ingest("mimic")
    return bench


def test_each_row_is_known_when_it_could_be_read(whole):
    assert set(
        whole.rows("SELECT code, coalesce(value::VARCHAR, result), known_at FROM events")
    ) == {
        ("50912", "1.2", at("2150-01-02 07:30")),
        ("220739", "3.0", at("2150-01-02 08:10")),
        ("223900", "4.0", at("2150-01-02 08:10")),
        ("223901", "6.0", at("2150-01-02 09:20")),
        ("9269-2", "13.0", at("2150-01-02 09:20")),
        ("223758", "Comfort measures only", at("2150-01-02 12:00")),
        ("221906", "0.2", at("2150-01-02 01:05")),
        ("221906/total", "8.0", at("2150-01-02 09:00")),
        ("225168", "350.0", at("2150-01-02 03:00")),
        ("225792", None, at("2150-01-02 01:30")),
        ("BLOOD", "E. COLI", at("2150-01-05 09:00")),
        ("CEFEPIME", "R", at("2150-01-05 09:00")),
        ("MEROPENEM", "S", at("2150-01-05 09:00")),
        ("URINE", "no organism listed", end_of("2150-01-04")),
        ("SPUTUM", "no organism listed", DISCHARGE),
        ("STOOL", "no organism listed", end_of("2150-03-08")),
        ("furosemide", None, at("2150-01-02 08:15")),
        ("Blood Pressure", "120.0", end_of("2149-06-01")),
        ("Blood Pressure/2", "80.0", end_of("2149-06-01")),
        ("720", None, DISCHARGE),
        ("temperature", "98.6", at("2150-05-01 06:00")),
        ("heartrate", "88.0", at("2150-05-01 07:00")),
        ("morphine", None, at("2150-05-01 07:30")),
        ("A419", None, DISCHARGE),
        ("S0990", None, at("2150-05-01 09:00")),
    }
    assert whole.rows("SELECT text, known_at FROM notes") == [("Fall", at("2150-05-01 06:00"))]


def test_a_patient_of_the_emergency_department_alone_has_an_era_and_follow_up(whole):
    assert whole.rows("SELECT attributes, vital_status_until FROM patients") == [
        ({"anchor_year_group": "2008 - 2010"}, end_of("2151-01-09")),
        ({"anchor_year_group": "2017 - 2019"}, end_of("2151-05-01")),
    ]


def test_chart_rows_are_appended_alone(bench, whole):
    shutil.copy(whole.path, bench.path)
    row = "1,11,5,2150-01-03 06:00:00,2150-01-03 06:05:00,{},90,90,\n"
    later = write(bench.folder, chartevents=CHARTS + row.format(220045) + row.format(220615))
    bench.ingest("mimic", later, append=True)
    added = "SELECT code, visit_id IS NOT NULL FROM events WHERE value = 90"
    assert bench.rows(added) == [("220045", True)]


def test_tables_are_chosen_or_left_out(bench, cli):
    bench.write(**{name: TABLES[name] for name in list(TABLES)[:4]})
    cli("ingest", "mimic", bench.folder, "--tables", "-chartevents", "--db", bench.path)
    assert bench.column("SELECT code FROM events") == ["50912"]
    bench.ingest("mimic", tables="chartevents", replace=True)
    assert bench.column("SELECT code FROM events WHERE value = 1.2") == ["220615"]
    for tables, message in (("charts", "Choose among: .*chartevents"), ("omr", "has no file")):
        with pytest.raises(EhrkitError, match=message):
            bench.ingest("mimic", tables=tables, replace=True)
    with pytest.raises(EhrkitError, match="needs edstays"):
        bench.write(triage=TABLES["triage"]).ingest("mimic", replace=True)
