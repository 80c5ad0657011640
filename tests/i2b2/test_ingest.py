import shutil
from datetime import datetime

import pytest

import ehrkit
from ehrkit.core.base.errors import EhrkitError
from tests.i2b2.releases import ingested, judgments, labels, records, smokers, tagged, write

OBESITY = {
    "obesity_patient_records_training.xml": "\n\n<?xml version='1.0'?>"
    + records(r1="Gout & asthma; BP < 140."),
    "obesity_patient_records_training2.xml": records(r2="No gout."),
    "obesity_patient_records_test.xml": records(r3="Possible gout."),
    "obesity_standoff_annotations_training.xml": judgments(
        "intuitive Gout 1 N", "textual Gout 1 U", "textual Asthma 1 Y"
    ),
    "obesity_standoff_textual_annotations_training.xml": judgments("textual Asthma 1 Y"),
    "obesity_standoff_annotations_training_addendum.xml": judgments(
        "intuitive Gout 1 Y", "textual Gout 1 Q"
    ),
    "obesity_standoff_annotations_training_addendum2.xml": judgments("textual Gout 1 Y"),
    "obesity_standoff_annotations_training_addendum3.xml": judgments("textual Gout 2 n"),
    # The task is the one in `source`, whatever the file is called.
    "obesity_standoff_annotations_test_textual.xml": judgments("intuitive Gout 3 Q"),
}
OBESITY_LABELS = {
    ("1", "intuitive", "Gout", "Y", "train"),
    ("1", "textual", "Gout", "Y", "train"),
    ("1", "textual", "Asthma", "Y", "train"),
    ("2", "textual", "Gout", "N", "train"),
    ("3", "intuitive", "Gout", "Q", "test"),
}


def test_the_latest_addendum_wins_and_gaps_stay_gaps(tmp_path):
    store, summary = ingested(tmp_path, OBESITY | {"README.txt": "About"})
    assert labels(store) == OBESITY_LABELS
    notes = store.sql("SELECT note_id, category, known_at, text FROM notes ORDER BY 1")
    assert notes.height == 3
    assert notes.row(0) == ("1", "discharge_summary", None, "Gout & asthma; BP < 140.")
    [account] = [account for account in summary.inputs if account.name == "judgments"]
    assert (account.read, account.stored) == (9, 5)
    assert account.skipped == {"replaced by an addendum": 3, "repeated judgment": 1}
    assert any("README.txt" in remark for remark in summary.remarks)


def test_an_addendum_decides_the_label_in_the_cohort(tmp_path):
    files = {
        "records.xml": records(r1="Gout.", r2="Well.", r3="Well."),
        "standoff.xml": judgments("textual Gout 1 U", "textual Gout 2 Y", "textual Gout 3 U"),
        "standoff_addendum.xml": judgments("textual Gout 1 Y", "textual Gout 2 U"),
    }
    cohort = ingested(tmp_path, files)[0].cohort("phenotyping", labels="textual")
    assert [target.classes for target in cohort.targets] == [("U", "Y")]
    assert cohort.table.select("source_id", "label").rows() == [("1", 1), ("2", 0), ("3", 0)]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_beside_its_unpacked_files_counts_once(tmp_path, kind):
    folder = write(tmp_path / "download" / "unpacked", OBESITY)
    shutil.make_archive(tmp_path / "download" / "obesity", kind, folder)
    store = ehrkit.open(tmp_path / "store.duckdb")
    summary = store.ingest("i2b2", tmp_path / "download")
    assert labels(store) == OBESITY_LABELS
    assert (summary.stored["notes"], summary.stored["labels"]) == (3, 5)


def test_renamed_files_are_read_but_lose_the_split(tmp_path):
    files = {"test/a.xml": judgments("textual Gout 1 Y"), "test/b.xml": records(r1="Gout.")}
    store, summary = ingested(tmp_path, files)
    assert labels(store) == {("1", "textual", "Gout", "Y", None)}
    assert any("no official split" in remark for remark in summary.remarks)


def test_smoking_statuses(tmp_path):
    files = {
        "smokers_surrogate_train_all_version2.xml": smokers(r1="PAST SMOKER", r2="Non-Smoker"),
        "smokers_surrogate_test_all_version2.xml": smokers(r3=None),
        "smokers_surrogate_test_all_groundtruth_version2.xml": smokers(r3="UNKNOWN"),
    }
    store, summary = ingested(tmp_path, files)
    assert summary.stored["notes"] == 3
    assert labels(store) == {
        ("1", "smoking", "SMOKING", "past smoker", "train"),
        ("2", "smoking", "SMOKING", "non-smoker", "train"),
        ("3", "smoking", "SMOKING", "unknown", "test"),
    }


def test_risk_factors_are_gathered_over_a_patients_notes(tmp_path):
    files = {
        "training-RiskFactors-Gold-Set1/100-01.xml": tagged(
            "\nRecord date: 2067-05-03\nSmokes.",
            '<SMOKER status="current"/><FAMILY_HIST indicator="present"/>'
            '<CAD indicator="event" time="before DCT"><OBESE indicator="nested span"/></CAD>',
        ),
        "training-RiskFactors-Gold-Set1/100-02.xml": tagged(
            "Record date: 2068-02-31\nQuit.",
            '<SMOKER status="past"/><FAMILY_HIST indicator="not present"/>',
        ),
        "training-RiskFactors-Gold-Set1/100-03.xml": tagged("Well.", '<SMOKER status="unknown"/>'),
        "testing-RiskFactors-Gold/110-01.xml": tagged(
            "On two drugs.",
            '<MEDICATION type1="statin" type2="ezetimibe"/><FAMILY_HIST indicator="not present"/>',
        ),
        "testing-RiskFactors-Gold/120-01.xml": tagged("Not yet annotated.", ""),
    }
    store, _ = ingested(tmp_path, files)
    found = labels(store)
    assert {row for row in found if row[3] != "N"} == {
        ("100", "risk_factors", "CAD", "Y", "train"),
        ("100", "risk_factors", "FAMILY_HIST", "Y", "train"),
        ("100", "risk_factors", "SMOKER", "past", "train"),
        ("100", "risk_indicators", "CAD: event", "Y", "train"),
        ("110", "risk_indicators", "MEDICATION: statin", "Y", "test"),
        ("110", "risk_indicators", "MEDICATION: ezetimibe", "Y", "test"),
    }
    assert ("110", "risk_indicators", "CAD: event", "N", "test") in found
    assert ("100", "risk_factors", "OBESE", "N", "train") in found
    assert {row[0] for row in found} == {"100", "110"}
    times = store.sql("SELECT time FROM notes ORDER BY note_id")["time"].to_list()
    assert times == [datetime(2067, 5, 3), None, None, None, None]


def test_a_cohort_selection_record_is_split_into_dated_notes(tmp_path):
    rule = "*" * 100
    text = f"\nRecord date: 2090-01-02\nFirst.\n{rule}\nStill first.\n{rule}\n\n"
    text += f"Record date: 2091-03-04\nSecond.\n{rule}\n"
    criteria = '<ENGLISH met="met"/><MI-6MOS met="not met"/>'
    files = {
        "n2c2_test_data/train/162.xml": tagged(text, criteria, "PatientMatching"),
        "untagged/162.xml": tagged(text, "", "PatientMatching"),
    }
    store, _ = ingested(tmp_path, files)
    assert labels(store) == {
        ("162", "cohort_selection", "ENGLISH", "Y", "train"),
        ("162", "cohort_selection", "MI-6MOS", "N", "train"),
    }
    assert store.sql("SELECT time, text FROM notes ORDER BY time").rows() == [
        (datetime(2090, 1, 2), f"Record date: 2090-01-02\nFirst.\n{rule}\nStill first."),
        (datetime(2091, 3, 4), "Record date: 2091-03-04\nSecond."),
    ]


def test_challenges_that_reuse_an_id_keep_their_patients_apart(tmp_path):
    store, _ = ingested(tmp_path, OBESITY | {"smokers_test.xml": smokers(r1="SMOKER")})
    assert {row for row in labels(store) if row[0].endswith(":1") and row[1] != "textual"} == {
        ("2006:1", "smoking", "SMOKING", "smoker", "test"),
        ("2008:1", "intuitive", "Gout", "Y", "train"),
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"j.xml": judgments("textual Gout 77 Y")}, "j.xml has judgments for record 77"),
        ({"j.xml": judgments("textual Gout 1 maybe")}, "j.xml: .* record 1 is 'maybe', not one"),
        ({"j.xml": "<diseaseset><diseases/></diseaseset>"}, "j.xml: .* lacks its `source`"),
        ({"j.xml": judgments("textual Asthma 1 N")}, "Asthma for record 1 is N in j.xml and Y in"),
        ({"r.xml": records(r1="SECRET")}, "Record 1 has one text in .* another in r.xml"),
        ({"r.xml": "<root><docs><doc id='5'>SECRET</doc></docs></root>"}, "5 has no <text>"),
        ({"r.xml": "\n\n<root>\nSECRET & more</root>"}, "r.xml, line 4: malformed XML"),
        ({"r.xml": ""}, "r.xml, line 1: malformed XML"),
        ({"test.xml": judgments("textual CAD 1 N")}, "Patient 1 is in both the train set"),
        ({"s.xml": smokers(r1="VAPER")}, "s.xml: record 1 is 'vaper'"),
        ({"note.xml": tagged("SECRET", '<SMOKER status="past"/>')}, "PATIENT-RECORD.xml"),
    ],
)
def test_a_faulty_release_is_refused(tmp_path, files, message):
    with pytest.raises(EhrkitError, match=message) as raised:
        ingested(tmp_path, OBESITY | files)
    assert "SECRET" not in str(raised.value)
    assert not (tmp_path / "store.duckdb").exists()


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(EhrkitError, match=r"no i2b2 records .*bundle\.xml, patients\.csv"):
        ingested(tmp_path, {"bundle.xml": "<Bundle/>", "patients.csv": "id\n1\n"})
