"""Codes that no built-in table groups get their parents from an ingested vocabulary."""

import pytest

import ehrkit
from ehrkit import EhrkitError
from tests.formats.resources import write_files
from tests.tasks.timelines import labels_of
from tests.vocabulary.athena import athena_files, write_zip

AHRQ = """NOTE: A TITLE.
'ICD-9-CM CODE','CCS CATEGORY','CCS CATEGORY DESCRIPTION','ICD-9-CM CODE DESCRIPTION'
'     ','0  ','None',"NO CODE"
'0066 ','45 ','Angioplasty',"A BALLOON, IN A VESSEL"
'3611 ','44 ','Bypass',"ONE GRAFT"
"""
GEM = "0210093 3611  10000\r\n02703ZZ 0066  10112\r\n0210093 3615  10000\r\n0ZZZZZZ NoI9  11000\r\n"
RECORDS = {
    "ninth": ("procedure", "ICD9Proc", "36.11"),
    "tenth": ("procedure", "ICD10PCS", "0210093"),
    "balloon": ("procedure", "ICD9Proc", "00.66"),
    "child": ("diagnosis", "SNOMED", "42343007"),
    "sibling": ("diagnosis", "SNOMED", "83291003"),
    "unrelated": ("diagnosis", "SNOMED", "38341003"),
}
PATIENTS = [f"{name}-{n}" for name in RECORDS for n in range(60)]
BYPASS = """
sets: {bypass: [CCSProc:44]}
predict_at: {visit: outpatient, moment: end}
outcome: {event: bypass, within: 1y}
"""


def holders(store, feature):
    query = (
        "SELECT patient_id, TIMESTAMP '2021-01-01' AS cutoff, patient_id % 2 AS label FROM patients"
    )
    data = store.cohort("custom", query=query).features()
    column = next(n for n, name in enumerate(data.names) if name.startswith(feature))
    return {data.source_id[row].split("-")[0] for row in data.X[:, [column]].nonzero()[0]}


@pytest.mark.slow
def test_procedures_of_both_revisions_and_snomed_siblings_meet(tmp_path):
    rows = [f"{p},2020-03-01,{','.join(RECORDS[p.split('-')[0]])}" for p in PATIENTS]
    files = {
        "patients.csv": "patient_id,birth_date\n" + "".join(f"{p},1950-01-01\n" for p in PATIENTS),
        "events.csv": "\n".join(["patient_id,time,kind,system,code", *rows]),
        "visits.csv": "patient_id,visit_id,kind,start_time,end_time\n"
        + "".join(f"{p},{p},outpatient,2020-01-10,2020-01-10\n" for p in PATIENTS),
    }
    store = ehrkit.open(tmp_path / "store.duckdb")
    store.ingest("table", write_files(tmp_path / "data", files), data_until="2022-01-01")
    (task := tmp_path / "bypass.yaml").write_text(BYPASS)
    with pytest.raises(EhrkitError, match="prref"):
        store.cohort(task)

    (other := tmp_path / "without.yaml").write_text(
        BYPASS.replace("event: bypass", "event: SNOMED:38341003") + "require: [lacks: bypass]"
    )
    with pytest.raises(EhrkitError, match=r"wrong patients would be chosen.*prref"):
        store.cohort(other)

    (table := tmp_path / "$prref 2015.csv").write_text(AHRQ.replace("'0066 '", "66"))
    with pytest.raises(EhrkitError, match="leading zeros"):
        store.ingest("vocabulary", table)
    table.write_text(AHRQ)
    store.ingest("vocabulary", table, write_zip(tmp_path / "athena.zip", athena_files()))
    assert sum(labels_of(store.cohort(task)).values()) == 120
    assert holders(store, "CCSProc 44") == {"ninth", "tenth"}
    assert holders(store, "SNOMED 84114007") == {"child", "sibling"}
    assert holders(store, "ICD9Proc 36") == {"ninth"}

    (table := tmp_path / "gem_pcsi9.txt").write_text(GEM.replace("0066", "66"))
    with pytest.raises(EhrkitError, match="leading zeros"):
        store.ingest("vocabulary", table, source="gem")
    table.write_text(GEM)
    store.ingest("vocabulary", table, source="gem")
    task.write_text(BYPASS.replace("CCSProc:44", "ICD9Proc:36.11, SNOMED:232717009"))
    assert "no ICD10PCS entry" in " ".join(store.cohort(task).caveats)

    assert holders(store, "ICD9Proc 36") == {"ninth", "tenth"}
    with pytest.raises(StopIteration):
        holders(store, "ICD10PCS")
