import json
from datetime import datetime

import meds
import polars as pl
import pyarrow.parquet as pq
import pytest

from ehrkit import EhrkitError
from tests.formats.resources import Ingested, ingest_files, timelines

AWKWARD = {
    "patients.csv": """patient_id,sex,birth_date,deceased,death_time,observed_until,insurance
a b,F,1950-01-02,true,2020-01-05 11:00:00,2020-01-05,Medicare
007,M,1960,true,,,
empty,,,,,,
""",
    "visits.csv": """patient_id,visit_id,parent_id,start_time,end_time,kind,died
a b,stay,,2020-01-01 08:00:00,2020-01-05 12:00:00,inpatient,true
a b,icu,stay,2020-01-02,2020-01-03,icu,
007,open,,2020-03-01 08:00:00,,inpatient,
007,undated,,,,other,false
""",
    "events.csv": """patient_id,visit_id,time,known_at,kind,system,code,value,unit
a b,stay,2020-01-01 08:00:00,,diagnosis,ICD9CM,311,,
a b,icu,2020-01-02 10:00:00,2020-01-03 00:00:00,measurement,http://lab.example/a%2Fb,x//y,0.123456789012,mg
007,open,2020-03-02,,diagnosis,ICD10CM,F329,,
007,gone,2020-03-02,,procedure,CPT4,99221,,
007,,,,medication,drug,Sertraline,,
a b,,2019-01-01 09:00:00,,measurement,LOINC,2160-0,<0.2 L,mg/dL
a b,,2019-01-01 09:00:00,,measurement,LOINC,600-7,Not detected,
a b,,2019-01-01 09:00:00,,measurement,LOINC,85354-9,120/80,
""",
    "notes.csv": """note_id,patient_id,visit_id,time,category,text
n1,a b,stay,2020-01-01,Discharge summary,Died.
n2,007,,,,Undated.
""",
    "codes.csv": "system,code,description\nICD9CM,311,Depression\n",
    "labels.csv": "patient_id,label_set,name,value,split\n007,chart,Gout,Y,test\n",
}


def data(folder):
    return pl.concat(pl.read_parquet(file.read_bytes()) for file in folder.glob("data/*/*.parquet"))


def check_schemas(folder):
    for file in folder.glob("data/**/*.parquet"):
        meds.DataSchema.validate(pq.read_table(file))
        shard = pl.read_parquet(file.read_bytes()).select("subject_id", "time")
        assert shard.equals(shard.sort("subject_id", "time"))
    for file in folder.glob("labels/*.parquet"):
        meds.LabelSchema.validate(pq.read_table(file))
    codes = pq.read_table(folder / meds.code_metadata_filepath)
    meds.CodeMetadataSchema.validate(codes)
    assert set(data(folder)["code"]) <= set(codes["code"].to_pylist())
    meds.SubjectSplitSchema.validate(pq.read_table(folder / meds.subject_splits_filepath))
    meds.DatasetMetadataSchema.validate(
        json.loads((folder / meds.dataset_metadata_filepath).read_text())
    )


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    original = ingest_files(folder, "table", AWKWARD, data_until=datetime(2021, 1, 1))
    original.store.export("meds", folder / "out [1]'s")
    return original, folder / "out [1]'s"


def test_the_export_is_valid_and_cannot_leak(awkward):
    check_schemas(awkward[1])
    times = dict(data(awkward[1]).select("code", "time").rows())
    discharge = datetime(2020, 1, 5, 12)
    assert times["DIAGNOSIS//ICD9CM//311"] == times["NOTE//discharge_summary"] == discharge
    assert {code for code, time in times.items() if time is None} == {"GENDER//F", "GENDER//M"}
    assert "DIAGNOSIS//ICD10CM//F329" not in times
    assert data(awkward[1]).filter("died").select("time").rows() == [(discharge,)]


def test_the_export_ingests_back_to_the_same_store(awkward, tmp_path):
    original, folder = awkward
    back = Ingested(tmp_path, "meds", folder)
    assert timelines(back.store) == timelines(original.store)
    for query in (
        "SELECT * EXCLUDE (patient_id) FROM labels",
        "SELECT system, code, description FROM codes WHERE description IS NOT NULL",
        "SELECT data_until, date_shifted, synthetic FROM sources",
    ):
        assert back.rows(query) == original.rows(query)


@pytest.mark.parametrize("kind", ["enrolment", "records"])
def test_periods_and_their_kind_come_back(tmp_path, kind):
    periods = "person_id,observation_period_start_date,observation_period_end_date\n"
    periods += "1,2015-01-01,2016-01-01\n1,2019-01-01,2020-01-01\n2,2019-01-01,\n"
    files = {"person.csv": "person_id,year_of_birth\n1,1950\n2,1950\n"}
    original = ingest_files(
        tmp_path, "omop", files | {"observation_period.csv": periods}, periods=kind
    )
    original.store.export("meds", tmp_path / "out")
    back = Ingested(tmp_path / "back", "meds", tmp_path / "out")
    query = "SELECT * EXCLUDE (patient_id, source) FROM periods JOIN patients USING (patient_id)"
    assert back.rows(f"{query} ORDER BY ALL") == original.rows(f"{query} ORDER BY ALL")
    assert back.rows("SELECT kind FROM periods") == [(kind,)] * 3


def test_a_saved_cohort_with_several_targets_gives_a_label_file_for_each(tmp_path, cli):
    labels = "patient_id,name,value\n007,A,Y\n007,B,Q\na b,A,N\na b,B,Y\nc,B,N\n"
    files = {
        "patients.csv": "patient_id\n007\na b\nc\n",
        "notes.csv": "patient_id,time,text\n007,2020-01-01,x\na b,2020-01-02,y\nc,2020-01-03,z\n",
        "labels.csv": labels,
    }
    store = ingest_files(tmp_path, "table", files).store.path
    cli("cohort", "phenotyping", "--labels", "labels", "--save", "both", "--db", store)
    cli("export", "meds", "out", "--cohort", "both", "--db", store)
    check_schemas(tmp_path / "out")
    heights = [pl.read_parquet(file).height for file in sorted(tmp_path.glob("out/labels/*"))]
    assert heights == [2, 3]


def test_the_conventions_of_the_omop_conversion(tmp_path):
    start, end = datetime(2020, 1, 1, 8), datetime(2020, 1, 5, 12)
    rows = [
        (None, "Gender/F", None, None, None, "person"),
        (datetime(1950, 1, 1), "MEDS_BIRTH", None, None, None, "person"),
        (start, "Visit/IP", 7, end, None, "visit"),
        (start, "SNOMED/35489007", 7, None, None, "condition"),
        (start, "RxNorm/310385", 7, None, None, "drug_exposure"),
        (start, "LOINC/11506-3", 7, None, "Seen.", "note"),
    ]
    names = ["time", "code", "visit_id", "end", "text_value", "table"]
    files = {
        "data/0": pl.DataFrame(rows, names, orient="row").with_columns(patient_id=1),
        "metadata/codes": pl.DataFrame({"code": ["RxNorm/310385"], "description": ["fluoxetine"]}),
        "metadata/patient_splits": pl.DataFrame({"patient_id": [1], "split": ["held_out"]}),
        "tasks/long_stay/held_out/0": pl.DataFrame(
            {"patient_id": [1, 2], "prediction_time": start, "boolean_value": True}
        ),
    }
    for name, frame in files.items():
        frame.write_parquet(tmp_path / "in" / f"{name}.parquet", mkdir=True)
    found = Ingested(tmp_path, "meds", tmp_path / "in")
    assert found.rows("SELECT kind, start_time, end_time FROM visits") == [
        ("inpatient", start, end)
    ]
    assert set(found.rows("SELECT kind, system, known_at FROM events")) == {
        ("diagnosis", "SNOMED", end),
        ("medication", "RxNorm", start),
    }
    assert found.rows("SELECT sex, text FROM patients JOIN notes USING (patient_id)") == [
        ("F", "Seen.")
    ]
    assert found.pairs("SELECT code, description FROM codes")["310385"] == "fluoxetine"
    assert found.rows("SELECT label_set, value, time, split FROM labels") == [
        ("long_stay", "1", start, "test")
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"data/0.parquet": "PAR1 and no more"}, "data/0.parquet is damaged"),
        ({"metadata/dataset.json": "[1"}, "not a JSON object"),
        ({"README.txt": "Nothing."}, "no MEDS data files"),
    ],
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(EhrkitError, match=message):
        ingest_files(tmp_path, "meds", files)
